"""Which files a user's Python file imports from its folder, and the hash that covers them all."""

import ast
import hashlib
import site
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path

from tom_bench.catalog.files import PACKAGE, parse, read_text


def module_file(folder: Path, name: str) -> Path | None:
    """The file of the module with this dotted name, if `folder` holds it."""
    base = folder.joinpath(*name.split("."))
    candidates = [base / "__init__.py", *([base.parent / f"{base.name}.py"] if name else [])]
    return next((path for path in candidates if path.is_file()), None)


def is_local(folder: Path, name: str) -> bool:
    """Whether a top-level name means a module or package of `folder`. Installed ones come first."""
    if name in sys.stdlib_module_names or name == PACKAGE.name or not name.isidentifier():
        return False
    if not (module_file(folder, name) or any((folder / name).rglob("*.py"))):
        return False
    installed = PathFinder.find_spec(name, [*site.getsitepackages(), site.getusersitepackages()])
    return not (installed and installed.origin)


def _imports(file: Path) -> Iterator[tuple[int, str]]:
    """Each module that the file may import, at any point: its number of leading dots, and its name."""
    for node in ast.walk(parse(file)):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            prefix = f"{node.module}." if node.module else ""
            yield from ((node.level, prefix + alias.name) for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            name = getattr(node.args[0], "value", None) if node.args else None
            if isinstance(name, str):
                yield len(name) - len(name.lstrip(".")), name.lstrip(".")


def imported_files(paths: Iterable[Path], folder: Path, package: str = "") -> list[Path]:
    """These files, then all that they import from `folder`; or if `package` is given, only from that."""
    found = list(dict.fromkeys(paths))
    for file in found:
        for level, name in _imports(file):
            parts = name.split(".")
            if level:
                start = file.parents[min(level, len(file.parents)) - 1]
            elif parts[0] == package if package else is_local(folder, parts[0]):
                start = folder
            else:
                continue
            if parts[-1] == "*":
                # A package's `__all__` may name any of its modules.
                found += sorted(set(start.joinpath(*parts[:-1]).glob("*.py")) - set(found))
            for depth in range(1, len(parts) + 1):
                module = module_file(start, ".".join(parts[:depth]))
                found += [module] if module and module not in found and module.is_relative_to(folder) else []
    return found


def _neighbours(path: Path) -> list[Path]:
    """The file, then the single-file modules beside it that its import statements name."""
    found = [path]
    for file in found:
        for node in ast.walk(parse(file)):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            names += [node.module] if isinstance(node, ast.ImportFrom) and node.module else []
            modules = dict.fromkeys(path.with_name(f"{name}.py") for name in names)
            found += [module for module in modules if module not in found and module.is_file()]
    return found


def digest(files: list[Path]) -> str:
    """A hash of the first file and of the others, which it imports. CRLF and a BOM do not change it.

    Format 1 hashed only a file and its neighbours, so that hash comes first, and the hash of any other
    files follows a `+`. See `Plugin.same_code`.
    """
    parts = [
        neighbours := _neighbours(files[0]),
        sorted(set(files) - set(neighbours), key=lambda path: path.parts),
    ]
    texts = ("\0".join(map(read_text, part)) for part in parts if part)
    return "+".join(hashlib.sha256(text.encode()).hexdigest() for text in texts)
