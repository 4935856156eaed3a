"""A results folder. Paths inside it are relative, so it can be moved or copied."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from tom_bench.config.settings import RunSpec
from tom_bench.errors import UsageError
from tom_bench.store.formats import FORMAT, Analysis, Manifest, Record, Stored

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


def read(path: Path, kind: type[T]) -> T:
    try:
        content = json.loads(path.read_bytes())
        if content["format"] > FORMAT:
            raise UsageError(f"{path} has format {content['format']}: upgrade tom-bench to open it.")
        return kind.model_validate(content)
    except (json.JSONDecodeError, UnicodeDecodeError, ValidationError, KeyError, TypeError):
        raise UsageError(f"{path} is damaged, or is not a tom-bench file.") from None


def digest(content: object) -> str:
    """A short hash of plain data. Stored files hold these, so it must never change."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _folder_name(name: str) -> str:
    """A name that is safe, and distinct from other names, on every file system."""
    if re.fullmatch(r"[a-z0-9_][a-z0-9_-]{0,63}", name):
        return name
    plain = re.sub(r"[^a-z0-9_]+", "_", name.lower())[:40]
    return f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:10]}"


@dataclass
class StoredRun:
    folder: Path
    record: Record
    analysis: Analysis

    @classmethod
    def open(cls, folder: Path) -> "StoredRun":
        analysis = read(folder / ANALYSIS, Analysis) if (folder / ANALYSIS).exists() else Analysis()
        return cls(folder, read(folder / RECORD, Record), analysis)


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
            raise UsageError(f"{self.root} is not a results folder: it has no {MANIFEST}.")
        return read(self.root / MANIFEST, Manifest)

    def record_paths(self) -> list[Path]:
        return sorted(self.root.glob(f"runs/*/*/*/{RECORD}"))

    def runs(self) -> list[StoredRun]:
        return [StoredRun.open(path.parent) for path in self.record_paths()]

    @property
    def checkpoints(self) -> Path:
        return self.root / "checkpoints"

    def check_usable(self) -> None:
        """Refuse anything but a results folder, an empty folder, or a place where one can be made."""
        nearest = next(path for path in (self.root, *self.root.parents) if os.path.exists(path))  # noqa: PTH110
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            raise UsageError(f"Cannot write results into {self.root}: {nearest} is not a writable folder.")
        if (self.root / MANIFEST).exists():
            self.manifest()
        elif nearest == self.root and any(
            # A command that was killed as it began leaves these.
            not path.name.startswith((LOCK, f".{MANIFEST}.", MANIFEST))
            for path in self.root.iterdir()
        ):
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
            if not (self.root / MANIFEST).exists():
                write(self.root / MANIFEST, Manifest())
            yield
