"""Fewer kernels for a graph that runs uncompiled, where each costs far more than its arithmetic."""

import torch
from torch import Tensor, fx
from torch._functorch.compile_utils import fx_graph_cse


def simplify(module: fx.GraphModule, captured: list[Tensor]) -> tuple[fx.GraphModule, list[Tensor]]:
    """Drop defensive copies and repeated work, and compute constants once. They go before `captured`."""
    graph = module.graph
    if any(isinstance(node.target, torch._ops.OpOverload) and node.is_impure() for node in graph.nodes):
        return module, captured  # Something is written in place, so copies and order matter.
    returned = set(graph.output_node().all_input_nodes)
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.clone.default):
        source = node.all_input_nodes[0]
        if source.op == "placeholder" and not node.kwargs and node not in returned:
            node.replace_all_uses_with(source)

    constants: dict[fx.Node, Tensor] = {}
    for node in graph.nodes:
        fixed = all(source in constants for source in node.all_input_nodes)
        if node.op == "call_function" and fixed and node not in returned:
            arguments, keywords = fx.node.map_arg((node.args, node.kwargs), constants.__getitem__)
            constants[node] = node.target(*arguments, **keywords)
    for node, value in constants.items():
        if isinstance(value, Tensor) and any(user not in constants for user in node.users):
            with graph.inserting_before():
                node.replace_all_uses_with(graph.placeholder(f"constant_{len(captured)}"))
            captured = [value, *captured]
    graph.eliminate_dead_code()
    return fx.GraphModule({}, fx_graph_cse(graph)), captured
