"""A cooperative team beside partners that it never met: its baseline's other seeds, and the shipped pool."""

from collections.abc import Sequence
from functools import cached_property
from statistics import fmean

from tom_bench.config.settings import GOOD
from tom_bench.evaluation import panel
from tom_bench.evaluation.crossplay import beside
from tom_bench.evaluation.matches import MatchRunner
from tom_bench.evaluation.policies import Fields, teams_of
from tom_bench.rollout import pool
from tom_bench.rollout.saved import Trained
from tom_bench.store.runs import Run


class Strangers:
    def __init__(self, runner: MatchRunner, runs: Sequence[Run]) -> None:
        self.runner, self.runs = runner, runs

    def other_seeds(self, run: Run) -> list[Run]:
        kind = run.spec.baseline, run.spec.variant
        return panel.opponents(
            run, [one for one in self.runs if (one.spec.baseline, one.spec.variant) == kind]
        )

    @cached_property
    def _pool(self) -> list[Run]:
        like = self.runs[0]
        return [member for member in pool.members(like.spec) if member.task_settings == like.task_settings]

    def shipped(self, run: Run) -> list[Run]:
        """The pool without the run's own seed, which began from the same weights, and without the run."""
        own = teams_of(run)[GOOD]
        others = panel.opponents(run, self._pool)
        return [each for each in others if not (isinstance(own, Trained) and pool.is_member(own, each))]

    def strangers(self, group: Sequence[Run]) -> Fields:
        earned = [beside(self.runner, run, self.other_seeds(run)) for run in group]
        return [{"with_strangers": {GOOD: fmean(each.values())}, "stranger_returns": each} for each in earned]

    def shipped_strangers(self, group: Sequence[Run]) -> Fields:
        earned = [beside(self.runner, run, self.shipped(run)) for run in group]
        return [{"with_shipped_strangers": {GOOD: fmean(each.values())}} for each in earned]
