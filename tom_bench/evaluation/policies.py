"""Stored policies: read back, and checked against the code that is to run them."""

import hashlib
import json
import pickle
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from tom_bench import catalog
from tom_bench.algorithms.policy import Policy
from tom_bench.config.settings import Plugin, RunSpec
from tom_bench.envs.simulator import Layout
from tom_bench.envs.task import Task
from tom_bench.errors import UsageError
from tom_bench.store.folder import POLICY, RECORD, read
from tom_bench.store.formats import FORMAT, Record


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
