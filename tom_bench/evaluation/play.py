"""`play`: any teams against each other, on the protocol's episodes."""

import os
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from tom_bench.config.settings import Evaluation
from tom_bench.errors import UsageError
from tom_bench.evaluation.behaviour import LENGTH, number, outcomes
from tom_bench.evaluation.matchup import Matchup, Team
from tom_bench.rendering.animation import film
from tom_bench.rendering.drawing import SIGNATURE
from tom_bench.rollout.players import PolicyPlayer

EPISODES = Evaluation().final_episodes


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
    """Means over the first `episodes`. A team is a script's name, a run's folder, a function or a module.

    A run that plays `good` meets its own adversary by default, and brings its task's options, which `options`
    may change wherever its networks still fit.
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
    if gif is not None:
        _check_gif(gif := Path(gif).expanduser())
    matchup = Matchup(source, good, adversary, episodes, device, options)
    rounds = [outcomes(matchup.simulator, played) for played in matchup.rounds()]
    returns, measures = (
        {name: torch.cat([each[name] for each in column])[:episodes].double() for name in column[0]}
        for column in zip(*rounds, strict=True)
    )
    if gif is not None:
        film(matchup.task, next(matchup.rounds()), gif)
    return {
        "task": matchup.task.name,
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
            for team, player in matchup.players.items()
            if (
                player.policy.reads_labels
                if isinstance(player, PolicyPlayer)
                else getattr(player, "labels", None)
            )
        ],
        "trained_with": matchup.trained_with(),
    }
