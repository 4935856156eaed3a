"""The trial's detectors: what a policy sees, what state it keeps, and what a trace of it would freeze."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from tom_bench import keys
from tom_bench.algorithms.policy import Policy
from tom_bench.errors import UsageError
from tom_bench.models.base import Model
from tom_bench.rollout.players import PolicyPlayer, Tensors
from tom_bench.tracing.attributes import Fingerprint, code_of, walk
from tom_bench.tracing.detectors import Untraceable, why_untraceable
from tom_bench.tracing.randomness import seeded
from tom_bench.tracing.saved_attributes import SavedAttributes
from tom_bench.tracing.watchers import NoWritesTo


def as_written(path: str) -> str:
    """A path from `Policy.trained`, as the user's own code spells it."""
    for owner in ("policy.method.", "algorithm."):
        if path.startswith(owner) and ".body.model." not in path:
            return f"self.{path.removeprefix(owner)}"
    return "self." + path.rpartition(".body.model.")[2].removeprefix("policy.")


def watched(policy: Policy, function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, raising `Untraceable` if it does anything that a trace of it would not repeat."""

    def call(*arguments: Any) -> Any:
        state, results = Fingerprint({"": policy.trained}), []

        def work() -> None:
            with NoWritesTo(value for _, value, _ in state.values if isinstance(value, Tensor)):
                results.append(function(*arguments))

        if reason := why_untraceable(work):
            raise Untraceable(reason)
        if path := state.changed():
            raise Untraceable(f"it keeps state in `{as_written(path)}`")
        return results[0]

    return call


@contextmanager
def storable_state(policy: Policy, name: str) -> Iterator[None]:
    """Refuse code that, inside, changes what a checkpoint cannot hold or the optimiser cannot see."""
    trained = policy.trained
    parameters, modules = set(trained.parameters()), set(trained.modules())
    shared = Fingerprint(code_of(trained), into_code=True)
    for path, value, _ in shared.values:
        if isinstance(value, Tensor) and value.requires_grad:
            raise UsageError(
                f"{name} keeps the weights `{path}` outside itself. Make them in `build`, on `self`."
            )
    left_out = SavedAttributes(trained).unstorable()
    # A checkpoint holds the registered modules and tensors, also where a function refers to them.
    unstored = Fingerprint(left_out, skipped=[*modules, *parameters])
    yield
    if changed := shared.changed():
        raise UsageError(
            f"{name} changes `{changed}`, which all runs and teams in a process would share, and which no "
            "checkpoint holds. Keep it on `self`, starting in `build`."
        )
    now = SavedAttributes(trained).unstorable()
    replaced = (path for path, value in now.items() if left_out.get(path) is not value)
    if changed := unstored.changed() or next(replaced, None):
        raise UsageError(
            f"{name} changes `{as_written(changed)}`, which a checkpoint cannot hold. Keep state in tensors, "
            "numbers, arrays, containers and classes of your own. The engine optimises every parameter."
        )
    for path, value, _ in walk({"": trained}):
        new_weight = isinstance(value, nn.Parameter) and value not in parameters
        if new_weight or (isinstance(value, nn.Module) and value not in modules):
            raise UsageError(f"{name} makes `{as_written(path)}` while it trains. Make it in `build`.")


def excess_sight(policy: Policy, frames: Tensors) -> str | None:
    """What the policy reads that an agent cannot see, if anything. A model that does is refused."""
    with torch.no_grad(), policy.acting():
        for model in (each for each in policy.modules() if isinstance(each, Model)):
            _check_rows(model)
    if policy.reads_labels:
        return "the ground truth" if keys.TRUTH in policy.in_keys else "the characters' minds"
    if policy.plan.own.agents == 1:
        return None
    player, saved = PolicyPlayer(policy, traced=False), policy.weights(0, attributes=True)
    seen = {key: frames[key][-1] for key in player.reads if key in frames}
    batch = len(seen[keys.OBSERVATION])

    def outputs_of(agent: int, shift: float) -> Tensor:
        """The agent's outputs, when all its teammates' observations are changed by this much."""
        observation = (1 + shift) * seen[keys.OBSERVATION] + shift
        observation[:, agent] = seen[keys.OBSERVATION][:, agent]
        shown, memory = seen | {keys.OBSERVATION: observation}, player.blank_memory(batch)
        outputs, _ = player.respond(shown, memory, torch.arange(batch))
        policy.load_weights([saved])
        return torch.cat([outputs[key][:, agent].flatten().float() for key in policy.out_keys])

    alone = all(_same(outputs_of(agent, 0), outputs_of(agent, 1)) for agent in (0, -1))
    return None if alone else "its teammates' observations"


def _same(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first, second, rtol=1e-5, atol=1e-6, equal_nan=True)


def _check_rows(model: Model) -> None:
    """Change the middle row of five, and see that no other row's features or memory notice."""
    with seeded(0):
        x, memory = torch.randn(2, 5, model.inputs), torch.zeros(5, model.memory_size)
    others, starts, results = [0, 1, 3, 4], torch.zeros(2, 5, 1, dtype=torch.bool), []
    for shift in (0, 3):
        x[:, 2] += shift
        with seeded(0):
            parts = [*model(x[0].clone(), memory.clone()), *model.sequence(x.clone(), memory.clone(), starts)]
        results.append(torch.cat([part[others].flatten() for part in parts]))
    if not _same(*results):
        raise UsageError(
            f"In the model {model.name}, one row's output depends on other rows, so an agent would see its "
            "teammates. Pool and attend only along the last dimensions; torch's layers need batch_first=True."
        )
