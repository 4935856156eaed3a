"""Compiling a traced graph with Inductor, on a machine where that works."""

import logging
import os
import subprocess
import sysconfig
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor, fx

from tom_bench.tracing import fallback
from tom_bench.tracing.graphs import trace

COMPILER = "The compiler"
_ONE_GRAPH = "The compiler, for one part of the run,"
_INDUCTOR = {
    "size_asserts": False,  # `Stage` sees to its arguments' shapes and strides.
    "alignment_asserts": False,
    "compile_threads": 1,  # There is already one process per core.
    "pattern_matcher": False,  # Its patterns are for large models, and it takes seconds to load.
    "triton.autotune_pointwise": False,
}
_JOINS = torch.ops.aten.cat.default, torch.ops.aten.stack.default
_SAMPLE = "#include <Python.h>\n#include <span>\nstd::span<float> values;\n"
_compiled: dict[str, Callable[..., Any] | None] = {}


def toolchain_fault() -> str | None:
    """Why this machine cannot build what Inductor writes, which needs C++20 and Python's headers."""
    return _fault_of(os.environ.get("CXX", "g++"), os.environ.get("PATH"))


@cache
def _fault_of(compiler: str, path: str | None) -> str | None:
    """A second's work at most, where Inductor would take many to load and then fail."""
    command = [compiler, "-std=c++20", f"-I{sysconfig.get_path('include')}", "-fsyntax-only", "-xc++", "-"]
    try:
        answer = subprocess.run(command, input=_SAMPLE, capture_output=True, text=True, errors="replace")
    except OSError as error:
        return f"{compiler}: {error.strerror}"
    return f"{compiler}: {fallback.cause(answer.stderr or 'it failed')}" if answer.returncode else None


def can_compile() -> bool:
    """False, with one line for the user, once the compiler is known to be unusable."""
    if fault := toolchain_fault():
        fallback.give_up(COMPILER, fault)
    return not fallback.given_up(COMPILER)


def compile_graph(module: fx.GraphModule, examples: list[Tensor]) -> Callable[..., Any] | None:
    """`module` compiled for arguments like `examples`, or None if that fails. Either way it is used up."""
    # Inductor keeps its own cache on disk. This one spares a worker from even looking there again.
    signature = module.code + str(
        [(x.shape, x.stride(), x.dtype, x.device, x.storage_offset() % 4) for x in examples]
    )
    if signature not in _compiled:
        try:
            _compiled[signature] = _through_inductor(module, examples)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            # If the simplest graph compiles, the fault is this graph's, and the others keep their speed.
            if not fallback.usable(COMPILER, lambda: _compile_a_sum(examples[0].device)):
                return None
            fallback.give_up(_ONE_GRAPH, fallback.cause(error))
            _compiled[signature] = None
    return _compiled[signature]


def _compile_a_sum(device: torch.device) -> None:
    example = torch.ones(8, device=device)
    _through_inductor(trace(lambda x: x + 1, example).graph, [example])


def _through_inductor(module: fx.GraphModule, examples: list[Tensor]) -> Callable[..., Any]:
    # A join that is computed in a loop spares Python a view for each part. Booleans are untried that way.
    joins = [node.meta["val"] for node in module.graph.nodes if node.target in _JOINS]
    settings = _INDUCTOR | {"force_pointwise_cat": all(value.dtype != torch.bool for value in joins)}
    for node in module.graph.nodes:
        node.meta = {}
        # Our own operations take a last argument that says whether to compile their insides.
        if (
            getattr(node.target, "namespace", "") == "tom_bench"
            and node.target._schema.arguments[-1].name == "compiled"
        ):
            node.update_arg(len(node.args) - 1, True)
    module.recompile()
    # A CUDA build of PyTorch would remark that it finds no GPU, on compiling for the CPU.
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
    with torch.no_grad():
        compiled = torch._inductor.standalone_compile(
            module,
            [example.detach() for example in examples],
            dynamic_shapes="from_example_inputs",
            options={"config_patches": settings},
        )
        # Some graphs compile and then fail to run. This one may write to its arguments, so it gets copies.
        compiled(*map(_copy, examples))
    return compiled


def _copy(example: Tensor) -> Tensor:
    """With the same strides. Nothing can write to a broadcast tensor, so that needs no copy."""
    if 0 in example.stride():
        return example.detach()
    return example.new_empty_strided(example.shape, example.stride()).copy_(example)
