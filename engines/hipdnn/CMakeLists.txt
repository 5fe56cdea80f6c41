# Needs nothing from ROCm: its libraries are loaded at run time.
claimgate_plugin(hipdnn claimgate_sdk)
