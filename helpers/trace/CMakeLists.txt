# What `claimgate trace` preloads into every process below it.
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
    return()
endif()

# The processes are not ours, so they have no sanitizer's runtime.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "-Wall;-Wextra;-Werror" LINK_OPTIONS "")
add_library(claimgate_trace MODULE keep_recorder.c)
set_target_properties(claimgate_trace PROPERTIES
    OUTPUT_NAME claimgate-trace LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CLAIMGATE_PLUGIN_SUBDIR}/python)
add_dependencies(claimgate claimgate_trace)
