"""Running a user's Python file, with its own copy of every module that it imports from its folder.

Python keeps one module of each name for a whole process. That would give a file another folder's `utils`,
or its own as it was before an edit. So these modules live in a package that is private to the file.
"""

import builtins
import hashlib
import linecache
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from tom_bench.catalog import imports
from tom_bench.catalog.files import parse, read_text
from tom_bench.errors import UsageError

_PREFIX = "tom_bench_plugin_"


class UserFile:
    """A file as it was when it ran. It is also the import hook for the modules of its folder."""

    def __init__(self, path: Path) -> None:
        self.path, self.folder = path, path.parent
        self.package = _PREFIX + hashlib.sha256(bytes(path)).hexdigest()[:12]
        self.files = imports.imported_files([path], self.folder)
        self.is_local = cache(lambda name: imports.is_local(self.folder, name))
        self.builtins = vars(builtins) | {"__import__": self._import}
        self.module = ModuleType(self.package)
        self.digest = ""
        self._texts: list[str] = []
        self._running = False

    def run(self) -> None:
        for name in [name for name in sys.modules if name.partition(".")[0] == self.package]:
            del sys.modules[name]
        invalidate_caches()
        linecache.checkcache()
        loader = _Loader(self, self.package, str(self.path))
        spec = spec_from_file_location(self.package, self.path, loader=loader, submodule_search_locations=[])
        assert spec
        self.module = sys.modules[self.package] = module_from_spec(spec)
        with self._lending_names(), blaming(self.path):
            loader.exec_module(self.module)
        self.files = imports.imported_files(self.files, self.folder)
        self.digest, self._texts = imports.digest(self.files), [read_text(file) for file in self.files]

    def edited(self) -> bool:
        return not self.digest or self._texts != [file.is_file() and read_text(file) for file in self.files]

    @contextmanager
    def _lending_names(self) -> Iterator[None]:
        """Let `importlib.import_module`, which bypasses `__import__`, find the folder's modules too."""
        local = {path.name.removesuffix(".py") for path in self.folder.iterdir()}

        def take() -> dict[str, ModuleType]:
            names = [name for name in sys.modules if name.partition(".")[0] in local]
            return {name: sys.modules.pop(name) for name in names if self.is_local(name.partition(".")[0])}

        others, self._running = take(), True
        try:
            yield
        finally:
            self._running = False
            take()
            sys.modules.update(others)

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
    ) -> ModuleType:
        top = name.partition(".")[0]
        if level or not self.is_local(top):
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self.package}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self.package}.{top}"]

    def find_spec(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        top = name.partition(".")[0]
        if top != self.package and not (self._running and self.is_local(top)):
            return None
        spec = PathFinder.find_spec(name, path or [str(self.folder)])
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(self, name, spec.loader.path)
            if self._running and Path(spec.loader.path) not in self.files:
                self.files.append(Path(spec.loader.path))
        return spec


class _Loader(SourceFileLoader):
    def __init__(self, owner: UserFile, name: str, path: str) -> None:
        super().__init__(name, path)
        self.owner = owner

    def exec_module(self, module: ModuleType) -> None:
        # From the source, since Python trusts bytecode after an edit that keeps the size and the second.
        vars(module)["__builtins__"] = self.owner.builtins
        exec(compile(parse(Path(self.path)), self.path, "exec", dont_inherit=True), vars(module))


class _Finder:
    """Hands each import to the files that have been run. It declines all other modules."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        return next(
            filter(None, (file.find_spec(name, path) for file in reversed(list(LOADED.values())))), None
        )


LOADED: dict[Path, UserFile] = {}


def execute(path: Path) -> UserFile:
    """The file as a module. It runs again only if it, or anything that it imports, has been edited."""
    if path not in LOADED or LOADED[path].edited():
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)
        LOADED.pop(path, None)
        LOADED[path] = UserFile(path)
        LOADED[path].run()
    return LOADED[path]


def explain(error: BaseException, paths: Iterable[Path]) -> str | None:
    """The error, with the last line of these files, or of their imports, that led to it; or else None."""
    names = {str(file) for path in paths for file in (LOADED[path].files if path in LOADED else [path])}
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename in names:
            return f"{frame.filename}, line {frame.lineno}: {type(error).__name__}: {error}\n    {frame.line}"
    return None


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn an error that this file's code raises into a `UsageError` that shows the line."""
    try:
        yield
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(explain(error, [path]) or f"{path}: {type(error).__name__}: {error}") from error
