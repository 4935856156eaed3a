"""A team's policy: its method's heads, then its algorithm's actor."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModuleBase
from torch import Tensor, nn

from tom_bench import catalog, keys
from tom_bench.algorithms.base import Algorithm
from tom_bench.algorithms.ppo import MAPPO
from tom_bench.config.settings import RunSpec
from tom_bench.envs.simulator import Layout
from tom_bench.errors import UsageError
from tom_bench.methods.base import Method
from tom_bench.models import weights
from tom_bench.models.distributions import Actions, distribution, only_legal
from tom_bench.models.heads import Blueprint, memory_sizes
from tom_bench.models.per_agent import PerAgent
from tom_bench.models.seeding import building
from tom_bench.tracing.attributes import Unwatched, adopt
from tom_bench.tracing.saved_attributes import SavedAttributes

ATTRIBUTES = "attributes/"
"""The prefix under which a stateful method's plain attributes are stored among its weights."""


class Policy(TensorDictModuleBase):
    """Each agent is fed only its own row. It writes every head's outputs, and the logits to act from.

    Teammates share its weights, unless `teammates` gives a further instance of the method for each other one.
    """

    def __init__(
        self, method: Method, algorithm: Algorithm | None = None, teammates: Sequence[Method] = ()
    ) -> None:
        super().__init__()
        self.method, self.plan = method, method.plan
        _check_heads(method)
        # The algorithm's networks are only for training, so they stay out of the policy's stored weights.
        self._algorithm = Unwatched(algorithm or MAPPO(method.plan, device=method.progress.device))
        actors = [self.algorithm.actor(method.actor_inputs) for _ in range(1 + len(teammates))]
        self.actor = PerAgent(actors) if teammates else actors[0]
        for name in list(method.heads) if teammates else []:
            method.heads[name] = PerAgent([each.heads[name] for each in (method, *teammates)])
        written = [key for stage in self.stages for key in stage.out_keys]
        self.out_keys = list(dict.fromkeys([*written, keys.LOGITS]))
        if method.trains_logits and keys.ACTION_VALUE in self.out_keys:
            raise UsageError(
                f"{method.name} trains a policy, and {self.algorithm.name} acts on action values. "
                "Use mappo or ippo."
            )
        read = dict.fromkeys(key for stage in self.stages for key in stage.in_keys)
        self.in_keys = [key for key in read if key not in self.out_keys or key == keys.OBSERVATION]
        self.memory_sizes = {key: size for stage in self.stages for key, size in memory_sizes(stage).items()}
        self.algorithm.attach(self)
        for hooks in (method, self.algorithm):
            adopt(hooks, known=self.actor)
            hooks.give_layers_numbers()

    @classmethod
    def for_runs(
        cls, specs: Sequence[RunSpec], team: str, layout: Layout, device: torch.device | str = "cpu"
    ) -> "Policy":
        """The untrained policies of `team` in these runs, stacked. Each is as it would be if built alone."""
        policy = cls._build(specs, team, layout, device)
        if len(specs) > 1:
            alone = {id(spec): spec for spec in specs}
            built = {key: cls._build([spec], team, layout, device).trained for key, spec in alone.items()}
            weights.stack_into(policy.trained, [built[id(spec)] for spec in specs])
        weights.move(policy.trained, device)
        return policy

    @classmethod
    def _build(cls, specs: Sequence[RunSpec], team: str, layout: Layout, device: Any) -> "Policy":
        spec, settings, model = specs[0], specs[0].settings_of(team), specs[0].model_of(team)
        plan = Blueprint(layout, team, len(specs), spec.ppo_of(team).width, model.source, model.options)
        method = catalog.load_method(spec.teams[team].source)
        options = [method.Options(**run.teams[team].options) for run in specs]
        algorithm = catalog.load_algorithm(settings.algorithm.source)
        own = [algorithm.Options(**run.settings_of(team).algorithm.options) for run in specs]
        ppo = [run.ppo_of(team) for run in specs]
        with building(spec.seed, team):
            first, *rest = (
                method(plan, options, device) for _ in range(1 if settings.share else plan.own.agents)
            )
            for teammate in rest:
                teammate.progress = first.progress
            return cls(first, algorithm(plan, own, ppo, device), rest)

    @property
    def algorithm(self) -> Algorithm:
        return self._algorithm.value

    @property
    def trained(self) -> nn.Module:
        """Everything that training changes: the policy, and the algorithm's own networks."""
        return nn.ModuleDict({"policy": self, "algorithm": self.algorithm})

    @property
    def stages(self) -> list[TensorDictModuleBase]:
        return [*self.method.heads.values(), self.actor]  # type: ignore[list-item]

    @property
    def memory_keys(self) -> list[str]:
        return list(self.memory_sizes)

    @property
    def reads_labels(self) -> bool:
        return any(map(keys.is_label, self.in_keys))

    def forward(self, data: TensorDictBase) -> TensorDictBase:
        for head in self.method.heads.values():
            data = head(data)
        return self.choose(data)

    @contextmanager
    def acting(self) -> Iterator[None]:
        """Inside, modules are in evaluation mode, so dropout and batch statistics serve only updates."""
        training = [module for module in self.modules() if module.training]
        for module in training:
            module.training = False
        try:
            yield
        finally:
            for module in training:
                module.training = True

    def choose(self, data: TensorDictBase) -> TensorDictBase:
        """From the heads' outputs to the logits."""
        data = self.actor(data)
        logits = only_legal(self.algorithm.logits(data), self.plan.own.actions, data.get(keys.LEGAL, None))
        return data.set(keys.LOGITS, logits)

    def distribution(self, logits: Tensor, legal: Tensor | None = None) -> Actions:
        return distribution(logits, self.plan.own.actions, legal)

    def weights(self, run: int, attributes: bool = False) -> dict[str, Tensor]:
        """One run's weights, without the runs dimension; and if asked, its plain attributes."""
        saved = SavedAttributes(self).dump() if attributes else {}
        return weights.of_run(self, run, self.plan.runs) | {
            ATTRIBUTES + name: value for name, value in saved.items()
        }

    def load_weights(self, runs: Sequence[dict[str, Tensor]]) -> None:
        """Raises `RuntimeError` if they do not fit."""
        saved = {k.removeprefix(ATTRIBUTES): v for k, v in runs[0].items() if k.startswith(ATTRIBUTES)}
        weights.load_runs(
            self, [{k: v for k, v in run.items() if not k.startswith(ATTRIBUTES)} for run in runs]
        )
        if saved:
            SavedAttributes(self).load(saved)


