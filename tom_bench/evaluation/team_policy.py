"""Our policies as TensorDict modules, for anyone's own loop."""

from pathlib import Path
from typing import Any

from tensordict import TensorDict, TensorDictBase
from tensordict.nn import TensorDictModuleBase, TensorDictSequential
from tensordict.nn.probabilistic import InteractionType, interaction_type

from tom_bench import keys
from tom_bench.algorithms.policy import Policy
from tom_bench.envs.simulator import Simulator
from tom_bench.errors import UsageError, unknown
from tom_bench.evaluation.policies import task_of
from tom_bench.rollout.saved import finished_spec, read_trained


class TeamPolicy(TensorDictModuleBase):
    """From `(team, "observation")`, [..., agents, size], to `(team, "action")` and the heads' outputs.

    A model carries its memory from step to step in the same TensorDict, which TorchRL's environments hand on
    without a primer, and clears it where `is_init`, which is optional, is set.
    Actions are sampled, as in training, unless TorchRL's exploration type says otherwise.
    """

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy, self.team = policy, policy.plan.team
        self.in_keys: Any = [(self.team, keys.OBSERVATION)]
        # Each memory is also written as it was before the step, which is what `TomLoss` reads.
        self.carried = {key: f"{key}_carried" for key in policy.memory_keys}
        written = *policy.out_keys, keys.ACTION, keys.LOG_PROB, *self.carried, *self.carried.values()
        self.out_keys: Any = [(self.team, key) for key in written]

    def forward(self, data: TensorDictBase) -> TensorDictBase:
        own = data[self.team]
        observation = own[keys.OBSERVATION]
        rows, sizes = observation.shape[:-1], self.policy.memory_sizes
        inputs = {
            key: own.get(kept, observation.new_zeros(*rows, sizes[key])) for key, kept in self.carried.items()
        }
        if (legal := own.get("action_mask", own.get(keys.LEGAL, None))) is not None:
            inputs[keys.LEGAL] = legal
        inputs[keys.OBSERVATION] = observation.clone()
        if keys.IS_INIT in data:
            inputs[keys.IS_INIT] = data[keys.IS_INIT].unsqueeze(-1).expand(*rows, 1)
        elif ("info", keys.IS_INIT) in own.keys(include_nested=True):
            inputs[keys.IS_INIT] = own["info", keys.IS_INIT].bool()
        stacked = {key: value.reshape(1, -1, *value.shape[-2:]) for key, value in inputs.items()}
        with self.policy.acting():
            outputs = self.policy(TensorDict(stacked)).select(
                *self.policy.out_keys, *self.carried, "next", strict=False
            )
        outputs = outputs.apply(lambda value: value.reshape(*rows, *value.shape[3:]))

        actions = self.policy.distribution(outputs[keys.LOGITS], legal)
        action = actions.sample() if interaction_type() in (None, InteractionType.RANDOM) else actions.mode
        own.update({key: outputs[key] for key in (*self.policy.out_keys, *self.carried)})
        own.update({kept: outputs["next", key] for key, kept in self.carried.items()})
        own.update({keys.ACTION: action, keys.LOG_PROB: actions.log_prob(action)})
        return data


def load_policy(folder: str | Path, team: str | None = None, device: str = "cpu") -> TensorDictModuleBase:
    """The final, frozen policy of `team` in a run's folder; by default, of all that learned."""
    folder = Path(folder).expanduser()
    spec = finished_spec(folder)
    if team is not None and team not in spec.teams:
        raise unknown("team", team, spec.teams)
    layout = Simulator(task_of(spec), 1).layout
    modules = []
    for name in [team] if team else spec.learning_teams:
        trained = read_trained(folder, name)
        policy = trained.policy(layout, device).requires_grad_(False)
        if policy.reads_labels:
            raise UsageError(
                f"The {name} team of {spec.baseline} reads the ground truth or a mind, so it cannot act "
                "without labels. It is a diagnostic: `play` can show it, by giving it the labels."
            )
        modules.append(TeamPolicy(policy))
    return modules[0] if len(modules) == 1 else TensorDictSequential(*modules)
