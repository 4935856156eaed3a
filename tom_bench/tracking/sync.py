"""Keeping W&B in step with a results folder."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tom_bench.store.folder import read
from tom_bench.store.runs import Run
from tom_bench.tracking.client import describe
from tom_bench.tracking.comparison import comparison_entry, report_is_current, stored_files
from tom_bench.tracking.entries import TRIAL, Entry, Trial, run_entry, trial_entry
from tom_bench.tracking.identity import Identities
from tom_bench.tracking.sender import Sender

THREADS = 8
"""Opening or closing a run is mostly a wait for the server."""


class FolderSync:
    def __init__(self, root: Path, sender: Sender, on_sent: Callable[[int, int], None]) -> None:
        """`on_sent(done, total)` is called whenever a run has been brought up to date."""
        self.root, self.sender, self.on_sent = root, sender, on_sent
        self._identities = Identities.load(root)
        self._identities.target = str(sender.target)
        self._stamps: dict[Path, list[int]] = {}
        self._runs: dict[Path, Run] = {}
        self._entries: dict[Path, Entry] = {}
        self._sent: dict[str, Entry] = {}

    def update(self, last: bool) -> list[str]:
        """Send what has changed, and return the faults. The `last` update closes every run."""
        changed = self._read_changes()
        if (self.root / TRIAL).exists():
            entries = [trial_entry(read(self.root / TRIAL, Trial), list(self._runs.values()))]
        else:
            self._describe(changed, last)
            entries = list(self._entries.values())
            if last and entries and report_is_current(self.root):
                comparison = comparison_entry(self.root)
                comparison.id = self._identities.of_comparison(entry.id for entry in entries)
                entries.insert(0, comparison)
        # Saved before anything is sent: W&B must never hold an id that the folder does not know.
        if changed or last:
            self._identities.save(self.root)

        due = [e for e in entries if self._sent.get(e.id) != e or (last and self.sender.is_open(e))]
        pending = {entry.id for entry in due}

        def send(entry: Entry) -> str | None:
            try:
                self.sender.send(entry, keep_open=entry.status == "unfinished" and not last)
            except Exception as error:
                return describe(error)
            self._sent[entry.id] = entry
            pending.remove(entry.id)
            self.on_sent(len(entries) - len(pending), len(entries))
            return None

        with ThreadPoolExecutor(THREADS) as pool:
            return [fault for fault in pool.map(send, due) if fault]

    def _read_changes(self) -> list[Path]:
        """Read the runs whose files have changed, and return their folders."""
        stamps: dict[Path, list[int]] = {}
        for path in stored_files(self.root):
            status = path.stat()
            stamps.setdefault(path.parent, []).extend([status.st_ino, status.st_mtime_ns, status.st_size])
        changed = [folder for folder in stamps if stamps[folder] != self._stamps.get(folder)]
        self._runs |= {folder: Run.open(folder) for folder in changed}
        self._stamps = stamps
        return changed

    def _describe(self, folders: list[Path], last: bool) -> None:
        for folder in folders:
            entry = run_entry(self._runs[folder])
            # A run that waits for its turn has nothing to show, and would cost a connection.
            started = entry.points or entry.status != "unfinished"
            if started and (name := self._identities.of_run(self._runs[folder].record.spec, entry, last)):
                entry.id = name
                self._entries[folder] = entry
