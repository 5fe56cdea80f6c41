add_executable(fault_benchmark faults.cpp)
target_link_libraries(fault_benchmark PRIVATE claimgate_plain)
set_target_properties(fault_benchmark PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
add_test(NAME bench.faults COMMAND fault_benchmark 576)
