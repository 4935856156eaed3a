"""A function that is traced on its first call, and replayed from then on."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor

from tom_bench.tracing import fallback
from tom_bench.tracing.calls import cheapen
from tom_bench.tracing.compiler import can_compile, compile_graph
from tom_bench.tracing.graphs import trace
from tom_bench.tracing.simplify import simplify

TRACING = "Tracing"
_SHAPE_AND_TYPE, _ONLY_TENSORS = attrgetter("shape", "dtype"), {Tensor}


def can_trace() -> bool:
    """False, with one line for the user, if this PyTorch lacks a private name that tracing needs."""
    return fallback.usable(TRACING, _trace_a_product)


def _trace_a_product() -> None:
    weight = torch.ones(2)
    Stage(lambda x: x.clone() * weight + torch.ones_like(x), compiled=False)(torch.ones(2))


class Stage:
    """`function` takes and returns nested tensors, under the rules of `graphs.py`.

    A trace holds for one set of keys, in one order, and of shapes and types. Other arguments get their own.
    Where tracing is unusable, a stage simply calls its function.
    """

    def __init__(self, function: Callable[..., Any], compiled: bool) -> None:
        self.function, self.compiled = function, compiled
        self._replays: list[_Replay] = []

    def __call__(self, *arguments: Any) -> Any:
        leaves: list[Tensor] = []
        form: list[object] = []
        _take_apart(arguments, leaves, form)
        form += map(_SHAPE_AND_TYPE, leaves)
        for replay in self._replays:
            if replay.form == form:
                return replay(leaves)
        if not can_trace():
            return self.function(*arguments)
        self._replays.append(_Replay(self.function, self.compiled, arguments, leaves, form))
        return self._replays[-1](leaves)


def _take_apart(tree: Any, leaves: list[Tensor], form: list[object]) -> None:
    """Add the tensors in `tree` to `leaves`, as `flatten` would, and its keys and lengths to `form`."""
    if type(tree) is dict:
        form.append(tuple(tree))
        tree = tree.values()
    else:
        form.append(len(tree))
    if _ONLY_TENSORS.issuperset(map(type, tree)):
        leaves += tree
        return
    for item in tree:
        if type(item) is dict or isinstance(item, tuple):
            _take_apart(item, leaves, form)
        else:
            leaves.append(item)


class _Replay:
    def __init__(
        self, function: Callable[..., Any], compiled: bool, arguments: Any, leaves: list[Tensor], form: object
    ) -> None:
        self.form = form
        # A broadcast example says nothing of later arguments, which may be full.
        examples = [leaf.contiguous() if 0 in leaf.stride() else leaf for leaf in leaves]
        self._strides = [example.stride() for example in examples]
        run = None
        if compiled and can_compile():
            traced = trace(function, *arguments)
            run, self._captured = compile_graph(traced.graph, [*traced.captured, *examples]), traced.captured
        if run is None:
            traced = trace(function, *arguments)
            graph, self._captured = simplify(traced.graph, traced.captured)
            run = cheapen(graph).forward
        self._run, self._rebuild = run, traced.rebuild

    def __call__(self, leaves: list[Tensor]) -> Any:
        if list(map(Tensor.stride, leaves)) != self._strides:
            leaves = [_laid_out(leaf, strides) for leaf, strides in zip(leaves, self._strides, strict=True)]
        return self._rebuild(iter(self._run(*self._captured, *leaves)))


def _laid_out(leaf: Tensor, strides: tuple[int, ...]) -> Tensor:
    return leaf if leaf.stride() == strides else leaf.new_empty_strided(leaf.shape, strides).copy_(leaf)
