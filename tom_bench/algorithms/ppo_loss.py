"""Eq. 5: TorchRL's MAPPO loss, kept apart for each run."""

from typing import TYPE_CHECKING, Any

from tensordict import TensorDictBase
from tensordict.nn import TensorDictModuleBase
from torch import Tensor
from torchrl.objectives import IPPOLoss, MAPPOLoss

from tom_bench import keys
from tom_bench.algorithms.base import mean_over, mean_over_learners
from tom_bench.algorithms.turns import acting_seats
from tom_bench.config.settings import PPO
from tom_bench.models.distributions import Actions
from tom_bench.models.layers import per_run, scale, stack_settings

if TYPE_CHECKING:
    from tom_bench.algorithms.policy import Policy


class ClippedLoss(MAPPOLoss):
    """`ppo` is `stack_settings` of each run's `PPO`."""

    def __init__(self, policy: "Policy", critic: TensorDictModuleBase, ppo: Any = None) -> None:
        device = policy.method.progress.device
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

    def terms(self, batch: TensorDictBase) -> dict[str, Tensor]:
        """[runs] losses and diagnostics, of a minibatch that holds the policy's outputs and advantages."""
        self._clip = per_run(self.ppo.clip, batch[keys.ADVANTAGE])
        self._actions = self.actor_network.distribution(batch[keys.LOGITS], batch.get(keys.LEGAL, None))
        self._log_prob, self._entropy = self._actions.log_prob(batch[keys.ACTION]), self._actions.entropy()
        losses = MAPPOLoss.forward(self, batch)
        log_ratio = self._log_prob.detach() - batch[keys.LOG_PROB]
        terms = {name: losses[name] for name in ("loss_objective", "loss_entropy", "loss_critic")} | {
            "entropy": self._entropy.detach(),
            "kl": log_ratio.exp() - 1 - log_ratio,
            "clip_fraction": ((log_ratio.exp() - 1).abs() > per_run(self.ppo.clip, log_ratio)).float(),
        }
        # The critic learns from waiting steps too, as an iteration may end on one and bootstrap from it.
        runs, acting = len(self.ppo.clip), acting_seats(batch, self._actions.space)
        return {
            name: mean_over_learners(value, batch, runs)
            if name == "loss_critic"
            else mean_over(value, acting, runs)
            for name, value in terms.items()
        }

    def _get_cur_log_prob(self, batch: TensorDictBase, params: Any = None) -> tuple[Tensor, Actions, bool]:
        """The policy has run already, since the method needs its outputs too."""
        return self._log_prob, self._actions, False

    def _get_entropy(self, dist: Actions, adv_shape: Any) -> Tensor:
        """TorchRL's waits for the device to see whether the entropy is finite."""
        return self._entropy.unsqueeze(-1)

    def _weighted_loss_entropy(self, entropy: Tensor) -> Tensor:
        return -scale(entropy, self.ppo.entropy)

    @property
    def _clip_bounds(self) -> tuple[Tensor, Tensor]:
        return (-self._clip).log1p(), self._clip.log1p()


class IndependentLoss(ClippedLoss, IPPOLoss):
    """The same terms, with a critic for each agent's own view."""
