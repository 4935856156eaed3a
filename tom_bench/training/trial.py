"""A short rehearsal of a user's method, algorithm or model, before any training.

Plain Python for one run is what the code means. The trial runs that first, and then looks for anything that
a trace would freeze or that a batch would mix. Detectors find what would matter only later, and a comparison
of the numbers finds what the detectors do not know about.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor

from tom_bench import catalog, keys
from tom_bench.algorithms.policy import Policy
from tom_bench.config.settings import Plugin, RunSpec
from tom_bench.envs.simulator import Simulator
from tom_bench.errors import UsageError
from tom_bench.models.weights import NoRunsDimension
from tom_bench.rollout.collector import collect
from tom_bench.rollout.episodes import EpisodeLoop
from tom_bench.rollout.players import Player, PolicyPlayer, Tensors
from tom_bench.tracing import streams
from tom_bench.tracing.detectors import located
from tom_bench.tracing.randomness import seeded
from tom_bench.tracing.stage import Stage
from tom_bench.tracing.watchers import PoolingWatch
from tom_bench.training import soundness
from tom_bench.training.learner import Learner, Staging, as_it_is

ENVS, MOST_STEPS = 8, 32
_PRIMES = 23, 29, 31, 37, 41
_HINTS = {
    "must be float, not Tensor": "A float option is a tensor. For a number, write float(self.options.X).",
    "not found in TensorDict": "To read another team's frames in `losses`, return them from `targets`.",
}


@dataclass
class Findings:
    """What one team's code allows. Each reason is None where there is nothing in the way."""

    not_traced: str | None = None
    not_batched: str | None = None
    sees_too_much: bool = False
    notes: list[str] = field(default_factory=list)


@contextmanager
def explained(spec: RunSpec) -> Iterator[None]:
    """Turn an error in a user's code into a `UsageError` that shows their line."""
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        names = ", ".join(dict.fromkeys(each.name for _, each in spec.plugins()[1:] if not each.bundled))
        if not names:
            raise
        message = catalog.explain_run(error, spec) or f"{names}: {type(error).__name__}: {error}"
        hints = [hint for sign, hint in _HINTS.items() if sign in str(error)]
        raise UsageError("\n".join([message[:1_000], *hints])) from error


class CodeTrial:
    """Some of `spec`'s teams, learning twice from the same few frames."""

    def __init__(self, spec: RunSpec, teams: Sequence[str], envs: int, steps: int) -> None:
        self.spec, self.envs = spec, envs
        simulator = Simulator(catalog.load_task(spec.task.source)(**spec.task.options), envs)
        self.layout = simulator.layout
        with explained(spec), seeded(0):
            policies = {team: self.policy([spec], team) for team in spec.teams}
            players: dict[str, Player] = {
                team: PolicyPlayer(each, traced=False) for team, each in policies.items()
            }
            next_keys = {team: policy.algorithm.next_keys for team, policy in policies.items()}
            loop = EpisodeLoop(simulator, traced=False, looks_ahead=True)
            episodes = streams.split(torch.tensor(streams.key("trial")), envs)
            frames = collect(loop, players, loop.start(players, episodes), episodes, steps, next_keys)[0]
        # A second run needs other numbers, or a mean over both runs would equal each one's own.
        self.frames = frames, {team: _disturbed(own) for team, own in frames.items()}
        with explained(spec):
            self.reference = {team: self.rehearse([spec], team) for team in teams}

    @classmethod
    def smallest(cls, spec: RunSpec, teams: Sequence[str]) -> "CodeTrial":
        """On a few frames; or on a whole iteration's, if the code fails on a few."""
        try:
            return cls(spec, teams, min(ENVS, spec.ppo.envs), min(MOST_STEPS, spec.ppo.steps))
        except UsageError:
            return cls(spec, teams, spec.ppo.envs, spec.ppo.steps)

    def policy(self, specs: Sequence[RunSpec], team: str) -> Policy:
        policy = Policy.for_runs(specs, team, self.layout)
        policy.algorithm.check_minibatches(self.spec.ppo.envs)
        if self.envs < self.spec.ppo.envs:
            policy.algorithm.options.minibatches = 1
        policy.algorithm.options.epochs = 1
        return policy

    def rehearse(
        self,
        specs: Sequence[RunSpec],
        team: str,
        staging: Staging | None = None,
        policy: Policy | None = None,
    ) -> Tensors:
        """Act and learn twice. Returns all that came of it, each tensor with the runs first."""
        policy = policy or self.policy(specs, team)
        learner, player = Learner(policy, staging), PolicyPlayer(policy, traced=staging is not None)
        decide = staging(player.decide) if staging else player.decide
        # The trial's own run has the frames as they were played, and its companions the disturbed ones.
        played = [self.frames[spec is not self.spec] for spec in specs]
        frames = {
            t: {k: torch.cat([each[t][k] for each in played], 1) for k in own} for t, own in played[0].items()
        }
        seen = {key: frames[team][key][-1] for key in player.reads if key in frames[team]}
        memory = player.blank_memory(len(specs) * self.envs)
        results: Tensors = {}
        for turn in range(2):
            draw = torch.tensor([streams.key("trial", spec.seed, turn) for spec in specs])
            learner.set_progress(torch.tensor(0.9 * turn))
            with seeded(turn):
                logged = learner.learn(frames, memory, draw)
                outputs, memory = decide(seen, memory, streams.split(draw, self.envs).flatten())
            # A sampled action may flip on a rounding error, so the distribution stands for it.
            chosen = keys.ACTION, keys.LOG_PROB, keys.LOGITS if keys.ACTION_VALUE in outputs else ""
            acted = {key: value for key, value in outputs.items() if key not in chosen}
            found = logged | acted | {"the gradient": learner.optimiser.state[1]}
            results |= {
                f"{name} {turn}": value.reshape(len(specs), -1).clone() for name, value in found.items()
            }
        return results

    def examine(self, team: str) -> Findings:
        spec, found = self.spec, Findings()
        name = " with ".join(each.name for each in code_of_team(spec, team) if not each.bundled)
        with explained(spec):
            policy = self.policy([spec], team)
            sight = soundness.excess_sight(policy, self.frames[0][team])
            with soundness.storable_state(policy, name):
                again = self.rehearse([spec], team, policy=policy)
        if differing := _differing(self.reference[team], again):
            raise UsageError(
                f"{name} gives two results for one seed, first in {differing!r}. Draw random numbers from "
                "torch's, NumPy's or Python's own generators, which the engine seeds, and not from the clock "
                "or a generator without a seed."
            )
        if sight:
            found.sees_too_much = True
            found.notes.append(f"{name} is a diagnostic, and is not ranked: its policy reads {sight}.")
        if reason := self._why_not_traced(team):
            found.not_traced = reason
            found.notes.append(f"{name} runs as plain Python, one run at a time, because {reason}.")
        elif reason := self._why_not_batched(team):
            found.not_batched = reason
            found.notes.append(f"{name} trains one run at a time, because {reason}.")
        return found

    def _why_not_traced(self, team: str) -> str | None:
        policy = self.policy([self.spec], team)
        try:
            self.rehearse([self.spec], team, partial(soundness.watched, policy), policy)
            traced = self.rehearse([self.spec], team, partial(Stage, compiled=False))
        except Exception as error:
            return located(error)
        differing = _differing(self.reference[team], traced)
        return differing and f"a trace of it gives another {differing!r}"

    def _why_not_batched(self, team: str) -> str | None:
        own = self.layout.teams[team]
        sizes = [own.observation_size, own.actions.size, self.layout.beliefs.size, self.layout.critic_size]
        sizes += [self.spec.ppo_of(team).width, self.envs, len(self.frames[0][team][keys.DONE])]
        runs = next((prime for prime in _PRIMES if math.prod(sizes) % prime), _PRIMES[0])
        other = _unlike(self.spec, team)
        specs = [other, self.spec, *[other] * (runs - 2)]
        try:
            alone = self.rehearse([other], team)
            with PoolingWatch(runs) as watch:
                together = self.rehearse(specs, team, as_it_is)
        except NoRunsDimension as error:
            return f"`{soundness.as_written(str(error))}` has no runs dimension"
        except Exception as error:
            return f"it fails with several runs: {located(error)}"
        if watch.line:
            return f"it combines the numbers of several runs ({watch.line})"
        for index, expected in enumerate((alone, self.reference[team])):
            if differing := _differing(expected, {k: v[index : index + 1] for k, v in together.items()}):
                return f"its {differing!r} depends on the other runs of a batch"
        return None


