"""Which tasks to trace: a common call is replaced so that it can be, and a very long reset is left alone."""

from typing import Any

from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from tom_bench.envs.actions import one_hot

_LONGEST_RESET = 10_000


class TraceableCalls(TorchFunctionMode):
    """`F.one_hot` reads its input on the host to check its range. `needed` says if a task has called it."""

    needed = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (self._one_hot if func is functional.one_hot else func)(*args, **(kwargs or {}))

    def _one_hot(self, input: Tensor, num_classes: int = -1) -> Tensor:
        if num_classes < 0:
            raise ValueError("F.one_hot without num_classes takes its size from a tensor's values")
        self.needed = True
        return one_hot(input, num_classes).long()


class ShortReset(TorchDispatchMode):
    """A traced step resets every environment and keeps the rows it needs, so a long reset is faster plain."""

    operations = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.operations += 1
        if self.operations > _LONGEST_RESET:
            raise ValueError(f"its reset takes over {_LONGEST_RESET:,} tensor operations")
        return func(*args, **(kwargs or {}))
