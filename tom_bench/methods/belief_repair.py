"""Learning to correct a teammate's false belief.

Where speech has a price, a learner falls silent before anyone understands it, or settles on a code in which
silence is one more word. Neither needs a model of the listener. This method keeps an agent trying every
action while a teammate is mistaken, and pays it when that teammate's belief then improves. Both aids read
the truth, so they serve only in training, and both fade to nothing, which leaves the task's own reward.
"""

import torch
from pydantic import Field
from tensordict import TensorDictBase
from torch import Tensor

from tom_bench import keys
from tom_bench.methods.base import Rollout, has_next
from tom_bench.methods.nested_beliefs import NestedBeliefs
from tom_bench.models.distributions import distribution, only_legal
from tom_bench.models.layers import scale

MISTAKEN_TEAMMATES = "mistaken_teammates"  # [agents]: the share of its teammates who hold a false belief


def teammates_mean(value: Tensor) -> Tensor:
    """[..., agents] -> [..., agents]: for each agent, the mean over the others."""
    return (value.sum(-1, keepdim=True) - value) / (value.shape[-1] - 1)


class BeliefRepair(NestedBeliefs):
    name = "belief_repair"
    description = "Nested beliefs; explores while a teammate's belief is false, and is paid for correcting it"
    needs = "teammate"

    class Options(NestedBeliefs.Options):
        repair_weight: float = Field(0.7, ge=0, description="Reward for each nat that a false belief gains")
        exploration_weight: float = Field(
            0.7, ge=0, description="Weight of KL(uniform ‖ policy) while a teammate is mistaken"
        )
        fade: float = Field(0.5, gt=0, le=1, description="Share of the budget in which both fall to 0")

    def remaining(self) -> Tensor:
        """[runs]: the share of both weights that is left."""
        return (1 - self.progress / self.options.fade).clamp_min(0)

    def errors(self, own: TensorDictBase) -> tuple[Tensor, Tensor]:
        """[..., agents] each: Eq. 1's loss, and whether the belief is false.

        A belief is false if the truth surprises it more than it expects to be surprised. Ignorance is not.
        """
        error = self.plan.beliefs.loss(own[keys.BELIEF_LOGITS], own[keys.TRUTH])
        return error, error > self.plan.beliefs.entropy(own[keys.BELIEF]) + 1e-4

    def targets(self, rollout: Rollout) -> dict[str, Tensor]:
        mistaken = self.errors(rollout[self.plan.team])[1]
        return super().targets(rollout) | {MISTAKEN_TEAMMATES: teammates_mean(mistaken.float())}

    def losses(self, batch: TensorDictBase) -> dict[str, Tensor]:
        logits, space, legal = batch[keys.LOGITS], self.plan.own.actions, batch.get(keys.LEGAL, None)
        uniform = distribution(only_legal(torch.zeros_like(logits), space, legal), space, legal)
        # Unlike an entropy bonus, this divergence still has a gradient for an action that is never taken.
        narrowness = uniform.divergence(distribution(logits, space, legal)) * batch[MISTAKEN_TEAMMATES]
        weight = self.remaining() * self.options.exploration_weight
        return super().losses(batch) | {"loss_exploration": weight * self.mean(narrowness)}

    def intrinsic_reward(self, rollout: Rollout) -> Tensor:
        own = rollout[self.plan.team]
        error, mistaken = self.errors(own)
        repair = teammates_mean(mistaken * (error - error.roll(-1, 1))) * has_next(own)
        return super().intrinsic_reward(rollout) + scale(
            repair, self.remaining() * self.options.repair_weight
        )
