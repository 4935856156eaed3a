"""Fused kernels that stand behind the layers of `tom_bench.models`: Halide on a CPU, and Triton on CUDA."""
