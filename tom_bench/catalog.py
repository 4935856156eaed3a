"""From a name or a path to a task or a method."""

import importlib.util
import sys
from pathlib import Path
from typing import Any

from tom_bench.errors import unknown

BUNDLED = Path(__file__).parent.parent


def load_task(source: str) -> Any:
    from tom_bench.envs.task import Task

    found = {}
    for path in [Path(source)] if source.endswith(".py") else sorted((BUNDLED / "tasks").glob("*.py")):
        name = f"tom_bench_plugin_{path.stem}"
        if name not in sys.modules:
            spec = importlib.util.spec_from_file_location(name, path)
            assert spec and spec.loader
            sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
        for value in vars(sys.modules[name]).values():
            if isinstance(value, type) and issubclass(value, Task) and "name" in vars(value):
                found[value.name] = value
    if source.endswith(".py"):
        return next(iter(found.values()))
    if source not in found:
        raise unknown("task", source, found)
    return found[source]
