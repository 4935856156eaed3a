"""A short trial of a policy that was trained elsewhere: whether it plays, and whether it may be ranked."""

import torch
from torch import Tensor

from tom_bench import keys
from tom_bench.envs.simulator import Simulator, Snapshot
from tom_bench.envs.task import Task
from tom_bench.evaluation.matches import OneEpisode
from tom_bench.rollout.episodes import EpisodeLoop, Step, evaluation_keys, first_episodes
from tom_bench.rollout.module_player import labels_read
from tom_bench.rollout.outside import Outside, PolicyError
from tom_bench.rollout.players import ScriptPlayer

_BATCHES = (7, 251)
"""A policy must play any number of episodes at once. These are primes, so that a wrong shape stands out."""


def screen(task: Task, side: Outside, device: str) -> str | None:
    """Why `side` is a diagnostic, if it is one. Raises `PolicyError` if it cannot play a random opponent."""
    for batch in _BATCHES:
        simulator = OneEpisode(task, batch, device)
        players = {team: ScriptPlayer(simulator, team, "random") for team in simulator.teams}
        everyone = {**players, side.team: side.player(simulator)}
        episodes = evaluation_keys(0, batch, 1, device)
        played = list(first_episodes(EpisodeLoop(simulator, traced=False), everyone, episodes))
    if labels := labels_read(side.module, simulator.layout):
        return f"reads the label {min(labels)!r}"
    agents = simulator.layout.teams[side.team].agents
    if agents == 1:
        return None
    actions = _replayed(simulator, side, played)
    if not torch.allclose(actions, _replayed(simulator, side, played)):
        return (
            "does not repeat its actions, so nothing shows that each agent acts on its own row. Draw from "
            "torch's or NumPy's global generator, and keep state in `memory`"
        )
    if not all(_acts_alone(simulator, side, played, seat, actions) for seat in range(agents)):
        return "lets an agent read a teammate's row of the observations or the mask"
    return None


def _acts_alone(
    simulator: Simulator, side: Outside, played: list[tuple[Step, Tensor]], seat: int, actions: Tensor
) -> bool:
    try:
        changed = _replayed(simulator, side, played, seat)
    except PolicyError:  # Rows from different episodes can only upset a policy that sets them side by side.
        return False
    return torch.allclose(actions[:, seat], changed[:, seat], atol=1e-4)


def _replayed(
    simulator: Simulator, side: Outside, played: list[tuple[Step, Tensor]], seat: int | None = None
) -> Tensor:
    """[steps played, agents, ...]: the actions. With a `seat`, its teammates are shown other episodes."""
    player = side.player(simulator)
    memory, actions = player.blank_memory(simulator.batch), []
    for number, (step, running) in enumerate(played):
        snapshot, is_init, _ = step.before
        shown = snapshot if seat is None else _with_other_teammates(snapshot, side.team, seat)
        outputs, memory = player.act(shown, is_init, memory, evaluation_keys(number, 1, 1, simulator.device))
        actions.append(outputs[keys.ACTION][running].float())
    return torch.cat(actions)


def _with_other_teammates(snapshot: Snapshot, team: str, seat: int) -> Snapshot:
    def swapped(by_team: dict[str, Tensor]) -> dict[str, Tensor]:
        if team not in by_team:
            return by_team
        rows = by_team[team].roll(1, 0)
        rows[:, seat] = by_team[team][:, seat]
        return by_team | {team: rows}

    return snapshot._replace(observation=swapped(snapshot.observation), legal=swapped(snapshot.legal))
