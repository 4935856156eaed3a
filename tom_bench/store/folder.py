"""A results folder. Paths inside it are relative, so it can be moved or copied."""

import errno
import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tom_bench.config.settings import RunSpec
from tom_bench.errors import UsageError
from tom_bench.store.formats import FORMAT, Manifest, Record, Stored
from tom_bench.store.migrations import migrate
from tom_bench.store.packed import ARCHIVE, is_packed, packed_files

if TYPE_CHECKING:
    from tom_bench.store.runs import Run

MANIFEST, RECORD, ANALYSIS, POLICY, EPISODE = (
    "store.json",
    "run.json",
    "analysis.json",
    "policy.pt",
    "episode.gif",
)
REPORT, RESULTS = "report", "results.csv"
FIRST_TUNING_SEED = 1_000
"""Searches use the seeds from here up, and reported runs those below."""
LOCK = ".lock"
LOCK_SECONDS = 2
"""Long enough for the workers of a command that was just killed to be gone."""
T = TypeVar("T", bound=Stored)

_REPEAT = "Repeat the `tom-bench run` command that made it, which"
_REMEDIES = {
    MANIFEST: f"{_REPEAT} writes it again.",
    RECORD: f"{_REPEAT} trains this one run again, or delete the file to go on without the run.",
    ANALYSIS: f"{_REPEAT} measures the run again, or delete the file to go on without those measures.",
    POLICY: f"{_REPEAT} trains this one run again.",
}


class Damaged(UsageError):
    """A stored file that cannot be trusted. The message says how to get it back."""

    def __init__(self, path: Path, state: str = "damaged") -> None:
        super().__init__(path, state)
        self.path, self.state = path, state

    def __str__(self) -> str:
        remedy = _REMEDIES.get(self.path.name, "Put back a copy, or delete it to go on without it.")
        return f"{self.path} is {self.state}. {remedy}"


def is_full(error: BaseException) -> bool:
    """Whether the error says that the disk, or the user's share of it, has no room."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def set_aside(path: Path) -> None:
    """Make way for a sound file, without destroying what someone might still recover."""
    if path.exists():
        path.replace(path.with_name(f"{path.name}.damaged"))


def remove_partial_files(folder: Path) -> None:
    """Remove what `write_atomically` left in `folder` when its process was killed."""
    for path in folder.glob(".*.partial"):
        if re.fullmatch(r"\.\w+\.(json|pt|gif|txt)\.\d+\.partial", path.name):
            path.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes) -> None:
    """After a crash at any moment, `path` holds either all of the old content or all of the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write(path: Path, content: Stored) -> None:
    write_atomically(path, content.model_dump_json().encode())


def check_format(path: Path, content: Any) -> None:
    version = content.get("format") if isinstance(content, dict) else None
    if type(version) is not int or version < 1:
        raise Damaged(path)
    if version > FORMAT:
        raise UsageError(f"{path} has format {version}: upgrade tom-bench to open it.")


def read(path: Path, kind: type[T]) -> T:
    """The file's content, in the present format whichever it was written in. Raises `Damaged`."""
    try:
        content = json.loads(path.read_bytes())
        check_format(path, content)
        return kind.model_validate(migrate(path.name, content))
    except UsageError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError):
        raise Damaged(path) from None


def read_if_sound(path: Path, kind: type[T]) -> T | None:
    """None if the file is missing or damaged. A newer format is still refused."""
    try:
        return read(path, kind)
    except (Damaged, FileNotFoundError):
        return None


def _folder_name(name: str) -> str:
    """A name that is safe, and distinct from other names, on every file system."""
    if re.fullmatch(r"[a-z0-9_][a-z0-9_-]{0,63}", name):
        return name
    plain = re.sub(r"[^a-z0-9_]+", "_", name.lower())[:40]
    return f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:10]}"


@dataclass(frozen=True)
class Store:
    root: Path

    def folder(self, spec: RunSpec) -> Path:
        baseline = f"{spec.baseline},{spec.variant}" if spec.variant else spec.baseline
        return (
            self.root / "runs" / _folder_name(spec.task.name) / _folder_name(baseline) / f"seed-{spec.seed}"
        )

    def manifest(self) -> Manifest:
        if not (self.root / MANIFEST).is_file():
            if self.records():
                raise Damaged(self.root / MANIFEST, "missing")
            raise UsageError(f"{self.root} is not a results folder: it has no {MANIFEST}.")
        return read(self.root / MANIFEST, Manifest)

    def record_paths(self, task: str | None = None) -> list[Path]:
        """Of every run, or of the runs of one task."""
        pattern = f"runs/{_folder_name(task) if task else '*'}/*/*/{RECORD}"
        return packed_files(self.root, pattern) if is_packed(self.root) else sorted(self.root.glob(pattern))

    def records(self) -> dict[Path, Record]:
        """The sound records, by their run's folder."""
        found = {path.parent: read_if_sound(path, Record) for path in self.record_paths()}
        return {folder: record for folder, record in found.items() if record}

    def runs(self) -> "list[Run]":
        from tom_bench.store.runs import read_runs

        return read_runs(self.root)

    @property
    def checkpoints(self) -> Path:
        return self.root / "checkpoints"

    def check_usable(self) -> None:
        """Refuse anything but a results folder, an empty folder, or a place where one can be made."""
        if is_packed(self.root):
            raise UsageError(
                f"{self.root} is packed, so it can only be read. To change it, copy the folder and unzip "
                f"{ARCHIVE} in the copy."
            )
        nearest = next(path for path in (self.root, *self.root.parents) if os.path.exists(path))  # noqa: PTH110
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            raise UsageError(f"Cannot write results into {self.root}: {nearest} is not a writable folder.")
        if nearest != self.root or read_if_sound(self.root / MANIFEST, Manifest):
            return
        names = {path.name for path in self.root.iterdir()}
        # Without a sound manifest, a folder is known as ours by its lock or by its runs.
        if (LOCK in names and self.record_paths()) or self.records():
            return
        # A command that was killed as it began leaves the lock, and perhaps a part of the manifest.
        if names and not (LOCK in names and all(name == LOCK or MANIFEST in name for name in names)):
            raise UsageError(
                f"{self.root} is not empty, and is not a results folder. Choose another with --out."
            )

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Be the folder's only writer, making the folder if need be. The lock ends with the process."""
        from filelock import FileLock, Timeout

        self.check_usable()
        self.root.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.root / LOCK).acquire(timeout=LOCK_SECONDS)
        except Timeout:
            raise UsageError(
                f"Another command is using {self.root}. Wait for it, or choose another folder."
            ) from None
        with held:
            if not read_if_sound(self.root / MANIFEST, Manifest):
                set_aside(self.root / MANIFEST)
                write(self.root / MANIFEST, Manifest())
            yield
