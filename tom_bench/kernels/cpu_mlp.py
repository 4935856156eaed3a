"""An MLP as one CPU kernel each way. Layer by layer, it would pay for more calls and more passes."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tom_bench.kernels import cpu

Plain = Callable[[Tensor, list[Tensor]], Tensor]


def fused_mlp(columns: Tensor, parameters: list[Tensor], by_sample: bool, plain: Plain) -> Tensor:
    """`plain(columns, parameters)`, laid out `by_sample` or by feature."""
    return _Fused.apply(plain, by_sample, columns, *parameters)


def gradients(
    d_output: Tensor, columns: Tensor, weights: list[Tensor], hidden: list[Tensor], to_input: bool = False
) -> list[Tensor | None]:
    """Of the input, if `to_input`, and of each layer's weight and bias."""
    flat, *d_input = torch.ops.tom_bench.cpu_mlp_backward(d_output, columns, weights, hidden, to_input)
    shapes = [shape for weight in weights for shape in (weight.shape[1:], (weight.shape[1], 1))]
    pieces = flat.split([rows * width for rows, width in shapes], 1)
    return [
        *(d_input or [None]),
        *(piece.unflatten(1, shape) for piece, shape in zip(pieces, shapes, strict=True)),
    ]


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, plain: Plain, by_sample: bool, columns: Tensor, *parameters: Tensor) -> Tensor:
        output, *ctx.hidden = torch.ops.tom_bench.cpu_mlp_forward(columns, parameters, by_sample)
        ctx.plain = plain
        ctx.save_for_backward(columns, *parameters)
        return output

    @staticmethod
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        columns, *parameters = ctx.saved_tensors
        if torch.is_grad_enabled():  # The gradient is to be differentiated again, as the kernel's cannot be.
            d_columns, d_parameters = torch.func.vjp(ctx.plain, columns, parameters)[1](d_output)
            return None, None, d_columns, *d_parameters
        return None, None, *gradients(d_output, columns, parameters[::2], ctx.hidden, ctx.needs_input_grad[2])


def _forward_results(columns: Tensor, parameters: list[Tensor], by_sample: bool) -> list[Tensor]:
    runs, _, samples = columns.shape
    *widths, outputs = [bias.shape[1] for bias in parameters[1::2]]
    hidden = [columns.new_empty(runs, cpu.padded(samples, cpu.BLOCK), cpu.padded(width)) for width in widths]
    return [cpu.empty(columns, (runs, outputs, samples), by_sample), *hidden]


def _forward(columns: Tensor, parameters: list[Tensor], by_sample: bool) -> list[Tensor]:
    results = _forward_results(columns, parameters, by_sample)
    given = [columns, *parameters]
    cpu.kernel("halide_mlp.forward", given, results, by_sample)(*given, *results)
    return results


def _backward_results(
    d_output: Tensor, columns: Tensor, weights: list[Tensor], hidden: list[Tensor], to_input: bool
) -> list[Tensor]:
    count = sum([weight.shape[1] * (weight.shape[2] + 1) for weight in weights])
    flat = columns.new_empty(columns.shape[0], count)
    return [flat, cpu.empty(columns, columns.shape, cpu.is_by_sample(columns))] if to_input else [flat]


def _backward(
    d_output: Tensor, columns: Tensor, weights: list[Tensor], hidden: list[Tensor], to_input: bool
) -> list[Tensor]:
    results = _backward_results(d_output, columns, weights, hidden, to_input)
    given = [d_output, columns, *weights, *hidden]
    cpu.kernel("halide_mlp.backward", given, results, to_input)(*given, *results)
    return results


# Not `custom_op`, whose checks on each call take as long as a small network does.
_library = torch.library.Library("tom_bench", "FRAGMENT")
for _name, _arguments, _function, _results in [
    ("forward", "Tensor columns, Tensor[] parameters, bool by_sample", _forward, _forward_results),
    (
        "backward",
        "Tensor d_output, Tensor columns, Tensor[] weights, Tensor[] hidden, bool to_input",
        _backward,
        _backward_results,
    ),
]:
    _library.define(f"cpu_mlp_{_name}({_arguments}) -> Tensor[]")
    _library.impl(f"cpu_mlp_{_name}", _function, "CPU")
    _library.impl(f"cpu_mlp_{_name}", _results, "Meta")
