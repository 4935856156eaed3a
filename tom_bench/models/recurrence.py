"""A GRU through time, as one operation.

Unrolled in a trace, each step would be compiled anew. Here one step and its derivative are, once, and the
weights' gradient is a single matrix product over all steps.

Gates from the input come in the order (reset, update, new), and gates from the memory in the order (new,
reset, update). The two gradients then overlap in one buffer of four parts.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tom_bench.staging.matmul import times
from tom_bench.staging.stage import Stage, bare


def cell(from_input: Tensor, from_memory: Tensor, memory: Tensor) -> tuple[Tensor, list[Tensor]]:
    """PyTorch's GRU equations: the next memory [runs, width, samples], and what its derivative needs."""
    input_reset, input_update, input_new = from_input.chunk(3, 1)
    memory_new, memory_reset, memory_update = from_memory.chunk(3, 1)
    reset, update = (input_reset + memory_reset).sigmoid(), (input_update + memory_update).sigmoid()
    new = 2 * (2 * (input_new + reset * memory_new)).sigmoid() - 1  # tanh, by way of the cheaper sigmoid.
    return new + update * (memory - new), [memory_new, reset, update, new]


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
    kept = memory * keep
    hidden, parts = cell(gates, product * keep + bias, kept)
    for place, value in zip(written, [hidden, kept, *parts], strict=True):
        place.copy_(value)
    return (hidden.contiguous(),)


def _retreat(
    d_direct: Tensor, d_through: Tensor, d_output: Tensor, keep_next: Tensor, written: Tensor, *saved: Tensor
) -> tuple[Tensor, Tensor]:
    kept, memory_new, reset, update, new = saved
    d_hidden = d_output + (d_direct + d_through) * keep_next
    d_new = d_hidden * (1 - update) * (1 - new.square())
    d_update = d_hidden * (kept - new) * update * (1 - update)
    d_gates = torch.cat([d_new * reset, d_new * memory_new * reset * (1 - reset), d_update, d_new], 1)
    written.copy_(d_gates)
    return (d_hidden * update).contiguous(), d_gates


_compiled_steps: dict[object, Callable[..., Any]] = {}


def _step(function: Callable[..., Any], compiled: bool, *example: Tensor) -> Callable[..., Any]:
    """`function`, for arguments laid out as `example` is."""
    if not compiled:
        return function
    layout = function, example[0].device, *((value.shape, value.stride()) for value in example)
    if layout not in _compiled_steps:
        # In a CUDA graph a call's own cost does not count.
        _compiled_steps[layout] = bare(function, *example) if example[0].is_cpu else Stage(function, True)
    return _compiled_steps[layout]


@torch.library.custom_op("tom_bench::gru_forward", mutates_args=())
def _forward(
    gates: Tensor, memory: Tensor, keep: Tensor, weight: Tensor, bias: Tensor, compiled: bool
) -> list[Tensor]:
    results = _forward_results(gates, memory)
    recur = times(weight, memory)
    steps = list(zip(*(value.unbind(2) for value in (gates, keep, *results)), strict=True))
    product = gates.new_empty(steps[0][0].shape)  # Only its layout is read.
    advance = _step(_advance, compiled, product, bias, memory, *steps[0])
    for step in steps:
        (memory,) = advance(recur(memory), bias, memory, *step)
    return results


@_forward.register_fake
def _forward_results(gates: Tensor, memory: Tensor, *rest: Any) -> list[Tensor]:
    return [gates.new_empty(*memory.shape[:2], *gates.shape[2:]) for _ in range(6)]


@torch.library.custom_op("tom_bench::gru_backward", mutates_args=())
def _backward(d_output: Tensor, keep: Tensor, saved: list[Tensor], weight: Tensor, compiled: bool) -> Tensor:
    d_gates = _backward_result(d_output)
    d_direct, d_through = (d_output.new_zeros(d_output[:, :, 0].shape) for _ in range(2))
    parts = weight.shape[1]
    recur = times(weight.mT, d_gates[:, :parts, 0])
    by_step = d_output, keep.roll(-1, 2), d_gates, *saved
    steps = list(zip(*(value.unbind(2) for value in by_step), strict=True))
    retreat = _step(_retreat, compiled, d_direct, d_through, *steps[0])
    for step in reversed(steps):
        d_direct, d_gates_now = retreat(d_direct, d_through, *step)
        d_through = recur(d_gates_now[:, :parts])
    return d_gates


@_backward.register_fake
def _backward_result(d_output: Tensor, *rest: Any) -> Tensor:
    runs, width, time, samples = d_output.shape
    return d_output.new_empty(runs, 4 * width, time, samples)


def _save(ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(inputs[2], inputs[3], *output[1:])


def _gradients(ctx: Any, d_results: list[Tensor]) -> tuple[Tensor | None, ...]:
    keep, weight, *saved = ctx.saved_tensors
    width = weight.shape[2]
    d_gates = _backward(d_results[0].contiguous(), keep, saved, weight, False)
    d_product = d_gates[:, : 3 * width].flatten(2)
    d_weight = torch.bmm(d_product, saved[0].flatten(2).mT)
    return d_gates[:, width:], None, None, d_weight, d_product.sum(2, keepdim=True), None


_forward.register_autograd(_gradients, setup_context=_save)