def code_of_team(spec: RunSpec, team: str) -> list[Plugin]:
    return [spec.teams[team], spec.settings_of(team).algorithm, spec.model_of(team)]


def _disturbed(frames: Tensors) -> Tensors:
    """Other episodes' frames, with other rewards and views."""
    others = {key: value.roll(1, 1) for key, value in frames.items()}
    return others | {key: 1.5 * others[key] + 0.25 for key in (keys.REWARD, keys.OBSERVATION)}


def _unlike(spec: RunSpec, team: str) -> RunSpec:
    """A run that could share `spec`'s batch, with another seed and other values for the team's floats."""

    def moved(plugin: Any, kind: Any) -> Any:
        options = dict(plugin.options)
        for key in (key for key, value in plugin.options.items() if isinstance(value, float)):
            try:
                options = dict(
                    kind.Options(**options | {key: 0.75 * options[key] or 0.25}).model_dump(mode="json")
                )
            except ValueError:
                continue
        return plugin.model_copy(update={"options": options})

    method, settings = spec.teams[team], spec.settings_of(team)
    algorithm = moved(settings.algorithm, catalog.load_algorithm(settings.algorithm.source))
    ppo = {key: 0.75 * value for key, value in spec.ppo_of(team) if isinstance(value, float)}
    settings = settings.model_copy(update={"algorithm": algorithm, "ppo": settings.ppo | ppo})
    teams = spec.teams | {team: moved(method, catalog.load_method(method.source))}
    changes = {"seed": spec.seed ^ 1, "teams": teams, "team_settings": spec.team_settings | {team: settings}}
    return spec.model_copy(update=changes)


def _differing(expected: Tensors, found: Tensors) -> str | None:
    """The name of the first result that differs by more than rounding."""
    for name in expected | found:
        if name not in expected or name not in found or not _close(expected[name], found[name]):
            return name.rpartition(" ")[0]
    return None


def _close(expected: Tensor, found: Tensor) -> bool:
    if expected.shape != found.shape:
        return False
    expected, found = expected.double(), found.double()
    usual = float(expected.nan_to_num(0, 0, 0).clamp(-1e3, 1e3).abs().mean())
    return torch.allclose(found, expected, rtol=2e-3, atol=2e-5 + 2e-3 * usual, equal_nan=True)
