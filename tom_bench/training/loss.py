"""Eq. 5 and 6: TorchRL's MAPPO loss, kept apart for each run, plus the method's own terms."""

from typing import Any

from tensordict import TensorDict, TensorDictBase
from tensordict.nn import TensorDictModuleBase
from torch import Tensor
from torchrl.modules import set_recurrent_mode
from torchrl.objectives import MAPPOLoss

from tom_bench import keys
from tom_bench.algorithms.policy import Policy
from tom_bench.config.settings import PPO
from tom_bench.models.distributions import Actions
from tom_bench.models.layers import per_run, scale, stack_settings


class TomLoss(MAPPOLoss):
    """Takes one team's minibatch, with time as dimension 1 if the policy is recurrent, and advantages that
    are already normalised. Returns [runs] values; the sum of those named `loss_*` is to be minimised.

    `ppo` is `stack_settings` of each run's `PPO`.
    """

    def __init__(self, policy: Policy, critic: TensorDictModuleBase, ppo: Any = None) -> None:
        device = next(policy.parameters()).device
        super().__init__(
            policy,
            critic,
            functional=False,
            reduction="none",
            normalize_advantage=False,
            loss_critic_type="l2",
            log_explained_variance=False,
            device=device,
        )
        self.ppo = ppo or stack_settings([PPO()] * policy.plan.runs, device)
        self.set_keys(action=keys.ACTION, sample_log_prob=keys.LOG_PROB)

    def forward(self, batch: TensorDictBase) -> TensorDictBase:
        method = self.actor_network.method
        with set_recurrent_mode(True):
            batch = self.actor_network(batch.clone(False))
        self._clip = per_run(self.ppo.clip, batch[keys.ADVANTAGE])
        mappo = super().forward(batch)
        terms = {name: method.mean(mappo[name]) for name in ("loss_objective", "loss_entropy", "loss_critic")}
        terms["entropy"] = method.mean(self.actor_network.distribution(batch[keys.LOGITS].detach()).entropy())
        return TensorDict(terms | method.losses(batch), [method.plan.runs])

    def _get_cur_log_prob(self, batch: TensorDictBase, params: Any = None) -> tuple[Tensor, Actions, bool]:
        """`forward` has run the policy already, since the method needs its outputs too."""
        actions = self.actor_network.distribution(batch[keys.LOGITS])
        return actions.log_prob(batch[keys.ACTION]), actions, False

    def _get_entropy(self, dist: Actions, adv_shape: Any) -> Tensor:
        """TorchRL's waits for the device to see whether the entropy is finite."""
        return dist.entropy().unsqueeze(-1)

    def _weighted_loss_entropy(self, entropy: Tensor) -> Tensor:
        return -scale(entropy, self.ppo.entropy)

    @property
    def _clip_bounds(self) -> tuple[Tensor, Tensor]:
        return (-self._clip).log1p(), self._clip.log1p()


def total(terms: TensorDictBase) -> Tensor:
    """Eq. 6, summed over runs. Runs share no weights, so each gets the gradient of its own loss."""
    losses: list[Any] = [value for name, value in terms.items() if name.startswith("loss_")]
    return sum(losses[1:], losses[0]).sum()
