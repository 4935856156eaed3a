"""A task as pure functions of its state, built from the scenario's own methods and VMAS's `World.step`."""

import traceback
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_map
from vmas.simulator.core import Sphere

from tom_bench import streams
from tom_bench.envs.actions import ActionSpace
from tom_bench.envs.beliefs import BeliefSpace
from tom_bench.envs.randomness import KeyedRandomness, forbid_host_randomness, seeded_globals
from tom_bench.envs.task import Task
from tom_bench.tracing import trace

State = dict[str, Tensor]
_PROBE_BATCH = 29  # Unlike any size that a task would give to a tensor that is not per environment.


class Snapshot(NamedTuple):
    """A batch of environments at one moment."""

    state: State
    observation: dict[str, Tensor]
    """By team: [batch, agents, size]."""
    critic_state: Tensor
    truth: Tensor


class Transition(NamedTuple):
    snapshot: Snapshot
    reward: dict[str, Tensor]
    """By team: [batch, agents]."""
    terminated: Tensor
    done: Tensor
    """Terminated or truncated."""


@dataclass(frozen=True)
class TeamLayout:
    agents: int
    observation_size: int
    actions: ActionSpace


@dataclass(frozen=True)
class Layout:
    """The sizes that networks are built from."""

    teams: dict[str, TeamLayout]
    beliefs: BeliefSpace
    critic_size: int
    max_steps: int


