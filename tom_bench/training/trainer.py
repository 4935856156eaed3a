"""The training loop, for a batch of runs that share an architecture."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from tom_bench import catalog
from tom_bench.algorithms.policy import Policy
from tom_bench.config.settings import RunSpec
from tom_bench.envs.simulator import Simulator
from tom_bench.errors import UsageError
from tom_bench.models.heads import Critic
from tom_bench.models.layers import draw_weights
from tom_bench.rollout.collector import collect
from tom_bench.rollout.episodes import EpisodeLoop
from tom_bench.rollout.players import Player, PolicyPlayer, Tensors
from tom_bench.store.formats import FORMAT, Metrics, Outcome
from tom_bench.tracing import streams
from tom_bench.tracing.cuda import capture, side_by_side
from tom_bench.tracing.graphs import flatten
from tom_bench.training.curve import evaluate
from tom_bench.training.learner import Learner


class Trainer:
    """`fixed` gives, for any team that does not learn, a function that makes its player on the simulator."""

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
        if simulator.untraceable and runs > 1:
            raise UsageError(f"{spec.task.name} trains one run at a time, because {simulator.untraceable}.")
        self.loop = EpisodeLoop(simulator, compiled)
        self.notes = (
            [f"{spec.task.name} steps uncompiled: {simulator.untraceable}"] if simulator.untraceable else []
        )

        self.players: dict[str, Player] = {}
        self.learners: dict[str, Learner] = {}
        for team in simulator.layout.teams:
            if fixed and team in fixed:
                self.players[team] = fixed[team](simulator)
                continue
            policy = Policy.for_runs(specs, team, simulator.layout, self.device)
            with torch.random.fork_rng([]):
                critic = Critic(policy.plan)
            draw_weights(critic, [run.seed for run in specs], f"{team} critic")
            self.learners[team] = Learner(
                policy, critic.to(self.device), [run.ppo for run in specs], compiled
            )
            self.players[team] = PolicyPlayer(policy, compiled)

        all_traced = not simulator.untraceable and all(
            isinstance(p, PolicyPlayer) for p in self.players.values()
        )
        self.captured = self.device.type == "cuda" and all_traced
        self.mode = ("compiled" if compiled else "traced") + (", CUDA graph" if self.captured else "")
        self._graphs: dict[tuple[str, ...], Callable[[], None]] = {}
        self._diagnostics: dict[str, Tensors] = {}
        self._logged: dict[str, Tensors] = {}
        self._outcomes = [Outcome() for _ in specs]

        self.iteration = 0
        self._clock = torch.zeros((), dtype=torch.long, device=self.device)
        self._seeds = torch.tensor([streams.key("training", run.seed) for run in specs], device=self.device)
        self._position = self.loop.start(self.players, self._episode_keys(streams.child(self._seeds, -1)))

    def reseed(self, specs: Sequence[RunSpec]) -> bool:
        """Start again on `specs`, keeping the traced code, if only their seeds are new."""
        old, new = ([run.model_dump(exclude={"seed"}) for run in runs] for runs in (self.specs, specs))
        if old != new:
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
        teams = self._learning_teams()
        if self.iteration == 0 and self.spec.evaluation.points:
            self._record(self.spec.evaluation.episodes)
        if not self.captured:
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

    def _learning_teams(self) -> tuple[str, ...]:
        teams = tuple(self.learners)
        if self.spec.schedule == "simultaneous":
            return teams
        turn = self.iteration * self.spec.frames_per_iteration // self.spec.ppo.swap_frames
        return (teams[turn % len(teams)],)

    def _episode_keys(self, draw: Tensor) -> Tensor:
        return streams.split(streams.child(draw, 0), self.spec.ppo.envs).flatten()

    def _iterate(self, teams: tuple[str, ...]) -> None:
        """Everything here stays on the device, and changes only `_tensors`, in place."""
        draw, start = streams.child(self._seeds, self._clock), self._position
        frames, end = collect(self.loop, self.players, start, self._episode_keys(draw), self.spec.ppo.steps)
        progress = self._clock / self.spec.iterations
        lessons = [
            partial(self.learners[team].learn, frames, start.memory[team], streams.child(draw, 1), progress)
            for team in teams
        ]
        self._diagnostics |= zip(teams, side_by_side(lessons, self.device), strict=True)
        self._clock += 1
        if self.captured:
            torch._foreach_copy_(flatten(start), flatten(end))
        else:
            self._position = end

    def _record(self, episodes: int) -> None:
        columns = evaluate(self.loop, self.players, len(self.specs), episodes)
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
        return {
            "format": FORMAT,
            "teams": {team: one.policy.weights(run) for team, one in self.learners.items()},
        }

    def _named_tensors(self) -> dict[str, Any]:
        snapshot, is_init, memory = self._position
        learners = {team: learner.tensors() for team, learner in self.learners.items()}
        position = {"snapshot": snapshot._asdict(), "is_init": is_init, "memory": memory}
        return {"clock": self._clock, "learners": learners, "position": position}

    def _tensors(self) -> list[Tensor]:
        return flatten(self._named_tensors())

    def state_dict(self) -> dict[str, Any]:
        outcomes = [outcome.model_dump() for outcome in self._outcomes]
        tensors = _copy_out({"tensors": self._named_tensors(), "logged": self._logged})
        return {"iteration": self.iteration, "outcomes": outcomes, **tensors}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.iteration = state["iteration"]
        self._outcomes = [Outcome(**outcome) for outcome in state["outcomes"]]
        self._logged = _copy_out(state["logged"], self.device)
        _copy_in(self._named_tensors(), state["tensors"])


def _copy_out(tree: Any, device: torch.device | str = "cpu") -> Any:
    if isinstance(tree, Tensor):
        return tree.to(device, copy=True)
    return {name: _copy_out(item, device) for name, item in tree.items()}


def _copy_in(tree: Any, source: Any) -> None:
    if isinstance(tree, Tensor):
        tree.copy_(source)
    else:
        for name, item in tree.items():
            if isinstance(item, Tensor) or item:
                _copy_in(item, source[name])
