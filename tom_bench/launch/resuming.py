"""Fitting a request to what a results folder already holds: what to skip, resume, start or refuse."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tom_bench.config.expansion import dotted
from tom_bench.config.settings import Plugin, RunSpec
from tom_bench.errors import UsageError
from tom_bench.launch import batches
from tom_bench.launch.batches import Batch
from tom_bench.launch.checkpoints import Checkpoints
from tom_bench.launch.placement import Placement
from tom_bench.store.folder import RECORD, Store, read, write
from tom_bench.store.formats import FORMAT, Record, Stored
from tom_bench.text import spell

SCHEDULE, JOB = "batches.json", "job.txt"
SHARED = ("task.", "frames", "evaluation.")
"""What all baselines on one task have in common."""


class PendingBatches(Stored):
    """The batches still to finish. A run's last digits depend on its batch and mode, so these are kept."""

    format: int = FORMAT
    batches: list[Batch] = []


class _Settled:
    """Some runs, indexed so that another is checked against all of them in constant time."""

    def __init__(self, specs: list[RunSpec]) -> None:
        self.plugins = {(kind, each.name): each for spec in specs for kind, each in _plugins(spec)}
        self.runs = {key: spec for spec in specs for key in self._keys(spec)}

    @staticmethod
    def _keys(spec: RunSpec) -> list[tuple[str, ...]]:
        return [
            (spec.task.name, spec.baseline, spec.variant),
            (spec.task.name, spec.baseline),
            (spec.task.name,),
        ]

    def conflict(self, spec: RunSpec) -> str | None:
        """How these runs differ from `spec` in something that they must share."""
        for kind, new in _plugins(spec):
            old = self.plugins.get((kind, new.name), new)
            if old.version != new.version:
                return (
                    f"version {old.version} of the {kind} {new.name}, which is now at version {new.version}"
                )
            if old.digest != new.digest:
                return f"the {kind} {new.name} as it was before its file was edited"
        other = next((self.runs[key] for key in self._keys(spec) if key in self.runs), None)
        if other is None:
            return None
        before, now = _identity(other), _identity(spec)
        varied = other.varied | spec.varied
        for key in before | now:
            matters = other.baseline == spec.baseline or key.startswith(SHARED)
            if matters and key.split()[0] not in varied and before.get(key) != now.get(key):
                name, old_value, value = key.split(" (")[0], spell(before.get(key)), spell(now.get(key))
                return f"{other.baseline} on {other.task.name} with {name}={old_value}, not {name}={value}"
        return None

    def relocated(self, spec: RunSpec) -> RunSpec:
        """`spec`, with its files where these runs found them."""

        def moved(kind: str, plugin: Plugin) -> Plugin:
            return plugin.model_copy(update={"source": self.plugins.get((kind, plugin.name), plugin).source})

        teams = {team: moved("method", method) for team, method in spec.teams.items()}
        return spec.model_copy(update={"task": moved("task", spec.task), "teams": teams})


def _plugins(spec: RunSpec) -> list[tuple[str, Plugin]]:
    return [("task", spec.task), *(("method", method) for method in spec.teams.values())]


def _identity(spec: RunSpec) -> dict[str, Any]:
    return {team: method.name for team, method in spec.teams.items()} | dotted(spec)


@dataclass
class Workload:
    """What one command will do to a folder. Making it changes nothing."""

    store: Store
    batches: list[Batch]
    """To train now."""
    waiting: list[Batch]
    """Unfinished batches of other requests."""
    records: list[Record]
    """To write."""
    obsolete: list[Path]
    """Runs that an earlier request planned with other settings, and never began."""
    done: int
    resumed: int

    @classmethod
    def make(cls, store: Store, requested: list[Record], placement: Placement) -> "Workload":
        stored = {path.parent: read(path, Record) for path in store.record_paths()}
        path = store.checkpoints / SCHEDULE
        earlier = read(path, PendingBatches).batches if path.exists() else []
        ended = {folder for folder, record in stored.items() if record.status != "unfinished"}
        earlier = [batch for batch in earlier if not ended.issuperset(map(store.folder, batch.specs))]
        begun = {
            batch.name
            for batch in earlier
            if Checkpoints(batch.folder(store)).exist() or (batch.folder(store) / JOB).exists()
            if all(store.folder(spec) in stored for spec in batch.specs)
        }
        valued = set(ended)
        for batch in earlier:
            valued.update(map(store.folder, batch.specs if batch.name in begun else ()))
        valued |= {folder for folder, record in stored.items() if record.outcome.frames}

        kept = _Settled([record.spec for folder, record in stored.items() if folder in valued])
        for record in requested:
            if conflict := kept.conflict(record.spec):
                raise UsageError(
                    f"{store.root} holds results of {conflict}. They are never overwritten or mixed: "
                    "go back to what they used, or give another folder with --out."
                )

        wanted = {store.folder(record.spec): record for record in requested}
        new = _Settled([record.spec for record in requested])
        obsolete = [
            f
            for f, record in stored.items()
            if f not in valued and f not in wanted and new.conflict(record.spec)
        ]
        records = [record for folder, record in wanted.items() if folder not in valued]
        for folder in valued:
            if (spec := new.relocated(stored[folder].spec)) != stored[folder].spec:
                records.append(stored[folder].model_copy(update={"spec": spec}))

        now, waiting = [], []
        for batch in earlier:
            batch = batch.model_copy(update={"specs": [new.relocated(spec) for spec in batch.specs]})
            folders = [store.folder(spec) for spec in batch.specs]
            if batch.name not in begun:
                same = all(
                    f in wanted and wanted[f].spec == s for f, s in zip(folders, batch.specs, strict=True)
                )
                if same and _still_suits(batch, placement):
                    now.append(batch)
            elif not any(folder in wanted and folder not in ended for folder in folders):
                waiting.append(batch)
            elif batch.device == placement.kind:
                now.append(batch)
            else:
                raise UsageError(
                    f"{batch} began on {batch.device}, and a run keeps its device. Resume it there, "
                    f"or delete {batch.folder(store)} to train it again from the start."
                )
        placed = ended | {store.folder(spec) for batch in now for spec in batch.specs}
        fresh = batches.form(
            [record.spec for folder, record in wanted.items() if folder not in placed], placement
        )
        resumed = sum(len(batch.specs) for batch in now if batch.name in begun)
        return cls(store, now + fresh, waiting, records, obsolete, len(ended & wanted.keys()), resumed)

    def commit(self) -> None:
        """Write the plan into the folder, whose lock the caller holds."""
        for folder in self.obsolete:
            (folder / RECORD).unlink()
        if self.batches:
            write(self.store.checkpoints / SCHEDULE, PendingBatches(batches=self.batches + self.waiting))
        for record in self.records:
            write(self.store.folder(record.spec) / RECORD, record)

    def tidy(self) -> None:
        """Remove the checkpoints once no batch needs them."""
        if not self.waiting and self.store.checkpoints.exists():
            shutil.rmtree(self.store.checkpoints, ignore_errors=True)


def _still_suits(batch: Batch, placement: Placement) -> bool:
    """A batch without a checkpoint is formed anew if the user has since asked for something else."""
    keys = placement.keys
    small_enough = len(batch.specs) <= (keys.batch or len(batch.specs))
    return batch.device == placement.kind and keys.compile in ("auto", batch.compiled) and small_enough
