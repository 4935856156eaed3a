"""Compiling a traced graph with Inductor, on a machine where that works."""

import logging
import os
import shutil
import subprocess
import sysconfig
from collections.abc import Callable
from functools import cache as once
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, fx

from tom_bench.tracing import agreement, cache, fallback, workspace
from tom_bench.tracing.graphs import trace

COMPILER = "The compiler"
_ONE_GRAPH = "The compiler, for one part of the run,"
_INDUCTOR = {
    "size_asserts": False,  # `Stage` sees to its arguments' shapes and strides.
    "alignment_asserts": False,
    "compile_threads": 1,  # There is already one process per core.
    "pattern_matcher": False,  # Its patterns are for large models, and it takes seconds to load.
    "cpp.vec_isa_ok": True,  # Its trials take seconds, and any compiler that knows C++20 passes them.
    "force_pointwise_cat": False,  # It is faster, but its loops have been miscompiled.
    "triton.autotune_pointwise": False,
}
_SAMPLE = "#include <Python.h>\n#include <span>\nstd::span<float> values;\n"
_compiled: dict[str, Callable[..., Any] | None] = {}


def cpp_compiler() -> str:
    return os.environ.get("CXX", "g++")


def toolchain_fault() -> str | None:
    """Why this machine cannot build what Inductor writes, which needs C++20 and Python's headers."""
    return _fault_of(cpp_compiler(), os.environ.get("PATH"))


@once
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
    layouts = [(x.shape, x.stride(), x.dtype, x.device, x.storage_offset() % 4) for x in examples]
    name, device = _key(module.code, layouts), examples[0].device
    if name not in _compiled:
        # If the simplest graph compiles, a later fault is one graph's, and the others keep their speed.
        if not fallback.usable(COMPILER, lambda: _compile_a_sum(device)):
            return None
        try:
            with workspace.cached_as(name):
                _compiled[name] = _through_inductor(module, examples)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            fallback.give_up(_ONE_GRAPH, fallback.cause(error))
            _compiled[name] = None
    return _compiled[name]


def _key(*parts: object) -> str:
    return cache.key(torch.__version__, cpp_compiler(), _INDUCTOR, *parts)


def _compile_a_sum(device: torch.device) -> None:
    """Its entry in the cache also holds what all graphs share, such as the precompiled header."""
    example = torch.ones(8, device=device)
    # An upgraded compiler gets a new entry, or else this one would collect a large header for each version.
    installed = Path(shutil.which(cpp_compiler()) or cpp_compiler()).stat().st_mtime
    with workspace.cached_as(_key(device.type, installed)):
        _through_inductor(trace(lambda x: x + 1, example).graph, [example])


def _through_inductor(module: fx.GraphModule, examples: list[Tensor]) -> Callable[..., Any]:
    expected = agreement.outcome(module, examples)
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
            options={"config_patches": _INDUCTOR},
        )
    agreement.check(agreement.outcome(compiled, examples), expected)
    return compiled
