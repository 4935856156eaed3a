"""A task as pure functions of its state, built from the scenario's own methods and VMAS's `World.step`."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from tom_bench.envs.actions import ActionSpace
from tom_bench.envs.beliefs import BeliefSpace
from tom_bench.envs.minds import chains_by_order, encode_minds
from tom_bench.envs.state import Contents
from tom_bench.envs.state import State as State
from tom_bench.envs.task import Chain, Task, everything_seen
from tom_bench.tracing import streams
from tom_bench.tracing.detectors import why_untraceable
from tom_bench.tracing.randomness import KeyedRandomness, fixed_globals, seeded_globals

PROBE_BATCH = 29  # Unlike any size that a task would give to a tensor that is not per environment.


class Snapshot(NamedTuple):
    """A batch of environments at one moment."""

    state: State
    observation: dict[str, Tensor]
    """By team: [batch, agents, size]."""
    critic_state: Tensor
    truth: Tensor
    minds: dict[str, Tensor]
    """By `keys.minds(order)`: [batch, chains * beliefs]. Empty if the task has no characters."""
    legal: dict[str, Tensor]
    """By team: [batch, agents, actions] booleans. A team whose actions are all always allowed is absent."""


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
    minds: dict[int, tuple[Chain, ...]] = field(default_factory=dict)
    """By order, from 2 up: the chains whose exact beliefs the task gives."""


class Simulator:
    """`batch` environments of `task`. Each call takes one random key per environment.

    `untraceable` says why the task cannot be traced, or is None. If it cannot, environments draw from
    global generators seeded by the first key, so a batch must hold the environments of only one run.
    """

    def __init__(self, task: Task, batch: int, device: torch.device | str = "cpu") -> None:
        self.batch, self.device = batch, torch.device(device)
        self.untraceable: str | None = None
        self._build(task, PROBE_BATCH)
        self.addresses = self.contents.find_state()
        self._blank = self.contents.read(self.addresses)
        self.layout = self._measure()
        with fixed_globals(self.device):
            self.untraceable = why_untraceable(self._rehearse)
        self._build(task, batch)
        self._blank = self.contents.read(self.addresses)

    def _build(self, task: Task, batch: int) -> None:
        self.task = build(task, batch, self.device)
        self.teams = self.task.teams()
        self.contents = Contents(self.task)
        with fixed_globals(self.device):
            self.task.observations()  # Sensors make their state on first use.

    def _measure(self) -> Layout:
        with fixed_globals(self.device):
            snapshot = self._snapshot()
        teams = {
            team: TeamLayout(
                len(agents), snapshot.observation[team].shape[-1], self.task.action_space(agents[0])
            )
            for team, agents in self.teams.items()
        }
        beliefs = BeliefSpace.of(self.task.beliefs())
        chains = chains_by_order(self.task.minds())
        return Layout(teams, beliefs, snapshot.critic_state.shape[-1], self.task.max_steps, chains)

    def _rehearse(self) -> None:
        keys = streams.split(torch.zeros((), dtype=torch.long, device=self.device), PROBE_BATCH)
        self.step(self.reset(keys).state, self.random_actions(keys), keys)

    def random_actions(self, keys: Tensor) -> dict[str, Tensor]:
        with self.randomness(keys):
            return {team: Task.random(self.task, agents, {}) for team, agents in self.teams.items()}

    def randomness(self, keys: Tensor) -> AbstractContextManager[Any]:
        """While this is open, the task's random calls follow `keys`."""
        return seeded_globals(keys) if self.untraceable else KeyedRandomness(keys)

    def load(self, state: State) -> None:
        """Put the task's own objects in `state`, for a script, a measure or a drawing to read."""
        self.contents.write(self.addresses, state)

    def _snapshot(self) -> Snapshot:
        task = self.task
        observation, truth = task.observations(), task.truth()
        if type(task).critic_state is Task.critic_state:
            critic_state = everything_seen(observation, truth)  # Without observing a second time.
        else:
            critic_state = task.critic_state().float()
        state = self.contents.read(self.addresses)
        for name, blank in self._blank.items():
            # Scenarios often start as float zeros what later holds flags. The state must keep one type.
            if state[name].dtype == torch.bool:
                state[name] = state[name].to(blank.dtype)
        return Snapshot(state, observation, critic_state, truth, encode_minds(task), {})

    def reset(self, keys: Tensor) -> Snapshot:
        self.load(self._blank)  # Whatever a scenario's reset leaves alone must not depend on earlier calls.
        with self.randomness(keys):
            self.task.env_reset_world_at(None)
            return self._snapshot()

    def step(self, state: State, actions: dict[str, Tensor], keys: Tensor) -> Transition:
        """`actions` is by team: [batch, agents], or [batch, agents, size] if continuous."""
        task = self.task
        self.load(state)
        with self.randomness(keys):
            advance(task, actions)
            reward = task.rewards()
            snapshot = self._snapshot()
            terminated = task.done().clone()
        return Transition(snapshot, reward, terminated, terminated | (task.world.t >= task.max_steps))

    def restart(self, snapshot: Snapshot, done: Tensor, keys: Tensor) -> Snapshot:
        """`snapshot`, with a new episode wherever `done`."""
        if self.untraceable and not done.any():
            return snapshot

        def choose(fresh: Tensor, old: Tensor) -> Tensor:
            return torch.where(done.view(-1, *[1] * (old.dim() - 1)), fresh, old)

        return tree_map(choose, self.reset(keys), snapshot)


def build(task: Task, batch: int, device: torch.device) -> Task:
    """A copy of `task` with a world of its own, just reset."""
    built = type(task)(**task.options.model_dump())
    with fixed_globals(device):
        world = built.env_make_world(batch, device)
        built.env_reset_world_at(None)
    for agent in world.agents:
        # VMAS makes these on first use, which must not fall inside a trace.
        _ = agent.action.u_range_tensor, agent.action.u_multiplier_tensor
    return built


def advance(task: Task, actions: dict[str, Tensor]) -> None:
    """Move the task's own objects on by one step, in the order of VMAS's `Environment.step`."""
    for team, agents in task.teams().items():
        for index, agent in enumerate(agents):
            task.action_space(agent).apply(agent, actions[team][:, index])
    for agent in task.world.agents:
        task.env_process_action(agent)
    task.pre_step()
    task.world.step()
    task.post_step()
