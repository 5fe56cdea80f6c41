cmake_minimum_required(VERSION 3.25)
set(CLAIMGATE_HOST_ROOT /usr CACHE PATH "Where Debian's headers and notices are")
project(claimgate VERSION 0.2.0 LANGUAGES C CXX)

option(CLAIMGATE_BUILD_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(CLAIMGATE_WERROR "Treat compiler warnings as errors" OFF)
set(CLAIMGATE_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")
set(conda_dir "$ENV{CLAIMGATE_CONDA_DIR}")
if(NOT conda_dir)
    set(conda_dir "$ENV{HOME}/.cache/claimgate/conda")  # Where the scripts put them.
endif()
set(CLAIMGATE_CONDA_DIR "${conda_dir}" CACHE PATH "Folder of conda-forge environments that hold optional libraries")

include(cmake/Targets.cmake)
include(cmake/Embed.cmake)
include(cmake/LibArchive.cmake)

# Each layer links only layers that come before it.
foreach(layer os base logs tensor onnx graph sdk onnx/export numerics catalog claims results config host report
              import programs verify gate checks project evidence harvest lint diff search cli)
    add_subdirectory(src/${layer})
endforeach()
claimgate_add_subdirectories(engines)
claimgate_add_subdirectories(helpers)

# What a user runs, without the tests.
get_property(plugins GLOBAL PROPERTY CLAIMGATE_PLUGINS)
add_custom_target(claimgate_product)
add_dependencies(claimgate_product claimgate ${plugins})

include(cmake/Install.cmake)
if(PROJECT_IS_TOP_LEVEL AND WIN32)
    include(cmake/PackageWindows.cmake)
elseif(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_CROSSCOMPILING)
    include(cmake/Package.cmake)
endif()

if(CLAIMGATE_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
    claimgate_add_subdirectories(bench)
endif()
