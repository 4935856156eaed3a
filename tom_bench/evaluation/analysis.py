"""Filling each finished run's `analysis.json` with whatever is missing from it or out of date."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from tom_bench import catalog
from tom_bench.config.settings import RunSpec
from tom_bench.errors import UsageError, unknown
from tom_bench.evaluation import panel
from tom_bench.evaluation.crossplay import crossplay
from tom_bench.evaluation.entrants import Entrant, roster
from tom_bench.evaluation.matches import chunks
from tom_bench.evaluation.measures import Fields, Measures
from tom_bench.launch.processes import one_thread, share_out
from tom_bench.results.runs import Run, read_runs
from tom_bench.store.folder import ANALYSIS, EPISODE, digest, write

EXTRA_MEASURES = ("crossplay", "exploitability")
VERSION = 1
"""Raise it when a measure's definition changes: stored analyses are then made again."""
_RUNS_PER_WORKER = 3
"""Each worker traces the networks for itself, which takes about as long as measuring this many runs."""
_MEMBERS = {"panel": "panel_members", "reference_panel": "reference_members"}
"""Where a part also stores the hash of its opponents, by which the report tells comparable returns."""

Progress = Callable[[str, int, int], None]
"""Takes what is being measured, how much of it is done, and how much there is."""


def check_measures(measures: Sequence[str]) -> None:
    for measure in measures:
        if measure not in EXTRA_MEASURES:
            raise unknown("measure", measure, EXTRA_MEASURES)


