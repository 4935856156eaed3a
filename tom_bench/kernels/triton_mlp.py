"""Triton kernels for an MLP with one or two hidden layers. Only `cuda_mlp` imports this, and only on CUDA.

A program holds one run's weights and takes blocks of samples through all the layers, so hidden
activations never reach memory. The backward kernel computes them again.
"""

# mypy: ignore-errors

import triton
import triton.language as tl

# These vary from one network to the next, and would each cost a compilation.
_GENERIC = ["inputs", "outputs", "x_run", "x_feature", "x_sample", "run_stride"]
_UNALIGNED = ["w1", "b1", "w2", "b2", "w3", "b3"]


@triton.jit
def _load_layer(weight, bias, rows, columns, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    row, column = tl.arange(0, ROWS), tl.arange(0, COLUMNS)
    inside = (row[:, None] < rows) & (column[None, :] < columns)
    matrix = tl.load(weight + row[:, None] * columns + column[None, :], inside, 0.0)
    return matrix, tl.load(bias + row, row < rows, 0.0)


@triton.jit
def _store_layer(at, matrix, bias, rows, columns, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    row, column = tl.arange(0, ROWS), tl.arange(0, COLUMNS)
    inside = (row[:, None] < rows) & (column[None, :] < columns)
    tl.store(at + row[:, None] * columns + column[None, :], matrix, inside)
    tl.store(at + rows * columns + row, bias, row < rows)
    return at + rows * columns + rows


@triton.jit
def _tile(sample, samples, features, sample_stride, feature_stride, FEATURES: tl.constexpr):
    feature = tl.arange(0, FEATURES)
    inside = (sample[:, None] < samples) & (feature[None, :] < features)
    return sample[:, None] * sample_stride + feature[None, :] * feature_stride, inside


@triton.jit
def _linear(x, weight, bias, PRECISION: tl.constexpr):
    return tl.dot(x, tl.trans(weight), input_precision=PRECISION) + bias[None, :]


@triton.jit
def _relu(x):
    return tl.where(x < 0, 0.0, x)  # Unlike tl.maximum, this keeps NaN, so that divergence shows.


@triton.jit(do_not_specialize=_GENERIC, do_not_specialize_on_alignment=_UNALIGNED)
def forward(
    x, w1, b1, w2, b2, w3, b3, y,
    samples, inputs, width, outputs, x_run, x_feature, x_sample, run_stride,
    INPUTS: tl.constexpr, WIDTH: tl.constexpr, OUTPUTS: tl.constexpr,
    DEEP: tl.constexpr, BLOCK: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    run = tl.program_id(1).to(tl.int64)
    own = run * run_stride
    weight1, bias1 = _load_layer(w1 + own, b1 + own, width, inputs, WIDTH, INPUTS)
    if DEEP:
        weight2, bias2 = _load_layer(w2 + own, b2 + own, width, width, WIDTH, WIDTH)
    weight3, bias3 = _load_layer(w3 + own, b3 + own, outputs, width, OUTPUTS, WIDTH)
    for start in range(tl.program_id(0) * BLOCK, samples, tl.num_programs(0) * BLOCK):
        sample = start + tl.arange(0, BLOCK)
        at, inside = _tile(sample, samples, inputs, x_sample, x_feature, INPUTS)
        hidden = _relu(_linear(tl.load(x + run * x_run + at, inside, 0.0), weight1, bias1, PRECISION))
        if DEEP:
            hidden = _relu(_linear(hidden, weight2, bias2, PRECISION))
        out, wanted = _tile(sample, samples, outputs, 1, samples, OUTPUTS)
        tl.store(y + run * outputs * samples + out, _linear(hidden, weight3, bias3, PRECISION), wanted)


@triton.jit(do_not_specialize=[*_GENERIC, "parameters"], do_not_specialize_on_alignment=_UNALIGNED)
def backward(
    x, w1, b1, w2, b2, w3, b3, d_y, d_x, partial, parameters,
    samples, inputs, width, outputs, x_run, x_feature, x_sample, run_stride,
    INPUTS: tl.constexpr, WIDTH: tl.constexpr, OUTPUTS: tl.constexpr,
    DEEP: tl.constexpr, BLOCK: tl.constexpr, PRECISION: tl.constexpr, D_X: tl.constexpr,
):  # fmt: skip
    """Each program leaves its share of every parameter's gradient in one row of `partial`."""
    run = tl.program_id(1).to(tl.int64)
    own = run * run_stride
    weight1, bias1 = _load_layer(w1 + own, b1 + own, width, inputs, WIDTH, INPUTS)
    if DEEP:
        weight2, bias2 = _load_layer(w2 + own, b2 + own, width, width, WIDTH, WIDTH)
    weight3, _ = _load_layer(w3 + own, b3 + own, outputs, width, OUTPUTS, WIDTH)
    d_weight1, d_bias1 = tl.zeros((WIDTH, INPUTS), tl.float32), tl.zeros((WIDTH,), tl.float32)
    d_weight2, d_bias2 = tl.zeros((WIDTH, WIDTH), tl.float32), tl.zeros((WIDTH,), tl.float32)
    d_weight3, d_bias3 = tl.zeros((WIDTH, OUTPUTS), tl.float32), tl.zeros((OUTPUTS,), tl.float32)
    for start in range(tl.program_id(0) * BLOCK, samples, tl.num_programs(0) * BLOCK):
        sample = start + tl.arange(0, BLOCK)
        at, inside = _tile(sample, samples, inputs, x_sample, x_feature, INPUTS)
        given = tl.load(x + run * x_run + at, inside, 0.0)
        out, wanted = _tile(sample, samples, outputs, 1, samples, OUTPUTS)
        d_output = tl.load(d_y + run * outputs * samples + out, wanted, 0.0)
        first = _relu(_linear(given, weight1, bias1, PRECISION))
        last = _relu(_linear(first, weight2, bias2, PRECISION)) if DEEP else first

        d_weight3 = tl.dot(tl.trans(last), d_output, d_weight3, input_precision=PRECISION)
        d_bias3 += tl.sum(d_output, 0)
        d_hidden = tl.where(last > 0, tl.dot(d_output, weight3, input_precision=PRECISION), 0.0)
        if DEEP:
            d_weight2 = tl.dot(tl.trans(d_hidden), first, d_weight2, input_precision=PRECISION)
            d_bias2 += tl.sum(d_hidden, 0)
            d_hidden = tl.where(first > 0, tl.dot(d_hidden, weight2, input_precision=PRECISION), 0.0)
        d_weight1 = tl.dot(tl.trans(d_hidden), given, d_weight1, input_precision=PRECISION)
        d_bias1 += tl.sum(d_hidden, 0)
        if D_X:
            back, _inside = _tile(sample, samples, inputs, 1, samples, INPUTS)
            d_given = tl.dot(d_hidden, weight1, input_precision=PRECISION)
            tl.store(d_x + run * inputs * samples + back, d_given, inside)

    row = partial + (run * tl.num_programs(0) + tl.program_id(0)) * parameters
    row = _store_layer(row, d_weight1, d_bias1, width, inputs, WIDTH, INPUTS)
    if DEEP:
        row = _store_layer(row, d_weight2, d_bias2, width, width, WIDTH, WIDTH)
    _store_layer(row, tl.trans(d_weight3), d_bias3, outputs, width, OUTPUTS, WIDTH)
