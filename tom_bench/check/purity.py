"""The engine needs an environment's next state to follow from its own state, actions and key alone."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from tom_bench.check import remedies
from tom_bench.check.comparing import differ, difference
from tom_bench.check.faults import Fault
from tom_bench.check.random_play import RandomPlay
from tom_bench.envs.simulator import Simulator, Transition
from tom_bench.rollout.scripted import RecordedStep, keys_for

# A vectorised sine rounds a tensor's last rows differently, and stiff joints magnify that within one step.
_ROUNDING_ELSEWHERE = 0.05


def _replay(simulator: Simulator, step: RecordedStep) -> Transition:
    return simulator.step(step.state, step.actions, step.keys)


def check_repeatable(simulator: Simulator, trial: RandomPlay) -> Iterator[Fault]:
    """Repeat the trial backwards. What then differs was kept outside the state, or drawn outside the seed."""
    contents = simulator.contents
    late = {name: at for name, at in contents.find_state().items() if name not in simulator.addresses}
    leftovers = contents.read(late)

    def diagnose(subject: str, call: Any, *arguments: Any) -> Fault:
        results = []
        for _ in range(4):
            contents.write(late, leftovers)
            results.append(call(*arguments))
        if any(difference(results[0], result) for result in results[1:]):
            return _unseeded(subject)
        suspects = f" These first appear in a step: {', '.join(late)}." if late else ""
        return Fault(
            "undeclared state",
            f"{subject} depends on earlier calls, through something that is not in the state.{suspects}",
            remedies.for_counter(late[next(iter(late))][-1] if late else "previous"),
        )

    for keys, snapshot in trial.resets[1::-1]:
        if subject := difference(snapshot, simulator.reset(keys)):
            yield diagnose(subject, simulator.reset, keys)
            return
    for step in reversed(trial.steps):
        if subject := difference(step.outcome, _replay(simulator, step)):
            yield diagnose(subject, _replay, simulator, step)
            return
    # A total that a step makes may matter only after more steps than the trial has.
    once = contents.read(late)
    _replay(simulator, trial.steps[0])
    for name, value in contents.read(late).items():
        if value.shape != once[name].shape or differ(value, once[name]):
            problem = f"{name} builds up from step to step, but no reset makes it, so it is not in the state."
            yield Fault("undeclared state", problem, remedies.for_counter(late[name][-1]))
            return
    rebuilt, (keys, snapshot) = Simulator(simulator.task, simulator.batch), trial.resets[0]
    subject = difference(snapshot, rebuilt.reset(keys))
    if subject := subject or difference(trial.steps[0].outcome, _replay(rebuilt, trial.steps[0])):
        yield _unseeded(subject)


def _unseeded(subject: str) -> Fault:
    return Fault(
        "unseeded randomness",
        f"{subject} differs between two calls with the same state, actions and seed.",
        "Draw with torch.rand, randn or randint; read no generator of your own, clock or global variable.",
    )


def check_independent(simulator: Simulator, trial: RandomPlay) -> Iterator[Fault]:
    """Fill the batch with copies of some of its environments, and then of one; no result may change."""
    order, world = torch.arange(simulator.batch), simulator.task.world
    endings = [step for step in trial.steps if step.outcome.done.any()]
    some = trial.steps[:: 1 + len(trial.steps) // 10] + endings[:2] + endings[-2:]
    half, one = order.clamp(min=simulator.batch // 2), torch.ones_like(order)
    for rows, steps in ((half, trial.steps), (one, some)):
        subject = _first_dependence(simulator, trial, steps, rows)
        if subject is None:
            continue
        problem = f"{subject} in one environment depends on the others"
        # Such a task is untraceable, so its batch holds one run, and it plays just as under stock VMAS.
        world.ignores_distance = True
        steps = [step._replace(outcome=_replay(simulator, step)) for step in steps]
        subject = _first_dependence(simulator, trial, steps, rows)
        world.ignores_distance = False
        if subject is None:
            problem += ", as VMAS's world.collides is true if the pair is close in any environment."
            fix = "Use world.is_overlapping or world.get_distance, which answer for each environment."
            yield Fault("environments interact", problem, fix, fatal=False)
            continue
        yield Fault(
            "environments interact",
            f"{subject} in one environment depends on the others, or on its place among them.",
            "Never reduce or index across dimension 0: give every sum, mean, min and any a `dim`.",
        )
        return


def _first_dependence(
    simulator: Simulator, trial: RandomPlay, steps: list[RecordedStep], rows: Tensor
) -> str | None:
    def regrouped(tensors: Any) -> Any:
        return tree_map(lambda tensor: tensor[rows], tensors)

    def in_place(tensors: Any) -> Any:
        return tree_map(lambda tensor: tensor[rows == torch.arange(len(rows))], tensors)

    # Untraced, random numbers come from the batch's one generator: only steps without any count.
    for keys, snapshot in [] if simulator.untraceable else trial.resets[:2]:
        if subject := difference(regrouped(snapshot), simulator.reset(keys[rows])):
            return subject
    for step in steps:
        outcome = simulator.step(*regrouped((step.state, step.actions, step.keys)))
        subject = difference(in_place(step.outcome), in_place(outcome))
        subject = subject or difference(regrouped(step.outcome), outcome, _ROUNDING_ELSEWHERE)
        if subject and not (simulator.untraceable and _draws(simulator, step)):
            return subject
    return None


def _draws(simulator: Simulator, step: RecordedStep) -> bool:
    outcomes = (simulator.step(step.state, step.actions, keys_for(simulator, "other", i)) for i in range(4))
    return any(difference(step.outcome, outcome) for outcome in outcomes)
