"""A private folder for Inductor's files, filled from the cache.

Inductor trusts whatever it finds in its folder: it would load a library that a killed compiler left half
written. So each process gives it an empty folder, and copies in only what the cache has verified. Inductor
names its files by their contents, and so ignores any that are out of date.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache as once
from multiprocessing.util import Finalize
from pathlib import Path
from unittest.mock import patch

from filelock import FileLock

from tom_bench.tracing import cache

_PREFIX, _IN_USE = "tom-bench-inductor-", "in-use.lock"


@once
def _folder(process: int) -> Path:
    """A fork has one of its own, so that it never sees a file that another process is still writing."""
    _remove_abandoned()
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
    lock = FileLock(folder / _IN_USE).acquire()
    # Unlike `atexit`, this also runs in a worker. It holds on to the lock until then.
    Finalize(None, lambda _: shutil.rmtree(folder, ignore_errors=True), (lock,), exitpriority=0)
    return folder


def _remove_abandoned() -> None:
    """The folders of processes that were killed. A young one may not have its lock yet."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            status = folder.lstat()
            if status.st_uid == os.geteuid() and status.st_mtime < time.time() - 60:
                with FileLock(folder / _IN_USE, timeout=0):
                    shutil.rmtree(folder)


def _files(folder: Path) -> set[str]:
    """Those worth keeping. Triton's files and Clang's precompiled headers hold their own paths."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(path) for path in paths if path.suffix not in (".lock", ".pch") and path.parts[0] != "triton"}


@contextmanager
def cached_as(name: str) -> Iterator[None]:
    """Inside, Inductor finds the files that it wrote when it last worked under this name."""
    folder = _folder(os.getpid())
    headers = folder / "headers"
    with cache.claimed(name):
        kept = cache.read(name)
        for member, content in kept.items():
            # One that is there already may be loaded, and must not be written over.
            if not (path := folder / member).exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        before = _files(folder)
        with (
            patch.dict(os.environ, TORCHINDUCTOR_CACHE_DIR=str(folder)),
            # Precompiled headers ignore that variable, and go to a folder that any user could have made.
            patch("torch._inductor.codecache._HEADER_DIR", str(headers), create=True),
            patch("torch._inductor.codecache._HEADER_LOCK_DIR", str(headers / "locks"), create=True),
        ):
            yield
        if new := _files(folder) - before:
            cache.write(name, kept | {member: (folder / member).read_bytes() for member in new})
