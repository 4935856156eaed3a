"""MAPPO and IPPO (Yu et al., 2022; de Witt et al., 2020), which differ in what the critic sees."""

from typing import Any

import torch
from tensordict import TensorDictBase
from torch import Tensor

from tom_bench import keys
from tom_bench.algorithms.advantage import (
    explained_variance,
    generalized_advantage,
    of_next_step,
    standardise,
    update_moments,
    value_scale,
)
from tom_bench.algorithms.base import Algorithm
from tom_bench.algorithms.ppo_loss import ClippedLoss, IndependentLoss
from tom_bench.algorithms.turns import acting_seats, has_choice
from tom_bench.models.heads import Critic, OwnCritic
from tom_bench.tracing.attributes import Unwatched


class MAPPO(Algorithm):
    name = "mappo"
    description = "PPO with a critic that sees the task's full state"
    critic_kind: Any = Critic
    loss_kind = ClippedLoss
    moments: Tensor

    def build(self) -> None:
        self.critic = self.critic_kind(self.plan)
        self.register_buffer("moments", torch.zeros(self.plan.runs, 3))
        self._loss = Unwatched(self.loss_kind(self.policy, self.critic, self.options))

    def targets(self, frames: TensorDictBase) -> dict[str, Tensor]:
        following, options = frames["next"], self.options
        reward = following[keys.REWARD]
        mean, spread = value_scale(self.moments, reward)
        value, next_value = (self.critic.value(data) * spread + mean for data in (frames, following))
        ends = following[keys.TERMINATED].unsqueeze(-1), following[keys.DONE].unsqueeze(-1)
        acting = waits_next = None
        if keys.LEGAL in frames:
            space = self.plan.own.actions
            acting = acting_seats(frames, space)
            waits_next = of_next_step(~has_choice(frames[keys.LEGAL], space))
        advantage = generalized_advantage(
            reward, value, next_value, *ends, options.discount, options.gae_lambda, waits_next
        )
        target = advantage + value
        self.moments = update_moments(self.moments, target)
        mean, spread = value_scale(self.moments, target)
        return {
            keys.ADVANTAGE: standardise(advantage, acting).unsqueeze(-1),
            keys.VALUE_TARGET: ((target - mean) / spread).unsqueeze(-1),
            "explained_variance": explained_variance(value, target),
        }

    def losses(self, batch: TensorDictBase) -> dict[str, Tensor]:
        # A subclass may anneal its options, and a checkpoint then replaces the object.
        self._loss.value.ppo = self.options
        return self._loss.value.terms(batch)


class IPPO(MAPPO):
    name = "ippo"
    description = "PPO with a critic that sees only the agent's own observation"
    critic_kind = OwnCritic
    loss_kind = IndependentLoss
    next_keys = (keys.OBSERVATION,)
