"""Tracing a function once and replaying it: plain, compiled, or captured as a CUDA graph."""
