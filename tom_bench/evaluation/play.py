"""`play`: any teams against each other, on the protocol's episodes."""

import os
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from tom_bench import catalog, keys
from tom_bench.config.settings import ADVERSARY, GOOD, Evaluation
from tom_bench.envs.simulator import Simulator
from tom_bench.envs.task import Task
from tom_bench.errors import UsageError, unknown
from tom_bench.evaluation.behaviour import LENGTH, number, outcomes
from tom_bench.evaluation.matches import LARGEST_BLOCK, SAMPLE, OneEpisode
from tom_bench.rendering.animation import film
from tom_bench.rendering.drawing import SIGNATURE
from tom_bench.rollout.episodes import EpisodeLoop, Episodes, evaluation_keys, first_episodes
from tom_bench.rollout.module_player import Module, ModulePlayer
from tom_bench.rollout.players import Player, PolicyPlayer, ScriptPlayer
from tom_bench.rollout.saved import Trained, check_unchanged, finished_spec, read_teams

Team = str | Path | Module
EPISODES = Evaluation().final_episodes
MOST_EPISODES = 2**22


def _resolve(kind: type[Task], team: str, given: Team) -> Trained | str | Module:
    if not isinstance(given, str | Path) or given in kind.script_names(team):
        return given  # type: ignore[return-value]
    folder = Path(given).expanduser()
    if isinstance(given, str) and os.sep not in given and not folder.is_dir():
        raise unknown(f"{team} script", given, kind.script_names(team))
    spec = finished_spec(folder)
    check_unchanged(spec.task, kind, "task")
    return read_teams(folder, spec)[team]


def _agreed_task(kind: type[Task], options: dict[str, Any], sides: list[Any]) -> Task:
    """The task as the runs among `sides` were trained on it, which `options` must not contradict."""
    trained = [side for side in sides if isinstance(side, Trained)]
    task = kind(**(trained[0].spec.task.options if trained else {}) | options)
    for side in trained:
        for key, value in kind.Options.parse(side.spec.task.options):
            if value != (asked := getattr(task.options, key)):
                raise UsageError(
                    f"The {side.team} run was trained with task.{key}={value}, not task.{key}={asked}."
                )
    return task


def _player(simulator: Simulator, team: str, side: Trained | str | Module) -> Player:
    if isinstance(side, Trained):
        return PolicyPlayer(side.policy(simulator.layout, simulator.device))
    return (
        ScriptPlayer(simulator, team, side) if isinstance(side, str) else ModulePlayer(simulator, team, side)
    )


def _check_gif(path: Path) -> None:
    if path.suffix.lower() != ".gif":
        raise UsageError(f"{path} must end in .gif.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise UsageError(f"Cannot write {path}: {path.parent} is not a writable folder.")
    if path.exists():
        try:
            with Image.open(path) as image:
                ours = image.info.get("comment") == SIGNATURE
        except OSError:
            ours = False
        if not ours:
            raise UsageError(f"{path} exists, and tom-bench did not draw it. Choose another name.")


def play(
    task: str | Path,
    good: Team,
    adversary: Team | None = None,
    *,
    episodes: int = EPISODES,
    gif: str | Path | None = None,
    device: str = "cpu",
    **options: Any,
) -> dict[str, Any]:
    """Means over the first `episodes`. A team is a script's name, a run's folder or a TensorDict module.

    A run that plays `good` meets its own adversary by default, and brings its task's `options`.
    """
    return play_with(task, good, adversary, episodes, gif, device, options)


def play_with(
    source: str | Path,
    good: Team,
    adversary: Team | None,
    episodes: int,
    gif: str | Path | None,
    device: str,
    options: dict[str, Any],
) -> dict[str, Any]:
    """`play`, for task options whose names may be any at all."""
    if not 1 <= episodes <= MOST_EPISODES:
        raise UsageError(f"episodes={episodes}: give a number from 1 to {MOST_EPISODES:,}.")
    if gif is not None:
        _check_gif(gif := Path(gif).expanduser())
    kind = catalog.load_task(str(source))
    sides = {GOOD: _resolve(kind, GOOD, good)}
    if adversary is not None and len(Simulator(_agreed_task(kind, options, [sides[GOOD]]), 1).teams) == 1:
        raise UsageError(f"{kind.name} is cooperative: it has no adversary.")
    if adversary is not None:
        sides[ADVERSARY] = _resolve(kind, ADVERSARY, adversary)
    task = _agreed_task(kind, options, list(sides.values()))
    simulator = OneEpisode(task, min(episodes, SAMPLE * LARGEST_BLOCK), device)
    if ADVERSARY in simulator.teams and adversary is None:
        if not isinstance(sides[GOOD], Trained):
            scripts = ", ".join(kind.script_names(ADVERSARY))
            raise UsageError(f"{kind.name} needs an adversary: a run's folder, or one of {scripts}.")
        sides[ADVERSARY] = _resolve(kind, ADVERSARY, good)
    loop = EpisodeLoop(simulator)
    players = {team: _player(simulator, team, side) for team, side in sides.items()}

    def played(first: int) -> Episodes:
        return first_episodes(loop, players, evaluation_keys(first, simulator.batch, 1, device))

    rounds = [outcomes(simulator, played(first)) for first in range(0, episodes, simulator.batch)]
    returns, measures = (
        {name: torch.cat([each[name] for each in column])[:episodes].double() for name in column[0]}
        for column in zip(*rounds, strict=True)
    )
    if gif is not None:
        film(task, played(0), gif)
    return {
        "task": kind.name,
        "episodes": episodes,
        "return": {team: number(value.mean()) for team, value in returns.items()},
        "standard_error": {
            team: number(value.std() / episodes**0.5) if episodes > 1 else None
            for team, value in returns.items()
        },
        LENGTH: number(measures.pop(LENGTH).mean()),
        "behaviour": {name: number(value.nanmean()) for name, value in measures.items()},
        "given_labels": [
            team
            for team, player in players.items()
            if isinstance(player, PolicyPlayer) and keys.TRUTH in player.policy.in_keys
        ],
    }
