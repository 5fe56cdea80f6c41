"""The engine CUDNN, on NVIDIA's frontend. docs/targets.md describes it."""
