if(NOT TARGET claimgate_plugin_onnxruntime)
    return()
endif()

add_library(onnxruntime_stand_in MODULE stand_in.cpp)
target_link_libraries(onnxruntime_stand_in PRIVATE claimgate_os)
target_include_directories(onnxruntime_stand_in SYSTEM PRIVATE ${CLAIMGATE_ONNXRUNTIME_INCLUDE_DIR})
set_target_properties(onnxruntime_stand_in PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
