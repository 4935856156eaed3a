"""The built-in `mlp`, written in stock `torch.nn`."""

from torch import nn

from tom_bench import Model


class StockMlp(Model):
    name = "stock_mlp"

    def build(self):
        self.layers = nn.Sequential(
            nn.Linear(self.inputs, self.width), nn.ReLU(), nn.Linear(self.width, self.width), nn.ReLU()
        )

    def forward(self, x, memory):
        return self.layers(x), memory
