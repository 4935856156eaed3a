"""The bundled tasks and methods as their source text describes them. Running it would import torch."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from tom_bench.catalog.files import BUNDLED, PACKAGE, parse


@dataclass(frozen=True)
class Outline:
    path: Path
    summary: str = ""
    constants: dict[str, object] = field(default_factory=dict)
    options: dict[str, tuple[str, str]] = field(default_factory=dict)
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


def _named(paths: Iterable[Path]) -> dict[str, Outline]:
    """The classes in these files that set a `name`, with what they inherit from one another."""
    classes = {
        node.name: (path, node)
        for path in paths
        for node in parse(path).body
        if isinstance(node, ast.ClassDef)
    }

    def bases(node: ast.ClassDef) -> list[Outline]:
        names = [ast.unparse(base).removesuffix(".Options") for base in reversed(node.bases)]
        return [outline(*classes[name]) for name in names if name in classes]

    def outline(path: Path, node: ast.ClassDef) -> Outline:
        constants = {key: value for base in bases(node) for key, value in base.constants.items()}
        options = {key: value for base in bases(node) for key, value in base.options.items()}
        constants.pop("name", None)
        for line in node.body:
            if isinstance(line, ast.Assign) and isinstance(line.value, ast.Constant):
                constants[ast.unparse(line.targets[0])] = line.value.value
            elif isinstance(line, ast.ClassDef) and line.name == "Options":
                options = {k: v for base in bases(line) for k, v in base.options.items()} | _options(line)
        summary = " ".join((ast.get_docstring(node) or "").split("\n\n")[0].split())
        return Outline(path, summary, constants, options)

    outlines = (outline(*each) for each in classes.values())
    return {str(each.constants["name"]): each for each in outlines if "name" in each.constants}


@cache
def tasks() -> dict[str, Outline]:
    return _named(sorted((BUNDLED / "tasks").glob("*.py")))


@cache
def methods() -> dict[str, Outline]:
    return _named(sorted([*(PACKAGE / "methods").glob("*.py"), *(BUNDLED / "baselines").glob("*.py")]))
