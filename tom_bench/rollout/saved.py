"""Stored policies: read back, and checked against the code that is to run them."""

import hashlib
import json
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tom_bench import catalog
from tom_bench.algorithms.policy import ATTRIBUTES, Policy
from tom_bench.catalog.plugins import KINDS
from tom_bench.config.settings import CoPlayer, Plugin, RunSpec
from tom_bench.envs.simulator import Layout
from tom_bench.errors import UsageError
from tom_bench.store.folder import ANALYSIS, POLICY, RECORD, Damaged, read, read_if_sound
from tom_bench.store.formats import Analysis, Record
from tom_bench.store.identity import ANALYSIS_VERSION, analysis_inputs, digest, plugin_settings
from tom_bench.tensor_files import load_tensors

Weights = dict[str, Tensor]


@dataclass(frozen=True, eq=False)
class Trained:
    """One team's final weights."""

    spec: RunSpec
    team: str
    weights: Weights

    def digest(self) -> str:
        return _hash(self.weights)

    def starting_weights(self) -> Weights:
        """Without a method's plain attributes, so that a new run has its own options and counters."""
        return {name: value for name, value in self.weights.items() if not name.startswith(ATTRIBUTES)}

    def architecture(self) -> str:
        """Policies with the same architecture can take turns in one stack of networks."""
        spec, team = self.spec, self.team
        own = spec.settings_of(team)
        shape: list[object] = [team, own.share, spec.ppo_of(team).width, spec.model_of(team).model_dump()]
        for plugin in (spec.teams[team], own.algorithm):
            # A built-in's floats only weight its losses and rewards. Another's may reach its networks.
            options = {k: v for k, v in plugin.options.items() if plugin.digest or not isinstance(v, float)}
            shape += [plugin.name, plugin.digest, options]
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


Guest = Trained | str
"""A co-player: the team of another run, or the name of one of the task's scripts."""


@dataclass(frozen=True, eq=False)
class Lineup:
    """A run's team that was `fixed`, or whose `partner_seats` were played by partners."""

    spec: RunSpec
    team: str
    guests: tuple[Guest, ...]
    """One of them plays each episode."""
    own: Trained | None = None
    """The run's own weights, for the other seats. A fixed team has none."""

    def architecture(self) -> str:
        """Lineups with the same architecture differ only in their own weights."""
        guests = [each if isinstance(each, str) else each.digest() for each in self.guests]
        seats = self.spec.settings_of(self.team).partner_seats
        return json.dumps([self.team, guests, seats, self.own and self.own.architecture()])


def check_unchanged(stored: Plugin, loaded: type, kind: str) -> None:
    """Refuse a task, method, algorithm or model that is not the one that a run was trained with."""
    now = catalog.describe(loaded)
    if now.name != stored.name:
        raise UsageError(f"The run was trained with the {kind} {stored.name}, not {now.name}.")
    if now.version != stored.version:
        raise UsageError(
            f"The run was trained with version {stored.version} of the {kind} {stored.name}, "
            f"which is now at version {now.version}."
        )
    if not stored.bundled and not stored.same_code(now):
        raise UsageError(f"{catalog.file_of(loaded)} has been edited since the run began.")


def finished_spec(folder: Path) -> RunSpec:
    if not (folder / RECORD).is_file():
        inside = next(iter(sorted(folder.glob(f"runs/*/*/*/{RECORD}"))), None)
        hint = f" Give one of its runs, such as {inside.parent}." if inside else ""
        raise UsageError(f"{folder} is not a run's folder: it has no {RECORD}.{hint}")
    record = read(folder / RECORD, Record)
    if record.status != "finished":
        raise UsageError(f"The run in {folder} has no final policy: it is marked {record.status}.")
    if record.elsewhere:
        raise UsageError(
            f"The run in {folder} was trained elsewhere, so the folder does not hold its policy."
        )
    return record.spec


def check_plugins(spec: RunSpec, kinds: Container[str] = KINDS) -> None:
    for kind, plugin in spec.plugins():
        if kind in kinds:
            check_unchanged(plugin, catalog.load(kind, plugin.source), kind)