def analyse(
    root: Path,
    device: str = "cpu",
    measures: Sequence[str] = (),
    progress: Progress | None = None,
    workers: int = 1,
) -> list[str]:
    """Bring a results folder, whose lock the caller holds, up to date. `measures` are from `EXTRA_MEASURES`.

    Each part is stored as it is done. Returns a line for each thing that could not be measured.
    More `workers` than one are forks, so ask for them only where forking is safe. They change no number.
    """
    check_measures(measures)
    root, shipped = Path(root), panel.shipped_anchors()
    runs = [run for run in read_runs(root) if run.finished]
    workers = workers if device == "cpu" else 1
    shares = min(workers, len(runs) // _RUNS_PER_WORKER)

    def measure_share(share: int) -> None:
        # Cross-play writes to every run, so it waits until the runs have one writer again.
        extras = [measure for measure in measures if measure != "crossplay"]
        _Job(device, extras, None if share else progress, shipped, set(runs[share::shares])).run(runs)

    with one_thread():
        if shares > 1:
            share_out(measure_share, shares)
            runs = [run for run in read_runs(root) if run.finished]
        return _Job(device, measures, progress, shipped, set(runs), workers).run(runs)


@dataclass
class _Job:
    device: str
    extras: Sequence[str]
    progress: Progress | None
    shipped: list[Run]
    own: set[Run]
    """The runs that this job measures. The others are only their opponents."""
    workers: int = 1
    """For cross-play."""
    skipped: dict[str, str] = field(default_factory=dict)
    """For each reason, the first thing that it held back."""

    def run(self, runs: list[Run]) -> list[str]:
        sections: dict[str, list[Run]] = defaultdict(list)
        for run in sorted(runs, key=lambda run: run.key):
            episodes = run.spec.evaluation.final_episodes
            sections[digest([run.task_settings, run.spec.frames, episodes, run.tuning])].append(run)
        for section in sections.values():
            self._section(section)
        return [f"Not evaluated: {what}. {reason}" for reason, what in self.skipped.items()]

    def _show(self, what: str, done: int, total: int) -> None:
        if self.progress:
            self.progress(what, done, total)

    @contextmanager
    def _attempt(self, what: str, spec: RunSpec) -> Iterator[None]:
        """A damaged run, or a fault in a user's file, must not cost the other results their report."""
        try:
            yield
        except UsageError as error:
            self.skipped.setdefault(str(error), what)
        except Exception as error:
            reason = catalog.explain_run(error, spec)
            if not reason:
                raise
            self.skipped.setdefault(reason, what)

    def _section(self, runs: list[Run]) -> None:
        entrants = []
        for run in runs:
            with self._attempt(f"{run.spec.baseline} on {run.spec.task.name}", run.spec):
                entrants.append(Entrant.of(run))
        with self._attempt(runs[0].spec.task.name, runs[0].spec):
            if entrants:
                self._measure(Measures(entrants, self.shipped, self.device))

    def _measure(self, measures: Measures) -> None:
        entrants, searching = measures.entrants, measures.entrants[0].run.tuning
        alone = dict.fromkeys(entrants, "")
        self._fill(measures, measures.self_play, alone)
        self._fill(measures, measures.scaled, alone)
        if searching:
            return self._fill(measures, measures.episode, _shown(entrants, lambda spec: spec.baseline))
        panels = {entrant: roster(panel.panel_for(entrant, measures.anchors)) for entrant in entrants}
        self._fill(measures, measures.panel, panels)
        self._fill(measures, measures.episode, _shown(entrants, lambda spec: (spec.baseline, spec.variant)))
        if "crossplay" in self.extras:
            self._crossplay(measures)
        if "exploitability" in self.extras and measures.competitive:
            self._fill(measures, measures.exploitability, alone)
        if measures.shipped:
            self._fill(measures, measures.reference_panel, dict.fromkeys(entrants, roster(measures.shipped)))

    def _fill(
        self, measures: Measures, measure: Callable[[Sequence[Entrant]], Fields], met: dict[Entrant, str]
    ) -> None:
        """Store one part for the entrants in `met`, which holds a hash of the policies that each meets."""
        part, alike = measure.__name__, defaultdict(list)
        for entrant, others in met.items():
            if entrant.run in self.own and _is_due(entrant, part, others):
                alike[entrant.architecture].append(entrant)
        what, done, total = f"{part} on {measures.spec.task.name}", 0, sum(map(len, alike.values()))
        for group in (chunk for due in alike.values() for chunk in chunks(due, measures.together)):
            self._show(what, done, total)
            with self._attempt(what, group[0].spec):
                for entrant, fields in zip(group, measure(group), strict=True):
                    _store(entrant, part, met[entrant], fields)
            done += len(group)

    def _crossplay(self, measures: Measures) -> None:
        """A pairing serves both its runs, so all are measured at once."""
        entrants, what = measures.entrants, f"crossplay on {measures.spec.task.name}"
        met = digest([roster(entrants), [entrant.run.key for entrant in entrants]])
        if any(_is_due(entrant, "crossplay", met) for entrant in entrants):
            with self._attempt(what, measures.spec):
                found = crossplay(measures.runner, entrants, partial(self._show, what), self.workers)
                for entrant, matches in zip(entrants, found, strict=True):
                    _store(entrant, "crossplay", met, {"crossplay": matches})


def _shown(entrants: Sequence[Entrant], kind: Callable[[RunSpec], object]) -> dict[Entrant, str]:
    """The lowest seed of each kind."""
    by_seed = sorted(entrants, key=lambda entrant: entrant.spec.seed)
    return dict.fromkeys({kind(entrant.spec): entrant for entrant in reversed(by_seed)}.values(), "")


def _inputs(entrant: Entrant, met: str) -> str:
    return digest([VERSION, entrant.digest, entrant.run.task_settings, met])


def _is_due(entrant: Entrant, part: str, met: str) -> bool:
    lost = part == "episode" and not (entrant.run.folder / EPISODE).exists()
    return lost or entrant.run.analysis.inputs.get(part) != _inputs(entrant, met)


def _store(entrant: Entrant, part: str, met: str, fields: dict) -> None:
    run = entrant.run
    inputs = run.analysis.inputs | {part: _inputs(entrant, met)}
    if part in _MEMBERS:
        inputs[_MEMBERS[part]] = met
    run.analysis = run.analysis.model_copy(update=fields | {"inputs": inputs})
    write(run.folder / ANALYSIS, run.analysis)
