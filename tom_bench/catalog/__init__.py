"""From a name or a path to a task, a method or a sweep. Importing this does not import torch."""

from tom_bench.catalog.files import BUNDLED, find_sweep
from tom_bench.catalog.plugins import blaming, describe, explain_run, file_of, load_method, load_task

__all__ = [
    "BUNDLED",
    "blaming",
    "describe",
    "explain_run",
    "file_of",
    "find_sweep",
    "load_method",
    "load_task",
]
