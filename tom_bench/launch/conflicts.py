"""Which settings a results folder's runs must share, and what happens when a request's differ."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from tom_bench import catalog
from tom_bench.config import describing
from tom_bench.config.settings import FIRST_ORDER, PPO, Plugin, RunSpec
from tom_bench.config.sweeps import Sweep, Training
from tom_bench.errors import UsageError
from tom_bench.results import merging
from tom_bench.store import identity
from tom_bench.store.formats import Record
from tom_bench.store.migrations import FORMAT_1_BASELINES, FORMAT_1_PPO
from tom_bench.text import spell

SHARED = ("task.", "frames", "evaluation.")
"""What all baselines on one task have in common."""
UNSET = "unset"


class RunIndex:
    """Some runs, indexed so that another is checked against all of them in constant time."""

    def __init__(self, specs: Iterable[RunSpec]) -> None:
        self.runs = {key: spec for spec in specs for key in _groups(spec)}
        self.sources = {
            key: source for spec in self.runs.values() for key, source in identity.sources(spec).items()
        }

    def edit(self, spec: RunSpec) -> str | None:
        """How the code of these runs differs from the code that `spec` names."""
        for kind, new in spec.plugins():
            old = self.sources.get((kind, new.name), new)
            assert isinstance(old, Plugin)
            if old.version != new.version:
                return (
                    f"version {old.version} of the {kind} {new.name}, which is now at version {new.version}"
                )
            if not (old.same_code(new) or (old.bundled and new.bundled)):
                return f"the {kind} {new.name} as it was before its file was edited"
        return None

    def conflict(self, spec: RunSpec, given: Container[str] = ()) -> str | None:
        """How these runs differ from `spec` in something that they must share."""
        if edit := self.edit(spec):
            return edit
        other = next((self.runs[key] for key in _groups(spec) if key in self.runs), None)
        if other is None:
            return None
        differences = _differences(other, spec)
        # The setting to name is one that the user gave, if there is one, as a changed default is no obstacle.
        for key in sorted(differences, key=lambda key: _bare(key) not in given):
            if other.baseline == spec.baseline or key.startswith(SHARED):
                before, now = differences[key]
                return f"{other.baseline} on {other.task.name} with {key}={before}, not {key}={now}"
        return None

    def relocated(self, spec: RunSpec) -> RunSpec:
        """`spec`, with its files where these runs found them."""
        return identity.relocated(spec, self.sources)


def refuse_beside_scored(root: Path, requested: list[Record], scored: list[Record]) -> None:
    """A policy that was trained elsewhere shares only its task with the runs beside it."""
    names = {record.spec.baseline for record in scored}
    tasks = {each.spec.task.name: identity.plugin_settings("task", each.spec.task) for each in scored}
    for record in requested:
        spec, task = record.spec, identity.plugin_settings("task", record.spec.task)
        if spec.baseline in names:
            raise UsageError(
                f"{root} holds a scored policy called {spec.baseline}. Give another folder with --out."
            )
        if not (spec.variant or record.tuning) and (
            found := merging.differences(tasks.get(spec.task.name, task), task)
        ):
            raise UsageError(
                f"The policies that were scored in {root} and these runs differ in {', '.join(found)}. "
                "Give another folder with --out."
            )


def _groups(spec: RunSpec) -> list[tuple[str, ...]]:
    """From the runs that must be most like `spec` to those that need be least so."""
    return [(spec.task.name, spec.baseline, spec.variant), (spec.task.name, spec.baseline), (spec.task.name,)]


def _bare(key: str) -> str:
    return describing.split_team(key)[1]


def given_keys(sweep: Sweep | None, *records: Record) -> set[str]:
    """The settings that were not left to their defaults, each without its team."""
    keys = [each.partition("=")[0] for record in records for each in record.off_standard]
    return set(map(_bare, [*keys, *(sweep.settings | sweep.overrides if sweep else ())]))


def _differences(old: RunSpec, new: RunSpec) -> dict[str, tuple[str, str]]:
    """Both values of each setting that differs and is not varied, as users would type them."""
    same_variant = old.variant == new.variant
    found = {
        team: (old.teams[team].name, method.name)
        for team, method in new.teams.items()
        if team in old.teams and old.teams[team].name != method.name
    }
    found |= describing.differences(old, new, () if same_variant else old.varied | new.varied)
    if same_variant:
        # An option that a bundled task or method has gained since.
        before, now = describing.dotted(old), describing.dotted(new)
        found |= {describing.shortest(key, now): (UNSET, now[key]) for key in now if key not in before}
    return {key: (spell(first), spell(second)) for key, (first, second) in found.items()}


@dataclass
class Continuation:
    """Lets a command finish its folder although the defaults, or a bundled sweep, have changed since.

    A baseline that the folder has keeps its stored settings, in new seeds too, unless the user asked for
    others. So seeds are never mixed, and only a request that really differs is refused.
    """

    stored: list[Record]
    sweep: Sweep | None
    kept: dict[str, None] = field(default_factory=dict)
    """Each baseline that keeps settings which are no longer the defaults, with those settings."""

    def of(self, requested: list[Record]) -> list[Record]:
        earlier = {_groups(record.spec)[0]: record for record in self.stored}
        templates: dict[tuple[str, ...], Record] = {}
        records = []
        for record in requested:
            group = _groups(record.spec)[0]
            if group not in templates:
                templates[group] = self._template(record, earlier)
            template = templates[group]
            spec = template.spec.model_copy(update={"seed": record.spec.seed})
            fields = {"spec": spec, "key": "", "off_standard": template.off_standard}
            records.append(record if spec == record.spec else Record(**dict(record) | fields))
        return records

    def _template(self, new: Record, earlier: dict[tuple[str, ...], Record]) -> Record:
        """The record whose settings every seed of `new`'s baseline takes."""
        if old := earlier.get(_groups(new.spec)[0]):
            spec = RunIndex([new.spec]).relocated(old.spec)
            return old.model_copy(update={"spec": spec}) if self._continues(old, new) else new
        task = new.spec.task.name
        anchor = earlier.get((task, FIRST_ORDER, "")) or earlier.get((task, "no_belief", ""))
        if anchor is None:
            return new
        # A new baseline is compared with one of those two, so it gets the settings that that has.
        given = given_keys(self.sweep, anchor, new)
        kept = {
            name: value
            for name, value in FORMAT_1_PPO[0].items()
            if getattr(anchor.spec.ppo, name) == value != getattr(new.spec.ppo, name)
            if f"ppo.{name}" not in given and _is_standard(name, new.spec)
        }
        training = {
            name: getattr(anchor.spec, name)
            for name in Training.model_fields
            if name not in given and getattr(anchor.spec, name) != getattr(new.spec, name)
        }
        named = training | {f"ppo.{name}": value for name, value in kept.items()}
        self._keep(new.spec, {key: spell(value) for key, value in named.items()})
        spec = new.spec.model_copy(update=training | {"ppo": new.spec.ppo.model_copy(update=kept)})
        return new.model_copy(update={"spec": spec})

    def _keep(self, spec: RunSpec, settings: dict[str, str]) -> None:
        if settings:
            values = " ".join(f"{key}={value}" for key, value in sorted(settings.items()))
            self.kept[f"{spec.baseline} on {spec.task.name}: {values}"] = None

    def dropped(self, requested: list[Record], sweeps: list[str]) -> list[Record]:
        """The runs that this sweep began in the folder, whose `sweeps` these are, and no longer lists."""
        if not self.sweep or self.sweep.name not in sweeps or "baselines" in self.sweep.overrides:
            return []
        listed = {record.spec.baseline for record in requested}
        names = set(FORMAT_1_BASELINES.get(self.sweep.name, ())) - listed
        places = {(record.spec.task.name, record.spec.seed) for record in requested}
        return [
            record
            for record in self.stored
            if record.spec.baseline in names and (record.spec.task.name, record.spec.seed) in places
        ]

    def _continues(self, old: Record, new: Record) -> bool:
        """Whether the two differ only in settings that the user left to their defaults both times."""
        if old.spec == new.spec or RunIndex([old.spec]).edit(new.spec):
            return False
        given = given_keys(self.sweep, old, new)
        changed = {key: before for key, (before, _) in _differences(old.spec, new.spec).items()}
        for key, before in changed.items():
            if _bare(key) in given or not (before == UNSET or _was_default(key, old, new)):
                return False
        self._keep(old.spec, changed)
        return True


def _was_default(key: str, old: Record, new: Record) -> bool:
    """Whether both values of a setting that is on the standard were ours, and not from a user's file."""
    if key in old.spec.teams:
        return False
    # A bundled baseline is recorded by its name, and a user's by its path.
    if all(record.provenance.get("baseline") == record.spec.baseline for record in (old, new)):
        return True
    name = key.removeprefix("ppo.")
    if name not in FORMAT_1_PPO[0]:
        # A baseline's file can set none of these.
        return key.startswith((*SHARED, "schedule"))
    inherited = any(getattr(old.spec.ppo, name) == settings[name] for settings in FORMAT_1_PPO)
    return inherited and _is_standard(name, new.spec)


def _is_standard(name: str, spec: RunSpec) -> bool:
    """Whether every team has the task's own value of this PPO setting."""
    standard = getattr(PPO(**catalog.load_task(spec.task.source).ppo), name)
    return all(getattr(spec.ppo_of(team), name) == standard for team in spec.teams)
