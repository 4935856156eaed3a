"""Fewer kernels for a graph that runs uncompiled, where each costs far more than its arithmetic.

No result changes by a bit. The graph's nodes must have the layouts that tracing leaves in `meta["val"]`.
"""

import operator
from typing import Any

import torch
from torch import Tensor, fx

aten = torch.ops.aten
_UNCHANGED_BY_ONE = {
    aten.mul.Tensor,
    aten.mul.Scalar,
    aten.div.Tensor,
    aten.div.Scalar,
    aten.pow.Tensor_Scalar,
}
_READS_ONLY_LAYOUT = {
    getattr(aten, name).default
    for name in ("zeros_like", "ones_like", "full_like", "new_zeros", "new_ones", "new_full")
}


def simplify(module: fx.GraphModule, captured: list[Tensor]) -> tuple[fx.GraphModule, list[Tensor]]:
    """Drop defensive copies and repeated work, and compute constants once. They go before `captured`."""
    graph = module.graph
    if any(isinstance(node.target, torch._ops.OpOverload) and node.is_impure() for node in graph.nodes):
        return module, captured  # Something is written in place, so copies and order matter.
    returned = _returned(graph)
    inner = [node for node in graph.nodes if node.op == "call_function" and node not in returned]
    _drop_repeats(inner)
    graph.eliminate_dead_code()
    constants = _constants([node for node in inner if node.users])
    for node, value in constants.items():
        if any(user not in constants for user in node.users):
            with graph.inserting_before():
                node.replace_all_uses_with(graph.placeholder(f"constant_{len(captured)}"))
            captured = [value, *captured]
    graph.eliminate_dead_code()
    return fx.GraphModule({}, graph), captured


def _returned(graph: fx.Graph) -> set[fx.Node]:
    """The nodes whose memory the caller gets, and may write to."""
    nodes = set(graph.output_node().all_input_nodes)
    for node in reversed(graph.nodes):
        shares = getattr(node.target, "is_view", node.target is operator.getitem)
        if node in nodes and (shares or str(node.target) == "aten._unsafe_view.default"):
            nodes.add(node.all_input_nodes[0])
    return nodes


def _drop_repeats(nodes: list[fx.Node]) -> None:
    first: dict[tuple[Any, str], fx.Node] = {}
    for node in nodes:
        if source := _copied(node):
            old, new = source.meta["val"], node.meta["val"]
            if (old.shape, old.stride()) == (new.shape, new.stride()):
                node.replace_all_uses_with(source)
                continue
            if old.is_contiguous() and new.is_contiguous():
                node.target, node.args, node.kwargs = aten.view.default, (source, list(new.shape)), {}
        # As text, since 1, 1.0 and True are equal but give different types.
        same = first.setdefault((node.target, repr((node.args, node.kwargs))), node)
        if same is not node:
            node.replace_all_uses_with(same)


def _copied(node: fx.Node) -> fx.Node | None:
    """The node whose values `node` only repeats, if there is one."""
    copies = (
        node.target is aten.clone.default
        or (node.target is aten.stack.default and len(node.args[0]) == 1)  # type: ignore[arg-type]
        or (node.target in _UNCHANGED_BY_ONE and node.args[1] == 1)
    )
    if copies and node.all_input_nodes[0].meta["val"].dtype == node.meta["val"].dtype:
        return node.all_input_nodes[0]
    return None


def _constants(nodes: list[fx.Node]) -> dict[fx.Node, Any]:
    constants: dict[fx.Node, Any] = {}
    for node in nodes:
        blind = node.target in _READS_ONLY_LAYOUT
        if blind or all(source in constants for source in node.all_input_nodes):
            read = _blank if blind else constants.__getitem__
            arguments, keywords = fx.node.map_arg((node.args, node.kwargs), read)
            constants[node] = node.target(*arguments, **keywords)  # type: ignore[operator]
    return constants


def _blank(node: fx.Node) -> Tensor:
    like = node.meta["val"]
    return torch.empty_strided(like.shape, like.stride(), dtype=like.dtype, device=like.device)
