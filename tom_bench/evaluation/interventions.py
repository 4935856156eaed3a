"""Overwriting the beliefs that an actor reads, with the truth or with a falsehood."""

from typing import Any

import torch
from tensordict import TensorDict
from torch import Tensor

from tom_bench import keys
from tom_bench.algorithms.policy import Policy
from tom_bench.envs.beliefs import BeliefSpace
from tom_bench.rollout.episodes import Step
from tom_bench.rollout.players import PolicyPlayer, Tensors

OVERWRITES = ("true", "false")


def falsehood(space: BeliefSpace, truth: Tensor) -> Tensor:
    """[runs, envs, 1, size]: the next class, the opposite of each fact, or another episode's real values."""
    parts = []
    for kind, at in space.parts.values():
        part = truth[..., at]
        wrong = {"categorical": part.roll(1, -1), "binary": 1 - part, "continuous": part.roll(1, 1)}
        parts.append(wrong[kind.kind])
    return torch.cat(parts, -1)


class OverwritablePlayer(PolicyPlayer):
    """Where `overwritten[name]`, [runs], is set, the actor reads that value in place of its beliefs."""

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        device = next(policy.parameters()).device
        self.overwritten = {
            name: torch.zeros(policy.plan.runs, dtype=torch.bool, device=device) for name in OVERWRITES
        }
        if keys.BELIEF in policy.actor.in_keys:
            policy.actor.register_forward_pre_hook(self._overwrite)

    def _values(self, truth: Tensor) -> Tensors:
        truth = truth.unflatten(0, (self.policy.plan.runs, -1, 1))
        return dict(zip(OVERWRITES, (truth, falsehood(self.policy.plan.beliefs, truth)), strict=True))

    def decide(self, observation: Tensor, truth: Tensor, *rest: Any) -> tuple[Tensors, Tensors]:  # type: ignore[override]
        self._truth = truth
        return super().decide(observation, truth, *rest)

    def _overwrite(self, actor: object, arguments: tuple[TensorDict]) -> None:
        (data,) = arguments
        for name, value in self._values(self._truth).items():
            # Flags on the left of `where` would give the result their layout, and not the layers' own.
            flag = self.overwritten[name].view(-1, 1, 1, 1)
            data[keys.BELIEF] = data[keys.BELIEF] * ~flag + value * flag

    @torch.no_grad()
    def action_changes(self, step: Step) -> Tensors:
        """By overwrite, [batch, agents]: the total variation between the actions' distributions with it and
        without, at a step played without. It is the mean of max(0, 1 - q/p) over actions drawn from p.
        """
        policy, team = self.policy, self.policy.plan.team
        snapshot, is_init, memory = step.before
        flat = step.outputs[team] | memory[team]
        flat |= {keys.OBSERVATION: snapshot.observation[team], keys.TRUTH: snapshot.truth.unsqueeze(1)}
        flat[keys.IS_INIT] = is_init.view(-1, 1, 1)
        data = TensorDict({key: value.unflatten(0, (policy.plan.runs, -1)) for key, value in flat.items()})
        belief = data[keys.BELIEF]

        def log_prob(value: Tensor) -> Tensor:
            logits = policy.actor.compute(data.set(keys.BELIEF, value.expand_as(belief)))
            return policy.distribution(logits).log_prob(data[keys.ACTION]).flatten(0, 1)

        return {
            name: -(log_prob(value) - flat[keys.LOG_PROB]).clamp(max=0).expm1()
            for name, value in self._values(snapshot.truth).items()
        }
