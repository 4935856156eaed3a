"""Fitting a request to what a results folder already holds: what to skip, resume, start or refuse."""

from dataclasses import dataclass, field
from pathlib import Path

from tom_bench.config.sweeps import Sweep
from tom_bench.errors import UsageError
from tom_bench.launch import batches, checkpoints, recovery
from tom_bench.launch.batches import Batch, PendingBatches
from tom_bench.launch.checkpoints import JOB, PENDING, Checkpoints
from tom_bench.launch.conflicts import Continuation, RunIndex, given_keys, refuse_beside_scored
from tom_bench.launch.placement import Placement
from tom_bench.store.folder import (
    ANALYSIS,
    FIRST_TUNING_SEED,
    MANIFEST,
    POLICY,
    RECORD,
    Damaged,
    Store,
    read_if_sound,
    set_aside,
    write,
)
from tom_bench.store.formats import Manifest, Outcome, Record
from tom_bench.text import counted
from tom_bench.training.modes import choose_mode

LISTED = 10
"""Most lines of one kind that the notes spell out."""


@dataclass
class Workload:
    """What one command will do to a folder. Making it changes nothing."""

    store: Store
    batches: list[Batch] = field(default_factory=list)
    """To train now."""
    waiting: list[Batch] = field(default_factory=list)
    """Unfinished batches of other requests."""
    records: list[Record] = field(default_factory=list)
    """To write."""
    obsolete: list[Path] = field(default_factory=list)
    """Runs that an earlier request planned with other settings, and never began."""
    damage: list[Damaged] = field(default_factory=list)
    """To set aside."""
    notes: list[str] = field(default_factory=list)
    """To show before training."""
    done: int = 0
    resumed: int = 0

    @classmethod
    def make(
        cls, store: Store, requested: list[Record], placement: Placement, sweep: Sweep | None = None
    ) -> "Workload":
        work, records = cls(store), store.records()
        stored = {folder: record for folder, record in records.items() if not record.elsewhere}
        refuse_beside_scored(store.root, requested, [each for each in records.values() if each.elsewhere])
        earlier = work._pending()
        begun = {
            batch.name
            for batch in earlier
            if Checkpoints(batch.folder(store)).exist() or (batch.folder(store) / JOB).exists()
            if all((store.folder(spec) / RECORD).exists() for spec in batch.specs)
        }
        valued = {f for f, record in stored.items() if record.status != "unfinished" or record.outcome.frames}
        valued |= {store.folder(spec) for batch in earlier if batch.name in begun for spec in batch.specs}
        valued &= stored.keys()
        if valued:
            requested = work._continued(requested, stored, sweep)

        kept = RunIndex(stored[folder].spec for folder in sorted(valued))
        for record in requested:
            if conflict := kept.conflict(record.spec, given_keys(sweep, record)):
                raise UsageError(
                    f"{store.root} holds results of {conflict}. They are never overwritten or mixed: "
                    "go back to what they used, or give another folder with --out."
                )

        wanted = {store.folder(record.spec): record for record in requested}
        work.damage += recovery.find_damage(store, records, wanted)
        work.notes += _shortened([recovery.consequence(damage, wanted) for damage in work.damage])
        lost = {damage.path.parent for damage in work.damage if damage.path.name == POLICY}
        valued -= lost
        ended = {folder for folder in valued if stored[folder].status != "unfinished"}

        new = RunIndex(record.spec for record in requested)
        work.obsolete = [f for f in stored.keys() - valued - wanted.keys() if new.conflict(stored[f].spec)]
        work.records = [_fresh(wanted[f], stored.get(f)) for f in wanted if f not in valued]
        for folder in valued:
            record = stored[folder].model_copy(update={"spec": new.relocated(stored[folder].spec)})
            if record.tuning is None and record.spec.seed >= FIRST_TUNING_SEED and folder in wanted:
                # Format 1 left this to be guessed from the seed, and the request knows.
                record.tuning = wanted[folder].tuning
            if record != stored[folder]:
                work.records.append(record)

        for batch in earlier:
            if not ended.issuperset(map(store.folder, batch.specs)):
                moved = batch.model_copy(update={"specs": [new.relocated(spec) for spec in batch.specs]})
                work._take_up(moved, batch.name in begun, wanted, ended, placement)
        placed = ended | {store.folder(spec) for batch in work.batches for spec in batch.specs}
        work.batches += batches.form([wanted[f].spec for f in wanted if f not in placed], placement)
        work.done = len(ended & wanted.keys())
        if work.resumed:
            work.notes.append(f"Resuming {counted(work.resumed, 'run')} from the last checkpoint.")
        return work

    def _pending(self) -> list[Batch]:
        path = self.store.checkpoints / PENDING
        pending = read_if_sound(path, PendingBatches)
        if path.exists() and not pending:
            self.damage.append(Damaged(path))
        return pending.batches if pending else []

    def _continued(
        self, requested: list[Record], stored: dict[Path, Record], sweep: Sweep | None
    ) -> list[Record]:
        continuation = Continuation(list(stored.values()), sweep)
        manifest = read_if_sound(self.store.root / MANIFEST, Manifest) or Manifest()
        if not manifest.sweeps:
            self.notes.append(
                f"{self.store.root / MANIFEST} was lost or damaged, and is written again. The comparisons of "
                "other sweeps in this folder come back when their commands are repeated."
            )
        records = continuation.of(requested) + continuation.dropped(requested, manifest.sweeps)
        if continuation.kept:
            self.notes.append(
                "The defaults have changed since this folder was begun. Its runs keep the settings that they "
                "began with; for today's, give another folder with --out."
            )
            self.notes += _shortened([f"  {line}" for line in continuation.kept])
        return records

    def _take_up(
        self, batch: Batch, begun: bool, wanted: dict[Path, Record], ended: set[Path], placement: Placement
    ) -> None:
        """Train a batch of an earlier command now, leave it waiting, or drop it."""
        folders = [self.store.folder(spec) for spec in batch.specs]
        if not begun:
            same = [wanted[folder].spec for folder in folders if folder in wanted] == batch.specs
            if same and _still_suits(batch, placement):
                self.batches.append(batch)
        elif not any(folder in wanted and folder not in ended for folder in folders):
            self.waiting.append(batch)
        elif not _may_share(batch):
            self.notes.append(
                f"{batch} starts again. An earlier release trained these runs together, which their code "
                "does not allow, so their checkpoint cannot be trusted."
            )
        elif batch.device == placement.kind:
            self.batches.append(batch)
            self.resumed += len(batch.specs)
            # A run whose record was damaged gets it back from its batch, whose checkpoint it must fit.
            specs = dict(zip(folders, batch.specs, strict=True))
            for damage in self.damage:
                if damage.path.name == RECORD and (folder := damage.path.parent) in specs:
                    planned = dict(wanted[folder]) if folder in wanted else {}
                    self.records.append(Record(**planned | {"spec": specs[folder], "key": ""}))
        else:
            raise UsageError(
                f"{batch} began on {batch.device}, and a run keeps its device. Resume it there, "
                f"or delete {batch.folder(self.store)} to train it again from the start."
            )

    def set_aside(self) -> None:
        """Rename the damaged files, so that nothing else reads them. The caller holds the folder's lock."""
        for damage in self.damage:
            set_aside(damage.path)

    def commit(self) -> None:
        """Write the plan into the folder, whose lock the caller holds."""
        for folder in self.obsolete:
            (folder / RECORD).unlink()
        self.set_aside()
        if self.batches:
            write(self.store.checkpoints / PENDING, PendingBatches(batches=self.batches + self.waiting))
        for record in self.records:
            folder = self.store.folder(record.spec)
            if record.status == "unfinished":
                # It describes the weights of an earlier attempt.
                (folder / ANALYSIS).unlink(missing_ok=True)
            write(folder / RECORD, record)

    def tidy(self) -> None:
        """Remove the checkpoints once no batch needs them."""
        if not self.waiting:
            checkpoints.remove_all(self.store.checkpoints)


def _fresh(record: Record, old: Record | None) -> Record:
    """The record that a run starts with. If it was planned before with these settings, it keeps its key."""
    key = old.key if old and old.spec == record.spec else record.key
    return record.model_copy(
        update={"key": key, "status": "unfinished", "outcome": Outcome(), "checksum": ""}
    )


def _shortened(lines: list[str]) -> list[str]:
    return lines[:LISTED] + [f"  ... and {len(lines) - LISTED:,} more."] * (len(lines) > LISTED)


def _still_suits(batch: Batch, placement: Placement) -> bool:
    """A batch without a checkpoint is formed anew if the user has since asked for something else."""
    keys = placement.keys
    small_enough = len(batch.specs) <= (keys.batch or len(batch.specs))
    same_mode = keys.compile in ("auto", batch.compiled) and keys.trace == batch.traced
    return (
        batch.device == placement.kind
        and same_mode
        and small_enough
        and _may_share(batch)
        and placement.fits(batch)
    )


def _may_share(batch: Batch) -> bool:
    return len(batch.specs) == 1 or choose_mode(batch.specs[0]).batched
