"""Kernels that Numba compiles, and their cache on disk."""
