"""Whether a task can tell: its positive control must be `better` than its negative one."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from tom_bench.results import reference, samples
from tom_bench.results.inference import BETTER, FEWEST_SEEDS
from tom_bench.results.study import Section, Study
from tom_bench.results.table import Cell, Table
from tom_bench.results.verdicts import Verdict, verdict_on
from tom_bench.store.controls import Controls
from tom_bench.store.folder import MANIFEST, Store
from tom_bench.store.formats import Comparison
from tom_bench.store.runs import Run

SEPARATES, DOES_NOT, UNTESTED, NO_CONTROLS = "separates", "does not separate", "untested", "no controls"


@dataclass
class Separation:
    """Of one team on one task, with that task's options."""

    measure: str
    """The one on which the controls are compared, and which the overall score takes from this task."""
    controls: Controls | None = None
    verdict: Verdict | None = None
    """None unless there are enough seeds of both controls, trained with equal settings."""
    shipped: bool = False
    """Whether the verdict comes from the shipped runs."""

    @property
    def separates(self) -> bool:
        return self.verdict is not None and self.verdict.outcome == BETTER

    @property
    def mark(self) -> str:
        if self.verdict is None:
            return UNTESTED if self.controls else NO_CONTROLS
        return SEPARATES if self.separates else DOES_NOT


def separation(study: Study, section: Section, team: str) -> Separation:
    """From the section's own runs of the controls or, if those cannot answer, from the shipped ones."""
    example = section.runs[0]
    manifests = chain(study.manifests, (Store(root).manifest() for root in _shipped_roots(example)))
    declared = next((each.controls[section.task] for each in manifests if section.task in each.controls), {})
    if not (controls := declared.get(team)):
        return Separation(samples.measures_of(section)[0])
    measure = samples.STRANGERS if controls.strangers else samples.measures_of(section)[0]
    asked = Comparison(team=team, baseline=controls.positive, against=controls.negative)
    if _is_a_fair_test(verdict := verdict_on(section, asked, measure)):
        return Separation(measure, controls, verdict, section.arms[controls.positive].first.shipped)
    for shipped in _shipped_sections(example, controls):
        if _is_a_fair_test(verdict := verdict_on(shipped, asked, measure)):
            return Separation(measure, controls, verdict, shipped=True)
    return Separation(measure, controls)


def _is_a_fair_test(verdict: Verdict) -> bool:
    """A gap that unequal settings could have made says nothing of the task."""
    seeds = verdict.difference.seeds if verdict.difference else 0
    return seeds >= FEWEST_SEEDS and not verdict.unequal


def _shipped_roots(example: Run) -> Iterator[Path]:
    """The shipped sweeps that have runs of `example`'s task. A user's task of the same name is another."""
    task = example.spec.task
    for path in sorted(reference.SHIPPED.glob(f"*/{MANIFEST}")) if task.bundled else []:
        if Store(path.parent).record_paths(task.name):
            yield path.parent


def _shipped_sections(example: Run, controls: Controls) -> list[Section]:
    """The controls' runs with `example`'s task options: nearest to the standard settings first."""
    groups: dict[tuple[Path, str], list[Run]] = defaultdict(list)
    names = controls.positive, controls.negative
    for root in _shipped_roots(example):
        # Only these few are opened, since reading all shipped runs would slow every report.
        paths = Store(root).record_paths(example.spec.task.name)
        for run in (Run.open(path.parent) for path in paths if path.parents[1].name.startswith(names)):
            run.shipped = True
            if run.spec.baseline in names and not run.tuning and run.task_settings == example.task_settings:
                groups[root, run.spec.variant].append(run)
    ordered = sorted(groups.values(), key=lambda runs: (len(runs[0].record.off_standard), -len(runs)))
    studies = (Study([], sorted(runs, key=lambda run: run.key), []) for runs in ordered)
    return [section for study in studies for section in study.sections]


def table(study: Study) -> Table | None:
    """Each task's controls and the gap between them. None if no task of the study declares any."""
    rows: list[list[Cell]] = []
    for section in study.sections:
        for team in section.teams:
            found = separation(study, section, team)
            # A variant is listed only if it has its own runs of the controls.
            tested_here = found.verdict and found.verdict.comparison.baseline in section.arms
            if (controls := found.controls) and (tested_here or not section.variant):
                names = controls.ability, controls.positive, controls.negative, found.measure
                gap = found.verdict.scaled if found.verdict else None
                source = ("shipped" if found.shipped else "yours") if found.verdict and study.roots else None
                rows.append([section.title, team, *names, gap, found.mark, source])
    columns = ["Task", "Team", "Ability", "Positive", "Negative", "Measure", "Gap", "Result", "Runs"]
    note = (
        "The gap between the two controls is in scaled score, with its 99% interval. A task separates if its "
        "positive control is better than its negative one, and only then counts towards the overall score."
    )
    return Table("Can each task tell?", columns, rows, note).compact() if rows else None
