"""A team's policy: its method's heads, then the actor."""

from collections.abc import Sequence

import torch
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModuleBase
from torch import Tensor, nn

from tom_bench import catalog, keys
from tom_bench.config.settings import RunSpec
from tom_bench.envs.simulator import Layout
from tom_bench.methods.base import Method
from tom_bench.models.distributions import Actions, distribution, logits_size
from tom_bench.models.heads import Blueprint, Network
from tom_bench.models.layers import draw_weights


class Policy(TensorDictModuleBase):
    """Teammates share it, and each is fed only its own row. It writes every head's outputs and the logits."""

    def __init__(self, method: Method) -> None:
        super().__init__()
        self.method, self.plan = method, method.plan
        # Behind the heads, one hidden layer: every path from observation to action then has two.
        depth = 2 if keys.OBSERVATION in method.actor_inputs else 1
        size = logits_size(self.plan.own.actions)
        self.actor = Network(self.plan, method.actor_inputs, keys.LOGITS, size, depth, gain=0.01)
        self.out_keys = list(dict.fromkeys(key for stage in self.stages for key in stage.out_keys))
        read = dict.fromkeys(key for stage in self.stages for key in stage.in_keys)
        self.in_keys = [key for key in read if key not in self.out_keys]

    @classmethod
    def for_runs(
        cls, specs: Sequence[RunSpec], team: str, layout: Layout, device: torch.device | str = "cpu"
    ) -> "Policy":
        """The untrained policies of `team` in these runs, stacked."""
        spec = specs[0]
        kind = catalog.load_method(spec.teams[team].source)
        options = [kind.Options(**run.teams[team].options) for run in specs]
        with torch.random.fork_rng([]):
            policy = cls(
                kind(Blueprint(layout, team, len(specs), spec.ppo.width, spec.model), options, device)
            )
        draw_weights(policy, [run.seed for run in specs], team)
        return policy.to(device)

    @property
    def stages(self) -> list[TensorDictModuleBase]:
        return [*self.method.heads.values(), self.actor]  # type: ignore[list-item]

    @property
    def networks(self) -> list[nn.Module]:
        return [*self.stages, *self.method.helpers.values()]

    @property
    def memory_keys(self) -> list[str]:
        return [
            module.memory_key
            for module in self.modules()
            if isinstance(module, Network) and module.memory_key
        ]

    def forward(self, data: TensorDictBase) -> TensorDictBase:
        for stage in self.stages:
            data = stage(data)
        return data

    def distribution(self, logits: Tensor) -> Actions:
        return distribution(logits, self.plan.own.actions)

    def weights(self, run: int) -> dict[str, Tensor]:
        """One run's weights, without the runs dimension."""
        return {name: value[run].cpu().clone() for name, value in self.state_dict().items()}

    def load_weights(self, runs: Sequence[dict[str, Tensor]]) -> None:
        self.load_state_dict({name: torch.stack([run[name] for run in runs]) for name in runs[0]})
