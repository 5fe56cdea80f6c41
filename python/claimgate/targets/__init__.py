"""Compiles the Triton kernels of an engine for a GPU that is only described. See docs/targets.md."""
