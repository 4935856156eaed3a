"""A rival to the information penalty: decorrelate the residual from the beliefs (after Chen et al., 2020)."""

from typing import Any

import torch
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModuleBase
from torch import Tensor, nn

from tom_bench import keys
from tom_bench.methods.first_order import FreeResidual
from tom_bench.models.layers import Linear, from_columns, to_columns
from tom_bench.models.per_agent import PerAgent, row

RAW_RESIDUAL = "raw_residual"
_JITTER = 1e-2  # Added to each variance, so that a direction that does not vary is not blown up.


class Whitening(TensorDictModuleBase):
    """z ← L (z - A b - μ), with L lower triangular.

    A, μ and L maximise z's Gaussian likelihood given b, and at that optimum z is white and uncorrelated
    with b. They follow it by gradient steps, not by batch statistics, so that an agent can act alone.
    """

    def __init__(self, runs: int, belief_size: int, residual_size: int) -> None:
        super().__init__()
        self.in_keys, self.out_keys = [keys.BELIEF, keys.RESIDUAL], [keys.RESIDUAL, RAW_RESIDUAL]
        self.runs = runs
        self.regression = Linear(runs, belief_size, residual_size, gain=0.0)
        self.mixing = nn.Parameter(torch.zeros(runs, residual_size, residual_size))
        self.log_scale = nn.Parameter(torch.zeros(runs, residual_size))

    def _matrix(self) -> Tensor:
        return self.mixing.tril(-1) + torch.diag_embed(self.log_scale.exp())

    def forward(self, data: TensorDictBase) -> TensorDictBase:
        raw = data[keys.RESIDUAL]
        centred = to_columns(raw - self.regression(data[keys.BELIEF]).detach(), self.runs)
        white = from_columns(torch.bmm(self._matrix().detach(), centred), raw)
        return data.update({RAW_RESIDUAL: raw, keys.RESIDUAL: white})

    def loss(self, belief: Tensor, raw: Tensor) -> Tensor:
        """[runs]: the negative log-likelihood, less a constant."""
        matrix = self._matrix()
        white = torch.bmm(matrix, to_columns(raw.detach() - self.regression(belief), self.runs))
        spread = white.square().mean(2).sum(1) + _JITTER * matrix.square().sum((1, 2))
        return 0.5 * spread - self.log_scale.sum(1)


class WhitenedResidual(FreeResidual):
    name = "whitened_residual"
    description = "Beliefs, and a residual that is decorrelated from them by whitening"

    def build(self) -> None:
        super().build()
        self.heads["whitening"] = Whitening(
            self.plan.runs, self.plan.beliefs.size, self.options.residual_size
        )

    def losses(self, batch: TensorDictBase) -> dict[str, Tensor]:
        head: Any = self.heads["whitening"]
        belief, raw = batch[keys.BELIEF], batch[RAW_RESIDUAL]
        if isinstance(head, PerAgent):
            copies: Any = head.copies
            each = [copy.loss(row(belief, agent), row(raw, agent)) for agent, copy in enumerate(copies)]
            return super().losses(batch) | {"loss_whitening": torch.stack(each).mean(0)}
        return super().losses(batch) | {"loss_whitening": head.loss(belief, raw)}
