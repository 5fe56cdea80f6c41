add_library(claimgate_matrix_unit STATIC matrix_unit.cpp)
target_include_directories(claimgate_matrix_unit PUBLIC ${PROJECT_SOURCE_DIR}/tests/engines)
target_link_libraries(claimgate_matrix_unit PUBLIC claimgate_tensor)

add_library(emulated_engine MODULE attention.cpp gpu.cpp plugin.cpp products.cpp winograd.cpp)
target_link_libraries(emulated_engine PRIVATE claimgate_matrix_unit claimgate_numerics claimgate_sdk)
set_target_properties(emulated_engine PROPERTIES
    PREFIX "" OUTPUT_NAME emulated LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
