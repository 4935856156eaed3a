"""Overwriting the beliefs that an actor reads, with the truth or with a falsehood."""

from collections.abc import Sequence

import torch
from tensordict import TensorDict
from torch import Tensor

from tom_bench import keys
from tom_bench.algorithms.policy import Policy
from tom_bench.envs.beliefs import BeliefSpace
from tom_bench.envs.simulator import Snapshot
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

    def __init__(self, policy: Policy, traced: bool = True) -> None:
        super().__init__(policy, traced=traced)
        self.reads.append(keys.TRUTH)
        flags = policy.method.progress.new_zeros(policy.plan.runs, dtype=torch.bool)
        self.overwritten = {name: flags.clone() for name in OVERWRITES}
        self._truth: Tensor | None = None
        if keys.BELIEF in policy.actor.in_keys:
            policy.actor.register_forward_pre_hook(self._overwrite)

    def load(self, weights: Sequence[Tensors], overwrites: Sequence[str | None]) -> None:
        """For each run: its weights, and what its beliefs are overwritten with."""
        self.policy.load_weights(weights)
        for name, flags in self.overwritten.items():
            flags.copy_(torch.tensor([overwrite == name for overwrite in overwrites]))

    def _values(self, truth: Tensor) -> Tensors:
        truth = truth.unflatten(0, (self.policy.plan.runs, -1, 1))
        return dict(zip(OVERWRITES, (truth, falsehood(self.policy.plan.beliefs, truth)), strict=True))

    def decide(self, seen: Tensors, memory: Tensors, draw: Tensor) -> tuple[Tensors, Tensors]:
        self._truth = seen[keys.TRUTH]
        try:
            return super().decide(seen, memory, draw)
        finally:
            self._truth = None

    def _overwrite(self, actor: object, arguments: tuple[TensorDict]) -> None:
        if self._truth is None:
            return
        (data,) = arguments
        for name, value in self._values(self._truth).items():
            # Flags on the left of `where` would give the result their layout, and not the layers' own.
            flag = self.overwritten[name].view(-1, 1, 1, 1)
            data[keys.BELIEF] = data[keys.BELIEF] * ~flag + value * flag

    def action_changes(self, step: Step) -> Tensors:
        """By overwrite, [batch, agents]: the total variation between the actions' distributions with it and
        without, at a step played without. It is the mean of max(0, 1 - q/p) over actions drawn from p.
        """
        return self.changes(*self.played(step))

    def played(self, step: Step) -> tuple[Tensors, Tensors]:
        """What the policy was shown at this step, and its memory and outputs."""
        snapshot, is_init, memory = step.before
        team = self.policy.plan.team
        return self.seen(snapshot, is_init), step.outputs[team] | memory[team]

    @torch.no_grad()
    def changes(self, seen: Tensors, own: Tensors) -> Tensors:
        policy, data = self.policy, self.inputs(seen, own)
        belief = data[keys.BELIEF]

        def log_prob(value: Tensor) -> Tensor:
            with policy.acting():
                logits = policy.choose(data.set(keys.BELIEF, value.expand_as(belief)))[keys.LOGITS]
            actions = policy.distribution(logits, data.get(keys.LEGAL, None))
            return actions.log_prob(data[keys.ACTION]).flatten(0, 1)

        return {
            name: -(log_prob(value) - own[keys.LOG_PROB]).clamp(max=0).expm1()
            for name, value in self._values(seen[keys.TRUTH]).items()
        }


class SeparatePlayers:
    """In place of a stacked `OverwritablePlayer`: players of one run each, who share out the batch.

    `slots` gives each player's part of it, in order.
    """

    def __init__(self, players: Sequence[OverwritablePlayer], slots: Sequence[int]) -> None:
        self.players, self.slots, self.policy = players, slots, players[0].policy

    def blank_memory(self, batch: int) -> Tensors:
        return self.players[0].blank_memory(batch)

    def _split(self, value: Tensor) -> Sequence[Tensor]:
        return value.split([count * len(value) // sum(self.slots) for count in self.slots])

    def _shares(self, tensors: Tensors) -> list[Tensors]:
        parts = {key: self._split(value) for key, value in tensors.items()}
        return [{key: part[index] for key, part in parts.items()} for index in range(len(self.players))]

    def act(
        self, snapshot: Snapshot, is_init: Tensor, memory: Tensors, draw: Tensor
    ) -> tuple[Tensors, Tensors]:
        seen, draws = self._shares(self.players[0].seen(snapshot, is_init)), self._split(draw)
        each = map(PolicyPlayer.respond, self.players, seen, self._shares(memory), draws)
        outputs, memories = zip(*each, strict=True)
        return _joined(outputs), _joined(memories)

    def action_changes(self, step: Step) -> Tensors:
        seen, own = map(self._shares, self.players[0].played(step))
        return _joined(list(map(OverwritablePlayer.changes, self.players, seen, own)))


def _joined(shares: Sequence[Tensors]) -> Tensors:
    return {key: torch.cat([share[key] for share in shares]) for key in shares[0]}
