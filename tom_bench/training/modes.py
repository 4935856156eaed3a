"""How a run can be executed without changing its numbers: eagerly, traced, or traced beside other runs."""

from dataclasses import dataclass
from functools import lru_cache

from tom_bench import catalog
from tom_bench.config.settings import Plugin, RunSpec
from tom_bench.envs.simulator import Simulator


@dataclass(frozen=True)
class Mode:
    batched: bool = True
    """Several runs may share one trainer."""
    notes: tuple[str, ...] = ()
    """For the user: each line of theirs that costs them speed."""


@lru_cache(maxsize=64)
def _task_is_traceable(described: str) -> bool:
    task = Plugin.model_validate_json(described)
    return not Simulator(catalog.load_task(task.source)(**task.options), 1).untraceable


def choose_mode(spec: RunSpec) -> Mode:
    """The fastest mode that is right for this run. Raises `UsageError` if it cannot be trained at all."""
    return Mode(batched=_task_is_traceable(spec.task.model_dump_json()))
