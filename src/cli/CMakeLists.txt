find_package(CLI11 2 CONFIG REQUIRED)

claimgate_sources(sources)
add_executable(claimgate ${sources})
target_link_libraries(claimgate PRIVATE
    claimgate_evidence claimgate_harvest claimgate_project claimgate_lint claimgate_diff claimgate_search
    CLI11::CLI11)

set(commit_source ${CMAKE_CURRENT_BINARY_DIR}/commit.cpp)
add_custom_target(claimgate_commit BYPRODUCTS ${commit_source} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${commit_source}
            -P ${PROJECT_SOURCE_DIR}/cmake/WriteCommit.cmake)
target_sources(claimgate PRIVATE ${commit_source})
set_source_files_properties(${commit_source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
