"""A small MLP as one CUDA kernel each way. Layer by layer, its time would go to moving activations."""

from typing import Any

import torch
from torch import Tensor

from tom_bench.tracing import fallback

TRITON = "Triton"
_ONE_KERNEL = "Triton's kernel for one of the networks"
_LARGEST = 64
"""Wider layers do not fit in a program's registers."""
TUNING = {"forward": (64, 4, 4, 2), "backward": (32, 4, 2, 1)}
"""Samples in a block, warps, programs for each multiprocessor, and pipeline stages."""

_launchable: dict[object, bool] = {}


def fits(columns: Tensor, parameters: list[Tensor]) -> bool:
    """`parameters` is each layer's weight and bias, in order."""
    if not (columns.is_cuda and columns.dtype == torch.float32 and len(parameters) in (4, 6)):
        return False
    weights = parameters[::2]
    small = all(max(weight.shape[1:]) <= _LARGEST for weight in weights)
    return small and weights[0].shape[1] == weights[-1].shape[2] and _launches(columns, parameters)


def _launches(columns: Tensor, parameters: list[Tensor]) -> bool:
    """Try the kernels that this call will need, once for each shape.

    Only a launch shows whether Triton finds a C compiler, and whether a kernel fits the GPU's shared memory.
    """
    learns = torch.is_grad_enabled() and any(each.requires_grad for each in (columns, *parameters))
    shapes = [each.shape for each in (columns, *parameters)]
    key = (columns.device, learns, columns.requires_grad, _precision(), *shapes)
    if key not in _launchable and not fallback.given_up(TRITON):
        given, weights = columns.detach(), [parameter.detach() for parameter in parameters]
        try:
            output = _forward(given, weights)
            if learns:
                _backward(given, weights, output, columns.requires_grad)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            too_large = type(error).__name__ == "OutOfResources"  # By name, as Triton may not import.
            fallback.give_up(_ONE_KERNEL if too_large else TRITON, fallback.cause(error))
            _launchable[key] = False
        else:
            _launchable[key] = True
    return _launchable.get(key, False)


def _precision() -> str:
    """Not from `allow_tf32`, which raises once anyone has set `fp32_precision`."""
    return "tf32" if torch.backends.cuda.matmul.fp32_precision == "tf32" else "ieee"


def fused_mlp(columns: Tensor, parameters: list[Tensor]) -> Tensor:
    """[runs, inputs, samples] -> [runs, outputs, samples]."""
    return _forward(columns, parameters)


def _programs(kernel: str, columns: Tensor) -> int:
    """For each run: enough to fill the GPU, and no more, since each loads the weights."""
    block, _, per_multiprocessor, _ = TUNING[kernel]
    slots = per_multiprocessor * torch.cuda.get_device_properties(columns.device).multi_processor_count
    return max(1, min(-(-columns.shape[2] // block), slots // len(columns)))


def _launch(kernel: str, columns: Tensor, parameters: list[Tensor], *rest: Any, **constants: Any) -> None:
    from tom_bench.kernels import triton_mlp

    if len({parameter.stride(0) for parameter in parameters}) > 1 and len(columns) > 1:
        # The kernels take one distance between runs, as in the optimiser's flat buffer.
        flat = torch.cat([parameter.flatten(1) for parameter in parameters], 1)
        parameters = _unflatten(flat, parameters)
    runs, inputs, samples = columns.shape
    _, outputs, width = parameters[-2].shape
    block, warps, _, stages = TUNING[kernel]
    padded = [max(16, 1 << (size - 1).bit_length()) for size in (inputs, width, outputs)]
    getattr(triton_mlp, kernel)[_programs(kernel, columns), runs](
        columns,
        *parameters[:4],
        *parameters[-2:],
        *rest,
        samples,
        inputs,
        width,
        outputs,
        *columns.stride(),
        parameters[0].stride(0),
        *padded,
        DEEP=len(parameters) == 6,
        BLOCK=block,
        PRECISION=_precision(),
        num_warps=warps,
        num_stages=stages,
        **constants,
    )


def _unflatten(flat: Tensor, like: list[Tensor]) -> list[Tensor]:
    pieces = flat.split([parameter.shape[1:].numel() for parameter in like], 1)
    return [piece.view(parameter.shape) for piece, parameter in zip(pieces, like, strict=True)]


@torch.library.custom_op("tom_bench::mlp_forward", mutates_args=())
def _forward(columns: Tensor, parameters: list[Tensor]) -> Tensor:
    output = _forward_result(columns, parameters)
    _launch("forward", columns, parameters, output)
    return output


@_forward.register_fake
def _forward_result(columns: Tensor, parameters: list[Tensor]) -> Tensor:
    return columns.new_empty(len(columns), parameters[-1].shape[1], columns.shape[2])


@torch.library.custom_op("tom_bench::mlp_backward", mutates_args=())
def _backward(columns: Tensor, parameters: list[Tensor], d_output: Tensor, to_input: bool) -> list[Tensor]:
    d_columns, partial = _backward_results(columns, parameters, d_output, to_input)
    _launch("backward", columns, parameters, d_output, d_columns, partial, partial.shape[2], D_X=to_input)
    return [d_columns, partial]


@_backward.register_fake
def _backward_results(
    columns: Tensor, parameters: list[Tensor], d_output: Tensor, to_input: bool
) -> list[Tensor]:
    count = sum(parameter.shape[1:].numel() for parameter in parameters)
    partial = columns.new_empty(len(columns), _programs("backward", columns), count)
    return [columns.new_empty(columns.shape if to_input else 1), partial]


def _save(ctx: Any, inputs: tuple[Tensor, list[Tensor]], output: Tensor) -> None:
    ctx.to_input = inputs[0].requires_grad
    ctx.save_for_backward(inputs[0], *inputs[1])


def _gradients(ctx: Any, d_output: Tensor) -> tuple[Tensor | None, list[Tensor]]:
    columns, *parameters = ctx.saved_tensors
    d_columns, partial = _backward(columns, parameters, d_output.contiguous(), ctx.to_input)
    return d_columns if ctx.to_input else None, _unflatten(partial.sum(1), parameters)


_forward.register_autograd(_gradients, setup_context=_save)
