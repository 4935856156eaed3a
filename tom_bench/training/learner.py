"""One team's side of an iteration: rewards, advantages, and the epochs of updates."""

from collections.abc import Sequence

import torch
from tensordict import TensorDict
from torch import Tensor

from tom_bench import keys
from tom_bench.algorithms.advantage import generalized_advantage, standardise, update_moments, value_scale
from tom_bench.algorithms.optimiser import Adam
from tom_bench.algorithms.policy import Policy
from tom_bench.config.settings import PPO
from tom_bench.methods.base import Rollout
from tom_bench.models.heads import Critic
from tom_bench.models.layers import stack_settings
from tom_bench.rollout.players import Tensors
from tom_bench.tracing import streams
from tom_bench.tracing.randomness import KeyedRandomness
from tom_bench.tracing.stage import Stage
from tom_bench.training.loss import TomLoss, total

_KEPT = [keys.OBSERVATION, keys.IS_INIT, keys.TRUTH, keys.CRITIC_STATE, keys.ACTION, keys.LOG_PROB]


def as_rollout(frames: dict[str, Tensors], runs: int) -> Rollout:
    """`collect`'s frames, in the shapes of `tom_bench.keys`."""
    rollout: Rollout = {}
    for team, own in frames.items():
        data = {key: value.unflatten(1, (runs, -1)).transpose(0, 1) for key, value in own.items()}
        data[keys.IS_INIT] = data[keys.IS_INIT][..., None, None]
        data |= {key: value.unsqueeze(-2) for key, value in data.items() if keys.is_label(key)}
        rollout[team] = TensorDict(data, data[keys.DONE].shape)
    return rollout


class Learner:
    def __init__(self, policy: Policy, critic: Critic, ppo: Sequence[PPO], compiled: bool) -> None:
        device = next(policy.parameters()).device
        self.policy, self.critic, self.runs = policy, critic, len(ppo)
        self.ppo = stack_settings(ppo, device)
        self.loss = TomLoss(policy, critic, self.ppo)
        self.optimiser = Adam([*policy.networks, critic], self.runs)
        self.moments = torch.zeros(3, self.runs, device=device)
        self.updates = torch.zeros((), dtype=torch.long, device=device)
        self._prepare, self._deal = Stage(self.prepare, compiled), Stage(deal, compiled)
        self._update = Stage(self.update, compiled)

    def tensors(self) -> Tensors:
        """Everything that training changes."""
        return {"optimiser": self.optimiser.state, "moments": self.moments, "updates": self.updates}

    def learn(self, frames: dict[str, Tensors], memory: Tensors, draw: Tensor, progress: Tensor) -> Tensors:
        """Train on one iteration. Returns [runs] diagnostics, from its last update.

        `memory` is the policy's before the first frame, `draw` is [runs] random keys, and `progress` is the
        share of the budget that has been spent.
        """
        batch, order, moments, diagnostics = self._prepare(frames, draw)
        first = {key: value.unflatten(0, (self.runs, 1, -1)) for key, value in memory.items()}
        count = self.updates
        for epoch in order:
            dealt = self._deal(batch | first, epoch)
            for values in zip(*dealt.values(), strict=True):
                state, count, terms = self._update(
                    dict(zip(dealt, values, strict=True)), count, draw, progress
                )
                self.optimiser.state.copy_(state)
        self.updates.copy_(count)
        self.moments.copy_(moments)
        return terms | diagnostics

    @torch.no_grad()
    def prepare(self, frames: dict[str, Tensors], draw: Tensor) -> tuple[Tensors, Tensor, Tensor, Tensors]:
        """What the loss reads, [runs, time, envs, ...]; the order of environments, [epochs, minibatches,
        runs, some envs]; the value targets' new moments; and diagnostics.
        """
        method, ppo = self.policy.method, self.ppo
        rollout = as_rollout(frames, self.runs)
        own = rollout[self.policy.plan.team]
        with KeyedRandomness(streams.child(draw, -1)):
            intrinsic, targets = method.intrinsic_reward(rollout), method.targets(rollout)
        reward = own[keys.REWARD] + intrinsic  # Eq. 9

        mean, spread = value_scale(self.moments, reward)
        value, next_value = (
            self.critic.body(own[key]) * spread + mean for key in (keys.CRITIC_STATE, keys.NEXT_CRITIC_STATE)
        )
        ends = own[keys.TERMINATED].unsqueeze(-1), own[keys.DONE].unsqueeze(-1)
        advantage = generalized_advantage(reward, value, next_value, *ends, ppo.discount, ppo.gae_lambda)
        target = advantage + value
        moments = update_moments(self.moments, target)
        mean, spread = value_scale(moments, target)

        batch: dict = {
            key: value for key, value in own.items() if key in _KEPT or keys.is_label(key)
        } | targets
        batch[keys.ADVANTAGE] = standardise(advantage).unsqueeze(-1)
        batch[keys.VALUE_TARGET] = ((target - mean) / spread).unsqueeze(-1)
        shuffles = streams.split(streams.child(draw, -2), ppo.epochs * ppo.envs).view(
            self.runs, ppo.epochs, -1
        )
        order = shuffles.argsort(-1).unflatten(-1, (ppo.minibatches, -1)).movedim(0, 2)
        return batch, order.contiguous(), moments, {"intrinsic_reward": method.mean(intrinsic)}

    def update(
        self, batch: Tensors, count: Tensor, draw: Tensor, progress: Tensor
    ) -> tuple[Tensor, Tensor, Tensors]:
        """One gradient step on whole sequences: the optimiser's next state, its count, and the terms."""
        shape = batch[keys.OBSERVATION].shape[:3]
        minibatch = TensorDict(
            {key: value.expand(*shape, *value.shape[3:]) for key, value in batch.items()}, shape
        )
        with torch.enable_grad(), KeyedRandomness(streams.child(draw, count)):
            terms = self.loss(minibatch)
            gradient = self.optimiser.clipped_gradient(total(terms), self.ppo.gradient_clip)
        rate = self.ppo.learning_rate * (1 - progress * (1 - self.ppo.final_rate))
        count = count + 1
        return self.optimiser.stepped(gradient, rate, count), count, dict(terms.detach().items())


def deal(batch: Tensors, envs: Tensor) -> Tensors:
    """[runs, time, all envs, ...] -> [minibatches, runs, time, some envs, ...].

    Apart from the update, whose compiled loops could not be vectorised around a gather.
    """

    def take(value: Tensor) -> Tensor:
        runs, time = (torch.arange(size, device=envs.device) for size in value.shape[:2])
        index = [runs.view(-1, 1, 1), time.view(-1, 1), envs.unsqueeze(2)]
        return torch.ops.aten._unsafe_index(value, index).contiguous()  # `envs` is a permutation.

    return {key: take(value) for key, value in batch.items()}
