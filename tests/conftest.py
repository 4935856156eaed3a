import os

# The tests run side by side, and their tensors are too small to gain from threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
