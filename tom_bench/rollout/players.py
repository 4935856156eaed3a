"""Whoever chooses a team's actions: a stack of policies, or one of the task's scripts."""

from typing import Protocol

import torch
from tensordict import TensorDict
from torch import Tensor

from tom_bench import keys
from tom_bench.algorithms.policy import Policy
from tom_bench.envs.simulator import Simulator, Snapshot
from tom_bench.tracing import streams
from tom_bench.tracing.randomness import KeyedRandomness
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
    def __init__(self, policy: Policy, compiled: bool = False) -> None:
        self.policy = policy
        self._stage = Stage(self.decide, compiled)

    def blank_memory(self, batch: int) -> Tensors:
        plan, weight = self.policy.plan, next(self.policy.parameters())
        return {key: weight.new_zeros(batch, plan.own.agents, plan.width) for key in self.policy.memory_keys}

    def act(
        self, snapshot: Snapshot, is_init: Tensor, memory: Tensors, draw: Tensor
    ) -> tuple[Tensors, Tensors]:
        return self._stage(snapshot.observation[self.policy.plan.team], snapshot.truth, is_init, memory, draw)

    @torch.no_grad()
    def decide(
        self, observation: Tensor, truth: Tensor, is_init: Tensor, memory: Tensors, draw: Tensor
    ) -> tuple[Tensors, Tensors]:
        policy, runs = self.policy, self.policy.plan.runs
        inputs = {keys.OBSERVATION: observation, keys.IS_INIT: is_init.view(-1, 1, 1), **memory}
        if keys.TRUTH in policy.in_keys:
            inputs[keys.TRUTH] = truth.unsqueeze(1)
        draw = draw.view(runs, -1)
        with KeyedRandomness(streams.child(draw[:, 0], -1)):
            data = policy(TensorDict({key: value.unflatten(0, draw.shape) for key, value in inputs.items()}))
        # Agents before environments, so that compiled loops vectorise over the many and not over the few.
        actions = policy.distribution(data[keys.LOGITS].transpose(1, 2).contiguous())
        uniform = streams.uniform(streams.split(draw, observation.shape[1] * actions.draws))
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
