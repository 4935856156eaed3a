"""The bundled classes as their source text describes them. Running it would import torch."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tom_bench.catalog.files import BUNDLED, PACKAGE, parse
from tom_bench.errors import UsageError


@dataclass(frozen=True)
class Summary:
    path: Path
    name: str | None
    summary: str
    options: dict[str, tuple[str, str]]
    """Each option's default, as written, and its description."""


def _options(node: ast.ClassDef) -> dict[str, tuple[str, str]]:
    found = {}
    for line in node.body:
        if isinstance(line, ast.AnnAssign) and (default := line.value):
            keywords = {}
            if isinstance(default, ast.Call) and ast.unparse(default.func) == "Field":
                keywords = {keyword.arg: keyword.value for keyword in default.keywords}
                default = default.args[0] if default.args else keywords.get("default", default)
            description = getattr(keywords.get("description"), "value", "")
            found[ast.unparse(line.target)] = (ast.unparse(default).strip("'"), description)
    return found


def _named(paths: Iterable[Path]) -> dict[str, Summary]:
    """The classes in these files that set a `name`, with what they inherit from one another."""
    classes = [(path, node) for path in paths for node in parse(path).body if isinstance(node, ast.ClassDef)]
    by_name = {node.name: (path, node) for path, node in classes}

    def bases(path: Path, node: ast.ClassDef) -> list[Summary]:
        known = by_name | {each.name: (path, each) for file, each in classes if file == path}
        names = [ast.unparse(base).removesuffix(".Options") for base in reversed(node.bases)]
        return [outline(*known[name]) for name in names if name in known and known[name][1] is not node]

    def outline(path: Path, node: ast.ClassDef) -> Summary:
        constants, options = {}, {k: v for base in bases(path, node) for k, v in base.options.items()}
        for line in node.body:
            if isinstance(line, ast.Assign):
                constants[ast.unparse(line.targets[0])] = getattr(line.value, "value", None)
            elif isinstance(line, ast.ClassDef) and line.name == "Options":
                options = {k: v for base in bases(path, line) for k, v in base.options.items()} | _options(
                    line
                )
        summary = constants.get("description") or (ast.get_docstring(node) or "").split("\n\n")[0]
        return Summary(path, constants.get("name"), " ".join(summary.split()), options)

    found: dict[str, Summary] = {}
    for each in (outline(*each) for each in classes):
        if each.name and (first := found.setdefault(each.name, each)) is not each:
            raise UsageError(f"{first.path} and {each.path} both use the name {each.name!r}. Change yours.")
    return found


@cache
def tasks() -> dict[str, Summary]:
    bases = [PACKAGE / "envs" / name for name in ("rung.py", "witnesses.py")]
    return _named([*sorted((BUNDLED / "tasks").glob("*.py")), *bases])


@cache
def methods() -> dict[str, Summary]:
    return _named(sorted([*(PACKAGE / "methods").glob("*.py"), *(BUNDLED / "baselines").glob("*.py")]))


@cache
def of(kind: str) -> dict[str, Summary]:
    """The bundled tasks, methods, algorithms or models, by name."""
    if kind in ("task", "method"):
        return tasks() if kind == "task" else methods()
    return _named(sorted((PACKAGE / f"{kind}s").glob("*.py")))
