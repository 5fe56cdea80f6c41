# The files of python/, and beside them the library that an interpreter loads to become a worker.
set(destination ${PROJECT_BINARY_DIR}/${CLAIMGATE_PLUGIN_SUBDIR}/python)
set(origin ${PROJECT_SOURCE_DIR}/python)
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${origin} ${origin}/*.py ${origin}/py.typed)
foreach(file ${files})
    add_custom_command(OUTPUT ${destination}/${file} DEPENDS ${origin}/${file} VERBATIM
        COMMAND ${CMAKE_COMMAND} -E copy ${origin}/${file} ${destination}/${file})
    list(APPEND copies ${destination}/${file})
endforeach()
add_custom_target(claimgate_python_files DEPENDS ${copies})
add_dependencies(claimgate claimgate_python_files)

if(NOT WIN32)
    claimgate_sources(sources)
    add_library(claimgate_python MODULE ${sources})
    target_link_libraries(claimgate_python PRIVATE claimgate_host claimgate_onnx_export)
    set_target_properties(claimgate_python PROPERTIES
        OUTPUT_NAME claimgate-worker LIBRARY_OUTPUT_DIRECTORY ${destination})
    add_dependencies(claimgate claimgate_python)
endif()
