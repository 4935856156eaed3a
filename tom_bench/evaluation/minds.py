"""The measure that needs no reward: how often each order of belief agrees with the task's exact minds."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, cast

import torch
from torch import Tensor

from tom_bench import keys
from tom_bench.algorithms.policy import Policy
from tom_bench.envs.beliefs import BeliefSpace
from tom_bench.envs.simulator import Layout
from tom_bench.envs.task import Chain
from tom_bench.evaluation.behaviour import number
from tom_bench.evaluation.matches import SAMPLE, Frozen, MatchRunner, Pairing, architecture
from tom_bench.evaluation.probe import probe, stride
from tom_bench.rollout.episodes import Step
from tom_bench.rollout.orders import Orders, exact_beliefs, held_beliefs
from tom_bench.rollout.saved import Trained
from tom_bench.store.formats import MindAccuracy

Teams = Mapping[str, Frozen]
Accuracies = dict[str, dict[int, MindAccuracy]]


def best_guesses(space: BeliefSpace, belief: Tensor) -> tuple[Tensor, Tensor]:
    """[..., size] -> [..., guesses]: the likeliest class of each categorical belief, and each binary fact.

    With them come their [guesses] weights, under which every belief counts alike however many facts it has.
    """
    guesses = [
        belief[..., at].argmax(-1, keepdim=True) if kind.kind == "categorical" else belief[..., at] > 0.5
        for kind, at in space.parts.values()
        if kind.kind != "continuous"
    ]
    weights = [belief.new_full(each.shape[-1:], 1 / each.shape[-1]) for each in guesses]
    return torch.cat([each.long() for each in guesses], -1), torch.cat(weights)


def subjects(layout: Layout, exact: Orders, order: int) -> Tensor:
    """[batch, chains, size]: what each mind of this order would hold if it were right.

    Sally's belief is about the world. What Anne thinks that Sally thinks is about Sally's belief. Where the
    task does not give that one, the next mind along the chain stands in for it, and at last the world.
    """
    known: dict[Chain, Tensor] = {(): exact[1][:, 0]}
    for lower, chains in layout.minds.items():
        known |= dict(zip(chains, exact[lower].unbind(1), strict=True))
    tails = ([chain[start:] for start in range(1, order)] for chain in layout.minds[order])
    return torch.stack([next(known[tail] for tail in each if tail in known) for each in tails], 1)


def accuracy(layout: Layout, order: int, held: Tensor, exact: Orders, probed: bool) -> MindAccuracy:
    """Of `held`, [samples, rows, size], against the same samples' `exact` beliefs."""
    space = layout.beliefs
    answers, weights = best_guesses(space, exact[order])
    right = best_guesses(space, held)[0] == answers

    def among(counted: Tensor) -> float | None:
        return number((weights * (right & counted)).sum() / (weights * counted).sum())

    overall = among(torch.ones_like(right))
    if order == 1:
        return MindAccuracy(probed=probed, overall=overall)
    true = best_guesses(space, subjects(layout, exact, order))[0] == answers
    return MindAccuracy(probed=probed, overall=overall, true_belief=among(true), false_belief=among(~true))


def hidden_state(step: Step, team: str, actor_inputs: Mapping[str, int]) -> Tensor:
    """[batch, agents, size]: each agent's memory after the step or, if it has none, what its actor read."""
    snapshot = step.before.snapshot
    observation = snapshot.observation[team]
    labels = {keys.TRUTH: snapshot.truth} | snapshot.minds
    inputs = {key: label.unsqueeze(1).expand(*observation.shape[:2], -1) for key, label in labels.items()}
    inputs |= {keys.OBSERVATION: observation} | step.outputs[team]
    parts = list(step.after.memory[team].values()) or [inputs[key] for key in actor_inputs if key in inputs]
    return torch.cat([part.reshape(*observation.shape[:2], -1).float() for part in parts], -1)


