"""A method in one file: reward a team when its teammates believe the truth and its opponents do not."""

import torch
from pydantic import Field
from torch import Tensor

from tom_bench import FirstOrder, keys
from tom_bench.methods.base import Rollout
from tom_bench.models.layers import scale


class BeliefShaping(FirstOrder):
    # FirstOrder brings the belief and residual heads, and their losses.
    name = "belief_shaping"
    description = "First-order beliefs, and a reward for teammates' right beliefs and opponents' wrong ones"
    reads_others_beliefs = True

    class Options(FirstOrder.Options):
        intrinsic_weight: float = Field(0.5, ge=0, description="Weight of the shaping reward")

    def intrinsic_reward(self, rollout: Rollout) -> Tensor:
        # How wrong every agent is, by team: [runs, time, envs, agents].
        errors = {
            team: self.plan.beliefs.loss(seen[keys.BELIEF_LOGITS], seen[keys.TRUTH])
            for team, seen in rollout.items()
        }
        own = errors.pop(self.plan.team)

        # Each agent pays for its teammates' mean error, and not for its own.
        teammates = max(self.plan.own.agents - 1, 1)
        reward = -(own.sum(-1, keepdim=True) - own) / teammates
        for opponents in errors.values():
            reward = reward + opponents.mean(-1, keepdim=True)

        # An action can change only the beliefs that follow it, so it earns the next step's reward.
        following = torch.cat([reward[:, 1:], torch.zeros_like(reward[:, :1])], 1)
        ended = rollout[self.plan.team][keys.DONE].unsqueeze(-1)

        # Floats are [runs] tensors, since runs with different weights train in one batch.
        return scale(following * ~ended, self.options.intrinsic_weight)
