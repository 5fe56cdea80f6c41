"""The engine CUDNN, on NVIDIA's frontend. docs/cudnn.md describes it."""
