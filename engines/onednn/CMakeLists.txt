# Only the headers are needed here: the library is loaded at run time, and may be of another version.
find_path(CLAIMGATE_ONEDNN_INCLUDE_DIR oneapi/dnnl/dnnl_types.h DOC "Folder that holds oneDNN's headers")
if(NOT CLAIMGATE_ONEDNN_INCLUDE_DIR)
    message(STATUS "The onednn plugin is left out: oneDNN's headers (libdnnl-dev) were not found")
    return()
endif()

claimgate_plugin(onednn claimgate_sdk)
target_include_directories(claimgate_plugin_onednn SYSTEM PRIVATE ${CLAIMGATE_ONEDNN_INCLUDE_DIR})
