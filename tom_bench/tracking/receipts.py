"""What a W&B server is known to hold of a results folder, so that an upload sends only the rest."""

import threading
from pathlib import Path

from tom_bench.store.folder import read_if_sound, write
from tom_bench.store.formats import FORMAT, Stored
from tom_bench.store.identity import digest

RECEIPTS = "wandb-sent.json"


class _Sent(Stored):
    format: int = FORMAT
    runs: dict[str, dict[str, str]] = {}
    """By the digest of a destination and then by a run's id, the digest of the run's content."""


class Receipts:
    """Runs may be added from several threads at once."""

    def __init__(self, root: Path, destination: object) -> None:
        """`destination` is plain data that tells apart servers, accounts and projects."""
        self._path, self._lock = root / RECEIPTS, threading.Lock()
        # Without the file everything is offered again, which is slow but safe.
        self._sent = read_if_sound(self._path, _Sent) or _Sent()
        self._runs = self._sent.runs.setdefault(digest(destination), {})

    def content(self, run_id: str) -> str | None:
        return self._runs.get(run_id)

    def add(self, run_id: str, content: str) -> None:
        """Stored at once, since an upload may be cut short at any moment."""
        with self._lock:
            self._runs[run_id] = content
            write(self._path, self._sent)

    def clear(self) -> None:
        with self._lock:
            self._runs.clear()
            write(self._path, self._sent)
