"""From the teams that a user gives to `score`, to the records of finished runs."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from tom_bench import catalog, keys
from tom_bench.config.settings import (
    ADVERSARY,
    GOOD,
    PPO,
    CoPlayer,
    Evaluation,
    RunSpec,
    TeamSettings,
    built_in,
)
from tom_bench.envs.adapters import layout_of
from tom_bench.envs.task import Task
from tom_bench.errors import UsageError
from tom_bench.evaluation.behaviour import LENGTH, outcomes
from tom_bench.evaluation.matches import Frozen
from tom_bench.evaluation.matchup import Matchup, Team
from tom_bench.evaluation.screening import screen
from tom_bench.rollout.episodes import Episodes
from tom_bench.rollout.outside import Outside, from_file
from tom_bench.rollout.saved import Lineup, Trained
from tom_bench.store.formats import Metrics, Outcome, Record
from tom_bench.text import spell
from tom_bench.training.modes import choose_mode

ELSEWHERE = "elsewhere"
"""In place of a method's name."""
MOST_SEEDS = 100
Teams = Team | Sequence[Team] | None


@dataclass
class Entry:
    """One seed."""

    record: Record
    teams: dict[str, Frozen]


@dataclass
class Entries:
    """The seeds of one policy on one task. Making them plays each in self-play, and writes nothing."""

    source: str
    name: str
    evaluation: Evaluation
    device: str
    options: dict[str, Any]
    seeds: list[Entry] = field(default_factory=list)
    unranked: list[str] = field(default_factory=list)
    """Each reason why the policy is only a diagnostic."""

    def add(self, given: Mapping[str, Teams], frames: int | None) -> None:
        named = {team: _listed(team, each) for team, each in given.items() if each is not None}
        counts = {len(each) for each in named.values()}
        if not named:
            raise UsageError("Give a policy to score: --good, --adversary or both.")
        if len(counts - {1}) > 1:
            both = " and ".join(f"{len(each)} {team}" for team, each in named.items())
            raise UsageError(f"There are {both} policies. Give as many of each, or only one of either.")
        # One policy beside several seeds is their opponent. Its copies would pass for seeds of its own.
        scored = [team for team, each in named.items() if len(each) == max(counts)]
        # So is a script beside anything else, which it would otherwise turn into a diagnostic.
        scripts = catalog.load_task(self.source).script_names
        own = [team for team in scored if any(policy not in scripts(team) for _, policy in named[team])]
        scored = own or scored
        for team in scored:
            if len({_identity(policy) for _, policy in named[team]}) < max(counts):
                self.unranked.append(f"Its seeds repeat one {team} policy")
        for seed in range(max(counts)):
            self._add(seed, {team: each[seed % len(each)] for team, each in named.items()}, scored, frames)

    def _add(
        self, seed: int, named: dict[str, tuple[str, Team]], scored: list[str], frames: int | None
    ) -> None:
        given = {team: policy for team, (_, policy) in named.items()}
        given = self._opponent(given) | given
        episodes = self.evaluation.final_episodes
        matchup = Matchup(self.source, given[GOOD], given.get(ADVERSARY), episodes, self.device, self.options)
        spec = self._spec(matchup, seed, scored)
        teams: dict[str, Frozen] = {}
        for team, found in matchup.sides.items():
            side = Outside(team, found, named[team][0]) if callable(found) else found
            if isinstance(side, Outside):
                matchup.players[team] = side.player(matchup.simulator)
            if (reason := _why_unranked(matchup.task, team, side, self.device)) and team in scored:
                self.unranked.append(f"{named[team][0]} {reason}")
            teams[team] = Lineup(spec, team, (side,)) if isinstance(side, str) else side
        if frames is None:
            trained = [teams[team] for team in scored]
            frames = max((side.spec.frames for side in trained if isinstance(side, Trained)), default=0)
        final, actions = _self_play(matchup)
        record = Record(
            spec=spec,
            status="finished",
            off_standard=_off_standard(matchup.kind(), spec),
            provenance={library: version(library) for library in ("tom-bench", "torch")},
            outcome=Outcome(frames=frames, final=final),
            checksum=actions,
            tuning=False,
            elsewhere=True,
        )
        self.seeds.append(Entry(record, teams))

    def _opponent(self, given: dict[str, Team]) -> dict[str, Team]:
        """For a team that comes alone: a run's own opponent, or else the script that it is scored against."""
        if len(given) == 2:
            return {}
        kind, ((team, policy),) = catalog.load_task(self.source), given.items()
        if len(layout_of(self.source, **self.options).teams) == 1:
            if team != GOOD:
                raise UsageError(f"{kind.name} is cooperative: it has no adversary.")
            return {}
        other = ADVERSARY if team == GOOD else GOOD
        if isinstance(policy, str | os.PathLike) and policy not in kind.script_names(team):
            return {other: Path(policy)} if Path(policy).expanduser().is_dir() else {other: "random"}
        stated = kind.scores[team].opponent if team in kind.scores else None
        best = kind.scores[other].reference if other in kind.scores else "random"
        return {other: stated if stated in kind.script_names(other) else best}

    def _spec(self, matchup: Matchup, seed: int, scored: list[str]) -> RunSpec:
        task, options = matchup.task, matchup.task.options.model_dump(mode="json")
        unscored = {
            team: TeamSettings(fixed=[CoPlayer(source=side if isinstance(side, str) else ELSEWHERE)])
            for team, side in matchup.sides.items()
            if team not in scored
        }
        return RunSpec(
            task=catalog.describe(matchup.kind).model_copy(update={"options": options}),
            baseline=self.name,
            seed=seed,
            teams=dict.fromkeys(matchup.sides, built_in(ELSEWHERE)),
            frames=task.frames,
            model=task.model,
            schedule="alternating",
            ppo=PPO(),
            evaluation=self.evaluation,
            team_settings=unscored,
        )


