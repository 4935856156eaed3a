"""One environment of a task, behind PettingZoo's parallel API."""

import secrets
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from pettingzoo import ParallelEnv
from torch import Tensor

from tom_bench import keys
from tom_bench.envs.simulator import Simulator, Snapshot
from tom_bench.envs.teams import stack_padded, team_bounds
from tom_bench.envs.torchrl_env import ACTION_MASK
from tom_bench.errors import UsageError, unknown
from tom_bench.tracing import streams


class LegalActions(spaces.Discrete):
    """Unless it is given a mask, `sample` chooses among the actions that are legal now."""

    legal: np.ndarray | None = None

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        return super().sample(self.legal if mask is None and probability is None else mask, probability)


def _unbounded(size: int) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, (size,), np.float32)


class TaskParallelEnv(ParallelEnv):
    """An agent with a mask observes a dict of `observation` and `action_mask`, as in PettingZoo's games."""

    render_mode = None

    def __init__(self, simulator: Simulator) -> None:
        self._simulator, task = simulator, simulator.task
        self.metadata = {"name": f"{task.name}_v{task.version}", "render_modes": []}
        self.teams = {team: [agent.name for agent in agents] for team, agents in simulator.teams.items()}
        self._seats = {name: (team, i) for team, names in self.teams.items() for i, name in enumerate(names)}
        self.possible_agents, self.agents = list(self._seats), list[str]()
        self.state_space = _unbounded(simulator.layout.critic_size)
        self.observation_spaces: dict[str, Any] = {}
        self.action_spaces: dict[str, Any] = {}
        for name, (team, seat) in self._seats.items():
            own = simulator.layout.teams[team]
            view: spaces.Space = _unbounded(own.observation_size)
            if own.actions.continuous:
                low, high = team_bounds(task, [simulator.teams[team][seat]])
                self.action_spaces[name] = spaces.Box(low[0].numpy(), high[0].numpy())
            else:
                self.action_spaces[name] = LegalActions(own.actions.size)
                if own.masked:
                    mask = spaces.Box(0, 1, (own.actions.size,), np.int8)
                    view = spaces.Dict({keys.OBSERVATION: view, ACTION_MASK: mask})
            self.observation_spaces[name] = view
        self._seed, self._draws = secrets.randbits(32), 0
        self._snapshot = simulator.reset(self._next_key())

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def state(self) -> np.ndarray:
        """What the task's critics see."""
        return self._snapshot.critic_state[0].numpy().copy()

    def _next_key(self) -> Tensor:
        self._draws += 1
        return torch.tensor([streams.key("pettingzoo", self._seed, self._draws)])

    def _arrive(self, snapshot: Snapshot) -> tuple[dict[str, Any], dict[str, dict]]:
        """Make `snapshot` the present. Returns each agent's observation and info."""
        self._snapshot, observations = snapshot, dict[str, Any]()
        for name, (team, seat) in self._seats.items():
            observations[name] = snapshot.observation[team][0, seat].numpy().copy()
            if isinstance(self.observation_spaces[name], spaces.Dict):
                legal = self.action_spaces[name].legal = snapshot.legal[team][0, seat].numpy().astype(np.int8)
                observations[name] = {keys.OBSERVATION: observations[name], ACTION_MASK: legal.copy()}
        labels = {keys.TRUTH: snapshot.truth} | snapshot.minds
        infos = {
            name: {key: value[0].numpy().copy() for key, value in labels.items()} for name in self._seats
        }
        return observations, infos

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        if seed is not None:
            self._seed, self._draws = int(seed), 0
        self.agents = list(self.possible_agents)
        return self._arrive(self._simulator.reset(self._next_key()))

    def _checked(self, name: str, action: Any) -> Tensor:
        """An agent that has only one legal action may be left out."""
        space = self.action_spaces[name]
        if isinstance(space, spaces.Box):
            if np.shape(action) != space.shape or not np.isfinite(action).all():
                raise UsageError(
                    f"{name} needs {space.shape[0]} finite numbers as its action, not {action!r}."
                )
            return torch.as_tensor(np.asarray(action, np.float32))
        legal = list(range(space.n)) if space.legal is None else space.legal.nonzero()[0].tolist()
        chosen = legal if action is None and len(legal) == 1 else np.ravel(action).tolist()
        if len(chosen) != 1 or chosen[0] not in legal:
            raise UsageError(f"{name} chose action {action!r}, where its legal actions are {legal}.")
        return torch.tensor(int(chosen[0]))

    def step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        if not self.agents:
            raise UsageError("No episode is under way. Call reset() first.")
        for name in actions.keys() - self._seats.keys():
            raise unknown("agent", name, self._seats)
        chosen = {}
        for team, names in self.teams.items():
            own = [self._checked(name, actions.get(name)) for name in names]
            chosen[team] = (stack_padded(own, 0) if own[0].dim() else torch.stack(own)).unsqueeze(0)
        snapshot, reward, terminated, done = self._simulator.step(
            self._snapshot.state, chosen, self._next_key()
        )
        observations, infos = self._arrive(snapshot)
        rewards = {name: float(reward[team][0, seat]) for name, (team, seat) in self._seats.items()}
        terminations = dict.fromkeys(self.agents, bool(terminated))
        truncations = dict.fromkeys(self.agents, bool(done & ~terminated))
        self.agents = [] if done else self.agents
        return observations, rewards, terminations, truncations, infos
