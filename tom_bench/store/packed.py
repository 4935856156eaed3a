"""A packed results folder, which keeps its `runs/` in one ZIP archive beside `store.json`.

The archive holds the files of an ordinary folder under their ordinary names, each with its own `format`.
So unzipping it where it lies gives an ordinary results folder.
"""

import errno
import fnmatch
import io
import os
import sys
import zipfile
import zlib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from tom_bench.errors import UsageError

ARCHIVE = "packed.zip"
_DEPTH = 5
"""The parts of a member's name: `runs/TASK/BASELINE/seed-N/FILE`."""

if sys.version_info >= (3, 12):
    _Path = Path
elif sys.platform == "win32":
    from pathlib import WindowsPath as _Path
else:
    from pathlib import PosixPath as _Path


class PackedPath(_Path):
    """The path that a run's file would have once unzipped. It can be read, but not opened or written."""

    def exists(self, **_: bool) -> bool:
        return self._member in _archive(self._root_folder).NameToInfo

    is_file = exists

    def read_bytes(self) -> bytes:
        if not self.exists():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self))
        try:
            return _archive(self._root_folder).read(self._member)
        except (zipfile.BadZipFile, zlib.error):
            raise _damaged(self._root_folder) from None

    @property
    def _root_folder(self) -> Path:
        return Path(*self.parts[:-_DEPTH])

    @property
    def _member(self) -> str:
        return "/".join(self.parts[-_DEPTH:])


def is_packed(root: Path) -> bool:
    return (root / ARCHIVE).is_file() and not (root / "runs").exists()


def packed_files(root: Path, pattern: str = "runs/*/*/*/*") -> list[Path]:
    """The files of a packed folder that match a glob `pattern`, in the order of an ordinary folder's."""
    matching = fnmatch.filter(_archive(root).namelist(), pattern)
    return sorted(PackedPath(root, name) for name in matching)


def pack(files: Mapping[str, bytes]) -> bytes:
    """An archive of `files`, by name. It records no time or system, so equal files give equal bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in sorted(files.items()):
            member = zipfile.ZipInfo(name)
            member.create_system, member.external_attr = 3, 0o644 << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED, compresslevel=9)
    return buffer.getvalue()


def _archive(root: Path) -> zipfile.ZipFile:
    status = (root / ARCHIVE).stat()
    return _opened(root, (status.st_ino, status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=32)
def _opened(root: Path, version: tuple[int, ...]) -> zipfile.ZipFile:
    """The archive is held in memory, because forked workers would share an open file's position."""
    try:
        return zipfile.ZipFile(io.BytesIO((root / ARCHIVE).read_bytes()))
    except zipfile.BadZipFile:
        raise _damaged(root) from None


def _damaged(root: Path) -> UsageError:
    return UsageError(f"{root / ARCHIVE} is damaged. Put back a copy, or install tom-bench again.")
