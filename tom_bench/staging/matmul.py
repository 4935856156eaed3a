"""Batched matrix products through oneDNN, where that is faster than `torch.bmm`."""

import torch
from torch import Tensor

# A call to oneDNN costs about 10 µs more than one to BLAS, which a product of this many multiplies repays.
_WORTH_A_CALL = 2**20
# MKL does not use AVX-512 on AMD processors, and is slow everywhere on outputs with few columns.
_AVAILABLE = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def prefers_onednn(a: Tensor, b: Tensor) -> bool:
    size = a.shape[1] * a.shape[2] * b.shape[2]
    return _AVAILABLE and a.device.type == "cpu" and a.dtype == torch.float32 and size >= _WORTH_A_CALL


def _dense(matrix: Tensor) -> Tensor:
    """oneDNN takes rows or columns, and falls back to a slow reference kernel for anything else."""
    return matrix if matrix.is_contiguous() or matrix.t().is_contiguous() else matrix.contiguous()


def _onednn_bmm(a: Tensor, b: Tensor) -> Tensor:
    linear = torch.ops.mkldnn._linear_pointwise.default
    if len(a) == 1:
        return linear(a, _dense(b[0].t()), None, "none", [], "")
    return torch.stack([linear(x, _dense(y.t()), None, "none", [], "") for x, y in zip(a, b, strict=True)])


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """`torch.bmm`, without gradients."""
    return _onednn_bmm(a, b) if prefers_onednn(a, b) else torch.bmm(a, b)


_library = torch.library.Library("tom_bench", "FRAGMENT")
_library.define("bmm(Tensor a, Tensor b) -> Tensor")
_library.impl("bmm", _onednn_bmm, "CPU")
_library.impl("bmm", lambda a, b: a.new_empty(len(a), a.shape[1], b.shape[2]), "Meta")
onednn_bmm = torch.ops.tom_bench.bmm.default
