"""The manual's reference to the Python API: the signature and the docstring of each public name."""

import ast
import inspect
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import tom_bench
from benchmarks.reference_pages import prose
from tom_bench.catalog.files import PACKAGE


def api_reference() -> str:
    parts = []
    for name in tom_bench.__all__:
        public = getattr(tom_bench, name)
        source = Path(inspect.getfile(inspect.unwrap(public))).relative_to(PACKAGE.parent).as_posix()
        (node,) = ast.parse(inspect.getsource(public)).body
        if isinstance(node, ast.ClassDef):
            heading = f"class {name}({', '.join(map(ast.unparse, node.bases))})".removesuffix("()")
            if "__init__" in vars(public):
                heading += "\n" + _signature(name, public.__init__)
            members = [f"- `{each}`{text and ': '}{prose(text)}" for each, text in _members(public, node)]
        else:
            heading, members = _signature(name, public), []
        parts += [f"## {name}", f"```python\n{heading}\n```"]
        parts += map(prose, (ast.get_docstring(node) or "").split("\n\n"))
        parts += ["\n".join(members), f"Source: [`{source}`](../../{source})"]
    return "\n\n".join(filter(None, parts)) + "\n"


def _signature(name: str, function: Callable) -> str:
    """The parameters and their defaults. The types stay in the source, as they would hide the names."""
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def _members(kind: type, node: ast.ClassDef) -> list[tuple[str, str]]:
    """The public attributes and the documented methods, each with its docstring."""
    members = []
    for line, following in pairwise([*node.body, None]):
        if isinstance(line, ast.FunctionDef) and (text := ast.get_docstring(line)):
            value = getattr(kind, line.name)
            is_method = inspect.isfunction(value) or inspect.ismethod(value)
            members.append((_signature(line.name, value) if is_method else line.name, text))
        elif isinstance(line, ast.AnnAssign):
            default = f" = {ast.unparse(line.value)}" if line.value else ""
            documented = isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant)
            members.append((ast.unparse(line.target) + default, following.value.value if documented else ""))
    return [(member, text) for member, text in members if not member.startswith("_")]


KINDS = (api_reference,)