def _listed(team: str, given: Teams) -> list[tuple[str, Team]]:
    """Each seed's policy, with what messages call it."""
    found: list[tuple[str, Team]] = []
    for each in given if isinstance(given, list | tuple) else [given]:
        label = str(each) if isinstance(each, str | os.PathLike) else f"Seed {len(found)}"
        if isinstance(loaded := from_file(each), list | tuple):
            found += [(f"{label}[{place}]", policy) for place, policy in enumerate(loaded)]
        else:
            found.append((label, loaded))
    if not 1 <= len(found) <= MOST_SEEDS:
        raise UsageError(f"The {team} team is given {len(found):,} policies. Give from 1 to {MOST_SEEDS}.")
    return found


def _identity(policy: Team) -> object:
    return Path(policy).expanduser().resolve() if isinstance(policy, str | os.PathLike) else id(policy)


def _why_unranked(task: Task, team: str, side: Frozen, device: str) -> str | None:
    if isinstance(side, Outside):
        return screen(task, side, device)
    players = (side.own, *side.guests) if isinstance(side, Lineup) else (side,)
    if any(isinstance(each, str) for each in players):
        return "plays a script, which may read any of the task's state"
    if any(isinstance(each, Trained) and team in choose_mode(each.spec).reads_labels for each in players):
        return "reads what an agent cannot see"
    return None


def _self_play(matchup: Matchup) -> tuple[Metrics, str]:
    """The final metrics, and a hash of every action, which tells policies apart as that of weights would."""
    actions = hashlib.sha256()

    def hashed(played: Episodes) -> Episodes:
        for step, running in played:
            for outputs in step.outputs.values():
                actions.update(outputs[keys.ACTION][running].cpu().numpy().tobytes())
            yield step, running

    rounds = [outcomes(matchup.simulator, hashed(played)) for played in matchup.rounds()]
    columns = {f"{team}/return": [returns[team] for returns, _ in rounds] for team in matchup.sides}
    columns[LENGTH] = [measures[LENGTH] for _, measures in rounds]
    means = {key: float(torch.cat(each)[: matchup.episodes].double().mean()) for key, each in columns.items()}
    return dict(means), actions.hexdigest()[:16]


def _off_standard(standard: Task, spec: RunSpec) -> list[str]:
    usual = standard.options.model_dump(mode="json")
    found = [f"task.{key}={spell(value)}" for key, value in spec.task.options.items() if value != usual[key]]
    episodes = spec.evaluation.final_episodes
    return found + [f"evaluation.final_episodes={episodes}"] * (episodes != Evaluation().final_episodes)
