"""Records what PyTorch runs as native forms, for `claimgate trace` and for claimgate.check()."""
