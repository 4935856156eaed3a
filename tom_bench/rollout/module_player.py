"""Anyone's policy as a player: a TensorDict module, or a function or `nn.Module` of the observations."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from tensordict import TensorDict, TensorDictBase
from torch import Tensor
from torch.distributions import Categorical, Distribution

from tom_bench import keys
from tom_bench.envs.simulator import Simulator, Snapshot
from tom_bench.envs.teams import refuse_illegal
from tom_bench.envs.torchrl_env import ACTION_MASK
from tom_bench.errors import UsageError
from tom_bench.rollout.players import Player, Tensors
from tom_bench.tracing.randomness import seeded_globals

Module = Callable[..., Any]


def module_player(simulator: Simulator, team: str, module: Module) -> Player:
    """As in TorchRL, a callable takes a TensorDict if it has `in_keys` or its first parameter says so."""
    first = next(iter(_parameters(module).values()), None)
    says_so = first and (first.name in ("td", "tensordict") or "TensorDict" in str(first.annotation))
    kind = TensorDictPlayer if hasattr(module, "in_keys") or says_so else FunctionPlayer
    return kind(simulator, team, module)


@dataclass(frozen=True, eq=False)
class Outside:
    """A team that was trained elsewhere, as a side in a match."""

    team: str
    module: Module

    def architecture(self) -> str:
        """It shares its networks with no other side."""
        return f"outside {self.team} {id(self.module)}"

    def player(self, simulator: Simulator) -> Player:
        return module_player(simulator, self.team, self.module)


def _parameters(module: Module) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(getattr(module, "forward", module)).parameters)
    except ValueError:  # Compiled functions, such as torch's own, have no signature.
        return {}


class _UsersPlayer:
    def __init__(self, simulator: Simulator, team: str, module: Module) -> None:
        self.team, self.module, self.space = team, module, simulator.layout.teams[team].actions

    def blank_memory(self, batch: int) -> Tensors:
        return {}

    def _call(self, given: str, *arguments: Any, **keywords: Any) -> Any:
        """`given` describes the arguments, in case the user's code fails on them."""
        try:
            return self.module(*arguments, **keywords)
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(
                f"The {self.team} team's policy failed on {given}. {type(error).__name__}: {error}"
            ) from error

    def _checked(self, action: object, snapshot: Snapshot, demand: str, alternative: str = "") -> Tensor:
        """`action`, once it has the right form and is legal. Whoever has no choice takes their one action."""
        space, rows = self.space, snapshot.observation[self.team].shape[:2]
        shape = (*rows, space.size) if space.continuous else tuple(rows)
        if not (
            isinstance(action, Tensor)
            and action.shape == shape
            and action.is_floating_point() == space.continuous
        ):
            kind = "floats" if space.continuous else f"integers from 0 to {space.size - 1}"
            found = type(action).__name__
            if isinstance(action, Tensor):
                found = f"{action.dtype} of shape {list(action.shape)}"
            raise UsageError(
                f"The {self.team} team's policy must {demand}: {kind}, of shape {list(shape)}{alternative}. "
                f"It gave {found}."
            )
        legal = snapshot.legal.get(self.team)
        if space.continuous:
            if action.isnan().any():
                raise UsageError(f"The {self.team} team's policy gave an action that is not a number.")
            return action.float() if legal is None else action.float() * legal
        action = action.long()
        if legal is not None:
            action = torch.where(legal.sum(-1) == 1, legal.long().argmax(-1), action)
            # An episode that has ended is played on, uncounted, and may then have no legal action.
            legal = legal | ~legal.any(-1, keepdim=True)
        refuse_illegal(self.team, action, space, legal)
        return action


class FunctionPlayer(_UsersPlayer):
    """From the team's observations, [batch, agents, size], to actions, logits or a `Distribution`.

    A parameter named `action_mask` is given the legal actions, as [batch, agents, actions] booleans.
    """

    @torch.no_grad()
    def act(self, snapshot: Snapshot, is_init: Tensor, memory: Any, draw: Tensor) -> tuple[Tensors, Any]:
        observation, space = snapshot.observation[self.team], self.space
        everything = observation.new_ones(*observation.shape[:2], space.size, dtype=torch.bool)
        legal = snapshot.legal.get(self.team, everything)
        asked = {ACTION_MASK: legal.clone()} if ACTION_MASK in _parameters(self.module) else {}
        given = f"its observations, of shape {list(observation.shape)} ([episodes, agents, size])"
        with seeded_globals(draw):
            action = self._call(given, observation.clone(), **asked)
            if isinstance(action, np.ndarray):
                action = torch.tensor(action, device=observation.device)
            elif isinstance(action, Distribution):
                action = action.logits if isinstance(action, Categorical) else action.sample()
            logits = isinstance(action, Tensor) and action.is_floating_point() and action.shape == legal.shape
            if logits and not space.continuous:
                action = self._sample(action, legal)
        alternative = "" if space.continuous else f", or logits of shape {list(legal.shape)}"
        return {keys.ACTION: self._checked(action, snapshot, "return its actions", alternative)}, memory

    def _sample(self, logits: Tensor, legal: Tensor) -> Tensor:
        if (logits.isnan() | logits.isposinf()).any():
            raise UsageError(f"The {self.team} team's policy gave logits that are not finite.")
        lowest = torch.finfo(logits.dtype).min
        return Categorical(logits=torch.where(legal, logits.clamp(min=lowest / 2), lowest)).sample()


class TensorDictPlayer(_UsersPlayer):
    """A TensorDict module, which is shown its own team's observations as `make_env` lays them out."""

    @torch.no_grad()
    def act(self, snapshot: Snapshot, is_init: Tensor, memory: Any, draw: Tensor) -> tuple[Tensors, Any]:
        observation = snapshot.observation[self.team]
        own = TensorDict({keys.OBSERVATION: observation.clone()}, observation.shape[:2])
        if self.team in snapshot.legal:
            own[ACTION_MASK] = snapshot.legal[self.team].clone()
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
        data = data.empty().update(memory).update(data)
        with seeded_globals(draw):
            result = self._call(f"a TensorDict with observations of shape {list(observation.shape)}", data)
        data = result if isinstance(result, TensorDictBase) else data
        outputs = dict((data if flat else data[self.team]).items())
        demand = f"write ({self.team!r}, 'action')"
        outputs[keys.ACTION] = self._checked(outputs.get(keys.ACTION), snapshot, demand)
        # As between TorchRL's own steps: what the module wrote is kept, and "next" becomes the present.
        return outputs, data.exclude("next").copy().update(data.get("next", {}))
