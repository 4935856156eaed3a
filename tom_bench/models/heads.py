"""The networks of a team, as TensorDict modules. Keys and shapes are in `tom_bench.keys`."""

from dataclasses import dataclass
from typing import Any

import torch
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModuleBase
from torch import Tensor
from torchrl.modules import recurrent_mode

from tom_bench import keys
from tom_bench.config.settings import PPO
from tom_bench.envs.beliefs import BeliefSpace, join
from tom_bench.envs.simulator import Layout, TeamLayout
from tom_bench.models.layers import GRU, MLP


@dataclass(frozen=True)
class Blueprint:
    """What a team's networks are built from."""

    layout: Layout
    team: str
    runs: int = 1
    width: int = PPO().width
    model: str = "mlp"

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

    One that reads the observation is recurrent if the model is `gru`. It then takes one step per call, or
    whole sequences along dimension 1 under TorchRL's `set_recurrent_mode`.
    """

    def __init__(
        self,
        plan: Blueprint,
        inputs: dict[str, int],
        output: str,
        size: int,
        depth: int = 2,
        gain: float = 1.0,
    ) -> None:
        super().__init__()
        self.inputs, self.output = list(inputs), output
        self.in_keys, self.out_keys = list(inputs), [output]
        self.memory_key = keys.memory(output) if plan.model == "gru" and keys.OBSERVATION in inputs else None
        self.body: Any
        if self.memory_key:
            self.body = GRU(plan.runs, sum(inputs.values()), plan.width, size, gain)
        else:
            self.body = MLP(plan.runs, [sum(inputs.values()), *[plan.width] * depth, size], gain)

    def compute(self, data: TensorDictBase) -> Tensor:
        parts = [data[key] for key in self.inputs]
        shape = torch.broadcast_shapes(*(part.shape[:-1] for part in parts))
        x = join([part.expand(*shape, -1) for part in parts])
        if not self.memory_key:
            return self.body(x)
        memory = data.get(self.memory_key, None)
        if memory is None:
            memory = x.new_zeros(*shape, self.body.width)
        is_init = data.get(keys.IS_INIT, None)
        if is_init is None:
            is_init = x.new_zeros(*shape, 1, dtype=torch.bool)
        if recurrent_mode():
            return self.body(x, memory[:, 0], is_init)
        output, data["next", self.memory_key] = self.body.step(x, memory, is_init)
        return output

    def forward(self, data: TensorDictBase) -> TensorDictBase:
        return data.set(self.output, self.compute(data))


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

    def __init__(self, plan: Blueprint) -> None:
        super().__init__()
        self.in_keys, self.out_keys = [keys.CRITIC_STATE], [keys.VALUE]
        self.body = MLP(plan.runs, [plan.layout.critic_size, plan.width, plan.width, plan.own.agents])

    def forward(self, data: TensorDictBase) -> TensorDictBase:
        return data.set(keys.VALUE, self.body(data[keys.CRITIC_STATE]).unsqueeze(-1))
