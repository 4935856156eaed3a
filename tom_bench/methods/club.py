"""CLUB (Cheng et al., 2020): an upper bound on the information that the residual holds about the beliefs."""

import math

from torch import Tensor, nn

from tom_bench.models.layers import MLP, to_columns

_WIDTH = 32
_LOG_VARIANCE_BOUND = 2.0


class Variational(nn.Module):
    """q(z | b): a diagonal Gaussian."""

    def __init__(self, runs: int, belief_size: int, residual_size: int) -> None:
        super().__init__()
        self.runs = runs
        self.body = MLP(runs, [belief_size, _WIDTH, 2 * residual_size], gain=0.1)

    def forward(self, belief: Tensor, residual: Tensor) -> tuple[Tensor, Tensor]:
        """Eq. 3 and Eq. 4, each [runs]. The first trains only q, and the second only the residual."""
        mean, spread = to_columns(self.body(belief.detach()), self.runs).chunk(2, 1)
        log_variance = _LOG_VARIANCE_BOUND * (2 * spread.sigmoid() - 1)
        z = to_columns(residual, self.runs)
        return (
            variational_loss(z.detach(), mean, log_variance),
            information_bound(z, mean.detach(), log_variance.detach()),
        )


def variational_loss(z: Tensor, mean: Tensor, log_variance: Tensor) -> Tensor:
    """Eq. 3: -E[log q(z | b)]. [runs, size, samples] -> [runs]."""
    terms = (z - mean).square() * (-log_variance).exp() + log_variance + math.log(2 * math.pi)
    return 0.5 * terms.mean(2).sum(1)


def information_bound(z: Tensor, mean: Tensor, log_variance: Tensor) -> Tensor:
    """Eq. 4: E[log q(zᵢ | bᵢ)] - E[log q(zⱼ | bᵢ)]. [runs, size, samples] -> [runs].

    The mean over all j needs only z's first two moments, so no samples-by-samples matrix is made.
    """
    first, second = z.mean(2, keepdim=True), z.square().mean(2, keepdim=True)
    gap = second - z.square() + 2 * mean * (z - first)
    return 0.5 * (gap * (-log_variance).exp()).mean(2).sum(1)
