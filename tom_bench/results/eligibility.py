"""Which tasks the leaderboard has, and which of each method's runs count on them."""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from tom_bench.results import samples
from tom_bench.results.controls import separation
from tom_bench.results.inference import FEWEST_SEEDS, Sample
from tom_bench.results.merging import differences
from tom_bench.results.study import Arm, Study, unequal_training
from tom_bench.store.runs import Run

YOURS = " (yours)"
_METHOD_OPTION = re.compile(r"(\w+\.)?method\.")


@dataclass(eq=False)
class RankedTask:
    """A team's part in a task whose shipped controls separate."""

    name: str
    team: str
    measure: str
    ability: str
    example: Run
    """A shipped run of its positive control, whose settings are the standard ones."""

    @property
    def title(self) -> str:
        details = [self.team] * (len(self.example.spec.teams) > 1) + [self.measure] * self.with_strangers
        return f"{self.name} ({', '.join(details)})" if details else self.name

    @property
    def with_strangers(self) -> bool:
        return self.measure == samples.STRANGERS


@dataclass(eq=False)
class Entrant:
    """One method on the leaderboard."""

    name: str
    own: bool
    """Whether it is the user's, and not shipped."""
    scores: dict[RankedTask, Sample] = field(default_factory=dict)
    """On the tasks where its runs count, from 0 to 1."""
    refused: dict[RankedTask, str] = field(default_factory=dict)
    """On the tasks where it has runs that do not count, the reason."""
    unranked: str = ""
    """Why it is shown without a rank, if it is."""
    own_settings: dict[str, None] = field(default_factory=dict)
    """The training settings in which its file departs from the controls'."""


def ranked_tasks(shipped: Study) -> list[RankedTask]:
    """The lowest orders of belief first."""
    found = []
    for section in shipped.sections:
        for team in section.teams:
            result = separation(shipped, section, team)
            if (controls := result.controls) and result.separates and controls.positive in section.arms:
                example = section.arms[controls.positive].first
                task = RankedTask(section.task, team, result.measure, controls.ability, example)
                found.append(((controls.order or np.inf, controls.ability), task))
    return [task for _, task in sorted(found, key=lambda pair: pair[0])]


def methods_in(study: Study, tasks: list[RankedTask]) -> list[Entrant]:
    """A pair of baselines such as `idea_good` and `idea_adversary` is one method, `idea`."""
    own, labels = bool(study.roots), {run.label for run in study.runs}
    methods: dict[str, Entrant] = {}
    for task in tasks:
        # A variant comes first, so that the standard runs of the same baseline have the last word.
        sections = sorted(study.sections, key=lambda section: not section.variant)
        for arm in (arm for each in sections if each.task == task.name for arm in each.arms.values()):
            if task.team not in set(arm.first.changed_teams()) & set(arm.first.spec.learning_teams):
                continue
            stem = arm.label.removesuffix(f"_{task.team}")
            name = (arm.label if stem in labels else stem) + YOURS * own
            _enter(methods.setdefault(name, Entrant(name, own)), arm, task)
    return list(methods.values())


def _enter(method: Entrant, arm: Arm, task: RankedTask) -> None:
    if arm.diagnostic or arm.elsewhere:
        method.unranked = "diagnostic" if arm.diagnostic else "trained elsewhere"
    sample = samples.scores(arm, task.team, task.measure)
    if (reason := _objection(arm, task)) or sample is None:
        method.refused[task] = reason or "The runs have not been scored. Repeat their command."
        return
    method.refused.pop(task, None)
    # Pairings give no score for each seed that could be clipped, so their mean is moved into the range.
    mean = sample.values.mean()
    values = sample.values + mean.clip(0, 1) - mean if task.with_strangers else sample.values.clip(0, 1)
    failures = np.zeros(len(arm.runs) - len(arm.finished))
    method.scores[task] = replace(sample, values=np.concatenate([values, failures]))
    for difference in () if arm.elsewhere else unequal_training(arm.first, task.example):
        method.own_settings[difference.partition(" (")[0]] = None


def _objection(arm: Arm, task: RankedTask) -> str:
    """Why these runs cannot be set beside the shipped ones. It is empty if they can."""
    run, seeds = arm.first, sorted(each.spec.seed for each in arm.runs)
    if changed := differences(run.task_settings, task.example.task_settings):
        return f"The task differs from the shipped one in {', '.join(changed)}."
    if arm.elsewhere:
        return ""
    if run.spec.variant:
        return "The runs are variants of one another. Train the one to be ranked by itself."
    if off := [each for each in run.record.off_standard if not _METHOD_OPTION.match(each)]:
        return f"Off the standard settings: {', '.join(off)}."
    if run.spec.frames != task.example.spec.frames:
        return f"The budget is {run.spec.frames:,} frames, and the shipped one {task.example.spec.frames:,}."
    if seeds != list(range(max(len(seeds), FEWEST_SEEDS))):
        return f"It takes {FEWEST_SEEDS} seeds or more, from 0 up and with none left out."
    if any(each.record.status == "unfinished" for each in arm.runs):
        return "Some runs have not finished. Repeat their command."
    if not arm.finished:
        return "Every run failed."
    scored = samples.scores(arm, task.team)
    return (
        ""
        if scored and len(scored) == len(arm.finished)
        else "Some runs have no score. Repeat their command."
    )
