"""Tracing code that changes a module's buffers, although a traced function may change only its arguments."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from tom_bench.tracing.detectors import Untraceable


@contextmanager
def borrowed_buffers(root: nn.Module, enabled: bool = True) -> Iterator[dict[str, Tensor]]:
    """Inside, the modules hold copies of their buffers. Afterwards they have the originals back, and the
    yielded dict has the copies' values, by name, for the caller to store.
    """
    places = [
        (f"{path}.{name}".lstrip("."), module, name, value)
        for path, module in (root.named_modules() if enabled else ())
        for name, value in module._buffers.items()
        if value is not None
    ]
    with torch.no_grad():
        for _, module, name, original in places:
            module._buffers[name] = original.clone()
    copies = [module._buffers[name] for _, module, name, _ in places]
    changed: dict[str, Tensor] = {}
    try:
        yield changed
        for (path, module, name, original), copy in zip(places, copies, strict=True):
            now = module._buffers[name]
            if now is None or (now.shape, now.dtype) != (original.shape, original.dtype):
                raise Untraceable(f"its buffer `{name}` changes shape or type")
            # A write through `.data` leaves no mark, but the package's own modules only ever assign.
            if now is not copy or not type(module).__module__.startswith("tom_bench."):
                changed[path] = now.detach()
    finally:
        for _, module, name, original in places:
            module._buffers[name] = original
