"""Whoever chooses a team's actions: a stack of policies, or one of the task's scripts."""

from typing import Protocol

import torch
from tensordict import TensorDict
from torch import Tensor

from tom_bench import keys
from tom_bench.algorithms.policy import Policy
from tom_bench.envs.simulator import Simulator, Snapshot
from tom_bench.tracing import streams
from tom_bench.tracing.randomness import KeyedRandomness, seeded_globals
from tom_bench.tracing.stage import Stage

Tensors = dict[str, Tensor]


class Player(Protocol):
    """Environments are flat here: with several runs, `batch` is runs * envs, run after run."""

    def blank_memory(self, batch: int) -> Tensors: ...

    def act(
        self, snapshot: Snapshot, is_init: Tensor, memory: Tensors, draw: Tensor
    ) -> tuple[Tensors, Tensors]:
        """Outputs [batch, agents, ...], among them `keys.ACTION`, and the next memory.

        `is_init` is [batch], and `draw` is one random key per environment.
        """
        ...


class PolicyPlayer:
    """Unless it is `traced`, the policy runs as plain Python, under generators that the step's key seeds."""

    def __init__(self, policy: Policy, compiled: bool = False, traced: bool = True) -> None:
        self.policy, self.traced = policy, traced
        self.reads = [keys.OBSERVATION, keys.IS_INIT, keys.LEGAL, *filter(keys.is_label, policy.in_keys)]
        self._stage = Stage(self.decide, compiled)

    def blank_memory(self, batch: int) -> Tensors:
        agents, like = self.policy.plan.own.agents, self.policy.method.progress
        return {key: like.new_zeros(batch, agents, size) for key, size in self.policy.memory_sizes.items()}

    def seen(self, snapshot: Snapshot, is_init: Tensor) -> Tensors:
        """What the policy is shown, each [batch, ...]."""
        team = self.policy.plan.team
        shown = {
            keys.OBSERVATION: snapshot.observation[team],
            keys.IS_INIT: is_init,
            keys.TRUTH: snapshot.truth,
        }
        shown |= snapshot.minds | ({keys.LEGAL: snapshot.legal[team]} if team in snapshot.legal else {})
        return {key: shown[key] for key in self.reads if key in shown}

    def act(
        self, snapshot: Snapshot, is_init: Tensor, memory: Tensors, draw: Tensor
    ) -> tuple[Tensors, Tensors]:
        return self.respond(self.seen(snapshot, is_init), memory, draw)

    def respond(self, seen: Tensors, memory: Tensors, draw: Tensor) -> tuple[Tensors, Tensors]:
        if self.traced:
            return self._stage(seen, memory, draw)
        with seeded_globals(draw):
            return self.decide(seen, memory, draw)

    def inputs(self, seen: Tensors, memory: Tensors) -> TensorDict:
        """A copy of `seen` and `memory`, in the shapes of `tom_bench.keys`, with the batch [runs, envs]."""
        # A label has one row for the whole team, unless each agent plays its own relabelling.
        rows = {
            key: value.unsqueeze(1) if keys.is_label(key) and value.dim() == 2 else value
            for key, value in seen.items()
        }
        rows |= memory | {keys.IS_INIT: seen[keys.IS_INIT].view(-1, 1, 1)}
        runs = self.policy.plan.runs
        return TensorDict({key: value.unflatten(0, (runs, -1)).clone() for key, value in rows.items()})

    @torch.no_grad()
    def decide(self, seen: Tensors, memory: Tensors, draw: Tensor) -> tuple[Tensors, Tensors]:
        policy, draw = self.policy, draw.view(self.policy.plan.runs, -1)
        with policy.acting(), KeyedRandomness(streams.child(draw[:, 0], -1), strict=self.traced):
            data = policy(self.inputs(seen, memory))
        # Agents before environments, so that compiled loops vectorise over the many and not over the few.
        legal = data[keys.LEGAL].transpose(1, 2) if keys.LEGAL in seen else None
        actions = policy.distribution(data[keys.LOGITS].transpose(1, 2).contiguous(), legal)
        uniform = streams.uniform(streams.split(draw, policy.plan.own.agents * actions.draws))
        action = actions.from_uniform(uniform.unflatten(-1, (-1, actions.draws)).transpose(1, 2))
        outputs = {key: data[key] for key in policy.out_keys}
        outputs |= {
            keys.ACTION: action.transpose(1, 2),
            keys.LOG_PROB: actions.log_prob(action).transpose(1, 2),
        }
        return (
            {key: value.flatten(0, 1) for key, value in outputs.items()},
            {key: data["next", key].flatten(0, 1) for key in memory},
        )


class ScriptPlayer:
    """Scripts are plain Python, so this one is neither traced nor captured."""

    def __init__(self, simulator: Simulator, team: str, name: str) -> None:
        self.simulator, self.team = simulator, team
        self.script = simulator.task.find_script(team, name)

    def blank_memory(self, batch: int) -> Tensors:
        return {}

    def act(
        self, snapshot: Snapshot, is_init: Tensor, memory: Tensors, draw: Tensor
    ) -> tuple[Tensors, Tensors]:
        self.simulator.load(snapshot.state)
        memory = dict(memory)
        with self.simulator.randomness(draw):
            return {keys.ACTION: self.script(self.simulator.teams[self.team], memory)}, memory
