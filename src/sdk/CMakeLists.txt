claimgate_layer(sdk claimgate_graph)
target_include_directories(claimgate_sdk PUBLIC ${PROJECT_SOURCE_DIR}/engines)
target_compile_definitions(claimgate_sdk PRIVATE CLAIMGATE_VERSION="${PROJECT_VERSION}")