def _hash(weights: Weights) -> str:
    hashed = hashlib.sha256()
    for name, value in sorted(weights.items()):
        hashed.update(name.encode() + value.detach().cpu().flatten().view(torch.uint8).numpy().tobytes())
    return hashed.hexdigest()


def checksum(policy: Mapping[str, Any]) -> str:
    """A hash of a `policy.pt`'s content, as the bytes of a saved file vary with PyTorch's version."""
    hashes: list[object] = [{team: _hash(weights) for team, weights in policy["teams"].items()}]
    for team, players in sorted(policy.get("co_players", {}).items()):
        hashes += [[team, each.get("script") or _hash(each["weights"])] for each in players]
    return digest(hashes)


def read_policy(folder: Path) -> dict[str, Any]:
    """The content of a finished run's `policy.pt`, verified. Reading it executes no code from the file.

    `teams` has the weights of each team that learned, and `co_players` whoever played for a fixed team.
    """
    path, record = folder / POLICY, read(folder / RECORD, Record)
    if not path.is_file():
        raise Damaged(path, "missing")
    policy, spec = load_tensors(path), record.spec
    try:
        found = checksum(policy)
    except (LookupError, TypeError, ValueError, AttributeError):
        raise Damaged(path) from None
    if policy["teams"].keys() != {team for team in spec.teams if not spec.settings_of(team).fixed}:
        raise Damaged(path)
    if not (found == record.checksum if record.checksum else _were_analysed(found, folder, spec)):
        raise Damaged(path, "damaged, or belongs to another run")
    return policy


def _were_analysed(weights: str, folder: Path, spec: RunSpec) -> bool:
    """Format 1 stored no checksum, but its analysis holds hashes of the weights that were measured."""
    inputs = (read_if_sound(folder / ANALYSIS, Analysis) or Analysis()).inputs
    # The task's hash may have gained a part for its packages since the analysis was made.
    first = spec.task.model_copy(update={"digest": spec.task.digest.partition("+")[0]})
    tasks = [plugin_settings("task", task) for task in (spec.task, first)]
    versions = range(1, ANALYSIS_VERSION + 1)
    expected = {analysis_inputs(weights, task, "", version) for task in tasks for version in versions}
    return "self_play" not in inputs or not expected.isdisjoint(inputs.values())


def read_teams(folder: Path, spec: RunSpec) -> dict[str, Trained | Lineup]:
    """The final teams of the run in `folder`, if the code that they were trained with is unchanged."""
    policy, teams = read_policy(folder), dict[str, Trained | Lineup]()
    check_plugins(spec, KINDS[1:])
    for team in spec.teams:
        own = Trained(spec, team, policy["teams"][team]) if team in policy["teams"] else None
        guests = tuple(_guest(each, team) for each in policy.get("co_players", {}).get(team, ()))
        teams[team] = Lineup(spec, team, guests, own) if guests or not own else own
    return teams


def stored_guest(guest: Guest) -> dict[str, Any]:
    """A co-player as `policy.pt` holds it."""
    if isinstance(guest, str):
        return {"script": guest}
    return {"spec": guest.spec.model_dump_json(), "weights": guest.weights}


def _guest(stored: dict[str, Any], team: str) -> Guest:
    if "script" in stored:
        return stored["script"]
    spec = RunSpec.model_validate_json(stored["spec"])
    check_plugins(spec, KINDS[1:])
    return Trained(spec, team, stored["weights"])


def read_trained(folder: Path, team: str) -> Trained:
    """The weights that `team` learned in the finished run in `folder`."""
    spec = finished_spec(folder)
    if team not in spec.learning_teams:
        state = "fixed, and so has no weights of its own" if team in spec.teams else "absent"
        raise UsageError(f"In the run {folder}, on {spec.task.name}, the {team} team is {state}.")
    check_plugins(spec, KINDS[1:])
    return Trained(spec, team, read_policy(folder)["teams"][team])


def read_co_player(player: CoPlayer, team: str) -> Trained:
    """A saved team that a run's settings name. Training may start hours after they were checked."""
    trained = read_trained(Path(player.source), team)
    if trained.digest() != player.digest:
        raise UsageError(f"The run in {player.source} has other weights than when the sweep began.")
    return trained
