"""Anyone's policy as a player: a TensorDict module, or a function or `nn.Module` of the observations."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from tensordict import TensorDict, TensorDictBase
from torch import Tensor
from torch.distributions import Categorical, Distribution
from torch.utils._pytree import tree_map

from tom_bench import keys
from tom_bench.envs.simulator import Layout, Simulator, Snapshot
from tom_bench.envs.teams import refuse_illegal
from tom_bench.envs.torchrl_env import ACTION_MASK
from tom_bench.errors import UsageError
from tom_bench.rollout.players import Player, Tensors
from tom_bench.tracing.randomness import seeded_globals

Module = Callable[..., Any]
MEMORY = "memory"


def module_player(simulator: Simulator, team: str, module: Module) -> Player:
    """As in TorchRL, a callable takes a TensorDict if it has `in_keys` or its first parameter says so."""
    first = next(iter(_parameters(module).values()), None)
    says_so = first and (first.name in ("td", "tensordict") or "TensorDict" in str(first.annotation))
    kind = TensorDictPlayer if hasattr(module, "in_keys") or says_so else FunctionPlayer
    return kind(simulator, team, module)


def labels_read(module: Module, layout: Layout) -> set[str]:
    """The labels that it asks for, as a parameter or among its `in_keys`. It is given no others."""
    wanted = [key[-1] if isinstance(key, tuple) else key for key in getattr(module, "in_keys", [])]
    labels = {keys.TRUTH, keys.CRITIC_STATE, *map(keys.minds, layout.minds)}
    return labels.intersection([*wanted, *_parameters(module)])


def _leading(value: Tensor) -> int:
    """The first size other than 1. A one-layer RNN of torch's puts a dimension of 1 before the batch."""
    return next((size for size in value.shape if size != 1), 1)


def _cleared(value: Tensor, is_init: Tensor) -> Tensor:
    """`value`, whose numbers come episode after episode, with zeros for the episodes that are starting."""
    return value.reshape(len(is_init), -1).masked_fill(is_init.unsqueeze(1), 0).reshape(value.shape)


def _parameters(module: Module) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(getattr(module, "forward", module)).parameters)
    except ValueError:  # Compiled functions, such as torch's own, have no signature.
        return {}


class _UsersPlayer:
    def __init__(self, simulator: Simulator, team: str, module: Module) -> None:
        self.team, self.module, self.space = team, module, simulator.layout.teams[team].actions
        self.parameters, self.labels = _parameters(module), labels_read(module, simulator.layout)

    def _labels(self, snapshot: Snapshot) -> Tensors:
        """[batch, agents, size] each, as `make_env` has them."""
        known = {keys.TRUTH: snapshot.truth, keys.CRITIC_STATE: snapshot.critic_state} | snapshot.minds
        agents = snapshot.observation[self.team].shape[1]
        return {name: known[name].unsqueeze(1).repeat(1, agents, 1) for name in self.labels}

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

    Its other parameters ask for things by name: `action_mask`, `is_init`, `memory` and the labels.
    """

    @torch.no_grad()
    def act(self, snapshot: Snapshot, is_init: Tensor, memory: Any, draw: Tensor) -> tuple[Tensors, Any]:
        observation, space = snapshot.observation[self.team], self.space
        everything = observation.new_ones(*observation.shape[:2], space.size, dtype=torch.bool)
        legal = snapshot.legal.get(self.team, everything)
        kept = tree_map(lambda each: each if each is None else _cleared(each, is_init), memory.get(MEMORY))
        offered = {ACTION_MASK: legal.clone(), keys.IS_INIT: is_init.clone(), MEMORY: kept}
        asked = {name: offered[name] for name in offered if name in self.parameters} | self._labels(snapshot)
        outputs = {}
        given = f"its observations, of shape {list(observation.shape)} ([episodes, agents, size])"
        with seeded_globals(draw):
            action = self._call(given, observation.clone(), **asked)
            if MEMORY in asked:
                action, memory = self._with_memory(action, is_init)
            if isinstance(action, np.ndarray):
                action = torch.tensor(action, device=observation.device)
            elif isinstance(action, Distribution):
                action = action.logits if isinstance(action, Categorical) else action.sample()
            logits = isinstance(action, Tensor) and action.is_floating_point() and action.shape == legal.shape
            if logits and not space.continuous:
                outputs[keys.LOGITS] = self._masked(action, legal)
                action = Categorical(logits=outputs[keys.LOGITS]).sample()
        alternative = "" if space.continuous else f", or logits of shape {list(legal.shape)}"
        if isinstance(action, tuple):
            alternative += f". To return a memory too, it must take a parameter named {MEMORY}"
        return outputs | {
            keys.ACTION: self._checked(action, snapshot, "return its actions", alternative)
        }, memory

    def _with_memory(self, result: object, is_init: Tensor) -> tuple[Any, Tensors]:
        if not (isinstance(result, tuple) and len(result) == 2):
            raise UsageError(
                f"The {self.team} team's policy takes a memory, so it must return (actions, memory)."
            )

        def checked(value: object) -> Tensor | None:
            if isinstance(value, np.ndarray):
                value = torch.tensor(value, device=is_init.device)
            if value is None or (isinstance(value, Tensor) and _leading(value) % len(is_init) == 0):
                return value
            found = (
                f"the shape {list(value.shape)}" if isinstance(value, Tensor) else f"a {type(value).__name__}"
            )
            raise UsageError(
                f"The {self.team} team's memory must be tensors with the episodes, here {len(is_init)}, as "
                f"their first dimension. It has {found}."
            )

        return result[0], {MEMORY: tree_map(checked, result[1])}

    def _masked(self, logits: Tensor, legal: Tensor) -> Tensor:
        if (logits.isnan() | logits.isposinf()).any():
            raise UsageError(f"The {self.team} team's policy gave logits that are not finite.")
        lowest = torch.finfo(logits.dtype).min
        return torch.where(legal, logits.clamp(min=lowest / 2), lowest)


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
        labels = self._labels(snapshot)
        for key in wanted:
            if (name := key[-1] if isinstance(key, tuple) else key) in labels:
                data[key] = labels[name]
        asked = {name: labels[name] for name in labels if name in self.parameters}
        # As after one of TorchRL's own resets, an episode inherits nothing from the one before it.
        kept: Any = (
            data.empty().update(memory).apply(lambda value: _cleared(value, is_init), filter_empty=False)
        )
        data = kept.update(data)
        with seeded_globals(draw):
            result = self._call(
                f"a TensorDict with observations of shape {list(observation.shape)}", data, **asked
            )
        data = result if isinstance(result, TensorDictBase) else data
        outputs = dict((data if flat else data[self.team]).items())
        demand = f"write ({self.team!r}, 'action')"
        outputs[keys.ACTION] = self._checked(outputs.get(keys.ACTION), snapshot, demand)
        # As between TorchRL's own steps: what the module wrote is kept, and "next" becomes the present.
        return outputs, data.exclude("next").copy().update(data.get("next", {}))
