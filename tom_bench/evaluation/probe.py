"""How much of an agent's beliefs can be read from its residual."""

import torch
from torch import Tensor

from tom_bench.evaluation.behaviour import number

FEATURES = 384
MOST_SAMPLES = 8_192
PENALTIES = (1e-4, 1e-3, 1e-2, 1e-1, 1.0, 1e3)
_FOLDS = 5


def _features(residual: Tensor, known: Tensor, generator: torch.Generator) -> Tensor:
    """[samples, size] -> [samples, size + FEATURES]: the residual, and a random hidden layer on it.

    It is whitened by its `known` rows first, since a leak in a direction that barely varies is still a leak.
    """
    size = residual.shape[1]
    centred = (residual - residual[known].mean(0)).double()
    variances, axes = torch.linalg.eigh(centred[known].T @ centred[known] / known.sum())
    white = (centred @ axes / (variances + 1e-8 * variances[-1] + 1e-20).sqrt()).float()
    weight = torch.randn(size + 1, FEATURES, generator=generator).to(white.device)
    return torch.cat([white, torch.addmm(weight[0] / 2, white, weight[1:] / size**0.5).relu_()], 1)


def leak(residual: Tensor, belief: Tensor, episode: Tensor) -> float | None:
    """The share of `belief`'s variance that a ridge regression on random features of `residual` explains.

    Rows are samples, and `episode` numbers each one's episode. Three fifths of the episodes fit the probe,
    one chooses its penalty, and the last scores it. None if there is no variance to explain.
    """
    generator = torch.Generator().manual_seed(0)
    chosen = torch.randperm(len(episode), generator=generator)[:MOST_SAMPLES].to(episode.device)
    fold, order = (episode[chosen] % _FOLDS).clamp(max=2).sort(stable=True)
    sizes = fold.bincount(minlength=3).tolist()
    if min(sizes) < 2:
        return None
    features, targets = _features(residual[chosen[order]], fold == 2, generator), belief[chosen[order]]
    (test, tune, fit), (test_targets, tune_targets, fit_targets) = (
        (value - value[-sizes[2] :].mean(0)).split(sizes) for value in (features, targets)
    )
    variance = test_targets.var(0, correction=0).sum()
    if variance < 1e-10:
        return None

    covariance, cross = ((fit.T @ value).double() / len(fit) for value in (fit, fit_targets))
    identity = torch.eye(len(covariance), dtype=torch.double, device=fit.device)
    probes = [torch.linalg.solve(covariance + penalty * identity, cross).float() for penalty in PENALTIES]
    best = min(probes, key=lambda probe: float((tune @ probe - tune_targets).square().mean()))
    return number((1 - (test @ best - test_targets).square().mean(0).sum() / variance).clamp(min=0))
