"""Tasks for other people's loops: VMAS's, TorchRL's and PettingZoo's."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from tom_bench import catalog
from tom_bench.envs.simulator import Layout, Simulator
from tom_bench.envs.task import Task
from tom_bench.errors import UsageError, import_extra

if TYPE_CHECKING:
    from tom_bench.envs.pettingzoo_env import TaskParallelEnv
    from tom_bench.envs.torchrl_env import TaskEnv


def make_scenario(name: str | Path, **options: Any) -> Task:
    """The task with this name or path, as a scenario for `vmas.make_env`."""
    return catalog.load_task(str(name))(**options)


def make_env(
    name: str | Path, num_envs: int, *, device: str = "cpu", seed: int | None = None, **options: Any
) -> "TaskEnv":
    """The task as a TorchRL environment, with one group of agents per team."""
    from tom_bench.envs.torchrl_env import MaskedTaskEnv, TaskEnv

    if num_envs < 1:
        raise UsageError(f"num_envs must be at least 1, not {num_envs}.")
    simulator = Simulator(make_scenario(name, **options), num_envs, device)
    masked = any(team.masked and not team.actions.continuous for team in simulator.layout.teams.values())
    return (MaskedTaskEnv if masked else TaskEnv)(simulator, seed)


def make_pettingzoo(task: str | Path, **options: Any) -> "TaskParallelEnv":
    """One environment of the task, with PettingZoo's parallel API."""
    import_extra("pettingzoo", "make_pettingzoo needs PettingZoo", "pettingzoo")
    from tom_bench.envs.pettingzoo_env import TaskParallelEnv

    return TaskParallelEnv(Simulator(make_scenario(task, **options), 1))


def layout_of(task: str | Path, **options: Any) -> Layout:
    """The sizes that networks for the task with this name or path are built from."""
    return Simulator(make_scenario(task, **options), 1).layout
