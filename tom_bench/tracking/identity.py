"""Which W&B run each stored run is. The answer is kept in the results folder, so it moves with it."""

import secrets
from collections.abc import Iterable
from pathlib import Path

from tom_bench.config.settings import RunSpec
from tom_bench.store.folder import read, write
from tom_bench.store.formats import FORMAT, Stored
from tom_bench.store.identity import digest
from tom_bench.store.migrations import format_1_settings
from tom_bench.tracking.entries import Entry

IDENTITIES = "wandb.json"


class Identity(Stored):
    id: str
    points: int
    """How many points have been offered to W&B under this id."""
    curve: str
    """Their digest."""


class Identities(Stored):
    format: int = FORMAT
    runs: dict[str, Identity] = {}
    """By the run's key."""
    comparison: str = ""
    target: str = ""
    """The project that the folder was last logged to."""

    @classmethod
    def load(cls, root: Path) -> "Identities":
        return read(root / IDENTITIES, cls) if (root / IDENTITIES).exists() else cls()

    def save(self, root: Path) -> None:
        write(root / IDENTITIES, self)

    def of_run(self, spec: RunSpec, entry: Entry, settled: bool) -> str | None:
        """The id for `entry`, or None while it is retracing points that W&B already has.

        `settled` says that no command is still adding to the folder.
        """
        known = self.runs.get(entry.key)
        if known and len(entry.points) < known.points and entry.status == "unfinished":
            return None
        # W&B cannot take points back, so a run that was trained again to other numbers is a new run.
        if known and digest(entry.points[: known.points]) == known.curve:
            name = known.id
        elif settled and entry.status == "finished":
            # Separate copies of the same results then agree.
            name = _content_id(spec, entry)
        else:
            # Settings alone will not do: another folder may train the same ones to other numbers.
            name = secrets.token_hex(8)
        self.runs[entry.key] = Identity(id=name, points=len(entry.points), curve=digest(entry.points))
        return name

    def of_comparison(self, run_ids: Iterable[str]) -> str:
        """One id for the folder's life, whatever seeds and baselines are added."""
        self.comparison = self.comparison or digest(sorted(run_ids))
        return self.comparison


def _content_id(spec: RunSpec, entry: Entry) -> str:
    """A hash of a finished run. One that was planned in format 1 gets the id that it got then."""
    settings = format_1_settings(spec.model_dump())
    if digest(settings) != entry.key:
        settings = {"key": entry.key}
    config = settings | {name: entry.config[name] for name in ("off_standard", "provenance")}
    return digest([config, entry.points, entry.summary])
