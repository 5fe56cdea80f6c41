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
add_subdirectory(fuzz)

# Scenario tests drive the built program. Each file is one test, so that ctest can run them side by side.
# pytest is found on PATH when they run, where scripts/test has put it.
file(GLOB_RECURSE scenario_files CONFIGURE_DEPENDS cli/test_*.py)
foreach(file ${scenario_files})
    cmake_path(GET file STEM name)
    string(REGEX REPLACE "^test_" "cli." name ${name})
    add_test(NAME ${name} COMMAND pytest -q -rs ${file} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES
        ENVIRONMENT "CLAIMGATE_BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1" TIMEOUT 1200)
endforeach()
