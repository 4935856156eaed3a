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
from tom_bench.evaluation.matches import architecture, chunks
from tom_bench.evaluation.measures import Measures
from tom_bench.evaluation.policies import Fields, checksum_of, policies_hash, teams_of
from tom_bench.launch.processes import one_thread, share_out
from tom_bench.rollout.outside import PolicyError
from tom_bench.store.folder import ANALYSIS, EPISODE, write
from tom_bench.store.identity import analysis_inputs, digest
from tom_bench.store.runs import ANCHOR, Run, read_runs

EXTRA_MEASURES = ("crossplay", "exploitability")
_RUNS_PER_WORKER = 3
"""Each worker traces the networks for itself, which takes about as long as measuring this many runs."""
_MEMBERS = {
    "panel": "panel_members",
    "reference_panel": "reference_members",
    "shipped_strangers": "pool_members",
}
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
    root = Path(root)
    runs = _playable(root)
    workers = workers if device == "cpu" else 1
    shares = min(workers, len(runs) // _RUNS_PER_WORKER)

    def measure_share(share: int) -> None:
        # Cross-play writes to every run, so it waits until the runs have one writer again.
        extras = [measure for measure in measures if measure != "crossplay"]
        _Job(device, extras, None if share else progress, set(runs[share::shares])).run(runs)

    with one_thread():
        if shares > 1:
            share_out(measure_share, shares)
            runs = _playable(root)
        return _Job(device, measures, progress, set(runs), workers).run(runs)


def analyse_scored(
    runs: list[Run], anchors: list[Run], device: str, measures: Sequence[str], progress: Progress
) -> list[str]:
    """The same for `runs` alone, whose teams were lent to them. `anchors` are their folder's panel."""
    with one_thread():
        return _Job(device, measures, progress, set(runs)).run(runs + anchors)


def _playable(root: Path) -> list[Run]:
    """A policy that was trained elsewhere is not in the folder, so it keeps the measures that it has."""
    return [run for run in read_runs(root) if run.finished and not run.record.elsewhere]


@dataclass
class _Job:
    device: str
    extras: Sequence[str]
    progress: Progress | None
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
            sections[digest([run.task_settings, episodes, run.tuning])].append(run)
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
        except PolicyError:
            raise
        except UsageError as error:
            self.skipped.setdefault(str(error), what)
        except Exception as error:
            reason = catalog.explain_run(error, spec)
            if not reason:
                raise
            self.skipped.setdefault(reason, what)

    def _section(self, runs: list[Run]) -> None:
        sound = []
        for run in runs:
            with self._attempt(f"{run.spec.baseline} on {run.spec.task.name}", run.spec):
                teams_of(run)
                sound.append(run)
        unreadable = [run for run in runs if run not in sound]
        with self._attempt(runs[0].spec.task.name, runs[0].spec):
            if sound:
                self._measure(Measures(sound, self.device), unreadable)

    def _measure(self, measures: Measures, unreadable: list[Run]) -> None:
        """What was measured against an `unreadable` run is kept, as it cannot be measured again."""
        runs = measures.runs
        alone = dict.fromkeys(runs, "")
        self._fill(measures, measures.self_play, alone)
        for run in runs:
            if not _is_due(run, "scaled", measures.scorers):
                measures.take_scales(run)
        self._fill(measures, measures.scaled, dict.fromkeys(runs, measures.scorers))
        if runs[0].tuning:
            return self._fill(measures, measures.episode, _shown(runs, lambda spec: spec.baseline))
        self._fill(measures, measures.panel, _panels(measures, unreadable))
        for measure in measures.of_this_task:
            self._fill(measures, measure, alone)
        if partners := measures.partners:
            for measure, of in (
                (partners.strangers, partners.other_seeds),
                (partners.shipped_strangers, partners.shipped),
            ):
                self._fill(measures, measure, {run: _by_seed(met) for run in runs if (met := of(run))})
        self._fill(measures, measures.episode, _shown(runs, lambda spec: (spec.baseline, spec.variant)))
        if "crossplay" in self.extras and not (unreadable and any(run.analysis.crossplay for run in runs)):
            self._crossplay(measures)
        if "exploitability" in self.extras and measures.competitive:
            self._fill(measures, measures.responses.best_responses, alone)
            rivals = {
                run: policies_hash(measures.responses.panel_of(run)) + measures.scorers
                for run in runs
                if not _is_due(run, "best_responses", "")
            }
            self._fill(measures, measures.responses.exploitability, rivals)
        if measures.panelled and measures.shipped:
            self._fill(
                measures, measures.reference_panel, dict.fromkeys(runs, policies_hash(measures.shipped))
            )

    def _fill(
        self, measures: Measures, measure: Callable[[Sequence[Run]], Fields], met: dict[Run, str]
    ) -> None:
        """Store one part for the runs in `met`, which holds a hash of the policies that each meets."""
        part, alike = measure.__name__, defaultdict(list)
        for run, others in met.items():
            if run in self.own and _is_due(run, part, others):
                alike[run.spec.frames, *map(architecture, teams_of(run).values())].append(run)
        what, done, total = f"{part} on {measures.spec.task.name}", 0, sum(map(len, alike.values()))
        for group in (chunk for due in alike.values() for chunk in chunks(due, measures.together)):
            self._show(what, done, total)
            with self._attempt(what, group[0].spec):
                for run, fields in zip(group, measure(group), strict=True):
                    _store(run, part, met[run], fields)
            done += len(group)

    def _crossplay(self, measures: Measures) -> None:
        """A pairing serves both its runs, so all are measured at once."""
        runs, what = measures.runs, f"crossplay on {measures.spec.task.name}"
        met = digest([policies_hash(runs), [run.key for run in runs]])
        if any(_is_due(run, "crossplay", met) for run in runs):
            with self._attempt(what, measures.spec):
                found = crossplay(measures.runner, runs, partial(self._show, what), self.workers)
                for run, matches in zip(runs, found, strict=True):
                    _store(run, "crossplay", met, {"crossplay": matches})


def _panels(measures: Measures, unreadable: list[Run]) -> dict[Run, str]:
    """A hash of each run's panel. A run whose stored returns would give way to poorer ones is left out."""
    absent = [run for run in unreadable if run.spec.baseline == ANCHOR]
    panels = {}
    for run in measures.runs:
        members = panel.panel_for(run, measures.anchors)
        incomplete = not panel.opponents(run, members, 1) or any(map(run.agrees_with, absent))
        if not (incomplete and run.analysis.panel.keys() & measures.panelled):
            panels[run] = policies_hash(members)
    return panels


def _by_seed(strangers: Sequence[Run]) -> str:
    """Names what is stored too, so that an analysis which has only the mean over them is made again."""
    return f"{policies_hash(strangers)} by seed"


def _shown(runs: Sequence[Run], kind: Callable[[RunSpec], object]) -> dict[Run, str]:
    """The lowest seed of each kind."""
    by_seed = sorted(runs, key=lambda run: run.spec.seed)
    return dict.fromkeys({kind(run.spec): run for run in reversed(by_seed)}.values(), "")


def _inputs(run: Run, met: str) -> str:
    return analysis_inputs(checksum_of(run), run.task_settings, met)


def _is_due(run: Run, part: str, met: str) -> bool:
    lost = part == "episode" and not (run.folder / EPISODE).exists()
    return lost or run.analysis.inputs.get(part) != _inputs(run, met)


def _store(run: Run, part: str, met: str, fields: dict) -> None:
    inputs = run.analysis.inputs | {part: _inputs(run, met)}
    if part in _MEMBERS:
        inputs[_MEMBERS[part]] = met
    run.analysis = run.analysis.model_copy(update=fields | {"inputs": inputs})
    write(run.folder / ANALYSIS, run.analysis)
