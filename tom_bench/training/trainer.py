"""The training loop, for a batch of runs that share an architecture."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor

from tom_bench import catalog
from tom_bench.algorithms.policy import Policy
from tom_bench.config.settings import RunSpec
from tom_bench.envs.simulator import Simulator
from tom_bench.errors import UsageError
from tom_bench.models.weights import copied
from tom_bench.rollout.collector import collect
from tom_bench.rollout.episodes import EpisodeLoop
from tom_bench.rollout.players import Player, PolicyPlayer, Tensors
from tom_bench.rollout.saved import read_co_player
from tom_bench.store.formats import FORMAT, Metrics, Outcome
from tom_bench.tracing import streams
from tom_bench.tracing.compiler import can_compile
from tom_bench.tracing.cuda import capture, side_by_side
from tom_bench.tracing.graphs import flatten
from tom_bench.tracing.randomness import seeded
from tom_bench.tracing.stage import Stage, can_trace
from tom_bench.training.curve import evaluate
from tom_bench.training.learner import Learner
from tom_bench.training.matchmaker import Matchmaker
from tom_bench.training.modes import choose_mode


class Trainer:
    """`fixed` takes teams out of the learning: for each, a function from the simulator to its player."""

    def __init__(
        self,
        specs: Sequence[RunSpec],
        device: str = "cpu",
        compiled: bool = False,
        traced: bool = True,
        fixed: Mapping[str, Callable[[Simulator], Player]] | None = None,
    ) -> None:
        self.specs, self.spec, self.device = specs, specs[0], torch.device(device)
        spec, runs, self.compiled, self.traced = self.spec, len(specs), compiled, traced
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device.index or 0)
            torch.backends.cuda.matmul.allow_tf32 = True
        task = catalog.load_task(spec.task.source)(**spec.task.options)
        simulator = Simulator(task, runs * spec.ppo.envs, self.device)
        mode = choose_mode(spec)
        if runs > 1 and not mode.batched:
            raise UsageError(f"These runs cannot train in one batch. {' '.join(mode.notes)}")

        given = {team: make(simulator) for team, make in (fixed or {}).items()}
        self.learners: dict[str, Learner] = {}
        learning: dict[str, PolicyPlayer] = {}
        for team in (team for team in spec.learning_teams if team not in given):
            policy = Policy.for_runs(specs, team, simulator.layout, self.device)
            if start := spec.settings_of(team).start:
                policy.load_weights([read_co_player(start, team).starting_weights()] * runs)
            staged = traced and mode.traces(team)
            self.learners[team] = Learner(policy, partial(Stage, compiled=compiled) if staged else None)
            learning[team] = PolicyPlayer(policy, compiled, staged)
        self.matchmaker = Matchmaker(specs, simulator, learning, given, compiled)
        self.players = self.matchmaker.players
        self._next_keys = {team: each.policy.algorithm.next_keys for team, each in self.learners.items()}
        self.loop = EpisodeLoop(simulator, compiled, traced, looks_ahead=any(self._next_keys.values()))

        all_traced = all(getattr(player, "traced", False) for player in self.players.values())
        self.captured = (
            self.device.type == "cuda" and all_traced and not simulator.untraceable and can_trace()
        )
        self._graphs: dict[tuple[str, ...], Callable[[], None]] = {}
        self._diagnostics: dict[str, Tensors] = {}
        self._logged: dict[str, Tensors] = {}
        self._outcomes = [Outcome() for _ in specs]

        self.iteration = 0
        self._clock = torch.zeros((), dtype=torch.long, device=self.device)
        self._seeds = torch.tensor([streams.key("training", run.seed) for run in specs], device=self.device)
        self._position = self.loop.start(self.players, self._episode_keys(streams.child(self._seeds, -1)))

    @property
    def mode(self) -> str:
        """How it runs, in words."""
        if not (can_trace() and all(learner.traced for learner in self.learners.values())):
            return "eager"
        compiled = self.compiled and can_compile()
        return ("compiled" if compiled else "traced") + (", CUDA graph" if self.captured else "")

    def reseed(self, specs: Sequence[RunSpec]) -> bool:
        """Start again on `specs`, keeping the traced code, if only their seeds are new."""
        old, new = ([run.model_dump(exclude={"seed"}) for run in runs] for runs in (self.specs, specs))
        # Code that cannot be batched may keep what it drew from its seed anywhere, also inside a trace.
        mode = choose_mode(self.spec)
        if old != new or not (self.traced and all(map(mode.stacks, self.learners))):
            return False
        fresh = Trainer(specs, str(self.device))
        self.specs, self.spec = specs, specs[0]
        self._seeds.copy_(fresh._seeds)
        self.load_state_dict(fresh.state_dict())
        return True

    @property
    def finished(self) -> bool:
        return self.iteration >= self.spec.iterations or all(outcome.error for outcome in self._outcomes)

    def advance(self) -> None:
        """One iteration, and the evaluation that is due after it."""
        teams = self.matchmaker.begin(self.iteration, [run.seed for run in self.specs])
        if self.iteration == 0 and self.spec.evaluation.points:
            self._record(self.spec.evaluation.episodes)
        if not self.captured:
            python = seeded(streams.key("python", self.spec.seed, self.iteration), self.device)
            with nullcontext() if self.mode != "eager" else python:
                self._iterate(teams)
        else:
            if teams not in self._graphs:
                self._graphs[teams] = capture(partial(self._iterate, teams), self._tensors())
            self._graphs[teams]()
        self._logged |= {team: self._diagnostics[team] for team in teams}
        self.iteration += 1

        settings, iterations = self.spec.evaluation, self.spec.iterations
        if self.iteration == iterations:
            self._record(settings.final_episodes)
        elif (
            self.iteration * settings.points // iterations
            > (self.iteration - 1) * settings.points // iterations
        ):
            self._record(settings.episodes)

    def _episode_keys(self, draw: Tensor) -> Tensor:
        return streams.split(streams.child(draw, 0), self.spec.ppo.envs).flatten()

    def _iterate(self, teams: tuple[str, ...]) -> None:
        """Everything here stays on the device, and changes only `_tensors`, in place."""
        draw, start = streams.child(self._seeds, self._clock), self._position
        for learner in self.learners.values():
            learner.set_progress(self._clock / self.spec.iterations)
        episodes, steps = self._episode_keys(draw), self.spec.ppo.steps
        frames, end = collect(self.loop, self.players, start, episodes, steps, self._next_keys)
        self._diagnostics |= self._learn(teams, frames, start.memory, streams.child(draw, 1))
        self._clock += 1
        if self.captured:
            for kept, new in zip(flatten(start), flatten(end), strict=True):
                kept.copy_(new)
        else:
            self._position = end

    def _learn(
        self, teams: tuple[str, ...], frames: dict[str, Tensors], memory: dict[str, Tensors], draw: Tensor
    ) -> dict[str, Tensors]:
        """Update these teams, none of which reads another's weights, and return their diagnostics."""
        lessons = [partial(self.learners[team].learn, frames, memory[team], draw) for team in teams]
        return dict(zip(teams, side_by_side(lessons, self.device), strict=True))

    def _record(self, episodes: int) -> None:
        with ExitStack() as stack:
            for learner in self.learners.values():
                learner.set_progress(self._clock / self.spec.iterations)
                stack.enter_context(learner.evaluating())
            columns = evaluate(self.loop, self.matchmaker.measured, len(self.specs), episodes)
        for team, diagnostics in self._logged.items():
            columns |= {f"{team}/train/{name}": value for name, value in diagnostics.items()}
        self._logged = {}
        sizes = sum(learner.optimiser.state.abs().sum((0, 2)) for learner in self.learners.values())
        rows = torch.stack([sizes, *columns.values()], 1).tolist()  # type: ignore[list-item]
        frames = self.iteration * self.spec.frames_per_iteration
        for outcome, row in zip(self._outcomes, rows, strict=True):
            if outcome.error:
                continue
            outcome.frames = frames
            if not all(map(math.isfinite, row)):
                outcome.error = (
                    f"Diverged: weights, losses or returns were not finite after {frames:,} frames."
                )
                continue
            point: Metrics = dict(sorted(zip(columns, row[1:], strict=True)))
            outcome.curve.append({"frames": frames, **point})
            if self.iteration == self.spec.iterations:
                outcome.final = point

    def outcomes(self) -> list[Outcome]:
        frames = self.iteration * self.spec.frames_per_iteration
        return [
            one.model_copy(update={} if one.error else {"frames": frames}, deep=True)
            for one in self._outcomes
        ]

    def policy(self, run: int) -> dict[str, Any]:
        """What is stored of one run's policies."""
        # Only code that cannot be traced keeps state in plain attributes.
        mode = choose_mode(self.spec)
        teams = {team: one.policy.weights(run, not mode.traces(team)) for team, one in self.learners.items()}
        guests = self.matchmaker.stored_guests()
        return {"format": FORMAT, "teams": teams} | ({"co_players": guests} if guests else {})

    def _named_position(self) -> dict[str, Any]:
        snapshot, is_init, memory = self._position
        return {"snapshot": snapshot._asdict(), "is_init": is_init, "memory": memory}

    def _tensors(self) -> list[Tensor]:
        learners = tuple(learner.tensors() for learner in self.learners.values())
        return flatten((self._clock, learners, self._position))

    def state_dict(self) -> dict[str, Any]:
        learners = {team: learner.state_dict() for team, learner in self.learners.items()}
        tensors = {"clock": self._clock, "learners": learners, "position": self._named_position()}
        outcomes = [outcome.model_dump() for outcome in self._outcomes]
        stored = copied({"tensors": tensors, "logged": self._logged})
        return {
            "iteration": self.iteration,
            "outcomes": outcomes,
            "matchmaker": self.matchmaker.state_dict(),
            **stored,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.iteration, tensors = state["iteration"], state["tensors"]
        self._outcomes = [Outcome(**outcome) for outcome in state["outcomes"]]
        self._logged = copied(state["logged"], self.device)
        self._clock.copy_(tensors["clock"])
        for team, learner in self.learners.items():
            learner.load_state_dict(tensors["learners"][team])
        self.matchmaker.load_state_dict(state["matchmaker"], self.iteration)
        if not self.captured:
            # A script adds to its memory as it plays, so there may be more of it than at the start.
            self._position = self._position._replace(
                memory=copied(tensors["position"]["memory"], self.device)
            )
        _copy_in(self._named_position(), tensors["position"])


def _copy_in(tree: Any, source: Any) -> None:
    if isinstance(tree, Tensor):
        tree.copy_(source)
    else:
        for name, item in tree.items():
            _copy_in(item, source[name])
