"""What each episode came to: returns, length, and the task's own measures."""

import math

import torch
from torch import Tensor

from tom_bench.envs.simulator import Simulator
from tom_bench.envs.task import Memory
from tom_bench.rollout.episodes import Episodes
from tom_bench.rollout.players import Tensors
from tom_bench.rollout.returns import episode_returns

LENGTH = "episode_length"


def outcomes(simulator: Simulator, played: Episodes) -> tuple[Tensors, Tensors]:
    """[batch] each: the returns by team, and the measures, which are NaN where they do not apply."""
    task = simulator.task
    memory: Memory = {}
    measures: Tensors = {}
    conditions: Tensors = {}

    def watched() -> Episodes:
        for number, (step, running) in enumerate(played, 1):
            if number == 1:
                simulator.load(step.before.snapshot.state)
                task.behaviour(memory)
            simulator.load(step.after.snapshot.state)
            now = task.behaviour(memory) | {LENGTH: torch.full_like(running, number, dtype=torch.long)}
            for kept, values in ((measures, now), (conditions, task.conditions())):
                for name, value in values.items():
                    kept[name] = torch.where(running, value.float(), kept.get(name, math.nan))
            yield step, running

    returns = episode_returns((step.effect.reward, running) for step, running in watched())
    for team, earned in returns.items():
        for name, holds in conditions.items():
            measures[f"{team}/return/{name}"] = torch.where(holds > 0, earned, math.nan)
    return returns, measures


def number(value: Tensor | float) -> float | None:
    """A value to store: None if it does not exist."""
    return float(value) if math.isfinite(value) else None