class Simulator:
    """`batch` environments of `task`. Each call takes one random key per environment.

    `obstacle` says why the task cannot be traced, or is None. With an obstacle, environments draw from
    global generators seeded by the first key, so a batch must hold the environments of only one run.
    """

    def __init__(self, task: Task, batch: int, device: torch.device | str = "cpu") -> None:
        self.batch, self.device = batch, torch.device(device)
        self.obstacle: str | None = None
        self._build(task, _PROBE_BATCH)
        self._slots = self._find_state()
        self.layout = self._measure()
        self.obstacle = self._find_obstacle()
        self._build(task, batch)

    def _build(self, task: Task, batch: int) -> None:
        self.task = type(task)(**task.options.model_dump())
        with seeded_globals(torch.zeros(1, dtype=torch.long, device=self.device)):
            world = self.task.env_make_world(batch, self.device)
            self.task.env_reset_world_at(None)
        self.teams = self.task.teams()
        self._owners: dict[str, Any] = {"task": self.task, "world": world}
        for entity in world.entities:
            self._owners |= {entity.name: entity, f"{entity.name}.state": entity.state}
        for agent in world.agents:
            self._owners[f"{agent.name}.dynamics"] = agent.dynamics
            # VMAS makes these on first use, which must not fall inside a trace.
            _ = agent.action.u_range_tensor, agent.action.u_multiplier_tensor

    def _find_state(self) -> dict[str, tuple[str, str]]:
        """The owner and attribute behind each name in the state."""
        slots = {
            f"{name}.{attribute}": (name, attribute)
            for name, owner in self._owners.items()
            if not name.endswith(".state")
            for attribute, value in vars(owner).items()
            if isinstance(value, Tensor) and value.shape[:1] == (_PROBE_BATCH,) and attribute != "_render"
        }
        for entity in self.task.world.entities:
            kept = {
                "pos": True,
                "vel": entity.movable,
                "rot": entity.rotatable or not isinstance(entity.shape, Sphere),
                "ang_vel": entity.rotatable,
                "c": getattr(entity.state, "c", None) is not None,
            }
            slots |= {f"{entity.name}.{part}": (f"{entity.name}.state", part) for part in kept if kept[part]}
        return slots

    def _measure(self) -> Layout:
        with seeded_globals(torch.zeros(1, dtype=torch.long, device=self.device)):
            snapshot = self._snapshot()
        teams = {
            team: TeamLayout(
                len(agents), snapshot.observation[team].shape[-1], self.task.action_space(agents[0])
            )
            for team, agents in self.teams.items()
        }
        beliefs = BeliefSpace.of(self.task.beliefs())
        return Layout(teams, beliefs, snapshot.critic_state.shape[-1], self.task.max_steps)

    def _find_obstacle(self) -> str | None:
        def episode_start(keys: Tensor) -> Transition:
            state = self.reset(keys).state
            with self.randomness(keys):
                actions = {team: self.task.random(agents, {}) for team, agents in self.teams.items()}
            return self.step(state, actions, keys)

        keys = streams.split(torch.zeros((), dtype=torch.long, device=self.device), _PROBE_BATCH)
        try:
            forbid_host_randomness(lambda: episode_start(keys))
            graph = trace(episode_start, keys).graph.graph
        except Exception as error:  # A real fault in the task is raised again by the first plain step.
            return _describe(error)
        # Indexing by a list is tagged as dynamic too, though only a mask makes it so.
        for node in graph.nodes:
            tags = getattr(node.target, "tags", ())
            if torch.Tag.dynamic_output_shape in tags and node.target is not torch.ops.aten.index.Tensor:
                return f"the shape of {node.target} depends on a tensor's values"
        return None

    def randomness(self, keys: Tensor) -> AbstractContextManager[Any]:
        """While this is open, the task's random calls follow `keys`."""
        return seeded_globals(keys) if self.obstacle else KeyedRandomness(keys)

    def load(self, state: State) -> None:
        """Put the task's own objects in `state`, for a script, a measure or a drawing to read."""
        for name, (owner, attribute) in self._slots.items():
            setattr(self._owners[owner], attribute, state[name].clone())

    def _snapshot(self) -> Snapshot:
        task = self.task
        observation = {
            team: torch.stack([task.observation(agent) for agent in agents], 1).float()
            for team, agents in self.teams.items()
        }
        critic_state, truth = task.critic_state().float(), task.truth()
        state = {name: getattr(self._owners[at], key).clone() for name, (at, key) in self._slots.items()}
        return Snapshot(state, observation, critic_state, truth)

    def reset(self, keys: Tensor) -> Snapshot:
        with self.randomness(keys):
            self.task.env_reset_world_at(None)
            return self._snapshot()

    def step(self, state: State, actions: dict[str, Tensor], keys: Tensor) -> Transition:
        """`actions` is by team: [batch, agents], or [batch, agents, size] if continuous."""
        task = self.task
        self.load(state)
        with self.randomness(keys):
            for team, agents in self.teams.items():
                for index, agent in enumerate(agents):
                    self.layout.teams[team].actions.apply(agent, actions[team][:, index])
            for agent in task.world.agents:
                task.env_process_action(agent)
            task.pre_step()
            task.world.step()
            task.post_step()
            # In the world's order: scenarios often work out a shared reward on the first agent's turn.
            earned = {agent: task.reward(agent).float().clone() for agent in task.world.policy_agents}
            reward = {
                team: torch.stack([earned[a] for a in agents], 1) for team, agents in self.teams.items()
            }
            snapshot = self._snapshot()
            terminated = task.done().clone()
        return Transition(snapshot, reward, terminated, terminated | (task.t >= task.max_steps))

    def restart(self, snapshot: Snapshot, done: Tensor, keys: Tensor) -> Snapshot:
        """`snapshot`, with a new episode wherever `done`."""
        if self.obstacle and not done.any():
            return snapshot

        def choose(fresh: Tensor, old: Tensor) -> Tensor:
            return torch.where(done.view(-1, *[1] * (old.dim() - 1)), fresh, old)

        return tree_map(choose, self.reset(keys), snapshot)


def _describe(error: Exception) -> str:
    """The cause in a few words, at the deepest line that is neither torch's nor the engine's."""
    libraries = (
        Path(torch.__file__).parent,
        Path(__file__).parent,
        Path(streams.__file__).with_name("tracing.py"),
    )
    frames = traceback.extract_tb(error.__traceback__)
    frames = [f for f in frames if not any(map(Path(f.filename).is_relative_to, libraries))]
    cause = str(error).splitlines()[0] if str(error) else type(error).__name__
    if "get value out of a tracing tensor" in cause:
        cause = "Python reads a tensor's value"
    return f"{cause} ({frames[-1].filename}:{frames[-1].lineno})" if frames else cause
