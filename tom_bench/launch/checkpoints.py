"""A batch's checkpoints: the latest, and the one before in case the latest is damaged."""

import io
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from tom_bench.errors import UsageError
from tom_bench.store.folder import write_atomically

FORMAT = 1


def save_tensors(path: Path, content: dict[str, Any]) -> None:
    buffer = io.BytesIO()
    torch.save(content, buffer)
    write_atomically(path, buffer.getvalue())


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
            data = io.BytesIO(path.read_bytes())
            try:
                # torch.load does not verify the archive's checksums.
                if zipfile.ZipFile(data).testzip():
                    raise ValueError("wrong checksum")
                data.seek(0)
                content = torch.load(data, map_location="cpu", weights_only=True)
                version, batch, state = content["format"], content["batch"], content["state"]
            except MemoryError:
                raise
            except Exception:
                version, batch = FORMAT, None
            if version != FORMAT:
                raise UsageError(
                    f"{path} has checkpoint format {version}, and this tom-bench reads {FORMAT}."
                )
            if batch == self.folder.name:
                return dict(state)
            # Set aside, so that the next save does not put it in the sound one's place.
            path.replace(path.with_suffix(".damaged"))
            say(f"{path} is damaged. Going back to the {'one before' if self.exist() else 'start'}.")
        return None
