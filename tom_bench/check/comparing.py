"""Comparing two results of a simulator, and naming what differs."""

import torch
from torch import Tensor

from tom_bench.envs.simulator import Snapshot, Transition

ROUNDING = 1e-4


def differ(first: Tensor, second: Tensor, tolerance: float = ROUNDING) -> bool:
    """By more than rounding."""
    if torch.equal(first, second):
        return False
    return not torch.allclose(first.double(), second.double(), rtol=tolerance, atol=tolerance, equal_nan=True)


def named_tensors(result: Snapshot | Transition) -> dict[str, Tensor]:
    """Everything in `result`, by the name that a message gives it."""
    if isinstance(result, Transition):
        rewards = {f"the reward of team {team!r}": value for team, value in result.reward.items()}
        return named_tensors(result.snapshot) | rewards | {"done()": result.terminated}
    views = {f"the observation of team {team!r}": value for team, value in result.observation.items()}
    masks = {f"legal() of team {team!r}": value for team, value in result.legal.items()}
    minds = {f"minds() of order {key.rpartition('_')[2]}": value for key, value in result.minds.items()}
    labels = {"a belief's truth": result.truth, "critic_state()": result.critic_state}
    return result.state | views | masks | minds | labels


def difference(
    first: Snapshot | Transition, second: Snapshot | Transition, tolerance: float = ROUNDING
) -> str | None:
    """The first thing that differs."""
    theirs = named_tensors(second)
    return next(
        (name for name, value in named_tensors(first).items() if differ(value, theirs[name], tolerance)), None
    )
