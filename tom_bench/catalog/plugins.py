"""Loading tasks, methods, algorithms and models. Ours and users' go through the same steps."""

import inspect
import traceback
from collections.abc import Iterable
from importlib import import_module, metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tom_bench.catalog import files, imports, summaries
from tom_bench.catalog.modules import LOADED, execute, explain
from tom_bench.config.settings import Plugin, RunSpec
from tom_bench.errors import UsageError, unknown

if TYPE_CHECKING:
    from tom_bench.algorithms.base import Algorithm
    from tom_bench.envs.task import Task
    from tom_bench.methods.base import Method
    from tom_bench.models.base import Model

KINDS = ("task", "method", "algorithm", "model")
ENTRY_POINTS = "tom_bench.tasks"


def _contract(kind: str) -> type:
    """The base class of a kind. It is imported only now, because it needs torch."""
    module = "tom_bench.envs.task" if kind == "task" else f"tom_bench.{kind}s.base"
    return getattr(import_module(module), kind.capitalize())


def _defined(path: Path, kind: str) -> dict[str, Any]:
    """The classes of this kind that the file itself defines, by name."""
    module, base = execute(path).module, _contract(kind)
    return {
        vars(value)["name"]: value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, base)
        if value.__module__ == module.__name__ and "name" in vars(value)
    }


def _from_file(path: Path, name: str, kind: str) -> Any:
    found = _defined(path, kind)
    if not found:
        raise UsageError(
            f"{path} defines no {kind}: it needs a subclass of {kind.capitalize()} that sets `name`."
        )
    if name and name not in found:
        raise unknown(f"{kind} in {path}:", name, found)
    if not name and len(found) > 1:
        choices = " or ".join(f"{path.name}:{each}" for each in found)
        raise UsageError(f"{path} defines several {kind}s. Choose {choices}.")
    return found[name or next(iter(found))]


def _load(source: str, kind: str) -> Any:
    path, name = files.split(source, files.PYTHON)
    bundled = summaries.of(kind)
    loaded = _from_file(path or bundled[name].path, name, kind)
    if path and loaded.name in bundled and path != bundled[loaded.name].path:
        raise UsageError(
            f"{path} calls its {kind} {loaded.name!r}, like a built-in one. Give it another `name`."
        )
    return loaded


def _unknown(kind: str, source: str, known: Iterable[str]) -> UsageError:
    if Path(f"{source}.py").is_file():
        return UsageError(f"Unknown {kind} {source!r}. For the file, write {source}.py.")
    return unknown(kind, source, known)


def installed_tasks() -> dict[str, metadata.EntryPoint]:
    return {entry.name: entry for entry in metadata.entry_points(group=ENTRY_POINTS)}


def load_task(source: str) -> "type[Task]":
    """The task with this name, or in this file: `FILE.py`, or `FILE.py:NAME` if it holds several."""
    from tom_bench.envs.task import Task

    if source in summaries.tasks() or files.split(source, files.PYTHON)[0]:
        return _load(source, "task")
    installed = installed_tasks()
    if source not in installed:
        raise _unknown("task", source, [*summaries.tasks(), *installed])
    entry = installed[source]
    try:
        task = entry.load()
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [
            path
            for frame in frames
            if entry.module.split(".")[0] in (path := Path(frame.filename)).with_suffix("").parts
        ]
        raise UsageError(explain(error, own) or f"Cannot load the task {entry.value}: {error}") from error
    if not (isinstance(task, type) and issubclass(task, Task) and getattr(task, "name", None) == source):
        raise UsageError(
            f"The entry point {entry.value} must be a subclass of Task whose `name` is {source!r}."
        )
    return task


def load(kind: str, source: str) -> Any:
    """The task, method, algorithm or model with this name, or in this file."""
    if kind == "task":
        return load_task(source)
    built_in, bundled = import_module(f"tom_bench.{kind}s").BUILT_IN, summaries.of(kind)
    if source in built_in:
        return built_in[source]
    if source not in bundled and not files.split(source, files.PYTHON)[0]:
        raise _unknown(kind, source, bundled)
    return _load(source, kind)


def load_method(source: str) -> "type[Method]":
    return load("method", source)


def load_algorithm(source: str) -> "type[Algorithm]":
    return load("algorithm", source)


def load_model(source: str) -> "type[Model]":
    return load("model", source)


def kind_of_file(source: str) -> str:
    """Which of `KINDS` a file defines, or a name stands for. If there are several, the first of them."""
    path, name = files.split(source, files.PYTHON)
    if path is None:
        return next((kind for kind in KINDS if source in summaries.of(kind)), "task")
    names: list[str] = []
    for kind in KINDS:
        found = _defined(path, kind)
        if name in found or (found and not name):
            return kind
        names += found
    if names:
        raise unknown(f"name in {path}:", name, names)
    raise UsageError(
        f"{path} defines no task, method, algorithm or model: "
        "it needs a subclass of Task, Method, Algorithm or Model that sets `name`."
    )


def file_of(loaded: type) -> Path:
    return Path(inspect.getfile(loaded)).resolve()


def describe(loaded: "type[Task | Method | Algorithm | Model]") -> Plugin:
    """What a run stores about a task, a method, an algorithm or a model, short of its options."""
    path, name = file_of(loaded), loaded.name
    ours = [each[name].path for each in (summaries.tasks(), summaries.methods()) if name in each]
    built_in = any(path.is_relative_to(files.PACKAGE / f"{kind}s") for kind in KINDS[1:])
    bundled = built_in or path in ours
    from_file = path in LOADED and LOADED[path].package == loaded.__module__
    return Plugin(
        name=name,
        source=f"{path}:{name}" if from_file and not bundled else name,
        digest="" if built_in else LOADED[path].digest if from_file else _digest_of_installed(loaded),
        bundled=bundled,
        version=loaded.version,
        options={},
    )


def _digest_of_installed(loaded: type) -> str:
    """Covers the class's module, and all that it imports from its own package."""
    path, parts = file_of(loaded), loaded.__module__.split(".")
    depth = min(len(parts) + (path.name == "__init__.py"), len(path.parents))
    return imports.digest(imports.imported_files([path], path.parents[depth - 1], parts[0]))


def explain_run(error: BaseException, spec: RunSpec) -> str | None:
    """`explain`, for the user's own files that a run names."""
    sources = (plugin.source.rpartition(":")[0] for _, plugin in spec.plugins())
    return explain(error, map(Path, filter(None, sources)))
