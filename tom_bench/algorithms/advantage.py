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
) -> Tensor:
    """All [runs, time, ...], but the last two, which are [runs]. A truncated episode bootstraps."""
    advantage = reward + per_run(discount, reward) * next_value * ~terminated - value
    decay = per_run(discount * gae_lambda, reward) * ~done
    # A scan by doubling: after each round, every step has summed twice as far ahead.
    reach = 1
    while reach < reward.shape[1]:
        advantage = advantage + decay * _ahead(advantage, reach)
        decay = decay * _ahead(decay, reach)
        reach *= 2
    return advantage


def _ahead(value: Tensor, steps: int) -> Tensor:
    return F.pad(value[:, steps:], (0, 0) * (value.dim() - 2) + (0, steps))


def _mean(value: Tensor) -> Tensor:
    """[runs, ...] -> [runs], in double precision, since the order of the sum depends on the batch."""
    return run_mean(value.double(), len(value)).to(value.dtype)


def standardise(value: Tensor) -> Tensor:
    """[runs, ...], to mean 0 and variance 1 within each run."""
    centred = value - per_run(_mean(value), value)
    return centred / per_run(_mean(centred.square()).sqrt() + 1e-8, value)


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
