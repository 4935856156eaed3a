import os
import tempfile

# The tests run side by side, and their tensors are too small to gain from threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# They share compiled code with each other and with earlier runs of the suite, but never with the user.
os.environ["TOM_BENCH_CACHE"] = f"{tempfile.gettempdir()}/tom-bench-tests-{os.geteuid()}"
