"""A GRU through time, as one operation.

Unrolled in a trace, each step would be compiled anew. Here one step and its derivative are, once, and the
weights' gradient is a single matrix product over all steps.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tom_bench.kernels import cpu, cpu_gru, cpu_mlp
from tom_bench.kernels.gru_cell import cell, cell_gradients
from tom_bench.tracing.stage import Stage


def step(from_input: Tensor, from_memory: Tensor, memory: Tensor) -> list[Tensor]:
    """The next memory [runs, width, samples], and then what its derivative needs."""
    return cell(from_input.chunk(3, 1), from_memory.chunk(3, 1), memory, torch.sigmoid)


def scan(gates: Tensor, memory: Tensor, keep: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """The memory after each step, [runs, width, time, samples].

    `gates` [runs, 3 * width, time, samples] come from the input, and `weight` and `bias` act on the memory.
    `keep` [runs, 1, time, samples] is 0 where the memory is cleared before the step.
    `memory` gets no gradient.
    """
    return _forward(gates, memory.contiguous(), keep, weight, bias, False)[0]


def _advance(
    product: Tensor, bias: Tensor, memory: Tensor, gates: Tensor, keep: Tensor, *written: Tensor
) -> tuple[Tensor]:
    results = step(gates, product * keep + bias, memory * keep)
    for place, value in zip(written, results, strict=True):
        place.copy_(value)
    return (results[0].contiguous(),)


def _retreat(
    d_direct: Tensor, d_through: Tensor, d_output: Tensor, keep_next: Tensor, written: Tensor, *saved: Tensor
) -> tuple[Tensor, Tensor]:
    d_direct, *parts = cell_gradients(d_output + (d_direct + d_through) * keep_next, *saved)
    d_gates = torch.cat(parts, 1)
    written.copy_(d_gates)
    return d_direct.contiguous(), d_gates


_compiled_steps: dict[object, Callable[..., Any]] = {}


def _staged(function: Callable[..., Any], compiled: bool, *example: Tensor) -> Callable[..., Any]:
    """`function`, for arguments laid out as `example` is."""
    if not compiled:
        return function
    layout = function, example[0].device, *((value.shape, value.stride()) for value in example)
    if layout not in _compiled_steps:
        _compiled_steps[layout] = Stage(function, True)
    return _compiled_steps[layout]


@torch.library.custom_op("tom_bench::gru_forward", mutates_args=())
def _forward(
    gates: Tensor, memory: Tensor, keep: Tensor, weight: Tensor, bias: Tensor, compiled: bool
) -> list[Tensor]:
    results = _forward_results(gates, memory)
    if cpu_gru.fits(gates):
        cpu_gru.forward(gates, memory, keep, weight, bias, results)
        return results
    weight = weight.contiguous()
    steps = list(zip(*(value.unbind(2) for value in (gates, keep, *results)), strict=True))
    product = gates.new_empty(steps[0][0].shape)  # Only its layout is read.
    advance = _staged(_advance, compiled, product, bias, memory, *steps[0])
    for now in steps:
        (memory,) = advance(weight.bmm(memory), bias, memory, *now)
    return results


@_forward.register_fake
def _forward_results(gates: Tensor, memory: Tensor, *rest: Any) -> list[Tensor]:
    return [cpu.empty(gates, (*memory.shape[:2], *gates.shape[2:]), cpu_gru.fits(gates)) for _ in range(6)]


@torch.library.custom_op("tom_bench::gru_backward", mutates_args=())
def _backward(d_output: Tensor, keep: Tensor, saved: list[Tensor], weight: Tensor, compiled: bool) -> Tensor:
    d_gates, keep_next = _backward_result(d_output, keep, saved), keep.roll(-1, 2)
    if cpu_gru.fits(d_gates):
        cpu_gru.backward(d_output, keep_next, saved, weight, d_gates)
        return d_gates
    d_direct, d_through = (d_output.new_zeros(d_output[:, :, 0].shape) for _ in range(2))
    parts, transposed = weight.shape[1], weight.mT.contiguous()
    steps = list(zip(*(value.unbind(2) for value in (d_output, keep_next, d_gates, *saved)), strict=True))
    retreat = _staged(_retreat, compiled, d_direct, d_through, *steps[0])
    for now in reversed(steps):
        d_direct, d_gates_now = retreat(d_direct, d_through, *now)
        d_through = transposed.bmm(d_gates_now[:, :parts])
    return d_gates


@_backward.register_fake
def _backward_result(d_output: Tensor, keep: Tensor, saved: list[Tensor], *rest: Any) -> Tensor:
    runs, width, time, samples = d_output.shape
    return cpu.empty(d_output, (runs, 4 * width, time, samples), cpu_gru.fits(saved[0]))


def _save(ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(inputs[2], inputs[3], *output[1:])


def _gradients(ctx: Any, d_results: list[Tensor]) -> tuple[Tensor | None, ...]:
    keep, weight, *saved = ctx.saved_tensors
    width, fused = weight.shape[2], cpu_gru.fits(saved[0])
    d_gates = _backward(d_results[0] if fused else d_results[0].contiguous(), keep, saved, weight, False)
    d_product, kept = d_gates[:, : 3 * width].flatten(2), saved[0].flatten(2)
    if fused:
        _, d_weight, d_bias = cpu_mlp.gradients(d_product, kept, [weight], [])
    else:
        d_weight, d_bias = torch.bmm(d_product, kept.mT), d_product.sum(2, keepdim=True)
    return d_gates[:, width:], None, None, d_weight, d_bias, None


_forward.register_autograd(_gradients, setup_context=_save)
