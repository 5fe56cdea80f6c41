# Not beside the shipped plugins, so that no real run can pick it up.
add_library(scripted_engine MODULE scripted.cpp)
target_link_libraries(scripted_engine PRIVATE claimgate_sdk)
set_target_properties(scripted_engine PROPERTIES
    PREFIX "" OUTPUT_NAME scripted LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
