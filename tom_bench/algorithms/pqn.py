"""PQN (Gallici et al., 2025): Q(λ) with LayerNorm and no replay. A team's Q is VDN's sum of its agents'.

Where a reward depends on what no one agent sees, the sum alone cannot fit it, and what is left over drowns
the actions' values. So a value of the full state is added in training, as in Rashid et al.'s VDN-S (2018).
"""

import torch
from pydantic import Field
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModuleBase
from torch import Tensor
from torchrl.modules import VDNMixer

from tom_bench import keys
from tom_bench.algorithms.advantage import (
    explained_variance,
    generalized_advantage,
    update_moments,
    value_scale,
)
from tom_bench.algorithms.base import Algorithm, actor_depth, mean_over
from tom_bench.algorithms.turns import acting_seats, has_choice, q_lambda_over_turns
from tom_bench.config.settings import Settings
from tom_bench.envs.actions import one_hot
from tom_bench.envs.beliefs import join
from tom_bench.errors import UsageError
from tom_bench.models.distributions import NEVER, pick
from tom_bench.models.heads import Blueprint, Critic, Network
from tom_bench.models.layers import per_run

ADVANTAGE_SCALE = 0.1
"""Keeps the noise of Adam's steps small against the differences between actions."""
HAS_TARGET = "has_target"
"""In a task with masks, [1]: whether the team made a choice at this step, and what followed it is known."""


def q_lambda(
    reward: Tensor, next_best: Tensor, terminated: Tensor, done: Tensor, discount: Tensor, decay: Tensor
) -> Tensor:
    """Peng's Q(λ): Gₜ = rₜ + γ (λ Gₜ₊₁ + (1 - λ) max Q(sₜ₊₁, ·)). All [runs, time, ...], but the last two.

    That is the λ-return of the value max Q, so GAE's scan computes it. Within an episode, a step's value is
    the one that the step before it reached, and a step's own value cancels out of its return.
    """
    best = next_best.roll(1, 1)
    return generalized_advantage(reward, best, next_best, terminated, done, discount, decay) + best


def epsilon_greedy(values: Tensor, legal: Tensor, epsilon: Tensor) -> Tensor:
    """[..., actions]: the log-probabilities of taking the best legal action, or with `epsilon` any one."""
    best = one_hot(values.masked_fill(~legal, NEVER).argmax(-1), values.shape[-1])
    chance = epsilon * legal / legal.sum(-1, keepdim=True) + (1 - epsilon) * best
    return chance.log().clamp_min(NEVER)


class DuelingNetwork(Network):
    """Q = V + A - mean A (Wang et al., 2016), for each digit of the action.

    Actions differ in value far less than states do. If each output had to fit the state's value by itself,
    its error would hide those differences, and a greedy agent would act on noise.
    """

    def __init__(self, plan: Blueprint, inputs: dict[str, int]) -> None:
        self.choices = list(plan.own.actions.choices)
        size = 1 + sum(self.choices)
        super().__init__(plan, inputs, keys.ACTION_VALUE, size, actor_depth(inputs), 0.1, normalised=True)

    def compute(self, data: TensorDictBase) -> Tensor:
        value, *advantages = super().compute(data).split([1, *self.choices], -1)
        centred = [ADVANTAGE_SCALE * (each - each.mean(-1, keepdim=True)) for each in advantages]
        return join(centred) + value / len(centred)


