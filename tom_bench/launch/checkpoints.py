"""A batch's checkpoints: the latest, and the one before in case the latest is damaged."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tom_bench.store.folder import Damaged, remove_partial_files, set_aside
from tom_bench.store.formats import FORMAT
from tom_bench.tensor_files import load_tensors, save_tensors
from tom_bench.training.checkpoint_formats import from_format_1

PENDING = "batches.json"
LOCK, JOB, NOTES, ERROR = "lock", "job.txt", "notes.txt", "error.txt"
"""What a batch's folder may hold beside its checkpoints. All but the lock are a Slurm job's."""


@dataclass(frozen=True)
class Checkpoints:
    folder: Path

    @property
    def paths(self) -> tuple[Path, Path]:
        return self.folder / "latest.pt", self.folder / "previous.pt"

    def exist(self) -> bool:
        return any(path.exists() for path in self.paths)

    def save(self, state: dict[str, Any]) -> None:
        latest, previous = self.paths
        if latest.exists():
            latest.replace(previous)
        save_tensors(latest, {"format": FORMAT, "batch": self.folder.name, "state": state})

    def load(self, say: Callable[[str], None]) -> dict[str, Any] | None:
        """The newest sound state, if any. Loading runs no code from the file."""
        for path in filter(Path.exists, self.paths):
            with suppress(Damaged):
                content = load_tensors(path)
                if content.get("batch") == self.folder.name and isinstance(content.get("state"), dict):
                    return from_format_1(content["state"]) if content["format"] == 1 else content["state"]
            # Otherwise the next save would put it in the sound one's place.
            set_aside(path)
            say(f"{path} is damaged. Going back to the {'one before' if self.exist() else 'start'}.")
        return None


def remove_all(root: Path) -> None:
    """Remove our own files from a results folder's `checkpoints`, and the folders that this leaves empty."""
    batches = [path for path in root.glob("*/") if re.fullmatch(r"[0-9a-f]{16}", path.name)]
    for folder in [*batches, root]:
        saved = [path.name for path in Checkpoints(folder).paths] if folder != root else [PENDING]
        names = saved + [f"{name}.damaged" for name in saved] + [LOCK, JOB, NOTES, ERROR] * (folder != root)
        # What cannot be removed costs only space, and the results are complete without it.
        with suppress(OSError):
            for name in names:
                (folder / name).unlink(missing_ok=True)
            remove_partial_files(folder)
            folder.rmdir()
