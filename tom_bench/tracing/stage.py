"""A function that is traced on its first call, and replayed from then on."""

import logging
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, fx

from tom_bench.tracing.graphs import flatten, trace, unflatten
from tom_bench.tracing.simplify import simplify

_INDUCTOR = {
    "size_asserts": False,  # `Stage` sees to its arguments' strides.
    "compile_threads": 1,  # There is already one process per core.
    "pattern_matcher": False,  # Its patterns are for large models, and it takes seconds to load.
    "triton.autotune_pointwise": False,
}
_compiled: dict[str, Callable[..., Any]] = {}


class Stage:
    """`function` takes and returns nested tensors of fixed shapes, under the rules of `graphs.py`."""

    def __init__(self, function: Callable[..., Any], compiled: bool) -> None:
        self.function, self.compiled = function, compiled
        self._replay: Callable[..., Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        leaves = flatten(arguments)
        if self._replay is None:
            self._replay = self._prepare(arguments, leaves)
        if list(map(Tensor.stride, leaves)) != self._strides:
            leaves = [_laid_out(leaf, strides) for leaf, strides in zip(leaves, self._strides, strict=True)]
        return unflatten(self._result, iter(self._replay(*self._captured, *leaves)))

    def _prepare(self, arguments: Any, leaves: list[Tensor]) -> Callable[..., Any]:
        traced = trace(self.function, *arguments)
        self._captured, self._result = traced.captured, traced.result
        # A broadcast example says nothing of later arguments, which may be full.
        examples = [leaf.contiguous() if 0 in leaf.stride() else leaf for leaf in leaves]
        self._strides = [example.stride() for example in examples]
        _specialise(traced.graph, self.compiled)
        if self.compiled:
            return _compile(traced.graph, [*traced.captured, *examples])
        graph, self._captured = simplify(traced.graph, traced.captured)
        return graph.forward


def _laid_out(leaf: Tensor, strides: tuple[int, ...]) -> Tensor:
    return leaf if leaf.stride() == strides else leaf.new_empty_strided(leaf.shape, strides).copy_(leaf)


def _specialise(module: fx.GraphModule, compiled: bool) -> None:
    """Tell our own operations whether to compile their insides."""
    for node in module.graph.nodes:
        if (
            getattr(node.target, "namespace", "") == "tom_bench"
            and node.target._schema.arguments[-1].name == "compiled"
        ):
            node.update_arg(len(node.args) - 1, compiled)
    module.recompile()


def _compile(module: fx.GraphModule, examples: list[Tensor]) -> Callable[..., Any]:
    """Inductor keeps its own cache on disk. This one spares a worker from even looking there again."""
    signature = module.code + str(
        [(x.shape, x.stride(), x.dtype, x.device, x.storage_offset() % 4) for x in examples]
    )
    if signature not in _compiled:
        for node in module.graph.nodes:
            node.meta = {}
        # A CUDA build of PyTorch would remark that it finds no GPU, on compiling for the CPU.
        logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
        with torch.no_grad():
            _compiled[signature] = torch._inductor.standalone_compile(
                module,
                [example.detach() for example in examples],
                dynamic_shapes="from_example_inputs",
                options={"config_patches": _INDUCTOR},
            )
    return _compiled[signature]
