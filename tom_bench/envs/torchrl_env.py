"""A task as a TorchRL environment that shows a policy what the trainer would."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from tensordict import TensorDict, TensorDictBase
from torch import Tensor
from torchrl.data import Bounded, Categorical, Composite, Unbounded
from torchrl.envs import EnvBase

from tom_bench import keys
from tom_bench.envs.simulator import Simulator, advance, choose_rows, observe
from tom_bench.envs.teams import choose_legal, refuse_illegal, team_bounds

ACTION_MASK = "action_mask"
_ENDINGS = ("done", "terminated", "truncated")


class _Generators:
    """Private states for the global generators that scenarios draw from. VMAS has one for all its worlds."""

    def __init__(self, seed: int, device: torch.device) -> None:
        self.device = device
        on_devices = [torch.Generator(each).manual_seed(seed).get_state() for each in self._devices()]
        self.states = random.Random(seed).getstate(), np.random.RandomState(seed).get_state(), on_devices

    def _devices(self) -> list[torch.device]:
        return [torch.device("cpu"), *([self.device] if self.device.type == "cuda" else [])]

    def _swap(self) -> None:
        python, numpy, (cpu, *gpu) = self.states
        on_devices = [torch.get_rng_state(), *(torch.cuda.get_rng_state(self.device) for _ in gpu)]
        self.states = random.getstate(), np.random.get_state(), on_devices
        random.setstate(python)
        np.random.set_state(numpy)
        torch.set_rng_state(cpu)
        for state in gpu:
            torch.cuda.set_rng_state(state, self.device)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()


class TaskEnv(EnvBase):
    """One group of agents for each team. With the same seed, it draws what stock VMAS would."""

    def __init__(self, simulator: Simulator, seed: int | None) -> None:
        super().__init__(device=simulator.device, batch_size=torch.Size([simulator.batch]))
        self._simulator, self.scenario, self.world = simulator, simulator.task, simulator.task.world
        teams = simulator.teams.items()
        self.group_map = {team: [agent.name for agent in agents] for team, agents in teams}
        self._legal: dict[str, Tensor] = {}
        self._set_seed(int(torch.randint(2**32, ())) if seed is None else seed)
        self._make_specs(self._reset(None))

    def _set_seed(self, seed: int | None) -> None:
        self._generators = _Generators((seed or 0) % 2**32, self._simulator.device)

    def _make_specs(self, example: TensorDictBase) -> None:
        def spec_of(value: Any) -> Any:
            if isinstance(value, TensorDictBase):
                return Composite({key: spec_of(each) for key, each in value.items()}, shape=value.shape)
            if value.dtype == torch.bool:
                return Categorical(2, value.shape, dtype=torch.bool)
            return Unbounded(value.shape)

        actions, rewards = Composite(shape=self.batch_size), Composite(shape=self.batch_size)
        for team, agents in self._simulator.teams.items():
            space, rows = self._simulator.layout.teams[team].actions, example[team].shape
            action = Categorical(space.size, rows)
            if space.continuous:
                shape = torch.Size([*rows, space.size])
                low, high = (bound.expand(shape).cpu() for bound in team_bounds(self.scenario, agents))
                padding = (low == high).float()  # TorchRL's bounded distributions divide by the range.
                action = Bounded(low - padding, high + padding, shape)
            actions[team] = Composite({keys.ACTION: action}, shape=rows)
            rewards[team] = Composite({keys.REWARD: Unbounded((*rows, 1))}, shape=rows)
        self.full_observation_spec = spec_of(example.exclude(*_ENDINGS))
        self.full_done_spec = spec_of(example.select(*_ENDINGS))
        self.full_action_spec, self.full_reward_spec = actions, rewards

    def _reset(self, tensordict: TensorDictBase | None, **kwargs: Any) -> TensorDictBase:
        chosen = None if tensordict is None else tensordict.get("_reset", None)
        with self._generators.in_use():
            if chosen is None or chosen.all():
                self.scenario.env_reset_world_at(None)
                data = self._observe()
            else:
                data = self._reset_some(chosen.view(-1).to(self.world.device))
        never = torch.zeros(*self.batch_size, 1, dtype=torch.bool, device=self.device)
        return data.update({ending: never.clone() for ending in _ENDINGS})

    def _reset_some(self, chosen: Tensor) -> TensorDictBase:
        """The others get their state back, since being observed again would add to a history of theirs."""
        contents, addresses = self._simulator.contents, self._simulator.addresses
        state, legal = contents.read(addresses), self._legal
        for index in chosen.nonzero()[:, 0].tolist():
            self.scenario.env_reset_world_at(index)
        data = self._observe()
        self._simulator.load(choose_rows(chosen, contents.read(addresses), state))
        self._legal = choose_rows(chosen, self._legal, legal)
        return data

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        task, layout = self.scenario, self._simulator.layout
        actions = {}
        for team, own in layout.teams.items():
            space, action = own.actions, tensordict[team, keys.ACTION].detach().to(self.world.device)
            action = action.reshape(*self.batch_size, own.agents, -1)
            actions[team] = action.float() if space.continuous else action.squeeze(-1)
            refuse_illegal(team, actions[team], space, self._legal.get(team))
        with self._generators.in_use():
            advance(task, actions)
            rewards = task.rewards()
            data = self._observe()
            terminated = task.done().unsqueeze(1).clone()
        for team, reward in rewards.items():
            data[team, keys.REWARD] = reward.unsqueeze(-1).clone()
        truncated = (task.t >= task.max_steps).unsqueeze(1) & ~terminated
        return data.update({"done": terminated | truncated, "terminated": terminated, "truncated": truncated})

    def _observe(self) -> TensorDictBase:
        task = self.scenario
        seen = observe(task)
        self._legal = seen.legal
        starting = (task.t == 0).float().unsqueeze(1)
        labels = {keys.TRUTH: seen.truth, keys.CRITIC_STATE: seen.critic_state, keys.IS_INIT: starting}
        infos = {agent: task.info(agent) for agent in self.world.policy_agents}
        data = TensorDict(batch_size=self.batch_size, device=self.device)
        for team, agents in self._simulator.teams.items():
            own = {keys.OBSERVATION: seen.observation[team].clone()}
            if team in seen.legal:
                own[ACTION_MASK] = seen.legal[team].clone()
            info = _stack_common([{**infos[agent], **labels, **seen.minds} for agent in agents])
            data[team] = TensorDict({**own, "info": info}, [*self.batch_size, len(agents)])
        return data


class MaskedTaskEnv(TaskEnv):
    """Only for tasks with masks, as TorchRL refuses action transforms once `rand_action` is overridden."""

    def rand_action(self, tensordict: TensorDictBase | None = None) -> TensorDictBase:
        """Uniformly random actions, among the legal ones."""
        tensordict = super().rand_action(tensordict)
        for team, mask in self._legal.items():
            tensordict[team, keys.ACTION] = choose_legal(mask)
        return tensordict


def _stack_common(infos: list[dict[str, Any]]) -> dict[str, Tensor]:
    """[batch, agents, ...] floats, for each key under which all teammates have a tensor of one shape."""
    stacked = {}
    for key, first in infos[0].items():
        values: list[Any] = [info.get(key) for info in infos]
        if all(isinstance(value, Tensor) and value.shape == first.shape for value in values):
            rows = torch.stack(values, 1).float()
            stacked[key] = rows.unsqueeze(-1) if rows.dim() == 2 else rows
    return stacked
