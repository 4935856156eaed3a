"""Layers with one set of weights per run. Inputs are [runs, ..., size]; with one run, any shape will do.

Outputs are laid out feature-major in memory, so that the many operations on a last dimension of 2 or 5
vectorise over samples.
"""

import itertools
import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

from tom_bench.config.settings import Settings
from tom_bench.kernels import cpu, cpu_mlp, cuda_mlp
from tom_bench.models import recurrence


def scale(value: Tensor, weight: Tensor) -> Tensor:
    """[runs, ...] times one weight per run."""
    return value * per_run(weight, value)


def per_run(value: Tensor, like: Tensor) -> Tensor:
    """[runs] -> [runs, 1, ...], to broadcast against `like`."""
    return value.view(-1, *[1] * (like.dim() - 1))


def run_mean(value: Tensor, runs: int) -> Tensor:
    """[runs, ...] -> [runs]."""
    return value.reshape(runs, -1).mean(1)


def stack_settings(settings: Sequence[Settings], device: torch.device | str = "cpu") -> Any:
    """Each float as a [runs] tensor, and every other setting as the value that the runs share."""
    stacked = {
        name: torch.tensor([getattr(one, name) for one in settings], device=device)
        for name, value in settings[0]
        if isinstance(value, float)
    }
    return SimpleNamespace(**dict(settings[0]) | stacked)


def to_columns(x: Tensor, runs: int) -> Tensor:
    """[runs, ..., size] -> [runs, size, samples]."""
    return x.reshape(runs, -1, x.shape[-1]).mT


def from_columns(columns: Tensor, like: Tensor) -> Tensor:
    return columns.mT.reshape(*like.shape[:-1], -1)


class Linear(nn.Module):
    def __init__(self, runs: int, inputs: int, outputs: int, gain: float = math.sqrt(2)) -> None:
        super().__init__()
        self.runs = runs
        drawn = [nn.init.orthogonal_(torch.empty(outputs, inputs), gain) for _ in range(runs)]  # type: ignore[arg-type]
        self.weight = nn.Parameter(torch.stack(drawn))
        self.bias = nn.Parameter(torch.zeros(runs, outputs, 1))

    def forward(self, x: Tensor) -> Tensor:
        return from_columns(_through([self], to_columns(x, self.runs)), x)


def _check(first: Linear, columns: Tensor) -> None:
    """A fused kernel would pad or cut a wrong input without a word."""
    if columns.shape[1] != first.weight.shape[2]:
        raise ValueError(f"A layer takes {first.weight.shape[2]} inputs, but was given {columns.shape[1]}.")


def _through(layers: Sequence[Linear], columns: Tensor, by_sample: bool = False) -> Tensor:
    """The layers with ReLU between them. A CPU kernel writes a wide output faster `by_sample`."""
    _check(layers[0], columns)
    parameters: list[Tensor] = [parameter for layer in layers for parameter in (layer.weight, layer.bias)]
    if cpu.fits(columns, parameters[::2]):
        return cpu_mlp.fused_mlp(columns, parameters, by_sample, _layer_by_layer)
    return _layer_by_layer(columns, parameters)


def _layer_by_layer(columns: Tensor, parameters: list[Tensor]) -> Tensor:
    columns = torch.bmm(parameters[0], columns) + parameters[1]
    return _layer_by_layer(columns.relu(), parameters[2:]) if parameters[2:] else columns


class MLP(nn.Module):
    """Linear layers with ReLU between them. `gain` scales the last layer's initial weights."""

    def __init__(self, runs: int, sizes: Sequence[int], gain: float = 1.0) -> None:
        super().__init__()
        self.runs = runs
        hidden = [Linear(runs, *pair) for pair in itertools.pairwise(sizes[:-1])]
        self.layers: Any = nn.ModuleList([*hidden, Linear(runs, sizes[-2], sizes[-1], gain)])

    def forward(self, x: Tensor) -> Tensor:
        columns = to_columns(x, self.runs)
        parameters: list[Tensor] = list(self.parameters())
        if cuda_mlp.fits(columns, parameters):
            _check(self.layers[0], columns)
            return from_columns(cuda_mlp.fused_mlp(columns, parameters), x)
        return from_columns(_through(self.layers, columns), x)


class NormalisedMLP(MLP):
    """An `MLP` with LayerNorm before each ReLU."""

    def __init__(self, runs: int, sizes: Sequence[int], gain: float = 1.0) -> None:
        super().__init__(runs, sizes, gain)
        self.scales = nn.ParameterList(torch.ones(runs, 1, size) for size in sizes[1:-1])
        self.shifts = nn.ParameterList(torch.zeros(runs, 1, size) for size in sizes[1:-1])

    def forward(self, x: Tensor) -> Tensor:
        columns = to_columns(x, self.runs)
        for layer, gain, shift in zip(self.layers, self.scales, self.shifts, strict=False):
            # A sample's units lie side by side here, so that the sums over them vectorise.
            rows = _through([layer], columns, by_sample=True).mT
            columns = (nn.functional.layer_norm(rows, rows.shape[-1:]) * gain + shift).relu().mT
        return from_columns(_through(self.layers[-1:], columns), x)


class GRU(nn.Module):
    """A hidden layer, a GRU and an output layer."""

    def __init__(self, runs: int, inputs: int, width: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self.runs, self.memory_size = runs, width
        self.embed = Linear(runs, inputs, width)
        self.from_input = Linear(runs, width, 3 * width, 1.0)
        self.from_memory = Linear(runs, width, 3 * width, 1.0)
        self.output = Linear(runs, width, outputs, gain)

    def _gates(self, x: Tensor) -> Tensor:
        return _through([self.embed, self.from_input], to_columns(x, self.runs), by_sample=True)

    def step(self, x: Tensor, memory: Tensor, is_init: Tensor) -> tuple[Tensor, Tensor]:
        """One step: the output, and the next memory. Memory is cleared before it is read where `is_init`."""
        kept = to_columns(memory.masked_fill(is_init, 0), self.runs)
        hidden = recurrence.step(self._gates(x), _through([self.from_memory], kept, by_sample=True), kept)[0]
        return from_columns(_through([self.output], hidden), x), from_columns(hidden, x)

    def forward(self, x: Tensor, memory: Tensor, is_init: Tensor) -> Tensor:
        """Sequences with time as dimension 1, from the `memory` before their first step."""
        if len(x) != self.runs:  # TorchRL's [envs, time, ...], for a single run.
            x, is_init = (value.transpose(0, 1).unsqueeze(0) for value in (x, is_init))
            return self(x, memory.unsqueeze(0), is_init).squeeze(0).transpose(0, 1)
        time = x.shape[1]
        keep = (~is_init).expand(*x.shape[:-1], 1).reshape(self.runs, 1, time, -1).to(x.dtype)
        hidden = recurrence.scan(
            self._gates(x).unflatten(2, (time, -1)),
            to_columns(memory, self.runs),
            keep,
            self.from_memory.weight,
            self.from_memory.bias,
        )
        return from_columns(_through([self.output], hidden.flatten(2)), x)
