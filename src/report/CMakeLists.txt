claimgate_layer(report claimgate_gate)
claimgate_embed(claimgate_report runbook ${PROJECT_SOURCE_DIR}/docs/support-claims-failures.md)
