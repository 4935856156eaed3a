"""One run's matrix products through oneDNN, where that is faster than `torch.bmm`.

MKL, which `torch.bmm` calls, leaves AVX-512 unused on AMD processors, and is slow on thin matrices.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, fx

_AVAILABLE = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
_WORTH_A_CALL = 1_300_000
"""A call to oneDNN costs about 10 µs more, which a product of this many multiplications repays."""
_LANES = 16
_THIN_INNER, _THIN_ROWS = 5, 2
aten = torch.ops.aten


def _prefers_onednn(a: Tensor, b: Tensor) -> bool:
    if not (_AVAILABLE and a.device.type == "cpu" and a.dtype == torch.float32 and len(a) == 1):
        return False
    rows, inner, columns = (max(size, _LANES) for size in (*a.shape[1:], b.shape[2]))
    return rows * inner * columns >= _WORTH_A_CALL


def _linear(a: Tensor, weight: Tensor) -> Tensor:
    # oneDNN takes dense rows or dense columns, and falls back to a slow reference kernel for anything else.
    if weight.stride() != (1, weight.shape[0]):
        weight = weight.contiguous()
    return torch.ops.mkldnn._linear_pointwise.default._op(a, weight, None, "none", [], "")


_library = torch.library.Library("tom_bench", "FRAGMENT")
_library.define("linear(Tensor a, Tensor weight) -> Tensor")
_library.impl("linear", _linear, "CPU")
_library.impl("linear", lambda a, weight: a.new_empty(*a.shape[:2], len(weight)), "Meta")


def times(a: Tensor, like: Tensor) -> Callable[[Tensor], Tensor]:
    """`b -> torch.bmm(a, b)` without gradients, for many `b` of the shape of `like`."""
    a = a.contiguous()
    return (lambda b: _linear(a, b[0].t())) if _prefers_onednn(a, like) else a.bmm


def rewrite(node: fx.Node, compiled: bool) -> None:
    """Replace a traced `bmm` on the CPU with whatever is fastest for its shape."""
    a, b = node.all_input_nodes[0], node.all_input_nodes[-1]
    left, right = a.meta["val"], b.meta["val"]
    if left.device.type != "cpu":
        return
    (_, rows, inner), columns = left.shape, right.shape[2]

    def call(operation: Any, *arguments: Any) -> fx.Node:
        return node.graph.call_function(operation, arguments)

    with node.graph.inserting_before(node):
        # A compiled loop does a thin product on its way through the data, for less than a library call.
        if compiled and (inner <= _THIN_INNER or rows <= _THIN_ROWS) and max(inner, columns) >= _LANES:
            terms = call(
                aten.mul.Tensor, call(aten.unsqueeze.default, a, 3), call(aten.unsqueeze.default, b, 1)
            )
            node.target, node.args = aten.sum.dim_IntList, (terms, [2])
        elif _prefers_onednn(left, right):
            weight = call(aten.t.default, call(aten.select.int, b, 0, 0))
            node.target, node.args = torch.ops.tom_bench.linear.default, (a, weight)
