"""Where the bundled files are, and how a user's file is found and read."""

import ast
from pathlib import Path

from tom_bench.errors import UsageError, unknown

PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the data folders inside the package; a checkout has them beside it.
BUNDLED = PACKAGE / "_bundled" if (PACKAGE / "_bundled").is_dir() else PACKAGE.parent
YAML, PYTHON = (".yaml", ".yml"), (".py",)


def bundled_yaml(kind: str) -> dict[str, Path]:
    """The bundled files of one kind, `baseline` or `sweep`, by name."""
    return {path.stem: path for path in sorted((BUNDLED / f"{kind}s").glob("*.yaml"))}


def is_bundled(path: Path) -> bool:
    return path.parent.parent == BUNDLED and path.parent.name in ("tasks", "baselines", "sweeps")


def split(source: str, suffixes: tuple[str, ...], folder: Path = Path()) -> tuple[Path | None, str]:
    """`FILE` or `FILE:NAME` as an absolute path, taken from `folder`, and the name. A bare name has none."""
    file, _, name = source.rpartition(":")
    if source.lower().endswith(suffixes):
        file, name = source, ""
    elif not file.lower().endswith(suffixes):
        return None, source
    path = (folder / Path(file).expanduser()).resolve()
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    return path, name


def absolute(source: str, folder: Path) -> str:
    """A task's or method's source, in a form that means the same from any working directory."""
    path, name = split(source, PYTHON, folder)
    return source if path is None else f"{path}:{name}".removesuffix(":")


def find_sweep(source: str) -> Path:
    path, _ = split(source, YAML)
    if path is None and source not in bundled_yaml("sweep"):
        raise unknown("sweep", source, bundled_yaml("sweep"))
    return path or bundled_yaml("sweep")[source]


def read_text(path: Path) -> str:
    """The text, whatever its line endings and with or without a BOM."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def parse(path: Path) -> ast.Module:
    try:
        return ast.parse(read_text(path), str(path))
    except SyntaxError as error:
        line = (error.text or "").strip()
        raise UsageError(f"{path}, line {error.lineno}: SyntaxError: {error.msg}\n    {line}") from None
