"""Halide kernels for an MLP of any depth."""

import halide as hl

from tom_bench.kernels.halide_build import Given, run
from tom_bench.kernels.halide_products import (
    LANES,
    Matrix,
    columns,
    over_samples,
    product,
    read,
    row,
    threaded,
    transposed,
    unit,
)


def forward(by_sample: bool, x: Given, *parameters: Given) -> list[hl.Func]:
    """The output, then each hidden layer. `parameters` is each layer's weight and bias, in order."""
    below, hidden = transposed(x), []
    for weight, bias in zip(parameters[:-2:2], parameters[1:-2:2], strict=True):
        hidden.append(threaded(_hidden(below, weight, bias), x.columns, weight))
        below = read(hidden[-1])
    weight, bias = parameters[-2:]
    output = columns(below, transposed(weight), weight.columns, weight.rows, bias(unit, 0), by_sample)
    return [threaded(output, x.columns, weight) if by_sample else output, *hidden]


def _hidden(below: Matrix, weight: Given, bias: Given) -> hl.Func:
    def relu(total: hl.Expr) -> hl.Expr:
        value = total + bias(unit, 0)
        return hl.strict_float(hl.select(value < 0, 0.0, value))  # Keeps NaN, so that divergence shows.

    return product(below, transposed(weight), weight.columns, weight.rows, relu)


def backward(to_input: bool, d_output: Given, x: Given, *rest: Given) -> list[hl.Func]:
    """The parameters' gradients end to end, then perhaps the input's. `rest`: weights, then hidden layers."""
    weights, hidden = rest[: len(rest) // 2 + 1], rest[len(rest) // 2 + 1 :]
    above, samples, outputs = transposed(d_output), x.columns, d_output.rows
    if d_output.by_sample and outputs % LANES == 0:
        gradients = [(1, outputs, over_samples(_one, above, 1, outputs, samples))]
    else:
        gradients = [(outputs, 1, over_samples(above, _one, outputs, 1, samples))]
    for weight, below in zip(weights[:0:-1], hidden[::-1], strict=True):
        outputs, width = weight.rows, weight.columns
        gradients.append((outputs, width, over_samples(above, below, outputs, width, samples)))
        above = read(threaded(_through(above, weight, below), samples, weight))
        gradients.append((1, width, over_samples(_one, above, 1, width, samples)))
    outputs, inputs = weights[0].rows, weights[0].columns
    if hidden:  # Vectors run along whichever side is a hidden layer.
        d_first = transposed(over_samples(transposed(x), above, inputs, outputs, samples))
    else:
        d_first = over_samples(above, transposed(x), outputs, inputs, samples)
    flat = _end_to_end([(outputs, inputs, d_first), *gradients[::-1]])
    if not to_input:
        return [flat]
    d_x = columns(above, weights[0], outputs, inputs, 0.0, x.by_sample)
    return [flat, threaded(d_x, samples, weights[0]) if x.by_sample else d_x]


def _one(row: object, column: object) -> float:
    return 1.0


def _through(above: Matrix, weight: Given, below: Given) -> hl.Func:
    """The gradient before `below`'s ReLU."""
    active = below(row, unit) > 0
    layer = product(above, weight, weight.rows, weight.columns, lambda total: hl.select(active, total, 0.0))
    return layer.compute_root()


def _end_to_end(matrices: list[tuple[int, int, Matrix]]) -> hl.Func:
    flat, start = hl.Func(), 0
    flat[unit, run] = hl.undef(hl.Float(32))
    for rows, width, matrix in matrices:
        at = hl.RDom([(0, width), (0, rows)])
        flat[start + at.y * width + at.x, run] = matrix(at.y, at.x)
        start += rows * width
    return flat
