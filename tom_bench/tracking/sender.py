"""Bringing a W&B run up to date with an `Entry`. Sending the same entry again adds nothing."""

import csv
import hashlib
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tom_bench.store.identity import digest
from tom_bench.tracking.client import import_wandb
from tom_bench.tracking.entries import Entry
from tom_bench.tracking.names import TAG_LIMIT, Target, fit
from tom_bench.tracking.offline import OfflineRuns
from tom_bench.tracking.receipts import Receipts

wandb = import_wandb()

SETTINGS: dict[str, Any] = {
    # Send the entry and nothing else. This process's code, console and load say nothing about training.
    "console": "off",
    "disable_code": True,
    "disable_git": True,
    "disable_job_creation": True,
    "host": "",
    "label_disable": True,
    "sagemaker_disable": True,
    "save_code": False,
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
    # Links break when a folder is copied, and "the latest run" means nothing among many.
    "symlink": False,
    # The stop button would otherwise interrupt the logging of every run.
    "stop_fn": lambda: None,
}
RELEASE_PAUSES = (0.05, 0.2, 1, 5)
"""Seconds between attempts to open a run whose id wandb is still letting go of."""


def _column(cells: tuple[str, ...]) -> list[Any]:
    """Numbers if every cell is one, so that W&B can sort and plot them; otherwise text."""
    with suppress(ValueError):
        return [float(text) if text else None for text in cells]
    return list(cells)


def _medium(path: Path) -> Any:
    if path.suffix == ".gif":
        return wandb.Video(str(path), format="gif")
    if path.suffix == ".png":
        return wandb.Image(str(path))
    with path.open(encoding="utf-8-sig", newline="") as file:
        columns, *rows = csv.reader(file)
    values = map(_column, zip(*rows, strict=True))
    return wandb.Table(columns, [list(row) for row in zip(*values, strict=True)])


def _fingerprint(entry: Entry) -> str:
    contents = {
        name: hashlib.sha256(path.read_bytes()).hexdigest()
        for name, path in (entry.media | entry.files).items()
    }
    return digest(asdict(entry) | {"name": None, "media": None, "files": contents})


def _destination(target: Target) -> list[str | None]:
    """Where runs end up. Without an entity, that depends on whose key it is."""
    settings = wandb.setup().settings
    return [settings.base_url, target.entity or settings.entity or settings.api_key, target.project]


def _open_run(run_id: str, **arguments: Any) -> Any:
    pauses = iter(RELEASE_PAUSES)
    while True:
        try:
            return wandb.init(id=run_id, reinit="create_new", **arguments)
        except Exception as error:
            if "is in use" in str(error) and (pause := next(pauses, None)):
                time.sleep(pause)
                continue
            # wandb would keep the id of a run that it failed to open, and refuse every later attempt.
            wandb.setup().ensure_service().inform_finish(run_id)
            raise


class Sender:
    """Different entries may be sent from different threads at once."""

    def __init__(self, root: Path, home: Path, target: Target, offline: bool) -> None:
        """`root` is the results folder, and wandb keeps its files in `home`/wandb."""
        self.home, self.target, self.offline = home, target, offline
        self._offline = OfflineRuns(self.home / "wandb") if offline else None
        self._receipts = Receipts(root, _destination(target))
        self._open: dict[str, Any] = {}
        self._media_lock, self._receipts_lock = threading.Lock(), threading.Lock()
        self._receipts_checked = False

    def send(self, entry: Entry, keep_open: bool = False) -> None:
        """Unless `keep_open`, return only when the run is closed and its data have left."""
        fingerprint = _fingerprint(entry)
        run = self._open.pop(entry.id, None)
        held = self._offline.receipt(self._id(entry)) if self._offline else None
        if self._offline:
            if held and held.content == fingerprint:
                return
            self._offline.discard_torn(self._id(entry))
            run = run or self._init(entry, "allow", labelled=not held)
        elif not run:
            with self._receipts_lock:
                if self._receipts.content(self._id(entry)) == fingerprint:
                    run = self._check_receipts(entry)
                    if not run:
                        return
            run = run or self._create(entry) or self._init(entry, "must", labelled=False)
        try:
            # Online, wandb learns the server's last step on resuming, and drops any point up to it.
            for step in range(max(run.step, held.points if held else 0), len(entry.points)):
                run.log(entry.points[step], step=step, commit=True)
            if entry.files:
                with self._media_lock:
                    self._attach(run, entry, fingerprint)
            run.config.update(entry.config, allow_val_change=True)
            run.summary.update({**entry.summary, "status": entry.status})
        except Exception:
            run.finish(exit_code=1)
            raise
        if keep_open:
            self._open[entry.id] = run
            return
        run.finish(exit_code=int(entry.status != "finished"))
        # When the server refuses a run's data for good, wandb closes the run as usual and only logs it.
        log = Path(run.settings.log_internal)
        logged = log.read_bytes() if log.is_file() else b""
        if b"filestream: fatal error" in logged:
            raise ConnectionError("the server refused some data")
        if self._offline:
            self._offline.add(Path(run.settings.sync_dir), run.id, len(entry.points), fingerprint)
        elif b'"level":"ERROR"' not in logged:  # After any doubt, the next upload offers the run again.
            self._receipts.add(run.id, fingerprint)

    def is_open(self, entry: Entry) -> bool:
        return entry.id in self._open

    def _id(self, entry: Entry) -> str:
        """Offline folders are named by id alone, so each project gets its own ids. A trial's is W&B's."""
        return entry.id if entry.sweep_id else digest([entry.id, self.target.project])

    def _check_receipts(self, entry: Entry) -> Any:
        """Ask once whether a run that was sent is still there. If not, forget them all and return it anew."""
        if self._receipts_checked:
            return None
        if run := self._create(entry):
            self._receipts.clear()
        self._receipts_checked = True
        return run

    def _create(self, entry: Entry) -> Any:
        """A new run, or None if the server has it already, in which case nothing is changed there."""
        try:
            return self._init(entry, "never", labelled=True)
        except wandb.errors.UsageError:
            return None

    def _init(self, entry: Entry, resume: str, labelled: bool) -> Any:
        """Only a new run is `labelled`. On resuming, wandb would put our labels in place of the user's."""
        labels = {
            "name": fit(entry.name),
            "group": entry.group and fit(entry.group),
            "job_type": entry.job_type,
            "tags": [fit(tag, TAG_LIMIT) for tag in dict.fromkeys(entry.tags)],
        }
        run = _open_run(
            self._id(entry),
            entity=self.target.entity,
            project=self.target.project,
            config=entry.config,
            dir=self.home,
            mode="offline" if self.offline else "online",
            resume=resume,
            settings=wandb.Settings(**SETTINGS, sweep_id=entry.sweep_id, use_dot_wandb=False),
            **labels if labelled else {},
        )
        if not entry.files:
            run.define_metric("frames", hidden=True)
            run.define_metric("*", step_metric="frames", step_sync=False)
        return run

    def _attach(self, run: Any, entry: Entry, fingerprint: str) -> None:
        media = {fit(key): _medium(path) for key, path in entry.media.items()}
        if run.summary.get("report_digest") == fingerprint:
            # The files may not have arrived last time. Through the summary, they go again with no new step.
            run.summary.update(media)
        else:
            run.log({**media, "report_digest": fingerprint})
        artifact = wandb.Artifact(f"results-{run.id}", type="results")
        for name, path in entry.files.items():
            artifact.add_file(str(path), name=name, skip_cache=True)
        run.log_artifact(artifact)
        if not self.offline:
            artifact.wait()