class MindMeter:
    """Gathers one team's samples, one for each agent and step, and then scores every order."""

    def __init__(self, layout: Layout, team: str) -> None:
        self.layout, self.agents = layout, layout.teams[team].agents
        self.exact: dict[int, list[Tensor]] = defaultdict(list)
        self.held: dict[int, list[Tensor]] = defaultdict(list)
        self.hidden: list[Tensor] = []
        self.episodes: list[Tensor] = []

    def add(self, exact: Orders, held: Orders, hidden: Tensor, counted: Tensor) -> None:
        """One step of the episodes whose numbers in the batch are `counted`."""
        for_each_agent = counted.repeat_interleave(self.agents)
        self.episodes.append(for_each_agent)
        for order, value in exact.items():
            self.exact[order].append(value[for_each_agent])
        for order, value in held.items():
            self.held[order].append(value[counted].flatten(0, 1))
        if len(held) < len(exact):
            self.hidden.append(hidden[counted].flatten(0, 1))

    def accuracies(self) -> dict[int, MindAccuracy]:
        exact = {order: torch.cat(steps) for order, steps in self.exact.items()}
        found = {
            order: accuracy(self.layout, order, torch.cat(steps), exact, probed=False)
            for order, steps in self.held.items()
        }
        headless = [order for order in exact if order not in found]
        targets = [exact[order].flatten(1) for order in headless]
        if headless and (probed := probe(torch.cat(self.hidden), targets, torch.cat(self.episodes))):
            held_out, predictions = probed
            exact = {order: value[held_out] for order, value in exact.items()}
            for order, predicted in zip(headless, predictions, strict=True):
                held = predicted.view(exact[order].shape)
                found[order] = accuracy(self.layout, order, held, exact, probed=True)
        return dict(sorted(found.items()))


def mind_accuracies(runner: MatchRunner, teams: Teams) -> Accuracies:
    """By team and order, in one run's self-play. Empty if the task has only continuous beliefs."""
    layout = runner.simulator.layout
    if all(kind.kind == "continuous" for kind, _ in layout.beliefs.parts.values()):
        return {}
    players, played = runner.play([(Pairing(teams, range(SAMPLE)), block) for block in range(SAMPLE)])
    meters = {team: MindMeter(layout, team) for team, side in teams.items() if isinstance(side, Trained)}
    for count, (step, running) in enumerate(played):
        if count % stride(layout.max_steps):
            continue
        # A runner with more slots than this fills the rest with copies of the last block.
        counted = running[: SAMPLE * runner.block].nonzero().squeeze(1)
        exact = exact_beliefs(layout, step.before.snapshot.truth, step.before.snapshot.minds)
        for team, meter in meters.items():
            hidden = hidden_state(step, team, cast(Any, players[team]).policy.method.actor_inputs)
            meter.add(exact, held_beliefs(layout, step.outputs[team]), hidden, counted)
    return {team: meter.accuracies() for team, meter in meters.items()}


class MindReader:
    """`mind_accuracies`, with a control beside each probed one: the same probe on untrained networks.

    A recurrent network holds its last few observations even before training, and a probe can work out much
    of a mind from those.
    """

    def __init__(self, runner: MatchRunner) -> None:
        self.runner = runner
        self._controls: dict[tuple[str, ...], Accuracies] = {}

    def _untrained(self, side: Trained) -> Trained:
        # One seed serves every run, so that the control is measured once for each architecture.
        spec = side.spec.model_copy(update={"seed": 0})
        return Trained(
            spec, side.team, Policy.for_runs([spec], side.team, self.runner.simulator.layout).weights(0)
        )

    def _control(self, teams: Teams) -> Accuracies:
        shape = tuple(map(architecture, teams.values()))
        if shape not in self._controls:
            learners = {
                team: self._untrained(side) for team, side in teams.items() if isinstance(side, Trained)
            }
            self._controls[shape] = mind_accuracies(self.runner, {**teams, **learners})
        return self._controls[shape]

    def read(self, teams: Teams) -> Accuracies:
        found = mind_accuracies(self.runner, teams)
        for team, orders in found.items():
            for order, each in orders.items():
                each.untrained = self._control(teams)[team].get(order) if each.probed else None
        return found
