claimgate_layer(upkeep claimgate_report $<TARGET_NAME_IF_EXISTS:claimgate_evidence>)
