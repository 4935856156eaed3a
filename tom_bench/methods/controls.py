"""Controls: each takes one ingredient out of the paper's method, or puts the truth in."""

import torch
from tensordict import TensorDictBase
from torch import Tensor

from tom_bench import keys
from tom_bench.methods.base import Rollout
from tom_bench.methods.first_order import FirstOrder
from tom_bench.methods.second_order import SecondOrder, TomReward
from tom_bench.models.layers import per_run


class ConstantReward(SecondOrder):
    name = "constant_reward"
    description = "The second-order reward, replaced by its mean over the run's batch"

    def intrinsic_reward(self, rollout: Rollout) -> Tensor:
        reward = super().intrinsic_reward(rollout)
        return per_run(self.mean(reward), reward).expand_as(reward)


class ShuffledReward(SecondOrder):
    name = "shuffled_reward"
    description = "The second-order reward, permuted within the run's batch"

    def intrinsic_reward(self, rollout: Rollout) -> Tensor:
        reward = super().intrinsic_reward(rollout)
        flat = reward.flatten(1)
        return flat.gather(1, torch.rand_like(flat).argsort(dim=1, stable=True)).view(reward.shape)


class EgocentricReward(TomReward):
    name = "egocentric_reward"
    description = "The second-order reward with f = 0: everyone is taken to believe what I believe"

    def prediction(self, own: TensorDictBase) -> Tensor:
        return own[keys.BELIEF_LOGITS].tile(self.plan.believers)


class OracleBelief(FirstOrder):
    name = "oracle_belief"
    description = "The actor reads the ground truth in place of its beliefs"

    def build(self) -> None:
        super().build()
        self.actor_inputs = {keys.TRUTH: self.plan.beliefs.size, keys.RESIDUAL: self.options.residual_size}
