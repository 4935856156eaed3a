"""Halide kernels for one step of a GRU, with its matrix product. Arrays are [runs, features, samples]."""

from typing import Any

import halide as hl

from tom_bench.kernels.gru_cell import cell, cell_gradients
from tom_bench.kernels.halide_build import Given, run
from tom_bench.kernels.halide_products import by_sample_output, product, row, threaded, transposed, unit


def _sigmoid(x: Any) -> Any:
    return 1 / (1 + hl.exp(hl.clamp(-x, -80.0, 80.0)))  # Halide's arithmetic assumes finite numbers.


def advance(weight: Given, bias: Given, memory: Given, gates: Given, keep: Given) -> list[hl.Func]:
    """`cell`'s results."""
    width, kept = memory.rows, keep(0, row)
    layer = product(
        transposed(memory), transposed(weight), width, 3 * width, lambda total: total * kept + bias(unit, 0)
    )
    parts = [unit + part * width for part in range(3)]
    from_input, from_memory = [gates(at, row) for at in parts], [layer[at, row, run] for at in parts]
    results = cell(from_input, from_memory, memory(unit, row) * kept, _sigmoid)
    return [threaded(by_sample_output(layer, *results), memory.columns, weight)]


def retreat(
    weight: Given,
    d_direct: Given,
    d_gates: Given,
    d_output: Given,
    keep_next: Given,
    *saved: Given,
) -> list[hl.Func]:
    """`cell_gradients`' results, from those of the step after."""
    layer = product(transposed(d_gates), weight, weight.rows, weight.columns, lambda total: total)
    d_hidden = d_output(unit, row) + (d_direct(unit, row) + layer[unit, row, run]) * keep_next(0, row)
    results = cell_gradients(d_hidden, *(value(unit, row) for value in saved))
    return [threaded(by_sample_output(layer, *results), d_output.columns, weight)]
