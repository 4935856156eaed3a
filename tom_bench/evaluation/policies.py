"""A stored run's task and final policies, as evaluation plays them."""

from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from tom_bench import catalog
from tom_bench.config.settings import RunSpec
from tom_bench.envs.task import Task
from tom_bench.evaluation.matches import Frozen
from tom_bench.rollout.saved import check_unchanged, checksum, read_policy, read_teams
from tom_bench.store.identity import digest
from tom_bench.store.runs import Run

Fields = list[dict[str, Any]]
"""For each run of a group, what a measure adds to its `Analysis`."""
_teams: "WeakKeyDictionary[Run, dict[str, Frozen]]" = WeakKeyDictionary()


def task_of(spec: RunSpec) -> Task:
    kind = catalog.load_task(spec.task.source)
    check_unchanged(spec.task, kind, "task")
    return kind(**spec.task.options)


def teams_of(run: Run) -> dict[str, Frozen]:
    """`read_teams`, read once for as long as `run` lives."""
    if run not in _teams:
        _teams[run] = {**read_teams(run.folder, run.spec)}
    return _teams[run]


def lend_teams(run: Run, teams: dict[str, Frozen]) -> None:
    """Let a run that stores no policy play, for as long as it lives."""
    _teams[run] = teams


def checksum_of(run: Run) -> str:
    """The hash of the run's weights. For format 1, which stored none, it is computed once."""
    if not run.record.checksum:
        run.record.checksum = checksum(read_policy(run.folder))
    return run.record.checksum


def policies_hash(runs: Iterable[Run]) -> str:
    """A hash that is the same for the same seeds and weights, wherever they are stored."""
    return digest([sorted((run.spec.seed, checksum_of(run)) for run in runs)])
