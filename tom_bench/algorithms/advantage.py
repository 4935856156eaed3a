"""Generalized advantage estimation, and the statistics that each run keeps for itself."""

import torch
from torch import Tensor
from torch.nn import functional as F

from tom_bench.models.layers import per_run, run_mean

_VALUE_SCALE_DECAY = 0.9


def generalized_advantage(
    reward: Tensor,
    value: Tensor,
    next_value: Tensor,
    terminated: Tensor,
    done: Tensor,
    discount: Tensor,
    gae_lambda: Tensor,
    waits_next: Tensor | None = None,
) -> Tensor:
    """All [runs, time, ...], but `discount` and `gae_lambda`, which are [runs]. A truncation bootstraps.

    Where the agent waits on the next step, λ is 1. A move is thus credited in full with the rewards that
    come before the agent's next turn, and the values of the steps between them cancel out.
    """
    advantage = reward + per_run(discount, reward) * next_value * ~terminated - value
    decay = per_run(discount * gae_lambda, reward) * ~done
    if waits_next is not None:
        decay = torch.where(waits_next, per_run(discount, reward) * ~done, decay)
    # A scan by doubling: after each round, every step has summed twice as far ahead.
    reach = 1
    while reach < reward.shape[1]:
        advantage = advantage + decay * _ahead(advantage, reach)
        decay = decay * _ahead(decay, reach)
        reach *= 2
    return advantage


def _ahead(value: Tensor, steps: int) -> Tensor:
    return F.pad(value[:, steps:], (0, 0) * (value.dim() - 2) + (0, steps))


def of_next_step(flags: Tensor) -> Tensor:
    """[runs, time, ...] booleans, each moved one step earlier. The last step's are false."""
    # Inductor writes invalid C++ for padded booleans that come from comparing integers.
    return _ahead(flags.float(), 1) > 0


def _mean(value: Tensor) -> Tensor:
    """[runs, ...] -> [runs], in double precision, since the order of the sum depends on the batch."""
    return run_mean(value.double(), len(value)).to(value.dtype)


def standardise(value: Tensor, counted: Tensor | None = None) -> Tensor:
    """[runs, ...], to mean 0 and variance 1 within each run: over all entries, or the `counted` ones."""

    def mean(each: Tensor) -> Tensor:
        if counted is None:
            return _mean(each)
        return _mean(each * counted) / _mean(counted.to(each.dtype)).clamp_min(1e-8)

    centred = value - per_run(mean(value), value)
    return centred / per_run(mean(centred.square()).sqrt() + 1e-8, value)


def explained_variance(value: Tensor, target: Tensor) -> Tensor:
    """[runs, ...] -> [runs]: the share of the targets' variance that the values account for."""
    missed, whole = (_mean(each.square()) - _mean(each).square() for each in (target - value, target))
    return 1 - missed / whole.clamp_min(1e-8)


def update_moments(moments: Tensor, target: Tensor) -> Tensor:
    """[runs, 3]: decaying sums of 1, the value targets and their squares, which scale the critic."""
    mean = _mean(target)
    return _VALUE_SCALE_DECAY * moments + torch.stack([torch.ones_like(mean), mean, _mean(target**2)], 1)


def value_scale(moments: Tensor, like: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and standard deviation that `moments` hold, shaped to broadcast against `like`."""
    mean, square = moments.T[1:] / moments[:, 0].clamp_min(1)
    return per_run(mean, like), per_run((square - mean.square()).clamp_min(1e-4).sqrt(), like)
