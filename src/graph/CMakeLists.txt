claimgate_layer(graph claimgate_base)
