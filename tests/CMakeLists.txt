find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)

# Makes the current folder the GoogleTest program NAME_tests, which links the further arguments.
function(claimgate_unit_tests name)
    claimgate_sources(sources)
    add_executable(${name}_tests ${sources})
    target_link_libraries(${name}_tests PRIVATE GTest::gtest_main rapidcheck ${ARGN})
    target_include_directories(${name}_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_compile_definitions(${name}_tests PRIVATE CLAIMGATE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    # Test bodies take far longer to optimise than to run.
    target_compile_options(${name}_tests PRIVATE -O0)
    set_target_properties(${name}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME unit.${name} COMMAND ${name}_tests)
    set_tests_properties(unit.${name} PROPERTIES ENVIRONMENT RC_PARAMS=seed=1)
endfunction()

claimgate_add_subdirectories(unit)
claimgate_add_subdirectories(engines)
