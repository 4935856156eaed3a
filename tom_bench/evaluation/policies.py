"""Stored policies: read back for the engine, or as TensorDict modules for anyone's own loop."""

import hashlib
import json
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import TensorDictModuleBase, TensorDictSequential
from tensordict.nn.probabilistic import InteractionType, interaction_type
from torch import Tensor

from tom_bench import catalog, keys
from tom_bench.config import Plugin, RunSpec
from tom_bench.envs.simulator import Layout, Simulator
from tom_bench.envs.task import Task
from tom_bench.errors import UsageError, unknown
from tom_bench.results.record import FORMAT, Record
from tom_bench.results.store import POLICY, RECORD, read
from tom_bench.training.policy import Policy


@dataclass(frozen=True, eq=False)
class Trained:
    """One team's final weights."""

    spec: RunSpec
    team: str
    weights: dict[str, Tensor]

    def digest(self) -> str:
        """A hash of the weights themselves, as the bytes of a saved file vary with PyTorch's version."""
        hashed = hashlib.sha256()
        for name, value in sorted(self.weights.items()):
            hashed.update(name.encode() + value.contiguous().numpy().tobytes())
        return hashed.hexdigest()

    def architecture(self) -> str:
        """Policies with the same architecture can take turns in one stack of networks."""
        method = self.spec.teams[self.team]
        # A built-in method's floats only weight its losses and rewards. Another's may reach its heads.
        options = {k: v for k, v in method.options.items() if method.digest or not isinstance(v, float)}
        shape = [self.team, method.name, method.digest, options, self.spec.model, self.spec.ppo.width]
        return json.dumps(shape, sort_keys=True)

    def policy(self, layout: Layout, device: torch.device | str = "cpu", copies: int = 1) -> Policy:
        policy = Policy.for_runs([self.spec] * copies, self.team, layout, device)
        try:
            policy.load_weights([self.weights] * copies)
        except RuntimeError:
            raise UsageError(
                f"The stored weights of {self.spec.baseline}, seed {self.spec.seed}, do not fit its networks."
            ) from None
        return policy


def check_unchanged(stored: Plugin, loaded: type, kind: str) -> None:
    """Refuse a task or a method that is not the one that a run was trained with."""
    now = catalog.describe(loaded)
    if now.name != stored.name:
        raise UsageError(f"The run was trained with the {kind} {stored.name}, not {now.name}.")
    if now.version != stored.version:
        raise UsageError(
            f"The run was trained with version {stored.version} of the {kind} {stored.name}, "
            f"which is now at version {now.version}."
        )
    if not stored.bundled and now.digest != stored.digest:
        raise UsageError(f"{catalog.file_of(loaded)} has been edited since the run was trained with it.")


def task_of(spec: RunSpec) -> Task:
    kind = catalog.load_task(spec.task.source)
    check_unchanged(spec.task, kind, "task")
    return kind(**spec.task.options)


def layout_of(task: str | Path, **options: Any) -> Layout:
    """The sizes that networks for the task with this name or path are built from."""
    return Simulator(catalog.load_task(str(task))(**options), 1).layout


def finished_spec(folder: Path) -> RunSpec:
    if not (folder / RECORD).is_file():
        inside = next(iter(sorted(folder.glob(f"runs/*/*/*/{RECORD}"))), None)
        hint = f" Give one of its runs, such as {inside.parent}." if inside else ""
        raise UsageError(f"{folder} is not a run's folder: it has no {RECORD}.{hint}")
    record = read(folder / RECORD, Record)
    if record.status != "finished":
        raise UsageError(f"The run in {folder} has no final policy: it is marked {record.status}.")
    return record.spec


def read_teams(folder: Path, spec: RunSpec) -> dict[str, Trained]:
    """The final policies of the run in `folder`. Reading them executes no code from the file."""
    path = folder / POLICY
    if not path.is_file():
        raise UsageError(f"{folder} has no {POLICY}.")
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
        if content["format"] > FORMAT:
            raise UsageError(f"{path} has format {content['format']}: upgrade tom-bench to open it.")
        teams = {team: Trained(spec, team, dict(content["teams"][team])) for team in spec.teams}
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError, TypeError):
        raise UsageError(f"{path} is damaged, or is not a tom-bench file.") from None
    for method in spec.teams.values():
        check_unchanged(method, catalog.load_method(method.source), "method")
    return teams


class TeamPolicy(TensorDictModuleBase):
    """From `(team, "observation")`, [..., agents, size], to `(team, "action")` and the heads' outputs.

    A GRU carries its memory from step to step in the same TensorDict, which TorchRL's environments hand on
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
        rows, width = observation.shape[:-1], self.policy.plan.width
        inputs = {
            key: own.get(kept, observation.new_zeros(*rows, width)) for key, kept in self.carried.items()
        }
        inputs[keys.OBSERVATION] = observation
        if keys.IS_INIT in data:
            inputs[keys.IS_INIT] = data[keys.IS_INIT].unsqueeze(-1).expand(*rows, 1)
        elif ("info", keys.IS_INIT) in own.keys(include_nested=True):
            inputs[keys.IS_INIT] = own["info", keys.IS_INIT].bool()
        stacked = {key: value.reshape(1, -1, *value.shape[-2:]) for key, value in inputs.items()}
        outputs = self.policy(TensorDict(stacked)).apply(lambda value: value.reshape(*rows, -1))

        actions = self.policy.distribution(outputs[keys.LOGITS])
        action = actions.sample() if interaction_type() in (None, InteractionType.RANDOM) else actions.mode
        own.update({key: outputs[key] for key in (*self.policy.out_keys, *self.carried)})
        own.update({kept: outputs["next", key] for key, kept in self.carried.items()})
        own.update({keys.ACTION: action, keys.LOG_PROB: actions.log_prob(action)})
        return data


def load_policy(folder: str | Path, team: str | None = None, device: str = "cpu") -> TensorDictModuleBase:
    """The final, frozen policy of `team` in a run's folder; by default, of all its teams."""
    folder = Path(folder).expanduser()
    spec = finished_spec(folder)
    if team is not None and team not in spec.teams:
        raise unknown("team", team, spec.teams)
    layout = Simulator(task_of(spec), 1).layout
    modules = []
    for name, trained in read_teams(folder, spec).items():
        if team in (None, name):
            policy = trained.policy(layout, device).requires_grad_(False)
            if keys.TRUTH in policy.in_keys:
                raise UsageError(
                    f"The {name} team of {spec.baseline} reads the ground truth, so it cannot act without "
                    "labels. It is a diagnostic: `play` can show it, by giving it the labels."
                )
            modules.append(TeamPolicy(policy))
    return modules[0] if len(modules) == 1 else TensorDictSequential(*modules)
