"""Tensor operations that serve the CPU and the GPU alike."""
