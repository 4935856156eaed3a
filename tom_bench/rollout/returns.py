"""The one definition of a return."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor


def episode_returns(steps: Iterable[tuple[Mapping[str, Tensor], Tensor]]) -> dict[str, Tensor]:
    """By team, [batch]: the task's reward summed over an episode, as the mean over the team's agents.

    Each of `steps` is the rewards by team, [batch, agents], and [batch]: where the episode is still running.
    """
    totals: dict[str, Tensor] = {}
    for rewards, running in steps:
        for team, reward in rewards.items():
            totals[team] = torch.where(running, reward.mean(1), 0) + totals.get(team, 0)
    return totals
