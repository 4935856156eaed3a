"""The two models that are made of the package's own layers, and so train many runs in one batch."""

from torch import nn

from tom_bench.config.settings import Settings
from tom_bench.models.base import Model
from tom_bench.models.layers import GRU


class Mlp(Model):
    """`Network` builds it, since only an MLP has a depth to choose."""

    name = "mlp"
    description = "Hidden layers with no memory"
    stacks = True


class Gru(Model):
    name = "gru"
    description = "A hidden layer and a GRU"
    stacks = True

    @classmethod
    def network(
        cls, runs: int, inputs: int, width: int, outputs: int, gain: float, options: Settings
    ) -> nn.Module:
        return GRU(runs, inputs, width, outputs, gain)
