claimgate_layer(engine claimgate_base)
target_compile_definitions(claimgate_engine PRIVATE CLAIMGATE_PLUGIN_SUBDIR="${CLAIMGATE_PLUGIN_SUBDIR}")
