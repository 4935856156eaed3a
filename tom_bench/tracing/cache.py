"""Compiled code that outlasts a command, in the user's cache folder.

An entry is one zip file, named by a hash of all that its contents depend on. It is replaced in one step and
its checksums are verified on reading, so a reader gets the whole of it or nothing. Nothing here ever raises
for a fault of the folder: the caller then compiles the same code again.
"""

import hashlib
import os
import platform
import re
import stat
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import platformdirs
from filelock import FileLock

from tom_bench.tracing import fallback

VARIABLE, CACHE = "TOM_BENCH_CACHE", "The cache of compiled code"
MOST_BYTES = 2**30
"""Beyond this, the entries that have gone unused for longest are removed."""
WAIT_SECONDS = 120
"""For another process to finish an entry. It may have been suspended, so the wait has an end."""
_OURS = re.compile(r"[0-9a-f]{64}\.(zip|lock|\w+\.partial)")


def key(*parts: object) -> str:
    """The name of an entry. It includes the machine, since a cluster's nodes may share one home folder."""
    return hashlib.sha256(repr((_machine(), parts)).encode()).hexdigest()


@cache
def _machine() -> list[object]:
    described: list[object] = [platform.machine(), platform.libc_ver(), sys.version]
    with suppress(OSError):
        first_core = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
        described += re.findall(r"^(?:model|cpu family|flags|Features|CPU part).*", first_core, re.MULTILINE)
    return described


def _is_private(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _folder() -> Path | None:
    """None, with one line for the user, if it cannot be made or if someone else could put code in it."""
    try:
        folder = Path(os.environ.get(VARIABLE) or platformdirs.user_cache_dir("tom-bench")).expanduser()
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if _is_private(folder.stat()):
            return folder
        fault = f"other users can write to {folder}"
    except (OSError, RuntimeError) as error:  # The latter, for a user who has no home.
        fault = fallback.cause(error)
    fallback.give_up(CACHE, f"{fault}; name another folder in {VARIABLE}")
    return None


def read(name: str) -> dict[str, bytes]:
    """The files of an entry, or none if it is absent or unsound."""
    if folder := _folder():
        # A damaged zip file can raise nearly anything.
        with suppress(Exception), (folder / f"{name}.zip").open("rb") as file, zipfile.ZipFile(file) as entry:
            if _is_private(os.fstat(file.fileno())) and entry.comment == _seal(name, entry):
                files = {member: entry.read(member) for member in entry.namelist()}
                with suppress(OSError):
                    os.utime(file.fileno())
                return files
    return {}


def _seal(name: str, entry: zipfile.ZipFile) -> bytes:
    """A zip file's own checksums would not show that it was renamed, or has lost part of its list."""
    return f"{name} {len(entry.namelist())}".encode()


def write(name: str, files: Mapping[str, bytes]) -> None:
    if folder := _folder():
        with suppress(OSError):
            descriptor, partial = tempfile.mkstemp(".partial", f"{name}.", folder)
            try:
                with os.fdopen(descriptor, "wb") as file, zipfile.ZipFile(file, "w") as entry:
                    for member, content in files.items():
                        entry.writestr(zipfile.ZipInfo(member), content)
                    entry.comment = _seal(name, entry)
                Path(partial).replace(folder / f"{name}.zip")
            finally:
                Path(partial).unlink(missing_ok=True)
            _prune(folder)


def _prune(folder: Path) -> None:
    found = []
    for path in os.scandir(folder):
        with suppress(OSError):  # Another process has just removed it.
            if _OURS.fullmatch(path.name):
                found.append((path.stat().st_mtime, path.stat().st_size, path.path))
    total = 0
    for _, size, ours in sorted(found, reverse=True):
        total += max(size, 4096)  # Even an empty lock takes room on the disk.
        if total > MOST_BYTES:
            Path(ours).unlink(missing_ok=True)


@contextmanager
def claimed(name: str, wait: bool = True) -> Iterator[bool]:
    """Inside, other processes wait for this entry instead of making it too. Yields whether that is so."""
    with ExitStack() as stack:
        held = False
        if folder := _folder():
            with suppress(OSError, NotImplementedError):  # Time ran out, or the file system has no locks.
                stack.enter_context(FileLock(folder / f"{name}.lock", timeout=WAIT_SECONDS * wait))
                held = True
        yield held