def _check_heads(method: Method) -> None:
    """Each head, and then the actor, may read only what an agent has when it acts."""
    known = {keys.OBSERVATION, keys.IS_INIT, keys.LEGAL, keys.TRUTH}
    known |= set(map(keys.minds, method.plan.layout.minds))

    def check(reader: str, read: Any) -> None:
        if missing := [key for key in read if key not in known]:
            raise UsageError(
                f"In the method {method.name}, {reader} reads {missing[0]!r}, which is neither an agent's "
                "observation nor the output of an earlier head."
            )

    heads: Any = method.heads
    for name, head in heads.items():
        if not (hasattr(head, "in_keys") and hasattr(head, "out_keys")):
            raise UsageError(
                f"In the method {method.name}, heads[{name!r}] does not say what it reads and writes. "
                "Wrap it: TensorDictModule(module, [keys.OBSERVATION], [OUTPUT_NAME])."
            )
        check(f"heads[{name!r}]", head.in_keys)
        if taken := sorted(set(head.out_keys) & keys.RESERVED - {keys.OBSERVATION}):
            raise UsageError(
                f"In the method {method.name}, heads[{name!r}] writes {taken[0]!r}, which is the engine's "
                "own key. Give the output another name, and choose it in `actor_inputs`."
            )
        known |= set(head.out_keys)
    check("`actor_inputs`", method.actor_inputs)
