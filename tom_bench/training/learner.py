"""One team's side of an iteration: rewards, targets, and the epochs of updates."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from tensordict import TensorDict
from torch import Tensor
from torchrl.modules import set_recurrent_mode

from tom_bench import keys
from tom_bench.algorithms.optimiser import Adam
from tom_bench.algorithms.policy import Policy
from tom_bench.errors import UsageError
from tom_bench.methods.base import Plain, Rollout
from tom_bench.models import weights
from tom_bench.rollout.collector import NEXT
from tom_bench.rollout.players import Tensors
from tom_bench.tracing import streams
from tom_bench.tracing.buffers import borrowed_buffers
from tom_bench.tracing.randomness import KeyedRandomness
from tom_bench.tracing.saved_attributes import SavedAttributes
from tom_bench.training import hooks
from tom_bench.training.loss import total

Staging = Callable[[Callable[..., Any]], Callable[..., Any]]
"""Wraps a function of tensors so that it is traced, as `Stage` does."""
_unchecked_index = getattr(torch.ops.aten, "_unsafe_index", torch.ops.aten.index)


def as_it_is(function: Callable[..., Any]) -> Callable[..., Any]:
    """The `Staging` that traces nothing."""
    return function


def _minibatch_keys(policy: Policy) -> set[str]:
    """What a minibatch holds of the frames. Each key takes time, so our own code gets only what it reads."""
    method, algorithm = type(policy.method), type(policy.algorithm)
    ours = all(kind.__module__.startswith("tom_bench.") for kind in (method, algorithm))
    dealt = {keys.OBSERVATION, keys.CRITIC_STATE, keys.ACTION, keys.LOG_PROB, keys.LEGAL, keys.LEARNS}
    if policy.memory_keys or not ours:
        dealt.add(keys.IS_INIT)
    if method is not Plain or not ours:
        dealt |= {keys.TRUTH, *map(keys.minds, policy.plan.layout.minds)}
    return dealt if ours else dealt | {keys.REWARD, keys.DONE, keys.TERMINATED}


def as_rollout(frames: dict[str, Tensors], runs: int) -> Rollout:
    """`collect`'s frames, in the shapes of `tom_bench.keys`. What a step led to is also under "next"."""
    rollout: Rollout = {}
    for team, own in frames.items():
        data: dict = {key: value.unflatten(1, (runs, -1)).transpose(0, 1) for key, value in own.items()}
        data[keys.IS_INIT] = data[keys.IS_INIT][..., None, None]
        data |= {
            key: value.unsqueeze(-2) for key, value in data.items() if keys.is_label(key) and value.dim() == 4
        }
        following = {key.removeprefix(NEXT): value for key, value in data.items() if key.startswith(NEXT)}
        data["next"] = following | {key: data[key] for key in (keys.REWARD, keys.DONE, keys.TERMINATED)}
        rollout[team] = TensorDict(data, data[keys.DONE].shape)
    return rollout


