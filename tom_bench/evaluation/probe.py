"""What can be read from a network's state, by a probe that is scored on episodes that it has not seen."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tom_bench.evaluation.behaviour import number

FEATURES = 384
MOST_SAMPLES = 8_192
PENALTIES = (1e-4, 1e-3, 1e-2, 1e-1, 1.0, 1e3)
_FOLDS = 5
_MOST_STEPS = 32


def _features(state: Tensor, known: Tensor, generator: torch.Generator) -> Tensor:
    """[samples, size] -> [samples, size + FEATURES]: the state, and a random hidden layer on it.

    It is whitened by its `known` rows first, since a leak in a direction that barely varies is still a leak.
    """
    size = state.shape[1]
    centred = (state - state[known].mean(0)).double()
    variances, axes = torch.linalg.eigh(centred[known].T @ centred[known] / known.sum())
    white = (centred @ axes / (variances + 1e-8 * variances[-1] + 1e-20).sqrt()).float()
    weight = torch.randn(size + 1, FEATURES, generator=generator).to(white.device)
    return torch.cat([white, torch.addmm(weight[0] / 2, white, weight[1:] / size**0.5).relu_()], 1)


def probe(state: Tensor, targets: Sequence[Tensor], episode: Tensor) -> tuple[Tensor, list[Tensor]] | None:
    """Ridge regressions from random features of `state`, [samples, size], to each of `targets`.

    `episode` numbers each sample's episode. Three fifths of the episodes fit a regression, one fifth chooses
    its penalty, and the last is held out. Returns the numbers of the held-out samples, and for each target
    the predictions on them. None if there are too few episodes.
    """
    generator = torch.Generator().manual_seed(0)
    chosen = torch.randperm(len(episode), generator=generator)[:MOST_SAMPLES].to(episode.device)
    fold, order = (episode[chosen] % _FOLDS).clamp(max=2).sort(stable=True)
    chosen, sizes = chosen[order], fold.bincount(minlength=3).tolist()
    if min(sizes) < 2:
        return None
    features = _features(state[chosen], fold == 2, generator)
    test, tune, fit = (features - features[-sizes[2] :].mean(0)).split(sizes)
    covariance = (fit.T @ fit).double() / len(fit)
    identity = torch.eye(len(covariance), dtype=torch.double, device=fit.device)
    factors = [torch.linalg.lu_factor(covariance + penalty * identity) for penalty in PENALTIES]

    def predict(target: Tensor) -> Tensor:
        _, tune_target, fit_target = target[chosen].split(sizes)
        mean = fit_target.mean(0)
        cross = (fit.T @ (fit_target - mean)).double() / len(fit)
        solutions = [torch.linalg.lu_solve(*factor, cross).float() for factor in factors]
        best = min(solutions, key=lambda weight: float((tune @ weight + mean - tune_target).square().mean()))
        return test @ best + mean

    return chosen[: sizes[0]], [predict(target) for target in targets]


def leak(residual: Tensor, belief: Tensor, episode: Tensor) -> float | None:
    """The share of `belief`'s variance that `probe` recovers from `residual`. None if it has no variance."""
    if (found := probe(residual, [belief], episode)) is None:
        return None
    held_out, (predicted,) = found
    variance = belief[held_out].var(0, correction=0).sum()
    if variance < 1e-10:
        return None
    return number((1 - (predicted - belief[held_out]).square().mean(0).sum() / variance).clamp(min=0))


def stride(max_steps: int) -> int:
    """How many steps apart a probe's samples are taken, which bounds their memory in a long episode."""
    return -(-max_steps // _MOST_STEPS)
