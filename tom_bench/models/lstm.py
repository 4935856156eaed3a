"""An LSTM in stock `torch.nn`, written as a user's model would be."""

import torch
from torch import Tensor, nn

from tom_bench.models.base import Model


class Lstm(Model):
    name = "lstm"
    description = "A hidden layer and an LSTM"

    def build(self) -> None:
        self.embed = nn.Sequential(nn.Linear(self.inputs, self.width), nn.ReLU())
        self.cell = nn.LSTMCell(self.width, self.width)
        self.memory_size = 2 * self.width

    def forward(self, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        hidden, cell = self.cell(self.embed(x), memory.chunk(2, -1))
        return hidden, torch.cat([hidden, cell], -1)
