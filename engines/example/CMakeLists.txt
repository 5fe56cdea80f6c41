claimgate_plugin(example)
