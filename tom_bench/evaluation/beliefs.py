"""How good beliefs are: first-order ones against the truth, and second-order ones against the others' own."""

from collections import defaultdict

import torch
from torch import Tensor

from tom_bench import keys
from tom_bench.envs.beliefs import Belief, BeliefSpace
from tom_bench.evaluation.behaviour import number
from tom_bench.rollout.players import Tensors
from tom_bench.store.formats import BeliefCurves, Metrics

CALIBRATION_BINS = 10


class Means:
    """Weighted means that are gathered a step at a time, for each of the runs that share a batch."""

    def __init__(self, runs: int) -> None:
        self.runs = runs
        self._sums: dict[str, list[Tensor]] = defaultdict(list)

    def add(self, name: str, value: Tensor, counted: Tensor) -> None:
        """`value` is [batch, ...], and `counted` is a mask that broadcasts to it."""
        total = torch.where(counted, value, 0).unflatten(0, (self.runs, -1))
        count = counted.unflatten(0, (self.runs, -1))
        others = list(range(1, total.dim()))
        self.add_sums(name, total.sum(others), count.sum(others) * (total.numel() / count.numel()))

    def add_sums(self, name: str, total: Tensor, count: Tensor) -> None:
        self._sums[name].append(torch.stack([total, count], 1))

    def _table(self, run: int) -> Tensors:
        return {name: torch.stack([row[run] for row in rows]).cpu() for name, rows in self._sums.items()}

    def by_step(self, run: int) -> dict[str, list[float | None]]:
        """Steps that none of the run's episodes reached are left off the end."""
        reached = {name: sums[sums[:, 1] > 0] for name, sums in self._table(run).items()}
        return {name: list(map(number, (s[:, 0] / s[:, 1]).tolist())) for name, s in reached.items()}

    def overall(self, run: int) -> Metrics:
        return {name: number(sums[:, 0].sum() / sums[:, 1].sum()) for name, sums in self._table(run).items()}


def miscalibration(
    kind: type[Belief], belief: Tensor, truth: Tensor, counted: Tensor
) -> tuple[Tensor, Tensor]:
    """The numerator and denominator, each [runs], of the expected calibration error of the best guess.

    `belief` is [runs, envs, agents, size], and `counted` is [runs, envs].
    """
    if kind.kind == "binary":
        confidence, right = torch.maximum(belief, 1 - belief), ((belief > 0.5) == (truth > 0.5)).float()
    else:
        confidence, right = belief.amax(-1), kind.correct(belief, truth)  # type: ignore[assignment]
    counted = counted.view(*counted.shape, *[1] * (confidence.dim() - 2)).expand_as(confidence)
    confidence = torch.where(counted, confidence, 0)
    bins = (confidence * CALIBRATION_BINS).long().clamp(0, CALIBRATION_BINS - 1).flatten(1)
    gaps = belief.new_zeros(len(belief), CALIBRATION_BINS)
    gaps.scatter_add_(1, bins, torch.where(counted, confidence - right, 0).flatten(1))
    return gaps.abs().sum(1), counted.flatten(1).sum(1)


class FirstOrderMeter:
    """One team's beliefs against the truth, by step of the episode."""

    def __init__(self, space: BeliefSpace, runs: int) -> None:
        self.space, self.runs = space, runs
        self.means = {name: Means(runs) for name in space.parts}

    def watch(self, outputs: Tensors, truth: Tensor, running: Tensor) -> None:
        counted = running.unsqueeze(1)
        for name, (kind, at) in self.space.parts.items():
            means, real = self.means[name], truth[:, None, at]
            belief, loss = (
                outputs[keys.BELIEF][..., at],
                kind.loss(outputs[keys.BELIEF_LOGITS][..., at], real),
            )
            if (right := kind.correct(belief, real)) is None:
                means.add("squared_error", loss, counted)
                continue
            means.add("accuracy", right, counted)
            means.add("log_loss", loss, counted)
            by_run = (value.unflatten(0, (self.runs, -1)) for value in (belief, real, running))
            means.add_sums("calibration_error", *miscalibration(kind, *by_run))

    def curves(self, run: int) -> dict[str, BeliefCurves]:
        return {
            name: BeliefCurves(kind=kind.kind, by_step=self.means[name].by_step(run))
            for name, (kind, _) in self.space.parts.items()
        }


def second_order_errors(
    space: BeliefSpace,
    outputs: dict[str, Tensors],
    team: str,
    truth: Tensor,
    running: Tensor,
    means: Means,
    characters: Tensor | None = None,
) -> None:
    """Add one step's errors of `team` about everyone but the agent who predicts. All teams have beliefs.

    `characters`, [batch, characters, size], are the minds of a task's scripted characters, whose rows follow
    the learners'. The error is Eq. 8's less the entropy of the belief that is predicted, so a perfect
    prediction has none.
    """
    own, held = outputs[team], torch.cat([each[keys.BELIEF] for each in outputs.values()], 1)
    agents = own[keys.BELIEF].shape[1]
    first = 0 if team == next(iter(outputs)) else held.shape[1] - agents
    if characters is not None:
        held = torch.cat([held, characters], 1)
    if keys.SECOND_ORDER_LOGITS in own:
        # A user's own head may have rows for the learners alone.
        held = held[:, : own[keys.SECOND_ORDER_LOGITS].shape[-1] // space.size]
    held, everyone = _batch_innermost(held).unsqueeze(1), held.shape[1]
    index = torch.arange(everyone, device=held.device)
    others = running.view(-1, 1, 1) & (index != index[first : first + agents, None])
    cases = {"": others}
    if (accuracy := space.accuracy(held, truth[:, None, None])) is not None:
        cases["_false_belief"] = others & (accuracy < 1)

    predictions = {"egocentric_error": own[keys.BELIEF_LOGITS].unsqueeze(2)}
    if keys.SECOND_ORDER_LOGITS in own:
        predictions = {"error": own[keys.SECOND_ORDER_LOGITS].unflatten(-1, (everyone, -1))} | predictions
    entropy = space.entropy(held)
    errors = {
        name: space.loss(_batch_innermost(logits), held) - entropy for name, logits in predictions.items()
    }
    for case, counted in cases.items():
        for name, error in errors.items():
            means.add(name + case, error, counted)


def _batch_innermost(value: Tensor) -> Tensor:
    """The same values with the batch innermost in memory, so that sums over a few numbers vectorise."""
    return value.movedim(0, -1).contiguous().movedim(-1, 0)
