"""Eq. 6: the algorithm's loss, plus the method's own terms."""

from collections.abc import Mapping
from typing import Any

from tensordict import TensorDict, TensorDictBase
from torch import Tensor
from torchrl.modules import set_recurrent_mode

from tom_bench.algorithms.ppo_loss import ClippedLoss
from tom_bench.training import hooks


class TomLoss(ClippedLoss):
    """MAPPO's terms and the method's, for a TorchRL loop of your own.

    Takes one team's minibatch, with time as dimension 1 if the policy is recurrent, and advantages that are
    already normalised. Returns [runs] values; the sum of those named `loss_*` is to be minimised.
    """

    def forward(self, batch: TensorDictBase) -> TensorDictBase:
        method = self.actor_network.method
        with set_recurrent_mode(True):
            batch = self.actor_network(batch.clone(False))
            terms = hooks.joined(self.terms(batch), hooks.losses(method, batch))
        return TensorDict(terms, [method.plan.runs])


def total(terms: TensorDictBase | Mapping[str, Tensor]) -> Tensor:
    """Eq. 6, summed over runs. Runs share no weights, so each gets the gradient of its own loss."""
    losses: list[Any] = [value for name, value in terms.items() if name.startswith("loss_")]
    return sum(losses[1:], losses[0]).sum()
