"""Record a function of tensors once, as a flat graph of PyTorch operations.

The graph keeps the arithmetic, a backward pass included, and drops the Python around it (VMAS's objects,
TensorDicts, distributions). Tensors that the function closes over are read by reference on every call,
so weights and schedules may change in place. The function itself may modify only its arguments.
"""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, fx

_tracing = ContextVar("tracing", default=False)
is_tracing = _tracing.get


@dataclass
class Trace:
    graph: fx.GraphModule
    """Takes `captured`, then the arguments' leaves, and returns the result's leaves."""
    captured: list[Tensor]
    rebuild: Callable[[Iterator[Tensor]], Any]
    """Makes the result from its leaves."""


def flatten(tree: Any) -> list[Tensor]:
    """The tensors in nested dicts and tuples. torch's pytrees would cost more than a compiled step does."""
    leaves = []
    for item in tree.values() if type(tree) is dict else tree:
        if type(item) is dict or isinstance(item, tuple):
            leaves += flatten(item)
        else:
            leaves.append(item)
    return leaves


def builder(like: Any) -> Callable[[Iterator[Any]], Any]:
    """A function that makes a tree like this one from its leaves. It is called on every step, so whatever
    can be decided from `like` is decided here.
    """
    if not (type(like) is dict or isinstance(like, tuple)):
        return next
    parts = [builder(item) for item in (like.values() if type(like) is dict else like)]
    if type(like) is not dict:
        kind: Any = type(like)
        return lambda leaves: tuple.__new__(kind, [part(leaves) for part in parts])
    names = list(like)
    if all(part is next for part in parts):
        return lambda leaves: dict(zip(names, leaves, strict=False))
    return lambda leaves: dict(zip(names, [part(leaves) for part in parts], strict=True))


def trace(function: Callable[..., Any], *arguments: Any) -> Trace:
    """Trace `function` on nested dicts and tuples of tensors. Raises if it branches on their values."""
    # These names are private. A PyTorch that lacks one must still import this module, and run untraced.
    from torch._guards import TracingContext, tracing
    from torch._subclasses import FakeTensorMode
    from torch.fx.experimental.proxy_tensor import make_fx

    results = []

    def flat(*leaves: Tensor) -> list[Tensor]:
        result = function(*builder(arguments)(iter(leaves)))
        results.append(builder(result))
        return flatten((result,))

    token = _tracing.set(True)
    # The vendors' recurrent layers pass a hidden workspace to their gradient, which a flat graph would lose.
    vendors: Any = torch.backends.mkldnn, torch.backends.cudnn
    enabled = [vendor.enabled for vendor in vendors]
    for vendor in vendors:
        vendor.enabled = False
    try:
        # make_fx would otherwise make a mode for each tensor, which takes as long as the rest of its work.
        with tracing(TracingContext(FakeTensorMode())):
            module = make_fx(flat)(*(leaf.clone() for leaf in flatten(arguments)))
    except RuntimeError as error:
        if "out of a tracing tensor" in str(error):  # PyTorch's advice is for make_fx's callers.
            error.args = ("this code is traced, so Python cannot read a tensor's value. Use torch.where.",)
        raise
    finally:
        _tracing.reset(token)
        for vendor, was in zip(vendors, enabled, strict=True):
            vendor.enabled = was
    graph = module.graph
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.detach.default):
        node.replace_all_uses_with(node.args[0])
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.lift_fresh_copy.default):
        node.target = torch.ops.aten.clone.default
    graph.eliminate_dead_code()

    captured: dict[int, tuple[Tensor, fx.Node]] = {}
    start = next(iter(graph.nodes))
    reads = graph.find_nodes(op="get_attr")
    for node in reads:
        tensor = getattr(module, node.target)
        if id(tensor) not in captured:
            with graph.inserting_before(start):
                placeholder = graph.placeholder(f"captured_{len(captured)}")
            placeholder.meta["val"] = tensor
            captured[id(tensor)] = tensor, placeholder
        node.replace_all_uses_with(captured[id(tensor)][1])
    for node in reads:
        graph.erase_node(node)
    graph.set_codegen(fx.graph.CodeGen())
    return Trace(fx.GraphModule({}, graph), [tensor.detach() for tensor, _ in captured.values()], results[0])
