"""Where an iteration's time goes on a CPU, and how many operations it launches when uncompiled.

    python -m benchmarks.costs [SWEEP] [KEY=VALUE ...]

On a GPU, a small uncompiled batch is bound by those launches. They can be counted without one.
"""

import sys
import time
from collections import Counter
from collections.abc import Callable

from torch._inductor.codecache import PyCodeCache
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.ours import advance, plan
from tom_bench.kernels import cpu
from tom_bench.launch.processes import prepare_worker
from tom_bench.training.trainer import Trainer

ITERATIONS = 100


class Launches(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.count += not func.is_view
        return func(*args, **kwargs or {})


def launches(trainer: Trainer) -> int:
    advance(trainer, 2)
    with Launches() as seen:
        advance(trainer, 2)
    return seen.count // 2


def milliseconds(trainer: Trainer) -> list[float]:
    """In all; in Halide's kernels; in Inductor's loops; and in the rest, which is mostly Python."""
    spent = Counter()

    def timed(part: str, function: Callable) -> Callable:
        def call(*arguments):
            start = time.perf_counter()
            function(*arguments)
            spent[part] += (time.perf_counter() - start) * 1e3 / ITERATIONS

        return call

    advance(trainer, 2)
    cpu._kernels.update({key: timed("kernels", kernel) for key, kernel in cpu._kernels.items()})
    for names in map(vars, PyCodeCache.modules):
        names.update({name: timed("loops", names[name]) for name in names if name.startswith("cpp_fused")})
    timed("all", advance)(trainer, ITERATIONS)
    return [spent["all"], spent["kernels"], spent["loops"], spent["all"] - spent["kernels"] - spent["loops"]]


def main() -> None:
    sweep, *keys = sys.argv[1:] or ["speed"]
    placement, planned = plan(sweep, [*keys, "device=cpu"])
    prepare_worker(placement.cores_each(len(planned)))
    specs = planned[0].specs
    print(f"The first batch: {planned[0]}")
    whole, kernels, loops, rest = milliseconds(Trainer(specs, compiled=True))
    print(f"Compiled: {whole:.1f} ms; kernels {kernels:.1f}, other loops {loops:.1f}, the rest {rest:.1f}")
    print(f"Uncompiled: {launches(Trainer(specs)):,} operations")


if __name__ == "__main__":
    main()
