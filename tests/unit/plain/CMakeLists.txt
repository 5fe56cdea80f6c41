# Plain-loop kernels and small graphs, for the numerics tests and benchmarks.
claimgate_sources(sources)
add_library(claimgate_plain STATIC ${sources})
target_include_directories(claimgate_plain PUBLIC ${PROJECT_SOURCE_DIR}/tests/unit)
target_link_libraries(claimgate_plain PUBLIC claimgate_numerics)
