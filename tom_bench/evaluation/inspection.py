"""The measures of behaviour and beliefs, all from one sample of self-play."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from tom_bench import keys
from tom_bench.evaluation.behaviour import LENGTH, number, outcomes
from tom_bench.evaluation.beliefs import FirstOrderMeter, Means, second_order_errors
from tom_bench.evaluation.interventions import OVERWRITES
from tom_bench.evaluation.matches import SAMPLE, Frozen, MatchRunner, Pairing, chunks
from tom_bench.evaluation.probe import leak, stride
from tom_bench.rollout.episodes import Episodes, Step
from tom_bench.rollout.orders import exact_beliefs


class _Watcher:
    """Watches the teams that have beliefs, in all the runs on a runner."""

    def __init__(self, runner: MatchRunner, players: dict[str, Any], intervene: bool) -> None:
        self.layout, self.runs, self.intervene = runner.simulator.layout, runner.slots // SAMPLE, intervene
        self.everyone = len(players)
        self.players = {
            team: player
            for team, player in players.items()
            if hasattr(player, "policy") and {keys.BELIEF, keys.BELIEF_LOGITS} <= set(player.policy.out_keys)
        }
        self.first_order = {team: FirstOrderMeter(self.layout.beliefs, self.runs) for team in self.players}
        self.second_order = {team: Means(self.runs) for team in self.players}
        self.action_changes = {team: Means(self.runs) for team in self.players}
        self.samples: dict[str, list[tuple[Tensor, ...]]] = {team: [] for team in self.players}

    def watching(self, played: Episodes) -> Episodes:
        for count, (step, running) in enumerate(played):
            for team in self.players:
                self._watch(team, step, running)
                own = step.outputs[team]
                if keys.RESIDUAL in own and count % stride(self.layout.max_steps) == 0:
                    self.samples[team].append((own[keys.RESIDUAL], own[keys.BELIEF], running))
            yield step, running

    def _watch(self, team: str, step: Step, running: Tensor) -> None:
        truth = step.before.snapshot.truth
        self.first_order[team].watch(step.outputs[team], truth, running)
        if len(self.players) == self.everyone:
            means = self.second_order[team]
            characters = exact_beliefs(self.layout, truth, step.before.snapshot.minds).get(2)
            second_order_errors(self.layout.beliefs, step.outputs, team, truth, running, means, characters)
        if self.intervene:
            for name, change in self.players[team].action_changes(step).items():
                self.action_changes[team].add(f"action_change_{name}", change, running.unsqueeze(1))

    def _leak(self, team: str, run: int) -> float | None:
        residual, belief, running = (
            torch.stack([value.chunk(self.runs)[run] for value in column])
            for column in zip(*self.samples[team], strict=True)
        )
        episode = running.nonzero()[:, 1].repeat_interleave(belief.shape[2])
        return leak(residual[running].flatten(0, 1), belief[running].flatten(0, 1), episode)

    def measures(self, run: int) -> dict[str, Any]:
        def overall(means: dict[str, Means]) -> dict[str, Any]:
            return {team: found for team, each in means.items() if (found := each.overall(run))}

        return {
            "beliefs": {team: meter.curves(run) for team, meter in self.first_order.items()},
            "second_order": overall(self.second_order),
            "probe": {team: {"leak": self._leak(team, run)} for team, kept in self.samples.items() if kept},
            "interventions": overall(self.action_changes),
        }


def inspect(
    runner: MatchRunner, runs: Sequence[dict[str, Frozen]], intervene: bool = True
) -> list[dict[str, Any]]:
    """For each of these runs, which share an architecture: the fields of `Analysis` that self-play fills."""
    found: list[dict[str, Any]] = []
    untouched = []
    for chunk in chunks(runs, runner.slots // SAMPLE):
        pairings = [Pairing(teams, range(SAMPLE)) for teams in chunk]
        players, played = runner.play([(pairing, block) for pairing in pairings for block in pairing.blocks])
        watcher = _Watcher(runner, players, intervene)
        returns, measures = outcomes(runner.simulator, watcher.watching(played))
        del measures[LENGTH]
        means = {name: value.view(watcher.runs, -1).nanmean(1).tolist() for name, value in measures.items()}
        by_block = {
            team: value.view(watcher.runs, SAMPLE, -1).mean(2).tolist() for team, value in returns.items()
        }
        for run in range(len(chunk)):
            behaviour = {name: number(values[run]) for name, values in means.items()}
            found.append({"behaviour": behaviour} | watcher.measures(run))
            untouched.append({team: blocks[run] for team, blocks in by_block.items()})

    # An untraceable task repeats its episodes only if the whole batch is laid out as it was.
    blocks = range(SAMPLE if runner.simulator.untraceable else SAMPLE // 2)
    cases = [
        (run, team, name)
        for run, each in enumerate(found)
        for team in each["interventions"]
        for name in OVERWRITES
    ]
    earned = runner.returns([Pairing(runs[run], blocks, {team: name}) for run, team, name in cases])
    for (run, team, name), overwritten in zip(cases, earned, strict=True):
        change = overwritten[team] - fmean(untouched[run][team][: len(blocks)])
        found[run]["interventions"][team][f"return_change_{name}"] = number(change)
    return found
