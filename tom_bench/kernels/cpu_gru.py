"""A GRU's loops over time on a CPU, with one kernel for each step. Shapes are those of `recurrence.scan`."""

from torch import Tensor

from tom_bench.kernels import cpu


def fits(sequence: Tensor) -> bool:
    """Only the fused MLP lays its outputs out by sample, so the two kernels are used together."""
    return (
        sequence.is_cpu and cpu.is_by_sample(sequence) and sequence.element_size() == 4 and cpu.has_halide()
    )


def _steps(*sequences: Tensor) -> list[list[Tensor]]:
    return [list(step) for step in zip(*(sequence.unbind(2) for sequence in sequences), strict=True)]


def _spare_step(sequence: Tensor) -> Tensor:
    """Laid out as the sequence's own steps are, since a kernel serves one layout."""
    step = sequence[:, :, 0]
    return step.new_empty_strided(step.shape, step.stride())


def forward(
    gates: Tensor, memory: Tensor, keep: Tensor, weight: Tensor, bias: Tensor, results: list[Tensor]
) -> None:
    *fixed, hidden = weight.mT.contiguous().mT, bias, _spare_step(results[0]).copy_(memory)
    given, made = _steps(gates, keep), _steps(*results)
    advance = cpu.kernel("halide_gru.advance", [*fixed, hidden, *given[0]], made[0])
    for inputs, outputs in zip(given, made, strict=True):
        advance(*fixed, hidden, *inputs, *outputs)
        hidden = outputs[0]


def backward(
    d_output: Tensor, keep_next: Tensor, saved: list[Tensor], weight: Tensor, d_gates: Tensor
) -> None:
    width = weight.shape[2]
    later, spare = _spare_step(d_gates).zero_(), _spare_step(d_gates).zero_()
    d_direct, d_direct_next = spare[:, :width], spare[:, width : 2 * width]
    given, whole, made = _steps(d_output, keep_next, *saved), _steps(d_gates), _steps(*d_gates.chunk(4, 1))
    retreat = cpu.kernel("halide_gru.retreat", [weight, d_direct, later, *given[0]], [d_direct, *made[0]])
    for inputs, (written,), outputs in zip(given[::-1], whole[::-1], made[::-1], strict=True):
        retreat(weight, d_direct_next, later, *inputs, d_direct, *outputs)
        later, d_direct, d_direct_next = written, d_direct_next, d_direct
