# The GPU reference. Only the headers are needed here: the library is loaded at run time.
find_path(CLAIMGATE_OPENCL_INCLUDE_DIR CL/cl.h DOC "Folder that holds the OpenCL headers")
if(NOT CLAIMGATE_OPENCL_INCLUDE_DIR)
    message(STATUS "The GPU reference is left out: the OpenCL headers (opencl-c-headers) were not found")
    return()
endif()

claimgate_sources(sources)
list(FILTER sources EXCLUDE REGEX "/plugin\\.cpp$")
add_library(claimgate_opencl STATIC ${sources})
target_link_libraries(claimgate_opencl PUBLIC claimgate_sdk claimgate_numerics)
target_include_directories(claimgate_opencl SYSTEM PUBLIC ${CLAIMGATE_OPENCL_INCLUDE_DIR})
target_compile_definitions(claimgate_opencl PUBLIC CL_TARGET_OPENCL_VERSION=120)
claimgate_embed(claimgate_opencl gemm_cl gemm.cl)

# It speaks the plugin ABI so as to run in a worker, but is no engine, and so lies in a folder of its own.
add_library(claimgate_gpu_reference MODULE plugin.cpp)
target_link_libraries(claimgate_gpu_reference PRIVATE claimgate_opencl)
set_target_properties(claimgate_gpu_reference PROPERTIES
    PREFIX "" OUTPUT_NAME opencl LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CLAIMGATE_PLUGIN_SUBDIR}/reference)
set_property(GLOBAL APPEND PROPERTY CLAIMGATE_PLUGINS claimgate_gpu_reference)
