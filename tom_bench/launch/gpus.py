"""Which GPUs this PyTorch can run on."""

import re

import torch

from tom_bench.errors import UsageError
from tom_bench.tracing import fallback


def _present() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def _fault(index: int) -> str | None:
    """Machine code serves later GPUs of its own generation, and `compute_` code serves all later ones."""
    built = re.findall(r"\b(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    if not built:  # A build for AMD's GPUs, which are named otherwise.
        return None
    own = torch.cuda.get_device_capability(index)
    for kind, major, minor in built:
        if (int(major), int(minor)) <= own and (kind == "compute" or int(major) == own[0]):
            return None
    return f"this build of PyTorch has no code for the compute capability {own[0]}.{own[1]} of cuda:{index}"


def check(device: str) -> None:
    """Raise `UsageError` unless a run can use `device`, such as `cuda:1`."""
    index = int(device.partition(":")[2] or 0)
    if index >= _present():
        found = f"only {_present()}" if _present() else "none"
        raise UsageError(f"device={device} asks for a GPU, but PyTorch finds {found}. Use device=cpu.")
    if fault := _fault(index):
        raise UsageError(f"device={device}: {fault}. Install a build that has, or use device=cpu.")


def default_device() -> str:
    """The first GPU that can be used, or else the CPU."""
    faults = [_fault(index) for index in range(_present())]
    if None in faults:
        return f"cuda:{faults.index(None)}"
    if faults:
        fallback.give_up("The GPU", str(faults[0]))
    return "cpu"
