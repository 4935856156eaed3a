"""Running a traced function fast: its graph as it is, compiled, or captured as a CUDA graph."""
