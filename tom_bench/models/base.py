"""The model contract."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from tom_bench.config.settings import Settings
from tom_bench.errors import UsageError
from tom_bench.models.layers import Linear


class Model(nn.Module):
    """What turns an agent's inputs and its memory into features. Write `build` and `forward`.

    Every network that reads the observation has its own instance, followed by an output layer. A row is
    one agent in one environment, and must not depend on any other row.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1
    description: ClassVar[str] = ""
    stacks: ClassVar[bool] = False
    """Whether `network` can hold the weights of several runs, which only the package's own layers do."""

    class Options(Settings):
        """Override with typed fields; users set them as `model.NAME=VALUE`."""

    def __init__(self, inputs: int, width: int, options: Settings | None = None) -> None:
        super().__init__()
        self.inputs, self.width = inputs, width
        self.options: Any = options or self.Options()
        self.memory_size = 0
        """The numbers that a row carries from step to step. They are all zero as an episode starts."""
        self.build()

    def build(self) -> None:
        """Make the layers, from `self.inputs` to `self.width` numbers, and set `self.memory_size`."""

    def forward(self, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """One step: [rows, inputs] and [rows, memory_size] -> [rows, width] and the next memory."""
        raise UsageError(f"The model {self.name} needs a `forward(self, x, memory)`.")

    def sequence(self, x: Tensor, memory: Tensor, is_init: Tensor) -> Tensor:
        """[time, rows, inputs] -> [time, rows, width]. Override it only to be faster than this loop.

        `is_init` is [time, rows, 1], and is set on the first step of an episode.
        """
        features = []
        for now, first in zip(x, is_init, strict=True):
            output, memory = self(now, memory.masked_fill(first, 0))
            features.append(output)
        return torch.stack(features)

    @classmethod
    def network(
        cls, runs: int, inputs: int, width: int, outputs: int, gain: float, options: Settings
    ) -> nn.Module:
        """The model, followed by an output layer whose first weights `gain` scales."""
        return _WithOutput(cls(inputs, width, options), outputs, gain)


class _WithOutput(nn.Module):
    """A model and an output layer, for one run. It takes the shapes that `layers.MLP` and `layers.GRU` do."""

    def __init__(self, model: Model, outputs: int, gain: float) -> None:
        super().__init__()
        self.model, self.memory_size = model, model.memory_size
        self.output = Linear(1, model.width, outputs, gain)

    def _rows(self, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        result = self.model(x.flatten(0, -2), memory.flatten(0, -2))
        rows = x.shape[:-1].numel()
        wanted = [[rows, self.model.width], [rows, self.memory_size]]
        parts = result if isinstance(result, tuple) else (result,)
        found = [list(part.shape) if isinstance(part, Tensor) else type(part).__name__ for part in parts]
        if found != wanted:
            raise UsageError(
                f"The `forward` of the model {self.model.name} must return features [rows, width] and a "
                f"memory [rows, memory_size], here {wanted}, but returned {found}."
            )
        return self.output(result[0]).unflatten(0, x.shape[:-1]), result[1].reshape(memory.shape)

    def step(self, x: Tensor, memory: Tensor, is_init: Tensor) -> tuple[Tensor, Tensor]:
        return self._rows(x, memory.masked_fill(is_init, 0))

    def forward(self, x: Tensor, memory: Tensor | None = None, is_init: Tensor | None = None) -> Tensor:
        if memory is None or is_init is None:
            return self._rows(x, x.new_zeros(*x.shape[:-1], 0))[0]
        x, is_init = x.transpose(0, 1), is_init.expand(*x.shape[:-1], 1).transpose(0, 1)
        features = self.model.sequence(x.flatten(1, -2), memory.flatten(0, -2), is_init.flatten(1, -2))
        return self.output(features).unflatten(1, x.shape[1:-1]).transpose(0, 1)
