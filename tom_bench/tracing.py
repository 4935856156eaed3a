"""Record a function of tensors once, as a flat graph of PyTorch operations.

The graph keeps the arithmetic, a backward pass included, and drops the Python around it (VMAS's objects,
TensorDicts, distributions). Tensors that the function closes over are read by reference on every call,
so weights and schedules may change in place. The function itself may modify only its arguments.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, fx
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree as pytree


@dataclass
class Trace:
    graph: fx.GraphModule
    """Takes `captured`, then the arguments' leaves, and returns the result's leaves."""
    captured: list[Tensor]
    examples: list[Tensor]
    result: pytree.TreeSpec


def trace(function: Callable[..., Any], *arguments: Any) -> Trace:
    """Trace `function` on nested dicts and tuples of tensors. Raises if it branches on their values."""
    leaves, layout = pytree.tree_flatten(arguments)
    examples = [leaf.clone() for leaf in leaves]
    layouts = []

    def flat(*leaves: Tensor) -> list[Tensor]:
        results, result_layout = pytree.tree_flatten(function(*pytree.tree_unflatten(leaves, layout)))
        layouts.append(result_layout)
        return results

    module = make_fx(flat)(*examples)
    graph = module.graph
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.detach.default):
        node.replace_all_uses_with(node.args[0])
    graph.eliminate_dead_code()

    captured: dict[int, tuple[Tensor, fx.Node]] = {}
    first = next(iter(graph.nodes))
    for node in graph.find_nodes(op="get_attr"):
        tensor = getattr(module, node.target)
        if id(tensor) not in captured:
            with graph.inserting_before(first):
                captured[id(tensor)] = tensor.detach(), graph.placeholder(f"captured_{len(captured)}")
    for node in graph.find_nodes(op="get_attr"):
        node.replace_all_uses_with(captured[id(getattr(module, node.target))][1])
        graph.erase_node(node)
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.lift_fresh_copy.default):
        node.target = torch.ops.aten.clone.default
    for node in graph.nodes:
        node.meta = {}
    graph.set_codegen(fx.graph.CodeGen())
    return Trace(fx.GraphModule({}, graph), [tensor for tensor, _ in captured.values()], examples, layouts[0])