class PQN(Algorithm):
    """An action with several digits, such as a move and a word, has the sum of its digits' values."""

    name = "pqn"
    description = "Q(λ) with LayerNorm and no replay, and VDN's sum over a team"
    next_keys = (keys.ACTION_VALUE, keys.LEGAL)
    unused_ppo = ("clip", "entropy", "gae_lambda")
    moments: Tensor

    class Options(Settings):
        epochs: int = Field(2, ge=1, le=100, description="Passes over each iteration's frames")
        minibatches: int = Field(4, ge=1, le=1_024, description="Updates per pass")
        learning_rate: float = Field(2e-3, gt=0, description="Adam's first step size")
        final_rate: float = Field(0.1, ge=0, le=1, description="Last step size, as a share of the first")
        gradient_clip: float = Field(1.0, gt=0, description="Largest gradient norm of each network")
        discount: float = Field(0.9, ge=0, le=1, description="Discount factor")
        q_lambda: float = Field(0.65, ge=0, le=1, description="λ of Q(λ)")
        state_value: bool = Field(True, description="Add a value of the full state to VDN's sum (VDN-S)")
        final_epsilon: float = Field(0.1, ge=0, le=1, description="Share of random actions at the end")
        exploration: float = Field(
            0.05, gt=0, le=1, description="Share of the budget in which ε falls from 1"
        )

    def actor(self, inputs: dict[str, int]) -> TensorDictModuleBase:
        space = self.plan.own.actions
        if space.continuous:
            raise UsageError("pqn needs discrete actions. Use mappo or ippo on this task.")
        return DuelingNetwork(self.plan, inputs)

    def build(self) -> None:
        self.critic = Critic(self.plan) if self.options.state_value else None
        self.mixer = VDNMixer(self.plan.own.agents, self.progress.device)
        self.register_buffer("moments", torch.zeros(self.plan.runs, 3))

    def epsilon(self) -> Tensor:
        """[runs]."""
        left = (1 - self.progress / self.options.exploration).clamp_min(0)
        return self.exploring * (self.options.final_epsilon + (1 - self.options.final_epsilon) * left)

    def _by_digit(self, data: TensorDictBase) -> list[tuple[Tensor, Tensor]]:
        """For each digit of the action, [..., agents, choices]: its values, and which are legal."""
        values, choices = data[keys.ACTION_VALUE], list(self.plan.own.actions.choices)
        legal = data.get(keys.LEGAL, torch.ones_like(values, dtype=torch.bool))
        return list(zip(values.split(choices, -1), legal.split(choices, -1), strict=True))

    def logits(self, data: TensorDictBase) -> Tensor:
        epsilon = per_run(self.epsilon(), data[keys.ACTION_VALUE])
        return torch.cat(
            [epsilon_greedy(q.detach(), legal, epsilon) for q, legal in self._by_digit(data)], -1
        )

    def team_value(self, digits: list[Tensor], data: TensorDictBase, own_seats: Tensor | int) -> Tensor:
        """A value [..., agents] for each digit -> [..., 1]. Only `own_seats` count in the sum."""
        total = self.mixer((torch.stack(digits).sum(0) * own_seats).unsqueeze(-1))
        return total + self.critic.value(data).mean(-1, keepdim=True) if self.critic else total

    def _taken(self, data: TensorDictBase) -> Tensor:
        digits = zip(self._by_digit(data), self.plan.own.actions.digits(data[keys.ACTION]), strict=True)
        taken = [pick(values, digit) for (values, _), digit in digits]
        acting = acting_seats(data, self.plan.own.actions)
        return self.team_value(taken, data, 1 if acting is None else acting)

    def targets(self, frames: TensorDictBase) -> dict[str, Tensor]:
        following, options = frames["next"], self.options
        reward = following[keys.REWARD].mean(-1, keepdim=True)
        # The network learns standardised returns, so that one step size suits rewards of any scale.
        mean, spread = value_scale(self.moments, reward)
        best = [values.masked_fill(~legal, NEVER).amax(-1) for values, legal in self._by_digit(following)]
        ends = following[keys.TERMINATED].unsqueeze(-1), following[keys.DONE].unsqueeze(-1)
        own_seats = next_seats = frames.get(keys.LEARNS, True)
        counted = {}
        if keys.LEGAL in frames:
            space = self.plan.own.actions
            chooses, next_seats = (
                has_choice(data[keys.LEGAL], space) & own_seats for data in (frames, following)
            )
        next_best = self.team_value(best, following, next_seats) * spread + mean
        steps = reward, next_best, *ends, options.discount, options.q_lambda
        if keys.LEGAL in frames:
            target, known = q_lambda_over_turns(*steps, ~next_seats.any(-1, keepdim=True))
            counted[HAS_TARGET] = known & chooses.any(-1, keepdim=True)
        else:
            target = q_lambda(*steps)
        taken = self._taken(frames) * spread + mean
        self.moments = update_moments(self.moments, target)
        mean, spread = value_scale(self.moments, target)
        return counted | {
            keys.VALUE_TARGET: (target - mean) / spread,
            "explained_variance": explained_variance(taken, target),
            "q_value": self.mean(taken),
            "epsilon": self.epsilon(),
        }

    def losses(self, batch: TensorDictBase) -> dict[str, Tensor]:
        error = (self._taken(batch) - batch[keys.VALUE_TARGET]).square()
        counted = batch.get(HAS_TARGET, batch.get(keys.LEARNS, None))
        return {"loss_q": mean_over(error, counted, self.plan.runs)}
