"""What a method and an algorithm have in common."""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from tom_bench.config.settings import Settings
from tom_bench.models.heads import Blueprint
from tom_bench.models.layers import run_mean, stack_settings


class Hooks(nn.Module):
    """A module whose hooks the trainer calls. It means what its code says as plain Python for one run.

    Tensors start with a runs dimension, and each float in `self.options` is a [runs] tensor. That dimension
    is 1, unless the engine has found that training several runs at once changes none of them.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1
    description: ClassVar[str] = ""
    set_by_engine: ClassVar[tuple[str, ...]] = ("plan", "progress")
    """The attributes that are no part of its own state."""

    class Options(Settings):
        """Override with typed fields, which users set by name."""

    def __init__(
        self, plan: Blueprint, options: Sequence[Settings] = (), device: torch.device | str = "cpu"
    ) -> None:
        """`options` has one entry per run; without any, the defaults."""
        super().__init__()
        self.plan = plan
        self.options: Any = stack_settings(options or [self.Options()] * plan.runs, device)
        self.progress = torch.ones((), device=device)
        """The share of the run's budget that has been spent, for schedules. It is 1 in a saved policy."""

    def give_layers_numbers(self) -> None:
        """A stock layer that was built with a float option, as in `nn.Dropout(option)`, needs a number."""
        options = {id(value) for value in vars(self.options).values() if isinstance(value, Tensor)}
        for layer in (each for each in self.modules() if type(each).__module__.startswith("torch.nn.")):
            vars(layer).update(
                {name: float(value) for name, value in vars(layer).items() if id(value) in options}
            )

    def mean(self, value: Tensor) -> Tensor:
        """[runs, ...] -> [runs]."""
        return run_mean(value, self.plan.runs)
