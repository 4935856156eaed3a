"""The networks of a team, as TensorDict modules. Keys and shapes are in `tom_bench.keys`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModuleBase
from torch import Tensor, nn
from torchrl.modules import recurrent_mode

from tom_bench import catalog, keys
from tom_bench.config.settings import PPO
from tom_bench.envs.beliefs import BeliefSpace, join
from tom_bench.envs.simulator import Layout, TeamLayout
from tom_bench.models.base import Model
from tom_bench.models.layers import MLP, NormalisedMLP
from tom_bench.models.seeding import own_stream
from tom_bench.models.stacked import Mlp


@dataclass(frozen=True)
class Blueprint:
    """What a team's networks are built from."""

    layout: Layout
    team: str
    runs: int = 1
    width: int = PPO().width
    model: str = "mlp"
    """A model's name, or the path of its file."""
    model_options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def own(self) -> TeamLayout:
        return self.layout.teams[self.team]

    @property
    def beliefs(self) -> BeliefSpace:
        return self.layout.beliefs

    @property
    def all_agents(self) -> int:
        """The agents of every team."""
        return sum(team.agents for team in self.layout.teams.values())

    @property
    def believers(self) -> int:
        """K of Eq. 7: the agents of every team, then the task's scripted characters."""
        return self.all_agents + len(self.layout.minds.get(2, ()))


class Network(TensorDictModuleBase):
    """From `inputs` (key -> size) to `size` numbers under `output`.

    One that reads the observation is made of the team's model, and any other is an MLP, unless `model` names
    a `Model` class. One with a memory takes one step per call, or whole sequences along dimension 1 under
    TorchRL's `set_recurrent_mode`. An MLP has `depth` hidden layers, with LayerNorm if it is `normalised`.
    """

    def __init__(
        self,
        plan: Blueprint,
        inputs: dict[str, int],
        output: str,
        size: int,
        depth: int = 2,
        gain: float = 1.0,
        model: type[Model] | None = None,
        normalised: bool = False,
    ) -> None:
        super().__init__()
        self.inputs, self.output = list(inputs), output
        self.in_keys, self.out_keys = list(inputs), [output]
        options: Mapping[str, Any] = {}
        if model is None and keys.OBSERVATION in inputs:
            model, options = catalog.load_model(plan.model), plan.model_options
        total = sum(inputs.values())
        self.body: Any
        with own_stream(output):
            if model is None or model is Mlp:
                sizes = [total, *[plan.width] * depth, size]
                self.body = (NormalisedMLP if normalised else MLP)(plan.runs, sizes, gain)
            else:
                self.body = model.network(plan.runs, total, plan.width, size, gain, model.Options(**options))
        self.memory_key = keys.memory(output) if getattr(self.body, "memory_size", 0) else None

    def compute(self, data: TensorDictBase) -> Tensor:
        parts = [data[key] for key in self.inputs]
        shape = torch.broadcast_shapes(*(part.shape[:-1] for part in parts))
        x = join([part.expand(*shape, -1) for part in parts])
        if not self.memory_key:
            return self.body(x)
        memory = data.get(self.memory_key, None)
        if memory is None:
            memory = x.new_zeros(*shape, self.body.memory_size)
        is_init = data.get(keys.IS_INIT, None)
        if is_init is None:
            is_init = x.new_zeros(*shape, 1, dtype=torch.bool)
        if recurrent_mode():
            return self.body(x, memory[:, 0], is_init)
        output, data["next", self.memory_key] = self.body.step(x, memory, is_init)
        return output

    def forward(self, data: TensorDictBase) -> TensorDictBase:
        return data.set(self.output, self.compute(data))


def memory_sizes(module: nn.Module) -> dict[str, int]:
    """By key, the size of each memory that the networks inside `module` carry from step to step."""
    networks = [part for part in module.modules() if isinstance(part, Network)]
    return {network.memory_key: network.body.memory_size for network in networks if network.memory_key}


def _observation(plan: Blueprint) -> dict[str, int]:
    return {keys.OBSERVATION: plan.own.observation_size}


class BeliefHead(Network):
    """b: an agent's first-order beliefs. Detached, so that only Eq. 1 trains them (§3.3)."""

    def __init__(self, plan: Blueprint) -> None:
        super().__init__(plan, _observation(plan), keys.BELIEF_LOGITS, plan.beliefs.size, gain=0.1)
        self.beliefs = plan.beliefs
        self.out_keys = [keys.BELIEF_LOGITS, keys.BELIEF]

    def forward(self, data: TensorDictBase) -> TensorDictBase:
        logits = self.compute(data)
        return data.update(
            {keys.BELIEF_LOGITS: logits, keys.BELIEF: self.beliefs.from_logits(logits.detach())}
        )


class ShieldedHead(Network):
    """Writes `output` for a loss of the method's own, and a copy that no reward can train for the actor."""

    def __init__(self, plan: Blueprint, output: str, detached: str, size: int, **network: Any) -> None:
        super().__init__(plan, _observation(plan), output, size, **network)
        self.out_keys = [output, detached]

    def forward(self, data: TensorDictBase) -> TensorDictBase:
        output = self.compute(data)
        return data.update(dict(zip(self.out_keys, (output, output.detach()), strict=True)))


class ResidualHead(Network):
    """z = r(x): whatever else the actor needs."""

    def __init__(self, plan: Blueprint, size: int) -> None:
        super().__init__(plan, _observation(plan), keys.RESIDUAL, size, depth=1)


class SecondOrderHead(Network):
    """Eq. 7: B = [b + f(x)ᵢ], what an agent thinks that each of the K agents believes."""

    def __init__(self, plan: Blueprint) -> None:
        size = plan.believers * plan.beliefs.size
        super().__init__(plan, _observation(plan), keys.SECOND_ORDER_LOGITS, size, gain=0.1)
        self.beliefs = plan.beliefs
        self.in_keys = [keys.OBSERVATION, keys.BELIEF_LOGITS]
        self.out_keys = [keys.SECOND_ORDER_LOGITS, keys.SECOND_ORDER]

    def forward(self, data: TensorDictBase) -> TensorDictBase:
        shifts = self.compute(data).unflatten(-1, (-1, self.beliefs.size))
        logits = shifts + data[keys.BELIEF_LOGITS].detach().unsqueeze(-2)
        data[keys.SECOND_ORDER_LOGITS] = logits.flatten(-2)
        return data.set(keys.SECOND_ORDER, self.beliefs.from_logits(logits).flatten(-2))


class Critic(TensorDictModuleBase):
    """Each agent's value, from the task's full state."""

    reads = keys.CRITIC_STATE

    def __init__(self, plan: Blueprint) -> None:
        super().__init__()
        self.in_keys, self.out_keys = [self.reads], [keys.VALUE]
        inputs, outputs = self.sizes(plan)
        with own_stream("critic"):
            self.body = MLP(plan.runs, [inputs, plan.width, plan.width, outputs])

    def sizes(self, plan: Blueprint) -> tuple[int, int]:
        return plan.layout.critic_size, plan.own.agents

    def value(self, data: TensorDictBase) -> Tensor:
        """[..., agents]."""
        return self.body(data[self.reads])

    def forward(self, data: TensorDictBase) -> TensorDictBase:
        return data.set(keys.VALUE, self.value(data).unsqueeze(-1))


class OwnCritic(Critic):
    """Each agent's value, from its own present observation."""

    reads = keys.OBSERVATION

    def sizes(self, plan: Blueprint) -> tuple[int, int]:
        return plan.own.observation_size, 1

    def value(self, data: TensorDictBase) -> Tensor:
        return super().value(data).squeeze(-1)
