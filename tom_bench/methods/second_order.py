"""§3.2: predicting the others' beliefs, as an intrinsic reward."""

from typing import Literal

import torch
from pydantic import Field
from tensordict import TensorDictBase
from torch import Tensor

from tom_bench import keys
from tom_bench.envs.beliefs import BeliefSpace
from tom_bench.methods.base import Rollout
from tom_bench.methods.first_order import FirstOrder
from tom_bench.models.heads import SecondOrderHead
from tom_bench.models.layers import scale


def all_beliefs(rollout: Rollout) -> Tensor:
    """[..., 1, K * size]: every agent's beliefs, team after team, and then each scripted character's mind."""
    beliefs = [team[keys.BELIEF] for team in rollout.values()]
    if (minds := next(iter(rollout.values())).get(keys.minds(2), None)) is not None:
        beliefs.append(minds)
    return torch.cat([rows.flatten(-2) for rows in beliefs], -1).unsqueeze(-2)


def tom_reward(space: BeliefSpace, logits: Tensor, beliefs: Tensor, kl: bool = False) -> Tensor:
    """Eq. 8. The logits of B, [..., agents, K * size], and `all_beliefs` -> [..., agents]."""
    logits, beliefs = (value.unflatten(-1, (-1, space.size)) for value in (logits, beliefs))
    error = space.loss(logits, beliefs)
    return -(error - space.entropy(beliefs) if kl else error).mean(-1)


class TomReward(FirstOrder):
    """Eq. 9's second term, for whichever prediction a subclass makes."""

    reads_others_beliefs = True

    class Options(FirstOrder.Options):
        intrinsic_weight: float = Field(0.5, ge=0, description="λ of Eq. 9")
        divergence: Literal["cross_entropy", "kl"] = Field("cross_entropy", description="The error in Eq. 8")

    def prediction(self, own: TensorDictBase) -> Tensor:
        """[..., agents, K * size]: the logits of B."""
        return own[keys.SECOND_ORDER_LOGITS]

    def intrinsic_reward(self, rollout: Rollout) -> Tensor:
        logits = self.prediction(rollout[self.plan.team])
        reward = tom_reward(self.plan.beliefs, logits, all_beliefs(rollout), self.options.divergence == "kl")
        return scale(reward, self.options.intrinsic_weight)


class SecondOrder(TomReward):
    name = "second_order"
    description = "First-order beliefs, and a reward for predicting everyone's (the paper's method)"

    class Options(TomReward.Options):
        actor_reads_second_order: bool = Field(False, description="Give the actor B as well as (b, z)")
        second_order_training: Literal["prediction", "policy_gradient"] = Field(
            "prediction", description="What trains f: Eq. 8, or only the policy gradient (the actor reads B)"
        )

    def build(self) -> None:
        super().build()
        self.heads["second_order"] = SecondOrderHead(self.plan)
        if self.options.actor_reads_second_order or self.options.second_order_training == "policy_gradient":
            self.actor_inputs[keys.SECOND_ORDER] = self.plan.believers * self.plan.beliefs.size

    def targets(self, rollout: Rollout) -> dict[str, Tensor]:
        return {keys.ALL_BELIEFS: all_beliefs(rollout)}

    def losses(self, batch: TensorDictBase) -> dict[str, Tensor]:
        error = -self.mean(tom_reward(self.plan.beliefs, self.prediction(batch), batch[keys.ALL_BELIEFS]))
        name = "loss_second_order" if self.options.second_order_training == "prediction" else "second_order"
        return super().losses(batch) | {name: error}
