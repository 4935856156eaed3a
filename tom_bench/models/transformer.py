"""A transformer over an agent's own recent steps, in stock `torch.nn`, as a user's model would be."""

import torch
from pydantic import Field
from torch import Tensor, nn

from tom_bench.config.settings import Settings
from tom_bench.errors import UsageError
from tom_bench.models.base import Model


class Transformer(Model):
    """Its memory is a window of the agent's last inputs, each with a 1 that marks it as filled."""

    name = "transformer"
    description = "Attention over the agent's own recent steps"

    class Options(Settings):
        window: int = Field(8, ge=1, le=256, description="Steps attended to, the present one included")
        layers: int = Field(1, ge=1, le=12, description="Encoder layers")
        heads: int = Field(2, ge=1, le=64, description="Attention heads")

    def build(self) -> None:
        width, options = self.width, self.options
        if width % options.heads:
            raise UsageError(f"ppo.width={width} must be a multiple of model.heads={options.heads}.")
        self.embed = nn.Linear(self.inputs, width)
        self.age = nn.Embedding(options.window, width)
        nn.init.normal_(self.age.weight, std=0.1)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, options.heads, 2 * width, dropout=0.0, batch_first=True)
            for _ in range(options.layers)
        )
        self.memory_size = options.window * (self.inputs + 1)

    def _remember(self, x: Tensor, memory: Tensor) -> Tensor:
        """The window with `x` at its front, and its oldest step dropped."""
        return torch.cat([torch.ones_like(x[:, :1]), x, memory[:, : -(self.inputs + 1)]], -1)

    def _attend(self, memory: Tensor) -> Tensor:
        window = memory.unflatten(-1, (self.options.window, -1))
        tokens = self.embed(window[..., 1:]) + self.age.weight
        for layer in self.layers:
            tokens = layer(tokens, src_key_padding_mask=window[..., 0] == 0)
        return tokens[:, 0]

    def forward(self, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        memory = self._remember(x, memory)
        return self._attend(memory), memory

    def sequence(self, x: Tensor, memory: Tensor, is_init: Tensor) -> Tensor:
        """The windows do not depend on the weights, so all steps can attend in one call."""
        windows = []
        for now, first in zip(x, is_init, strict=True):
            windows.append(memory := self._remember(now, memory.masked_fill(first, 0)))
        return self._attend(torch.cat(windows)).unflatten(0, x.shape[:2])
