"""Tasks for other people's loops: VMAS's and TorchRL's."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from tom_bench import catalog
from tom_bench.envs.simulator import Layout, Simulator
from tom_bench.envs.task import Task

if TYPE_CHECKING:
    from torchrl.envs import VmasEnv


def make_scenario(name: str | Path, **options: Any) -> Task:
    """The task with this name or path, as a scenario for `vmas.make_env`."""
    return catalog.load_task(str(name))(**options)


def make_env(
    name: str | Path, num_envs: int, *, device: str = "cpu", seed: int | None = None, **options: Any
) -> "VmasEnv":
    """The task as a TorchRL environment, with one group of agents per team."""
    from torchrl.envs import VmasEnv

    sample = make_scenario(name, **options)
    sample.env_make_world(1, torch.device(device))
    return VmasEnv(
        make_scenario(name, **options),
        num_envs=num_envs,
        continuous_actions=sample.continuous_actions,
        max_steps=sample.max_steps,
        group_map={team: [agent.name for agent in agents] for team, agents in sample.teams().items()},
        clamp_actions=True,
        device=device,
        seed=seed,
    )


def layout_of(task: str | Path, **options: Any) -> Layout:
    """The sizes that networks for the task with this name or path are built from."""
    return Simulator(make_scenario(task, **options), 1).layout
