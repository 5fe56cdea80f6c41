# Only the header is needed here: the library is loaded at run time, and may be of another version.
find_path(CLAIMGATE_ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h HINTS ${CLAIMGATE_CONDA_DIR}/onnxruntime/include
          PATH_SUFFIXES onnxruntime onnxruntime/core/session DOC "Folder that holds onnxruntime_c_api.h")
set(header ${CLAIMGATE_ONNXRUNTIME_INCLUDE_DIR}/onnxruntime_c_api.h)
set(api_version 0)
if(EXISTS ${header})
    file(STRINGS ${header} definition REGEX "^#define ORT_API_VERSION ")
    string(REGEX MATCH "[0-9]+" api_version "${definition}")
endif()
if(api_version LESS 22)
    message(NOTICE "The onnxruntime plugin is left out: onnxruntime_c_api.h of 1.22 or newer was not found")
    return()
endif()

# The last place that the plugin tries. In the build tree, it leads to the library that belongs to the header.
set(own_folder ${CLAIMGATE_PLUGIN_SUBDIR}/onnxruntime)
if(NOT WIN32)
    string(REGEX REPLACE "(.*)/include(/.*)?$" "\\1/lib" library_folder ${CLAIMGATE_ONNXRUNTIME_INCLUDE_DIR})
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${CLAIMGATE_PLUGIN_SUBDIR})
    file(CREATE_LINK ${library_folder} ${PROJECT_BINARY_DIR}/${own_folder} SYMBOLIC)
endif()

claimgate_plugin(onnxruntime claimgate_onnx_export)
target_compile_definitions(claimgate_plugin_onnxruntime PRIVATE CLAIMGATE_ONNXRUNTIME_FOLDER="${own_folder}")
target_include_directories(claimgate_plugin_onnxruntime SYSTEM PRIVATE ${CLAIMGATE_ONNXRUNTIME_INCLUDE_DIR})
