"""A task as pure functions of its state, built from the scenario's own methods and VMAS's `World.step`."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from tom_bench.envs.actions import ActionSpace
from tom_bench.envs.beliefs import BeliefSpace
from tom_bench.envs.minds import chains_by_order, encode_minds
from tom_bench.envs.rewrites import ShortReset, TraceableCalls
from tom_bench.envs.state import Contents, Reads
from tom_bench.envs.state import State as State
from tom_bench.envs.task import Chain, Task
from tom_bench.envs.teams import random_actions, team_mask, team_space
from tom_bench.tracing import streams
from tom_bench.tracing.detectors import why_untraceable
from tom_bench.tracing.graphs import is_tracing
from tom_bench.tracing.randomness import KeyedRandomness, fixed_globals, seeded_globals

PROBE_BATCH = 29  # Unlike any size that a task would give to a tensor that is not per environment.
Tree = TypeVar("Tree")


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
    masked: bool = False
    """Whether `Snapshot.legal` has this team."""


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
        self.rewrites: TraceableCalls | None = TraceableCalls()
        self._build(task, PROBE_BATCH)
        self.addresses = self.contents.find_state()
        self.blank = self.contents.read(self.addresses)
        self.layout = self._measure()
        with fixed_globals(self.device):
            self.untraceable = why_untraceable(self._rehearse)
            self.carries_over = bool(self.untraceable) or self._reset_keeps_anything()
        if self.untraceable or not self.rewrites.needed:
            self.rewrites = None
        self._build(task, batch)
        self.blank = self.contents.read(self.addresses)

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
                len(agents),
                snapshot.observation[team].shape[-1],
                team_space(self.task, agents, snapshot.legal.get(team)),
                team in snapshot.legal,
            )
            for team, agents in self.teams.items()
        }
        beliefs = BeliefSpace.of(self.task.beliefs())
        chains = chains_by_order(self.task.minds())
        return Layout(teams, beliefs, snapshot.critic_state.shape[-1], self.task.max_steps, chains)

    def _rehearse(self) -> None:
        keys = streams.split(torch.zeros((), dtype=torch.long, device=self.device), PROBE_BATCH)
        with ShortReset():
            start = self.reset(keys)
        self.step(start.state, self.random_actions(keys), keys)

    def _reset_keeps_anything(self) -> bool:
        """If not, restarts begin from a constant state, which makes a traced step faster."""
        self.load(self.blank)
        with Reads([self.contents.get(address) for address in self.addresses.values()]) as reads:
            self.task.env_reset_world_at(None)
        return reads.happened or reads.among([self.contents.get(at) for at in self.addresses.values()])

    def random_actions(self, keys: Tensor) -> dict[str, Tensor]:
        """Legal in the state that was last loaded, reset or stepped to."""
        with self.randomness(keys):
            return {team: random_actions(self.task, agents) for team, agents in self.teams.items()}

    @contextmanager
    def randomness(self, keys: Tensor) -> Iterator[None]:
        """While this is open, the task's random calls follow `keys`."""
        draws = seeded_globals(keys) if self.untraceable else KeyedRandomness(keys)
        with draws, self.rewrites or nullcontext():
            yield

    def load(self, state: State) -> None:
        """Put the task's own objects in `state`, for a script, a measure or a drawing to read."""
        self.contents.write(self.addresses, state)

    def look(self, state: State) -> Snapshot:
        """The snapshot of a state that was put together by hand."""
        self.load(state)
        return self._snapshot()

    def relabel(self, state: State, symmetry: str) -> State:
        """`state` under the task's symmetry of this name. The task is left in the result."""
        self.load(state)
        self.task.relabel(self.task.symmetries()[symmetry])
        return self.contents.read(self.addresses)

    def _snapshot(self) -> Snapshot:
        seen = observe(self.task)
        state = self.contents.read(self.addresses)
        for name, blank in self.blank.items():
            # Scenarios often start as float zeros what later holds flags. The state must keep one type.
            if state[name].dtype == torch.bool:
                state[name] = state[name].to(blank.dtype)
        return seen._replace(state=state)

    def reset(self, keys: Tensor, previous: State | None = None) -> Snapshot:
        """What the task's reset leaves alone is as it was when built, or else as in `previous`."""
        self.load(previous or self.blank)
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
        return Transition(snapshot, reward, terminated, terminated | (task.t >= task.max_steps))

    def restart(self, snapshot: Snapshot, done: Tensor, keys: Tensor) -> Snapshot:
        """`snapshot`, with a new episode wherever `done`. What the reset leaves alone stays, as in VMAS."""
        if (self.untraceable or (done.is_cpu and not is_tracing())) and not done.any():
            return snapshot
        return choose_rows(done, self.reset(keys, snapshot.state if self.carries_over else None), snapshot)


def choose_rows(condition: Tensor, first: Tree, second: Tree) -> Tree:
    """Each environment's rows from the tensors of `first` where `condition` [batch] holds, else `second`."""
    return tree_map(lambda a, b: torch.where(condition.view(-1, *[1] * (b.dim() - 1)), a, b), first, second)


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


def observe(task: Task) -> Snapshot:
    """All of a snapshot but its state. Each agent's `observation` is called exactly once."""
    observation, truth = task.observations(), task.truth()
    masks = {team: team_mask(task, agents) for team, agents in task.teams().items()}
    legal = {team: mask for team, mask in masks.items() if mask is not None}
    critic_state = task.critic_state_given(observation, truth)
    return Snapshot({}, observation, critic_state, truth, encode_minds(task), legal)


def advance(task: Task, actions: dict[str, Tensor]) -> None:
    """Move the task's own objects on by one step, in the order of VMAS's `Environment.step`."""
    teams = task.teams().items()
    chosen = {agent: actions[team][:, i] for team, agents in teams for i, agent in enumerate(agents)}
    for agent in task.world.policy_agents:
        space, action = task.action_space(agent), chosen[agent]
        if space.continuous:
            action, in_use = action[:, : space.size], task.legal(agent)
            action = action if in_use is None else action * in_use
        space.apply(agent, action)
    for agent in task.world.agents:
        task.env_process_action(agent)
    task.pre_step()
    task.world.step()
    task.post_step()
