"""From a name or a path to a task, method, algorithm, model or sweep. This does not import torch."""

from tom_bench.catalog.files import BUNDLED, find_sweep
from tom_bench.catalog.modules import blaming
from tom_bench.catalog.plugins import (
    describe,
    explain_run,
    file_of,
    kind_of_file,
    load,
    load_algorithm,
    load_method,
    load_model,
    load_task,
)

__all__ = [
    "BUNDLED",
    "blaming",
    "describe",
    "explain_run",
    "file_of",
    "find_sweep",
    "kind_of_file",
    "load",
    "load_algorithm",
    "load_method",
    "load_model",
    "load_task",
]
