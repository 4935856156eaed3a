"""Moving parameters and buffers between a module that holds several runs and the single runs."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn


class NoRunsDimension(RuntimeError):
    """A tensor that several runs would have to share."""


def tensors(module: nn.Module) -> dict[str, Tensor]:
    named = [*module.named_parameters(remove_duplicate=False), *module.named_buffers(remove_duplicate=False)]
    return {name: value.detach() for name, value in named}


def stack_into(stacked: nn.Module, runs: Sequence[nn.Module]) -> None:
    """Give a module that was built for several runs the tensors of those that were built for one each."""
    singles = [tensors(run) for run in runs]
    for name, value in tensors(stacked).items():
        single = singles[0].get(name, value)
        if single.shape[:1] != (1,) or value.shape != (len(runs), *single.shape[1:]):
            raise NoRunsDimension(name)
        value.copy_(torch.cat([each[name] for each in singles]))


def of_run(module: nn.Module, run: int, runs: int) -> dict[str, Tensor]:
    """One run's tensors, without the runs dimension. Those of stock modules have none to lose."""
    return {
        name: (value[run] if value.shape[:1] == (runs,) else value).cpu().clone()
        for name, value in tensors(module).items()
    }


def load_runs(module: nn.Module, runs: Sequence[Mapping[str, Tensor]]) -> None:
    """The reverse of `of_run`. Raises `RuntimeError` if the parameters do not fit."""
    parameters = dict(module.named_parameters(remove_duplicate=False))
    if missing := parameters.keys() - runs[0].keys():
        raise RuntimeError(f"{min(missing)} is missing")
    present = tensors(module)
    for name, first in runs[0].items():
        stacked = name in present and present[name].shape[:1] == (len(runs),)
        value = (
            torch.stack([run[name] for run in runs])
            if stacked and present[name].dim() > first.dim()
            else first
        )
        if name not in parameters:
            set_tensor(module, name, value)
        elif value.shape == present[name].shape:
            present[name].copy_(value)
        else:
            raise RuntimeError(f"{name} has shape {list(first.shape)}")


def set_tensor(module: nn.Module, name: str, value: Tensor) -> None:
    """In place if it fits, so that a trace still reads it. A buffer of an eager method may have grown."""
    path, _, last = name.rpartition(".")
    try:
        present = getattr(module.get_submodule(path), last)
    except AttributeError:
        raise RuntimeError(f"{name} is not one of its tensors") from None
    if present is not None and (present.shape, present.dtype) == (value.shape, value.dtype):
        present.detach().copy_(value)
    else:
        setattr(module.get_submodule(path), last, value.to(next(module.parameters()).device, copy=True))


def copied(tree: Any, device: torch.device | str = "cpu") -> Any:
    """A copy of nested dicts of tensors."""
    if isinstance(tree, Tensor):
        return tree.to(device, copy=True)
    return {name: copied(item, device) for name, item in tree.items()}


def move(module: nn.Module, device: torch.device | str) -> None:
    """`module.to(device)`, and also for tensors that are plain attributes."""
    for part in module.to(device).modules():
        vars(part).update(
            {name: value.to(device) for name, value in vars(part).items() if type(value) is Tensor}
        )