class Learner:
    """Trains a policy with its algorithm. Without `staging`, every hook runs as plain Python."""

    def __init__(self, policy: Policy, staging: Staging | None = None) -> None:
        self.policy, self.runs, self.traced = policy, policy.plan.runs, staging is not None
        method, algorithm, self.trained = policy.method, policy.algorithm, policy.trained
        networks = [*policy.stages, *method.helpers.values(), *algorithm.children(), *method.children()]
        self.optimiser = Adam((each.parameters() for each in (*networks, method, algorithm)), self.runs)
        self.updates = torch.zeros((), dtype=torch.long, device=method.progress.device)
        self._dealt = _minibatch_keys(policy)
        self._rebuilt = set() if self.traced else set(SavedAttributes(self.trained).unstorable())
        """The attributes that need no storing, because `build` makes them again."""
        algorithm.exploring.fill_(1)
        stage = staging or as_it_is
        self._prepare, self._deal, self._update = stage(self.prepare), stage(deal), stage(self.update)

    def tensors(self) -> dict[str, Any]:
        """Every tensor that training may change."""
        optimised = {parameter.data_ptr() for parameter in self.optimiser.parameters}
        others = {k: v for k, v in weights.tensors(self.trained).items() if v.data_ptr() not in optimised}
        return {"optimiser": self.optimiser.state, "updates": self.updates, "buffers": others}

    def state_dict(self) -> dict[str, Any]:
        if self.traced:
            return self.tensors() | {"attributes": {}}
        attributes = SavedAttributes(self.trained)
        left_out = attributes.unstorable()
        if late := left_out.keys() - self._rebuilt:
            raise UsageError(f"`{min(late)}` has become something that a checkpoint cannot hold.")
        return self.tensors() | {"attributes": attributes.dump(left_out)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.optimiser.attach()
        # Format 1 left out the networks that a method keeps outside its heads and helpers. They come last.
        self.optimiser.state[..., : state["optimiser"].shape[-1]].copy_(state["optimiser"])
        self.updates.copy_(state["updates"])
        self._keep(state["buffers"])
        if state["attributes"] and not self.traced:
            SavedAttributes(self.trained).load(state["attributes"])

    def set_progress(self, progress: Tensor) -> None:
        """The share of the budget that has been spent."""
        self.policy.method.progress.copy_(progress)
        self.policy.algorithm.progress.copy_(progress)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Inside, the policy does not explore, and whatever its acting changes is put back afterwards."""
        saved = None if self.traced else weights.copied(self.state_dict())
        self.policy.algorithm.exploring.fill_(0)
        yield
        self.policy.algorithm.exploring.fill_(1)
        if saved:
            self.load_state_dict(saved)

    def learn(self, frames: dict[str, Tensors], memory: Tensors, draw: Tensor) -> Tensors:
        """Train on one iteration. Returns [runs] diagnostics, from its last update.

        `memory` is the policy's before the first frame, and `draw` is [runs] random keys.
        """
        batch, order, diagnostics, buffers = self._prepare(frames, draw)
        self._keep(buffers)
        first = {key: memory[key].unflatten(0, (self.runs, 1, -1)) for key in self.policy.memory_keys}
        count = self.updates
        for epoch in order:
            dealt = self._deal(batch | first, epoch)
            for values in zip(*dealt.values(), strict=True):
                state, count, terms, buffers = self._update(
                    dict(zip(dealt, values, strict=True)), count, draw
                )
                self.optimiser.state.copy_(state)
                self._keep(buffers)
        self.updates.copy_(count)
        return hooks.joined(diagnostics, terms)

    def _keep(self, buffers: Tensors) -> None:
        for name, value in buffers.items():
            weights.set_tensor(self.trained, name, value)

    @contextmanager
    def _training(self, keys: Tensor) -> Iterator[Tensors]:
        """The setting in which hooks run. It yields what a trace must return for the buffers that changed."""
        randomness = KeyedRandomness(keys, strict=self.traced)
        with set_recurrent_mode(True), borrowed_buffers(self.trained, self.traced) as changed, randomness:
            yield changed
        if not self.traced:
            self.optimiser.attach()

    @torch.no_grad()
    def prepare(self, frames: dict[str, Tensors], draw: Tensor) -> tuple[Tensors, Tensor, Tensors, Tensors]:
        """What the losses read, [runs, time, envs, ...]; the order of environments, [epochs, minibatches,
        runs, some envs]; diagnostics; and the buffers that changed.
        """
        method, algorithm = self.policy.method, self.policy.algorithm
        rollout = as_rollout(frames, self.runs)
        own = rollout[self.policy.plan.team]
        with self._training(streams.child(draw, -1)) as buffers:
            intrinsic = hooks.intrinsic_reward(method, rollout)
            methods, methods_logged = hooks.targets(method, rollout)
            own["next", keys.REWARD] = own[keys.REWARD] + intrinsic  # Eq. 9
            algorithms, logged = hooks.targets(algorithm, rollout)
        if shared := methods.keys() & algorithms.keys():
            raise UsageError(f"`targets` of both {method.name} and {algorithm.name} return {min(shared)!r}.")
        batch: dict = {key: value for key, value in own.items() if key in self._dealt}
        diagnostics = hooks.joined(logged | {"intrinsic_reward": method.mean(intrinsic)}, methods_logged)
        return batch | methods | algorithms, self._shuffled(own.shape[2], draw), diagnostics, buffers

    def _shuffled(self, envs: int, draw: Tensor) -> Tensor:
        options = self.policy.algorithm.options
        shuffles = streams.split(streams.child(draw, -2), options.epochs * envs).view(self.runs, -1, envs)
        return shuffles.argsort(-1).unflatten(-1, (options.minibatches, -1)).movedim(0, 2).contiguous()

    def terms(self, batch: Tensors) -> Tensors:
        """[runs] losses and diagnostics of a minibatch of whole sequences."""
        shape = batch[keys.OBSERVATION].shape[:3]
        minibatch = TensorDict({k: v.expand(*shape, *v.shape[3:]) for k, v in batch.items()}, shape)
        # A head may change the observation for the actor, but a critic must see it as `targets` did.
        seen = minibatch[keys.OBSERVATION]
        outputs = self.policy(minibatch.set(keys.OBSERVATION, seen.clone()))
        own = hooks.losses(self.policy.algorithm, outputs.copy().set(keys.OBSERVATION, seen))
        return hooks.joined(own, hooks.losses(self.policy.method, outputs))

    def update(self, batch: Tensors, count: Tensor, draw: Tensor) -> tuple[Tensor, Tensor, Tensors, Tensors]:
        """One gradient step: the optimiser's next state, its count, the terms, and the changed buffers."""
        algorithm = self.policy.algorithm
        with torch.enable_grad(), self._training(streams.child(draw, count)) as buffers:
            terms = self.terms(batch)
            gradient, norm = self.optimiser.clipped_gradient(total(terms), algorithm.options.gradient_clip)
        rate = algorithm.options.learning_rate * (1 - algorithm.progress * (1 - algorithm.options.final_rate))
        count = count + 1
        logged = hooks.joined({"gradient_norm": norm}, {name: term.detach() for name, term in terms.items()})
        return self.optimiser.stepped(gradient, rate, count), count, logged, buffers


def deal(batch: Tensors, envs: Tensor) -> Tensors:
    """Split the batch into minibatches: [runs, time, all envs, ...] -> [minibatches, runs, time, some, ...].

    This is traced separately from `update`, because Inductor cannot vectorise a loop that contains a gather.
    """

    def take(value: Tensor) -> Tensor:
        runs, time = (torch.arange(size, device=envs.device) for size in value.shape[:2])
        index = [runs.view(-1, 1, 1), time.view(-1, 1), envs.unsqueeze(2)]
        return _unchecked_index(value, index).contiguous()  # `envs` is a permutation.

    return {key: take(value) for key, value in batch.items()}
