"""What offline runs already hold.

wandb gives every return to an offline run a new folder, and `wandb sync` appends them in order. So a
later folder must hold only the new points, and with no server to ask, each folder gets a receipt.
"""

import shutil
from pathlib import Path

from tom_bench.store.folder import read, write
from tom_bench.store.formats import FORMAT, Stored

RECEIPT = "tom-bench.json"


class Receipt(Stored):
    format: int = FORMAT
    id: str
    part: int
    points: int
    """In this folder and the run's earlier ones."""
    content: str
    """The digest of everything that the run holds."""


class OfflineRuns:
    def __init__(self, folder: Path) -> None:
        receipts = [read(path, Receipt) for path in folder.glob(f"offline-run-*/{RECEIPT}")]
        self._torn = [path for path in folder.glob("offline-run-*-*") if not (path / RECEIPT).exists()]
        self._latest = {receipt.id: receipt for receipt in sorted(receipts, key=lambda receipt: receipt.part)}

    def receipt(self, run_id: str) -> Receipt | None:
        return self._latest.get(run_id)

    def discard_torn(self, run_id: str) -> None:
        """Remove what a killed command left of this run, since all of it is about to be written again."""
        for folder in self._torn:
            if folder.name.split("-")[3] == run_id:
                shutil.rmtree(folder, ignore_errors=True)

    def add(self, folder: Path, run_id: str, points: int, content: str) -> None:
        part = self._latest[run_id].part + 1 if run_id in self._latest else 0
        self._latest[run_id] = Receipt(id=run_id, part=part, points=points, content=content)
        write(folder / RECEIPT, self._latest[run_id])
