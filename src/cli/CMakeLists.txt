find_package(CLI11 2 CONFIG REQUIRED)

claimgate_sources(sources)
add_executable(claimgate ${sources})
target_link_libraries(claimgate PRIVATE claimgate_upkeep CLI11::CLI11)
