"""Teammates with weights of their own."""

from collections.abc import Sequence
from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import TensorDictModuleBase
from torch import Tensor, nn

from tom_bench import keys
from tom_bench.models.heads import memory_sizes


def row(value: Tensor, agent: int) -> Tensor:
    """[..., agents, size] -> [..., 1, size]. What the whole team shares has one row already."""
    return value if value.shape[-2] == 1 else value.narrow(-2, agent, 1)


class PerAgent(TensorDictModuleBase):
    """One copy of a head or of the actor for each agent, each fed its own agent's row."""

    def __init__(self, copies: Sequence[Any]) -> None:
        super().__init__()
        self.copies = nn.ModuleList(copies)
        self.in_keys, self.out_keys = list(copies[0].in_keys), list(copies[0].out_keys)
        self.memories = list(memory_sizes(copies[0]))

    def forward(self, data: TensorDictBase) -> TensorDictBase:
        read = [key for key in (*self.in_keys, keys.IS_INIT, *self.memories) if key in data]
        rows = [
            copy(TensorDict({key: row(data[key], agent) for key in read}, data.batch_size))
            for agent, copy in enumerate(self.copies)
        ]
        for key in (*self.out_keys, *(("next", memory) for memory in self.memories)):
            if key in rows[0]:
                data[key] = torch.cat([one[key] for one in rows], -2)
        return data
