"""`record`: whole episodes as a TensorDict."""

from pathlib import Path
from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from torch import Tensor

from tom_bench import keys
from tom_bench.config.settings import Evaluation
from tom_bench.envs.torchrl_env import ACTION_MASK
from tom_bench.errors import UsageError
from tom_bench.evaluation.matchup import Matchup, Team
from tom_bench.rollout.episodes import Step

MASK = "mask"
EPISODES = Evaluation().episodes
MOST_BYTES = 2**31


def record(
    task: str | Path,
    good: Team,
    adversary: Team | None = None,
    *,
    episodes: int = EPISODES,
    device: str = "cpu",
    **options: Any,
) -> TensorDictBase:
    """The episodes that `play` would average, as a TensorDict of shape [episodes, max_steps] on the CPU.

    It is laid out like a TorchRL rollout, with `truth` and `minds_2`, `minds_3`... beside the teams. After an
    episode's end, `mask` is false and everything is zero. More than `MOST_BYTES` is refused.
    """
    matchup = Matchup(task, good, adversary, episodes, device, options)
    batch, steps = matchup.simulator.batch, matchup.simulator.layout.max_steps
    recorded = None
    for number, played in enumerate(matchup.rounds()):
        first = number * batch
        for time, (step, running) in enumerate(played):
            frame, rows = _frame(step).cpu(), running[: matchup.episodes - first].nonzero().squeeze(1).cpu()
            if recorded is None:
                recorded = _blank(frame[0], matchup.episodes, steps)
            recorded[:, time][first + rows] = frame[rows]
    assert recorded is not None
    return recorded


def _frame(step: Step) -> TensorDictBase:
    """One step, of shape [batch]."""
    snapshot, effect = step.before.snapshot, step.effect
    batch = effect.done.shape
    frame = TensorDict(
        {MASK: torch.ones_like(effect.done), keys.TRUTH: snapshot.truth} | snapshot.minds, batch
    )
    ends = {keys.DONE: effect.done, keys.TERMINATED: effect.terminated}
    ends["truncated"] = effect.done & ~effect.terminated
    frame["next"] = TensorDict({key: value.unsqueeze(-1) for key, value in ends.items()}, batch)
    for team, observation in snapshot.observation.items():
        own = {key: value for key, value in step.outputs[team].items() if isinstance(value, Tensor)}
        own[keys.OBSERVATION] = observation
        if team in snapshot.legal:
            own[ACTION_MASK] = snapshot.legal[team]
        following = {
            keys.OBSERVATION: step.after.snapshot.observation[team],
            keys.REWARD: effect.reward[team].unsqueeze(-1),
        }
        frame[team] = TensorDict(own, observation.shape[:2])
        frame["next", team] = TensorDict(following, observation.shape[:2])
    return frame


def _blank(frame: TensorDictBase, episodes: int, steps: int) -> TensorDictBase:
    each = frame.bytes() * steps
    if each * episodes > MOST_BYTES:
        raise UsageError(
            f"episodes={episodes} would take {each * episodes / 2**30:,.1f} GiB, and a recording is limited "
            f"to {MOST_BYTES / 2**30:g} GiB. At most {MOST_BYTES // each:,} of these episodes fit."
        )
    recorded = frame.expand(episodes, steps).clone().zero_()
    return recorded.refine_names(None, "time")
