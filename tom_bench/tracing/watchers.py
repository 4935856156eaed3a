"""Two things that a replayed or batched method may not do, and that only its operations reveal."""

import inspect
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tom_bench.tracing.detectors import PACKAGE, Untraceable, is_users

_READ_ONLY_A_LAYOUT = ("new_", "_like")
_KEEP_ROWS_APART = {"stack", "unsqueeze", "squeeze", "transpose", "permute"}


def users_line() -> str | None:
    """The user's line that is running, unless it has called into this package, which knows what it does."""
    frame = inspect.currentframe()
    while frame:
        path = Path(frame.f_code.co_filename)
        if is_users(str(path)):
            return f"{path}:{frame.f_lineno}"
        if path.is_relative_to(PACKAGE) and not path.is_relative_to(PACKAGE / "tracing"):
            return None
        frame = frame.f_back
    return None


def _named(func: Any, args: Any, kwargs: Any) -> list[tuple[Any, Any]]:
    """Each argument that was given, beside its entry in the operation's schema."""
    schema = func._schema.arguments
    return [
        *zip(schema, args, strict=False),
        *((each, kwargs[each.name]) for each in schema if each.name in kwargs),
    ]


class NoWritesTo(TorchDispatchMode):
    """Raises `Untraceable` on a write to the memory of these tensors, through whichever view."""

    def __init__(self, kept: Iterable[Tensor]) -> None:
        super().__init__()
        self.storages = {tensor.untyped_storage().data_ptr() for tensor in kept if tensor.numel()}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for argument, value in _named(func, args, kwargs or {}):
            # Batch normalisation updates its running statistics without declaring it.
            hidden = argument.name == "running_mean" and "batch_norm" in str(func) and args[5] is True
            if hidden or (argument.alias_info and argument.alias_info.is_write):
                written = [each for each in tree_leaves(value) if isinstance(each, Tensor)]
                if any(each.untyped_storage().data_ptr() in self.storages for each in written):
                    raise Untraceable("it changes one of its own tensors in place")
        return func(*args, **(kwargs or {}))


class PoolingWatch(TorchDispatchMode):
    """Notes the first of the user's lines that combines several runs' numbers.

    `runs` is a prime that divides no other size, so a dimension holds runs exactly if `runs` divides it.
    """

    def __init__(self, runs: int) -> None:
        super().__init__()
        self.runs = runs
        self.line: str | None = None

    def _count(self, value: Any) -> int:
        """How many times `runs` divides the number of elements."""
        size, count = value.numel() if isinstance(value, Tensor) else 0, 0
        while size and size % self.runs == 0:
            size, count = size // self.runs, count + 1
        return count

    def _pools(self, func: Any, args: Any, kwargs: Any, result: Any) -> bool:
        name = func.overloadpacket.__name__
        inputs = [each for each in tree_leaves((args, kwargs)) if self._count(each)]
        if not inputs or any(part in name for part in _READ_ONLY_A_LAYOUT):
            return False
        first = next(iter(tree_leaves(result)), None)
        if self._count(first) != 1 and not (isinstance(first, Tensor) and first.numel() == 0):
            return True  # The runs were reduced or selected from, or each was set against every other.
        along = [value for argument, value in _named(func, args, kwargs) if argument.name in ("dim", "dims")]
        if name in _KEEP_ROWS_APART:
            return False
        shape = inputs[0].shape
        # Some gradients' `dim` counts the dimensions of their result.
        dims = [dim for dim in tree_leaves(along) if dim is not None and -len(shape) <= dim < len(shape)]
        return any(shape[dim] % self.runs == 0 for dim in dims)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if self.line is None and self._pools(func, args, kwargs or {}, result):
            self.line = users_line()
        return result
