"""Cheaper calls for a graph that runs uncompiled. The same kernels run, so no result changes by a bit.

A call through `torch.ops` packs its arguments into generic boxes, which takes longer than most of these
operations do. The tensor's own method skips that.
"""

from typing import Any

import torch
from torch import fx

aten = torch.ops.aten
_METHODS = {
    "default": "abs amax bitwise_not clamp clone exp expand log logical_and logical_not neg permute sqrt "
    "split_with_sizes unsqueeze view",
    "Tensor": "add bitwise_and bitwise_or bitwise_xor div eq ge gt le lt mul ne sub",
    "Scalar": "__rshift__ bitwise_and eq ge gt le lt ne",
    "int": "select transpose unbind",
    "dim": "mean squeeze",
    "dim_IntList": "sum",
    "Tensor_Scalar": "pow",
}
"""By overload, the operations whose method takes the same arguments."""
_CHEAPER: dict[Any, Any] = {
    getattr(getattr(aten, name), overload): name
    for overload, names in _METHODS.items()
    for name in names.split()
} | {aten.cat.default: torch.cat, aten.stack.default: torch.stack, aten.where.self: torch.where}


def cheapen(module: fx.GraphModule) -> fx.GraphModule:
    for node in module.graph.nodes:
        if node.target is aten._to_copy.default and list(node.kwargs) == ["dtype"]:
            node.op, node.target, node.kwargs = "call_method", "to", {**node.kwargs, "copy": True}
        elif node.op == "call_function" and (cheaper := _CHEAPER.get(node.target)):
            if not isinstance(cheaper, str):
                node.target = cheaper
            elif isinstance(node.args[0], fx.Node):
                node.op, node.target = "call_method", cheaper
    module.recompile()
    return module
