claimgate_layer(host claimgate_results)
target_compile_definitions(claimgate_host PRIVATE CLAIMGATE_PLUGIN_SUBDIR="${CLAIMGATE_PLUGIN_SUBDIR}")
claimgate_embed(claimgate_host shipped_targets targets.json)
