"""Anyone's TensorDict module, as a player."""

from collections.abc import Callable
from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from torch import Tensor

from tom_bench import keys
from tom_bench.envs.simulator import Simulator, Snapshot
from tom_bench.errors import UsageError
from tom_bench.rollout.players import Tensors
from tom_bench.tracing.randomness import seeded_globals

Module = Callable[[TensorDictBase], TensorDictBase]


class ModulePlayer:
    """A TensorDict module, which is shown its own team's observations as `make_env` lays them out."""

    def __init__(self, simulator: Simulator, team: str, module: Module) -> None:
        self.team, self.module, self.layout = team, module, simulator.layout.teams[team]

    def blank_memory(self, batch: int) -> Tensors:
        return {}

    @torch.no_grad()
    def act(self, snapshot: Snapshot, is_init: Tensor, memory: Any, draw: Tensor) -> tuple[Tensors, Any]:
        observation = snapshot.observation[self.team]
        own = TensorDict({keys.OBSERVATION: observation.clone()}, observation.shape[:2])
        starting = is_init.view(-1, 1)
        wanted = getattr(self.module, "in_keys", [])
        for key in wanted:
            if isinstance(key, tuple) and key[1:] == (keys.OBSERVATION,) and key[0] != self.team:
                raise UsageError(f"The module for the {self.team} team reads the observations of {key[0]!r}.")
        flat = keys.OBSERVATION in wanted
        if flat:
            data = own.set(keys.IS_INIT, starting.unsqueeze(1).expand(*own.shape, 1))
        else:
            data = TensorDict({self.team: own, keys.IS_INIT: starting}, [len(starting)])
        with seeded_globals(draw):
            data = self.module(data.empty().update(memory).update(data))
        outputs = dict((data if flat else data[self.team]).items())
        self._check(outputs.get(keys.ACTION), observation.shape[:2])
        # As between TorchRL's own steps: what the module wrote is kept, and "next" becomes the present.
        return outputs, data.exclude("next").copy().update(data.get("next", {}))

    def _check(self, action: Tensor | None, rows: torch.Size) -> None:
        space = self.layout.actions
        shape = (*rows, space.size) if space.continuous else tuple(rows)
        fits = action is not None and action.shape == shape and action.is_floating_point() == space.continuous
        if (
            action is None
            or not fits
            or not (space.continuous or ((action >= 0) & (action < space.size)).all())
        ):
            kind = "floats" if space.continuous else f"integers from 0 to {space.size - 1}"
            raise UsageError(
                f"The module must write ({self.team!r}, 'action'): {kind}, of shape {list(shape)}."
            )
