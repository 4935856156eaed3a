"""Sweep files: which tasks, baselines and seeds to run, with which settings, and where."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from tom_bench.catalog import files
from tom_bench.config import baselines, team_keys, yaml_files
from tom_bench.config.baselines import Baseline
from tom_bench.config.layers import Layer, Located, as_list, dotted_layer, group, validate
from tom_bench.config.searches import TUNABLE, VARIABLE, Space
from tom_bench.config.settings import TEAMS, Evaluation, Schedule, Settings, Text
from tom_bench.errors import UsageError, unknown
from tom_bench.store.folder import FIRST_TUNING_SEED
from tom_bench.store.formats import Comparison

MAX_RUNS = 20_000
DEFAULT = "paper"
"""The sweep that runs when none is named, and whose tasks, baselines and seeds other sweeps may leave out."""
GROUPS = (*team_keys.GROUPS, "task", "evaluation", "search", "vary", "slurm")


class Training(Settings):
    frames: int | None = Field(None, ge=1, le=10**12, description="Frames per run; by default the task's")
    schedule: Schedule = Field("alternating", description="alternating or simultaneous; a task may set it")


class Keys(Training):
    """A sweep's keys outside the groups."""

    description: Text = ""
    tasks: list[str] = Field(min_length=1, description="Names or paths")
    baselines: list[Any] = Field(min_length=1, description="Names or paths")
    seeds: Any = Field(description="A count or a list")
    comparisons: list[Any] = []
    measures: list[str] = Field([], description="Extra measures: crossplay, exploitability")
    device: list[str] = Field([], description="cpu, cuda or a list of GPUs; by default a GPU if there is one")
    compile: Literal["auto"] | bool = Field("auto", description="auto, true or false")
    trace: bool = Field(True, description="false runs every line as plain Python, for a debugger")
    workers: int | None = Field(
        None, ge=0, le=1_024, description="Most processes; 0 trains in the calling one"
    )
    batch: int | None = Field(None, ge=1, description="Most runs in a batch; by default what fits")
    checkpoint_seconds: float = Field(20, ge=0, description="Time between checkpoints")

    @field_validator("tasks", "baselines", "measures", "device", "comparisons", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return as_list(value)

    @field_validator("compile", mode="before")
    @classmethod
    def _three_ways(cls, value: Any) -> Any:
        if not (isinstance(value, bool) or str(value).lower() == "auto"):
            raise ValueError("Input should be auto, true or false")
        return value if isinstance(value, bool) else "auto"


class Slurm(Settings):
    partition: str | None = Field(None, pattern=r"^[\w,.-]+$", description="Partition")
    account: str | None = Field(None, pattern=r"^[\w.@-]+$", description="Account to charge")
    qos: str | None = Field(None, pattern=r"^[\w.-]+$", description="Quality of service")
    constraint: str | None = Field(None, pattern=r"^[\w,.&|*()\[\]-]+$", description="Node features")
    minutes: int = Field(60, ge=1, description="Time limit, after which a job requeues from its checkpoint")
    gpu: bool | str = Field(False, description="true for a GPU per job, or a type such as a100")
    gpu_memory_gb: float = Field(16, gt=0, description="Memory of that GPU, which bounds a batch")
    memory_gb: int | None = Field(None, ge=1, description="Memory per job; by default an estimate")
    cpus: int = Field(1, ge=1, description="Cores per job")
    parallel: int = Field(64, ge=1, description="Most jobs running at once")
    executor: Literal["slurm", "local"] = Field("slurm", description="local rehearses without a cluster")
    options: list[str] = Field([], description="More options for sbatch, such as --exclude=node1")
    setup: list[str] = Field([], description="Shell lines that a job runs first, such as module load gcc")

    _one_or_many = field_validator("options", "setup", mode="before")(as_list)


FIXED_GROUPS: dict[str, type[Settings]] = team_keys.FIXED_GROUPS | {"evaluation": Evaluation, "slurm": Slurm}
"""The groups whose keys depend on no task or method."""


class _Entry(Settings):
    base: str
    name: str | None = Field(None, min_length=1)
    tasks: list[str] | None = None


class _Comparison(Settings):
    team: Literal["good", "adversary"]
    baseline: str
    against: str
    question: Text = ""


@dataclass(frozen=True)
class SweepBaseline:
    """A baseline as one sweep uses it."""

    baseline: Baseline
    settings: Layer = field(default_factory=dict)
    tasks: list[str] | None = None
    """The names of the tasks that it runs on; None for all."""


@dataclass(frozen=True)
class Sweep:
    name: str
    keys: Keys
    tasks: list[Located]
    entries: list[SweepBaseline]
    seeds: list[int]
    space: Space
    settings: Layer
    """What the file says about runs. An entry's own settings come after these, and `overrides` last."""
    overrides: Layer
    typed: list[str]
    """Every key that the command line or the caller gave."""
    comparisons: list[Comparison]
    slurm: Slurm | None


def load(source: str, overrides: Mapping[str, Any], slurm: bool = False) -> Sweep:
    """Read a sweep, and check all that can be checked without loading a task."""
    path = files.find_sweep(source)
    written, typed = flat(yaml_files.read(path), path.parent), flat(overrides)
    default = yaml_files.read(files.find_sweep(DEFAULT))
    layer = {key: Located(default[key]) for key in ("tasks", "baselines", "seeds")} | written | typed
    team_keys.check_names(layer)
    plain = {
        key: given for key, given in layer.items() if key.partition(".")[0] not in (*GROUPS, *team_keys.HEADS)
    }
    for key, given in plain.items():
        if key not in Keys.model_fields:
            raise given.error(str(unknown("key", key, known_keys())))
    keys = validate(Keys, plain)

    space = Space.read(group(layer, "search"), group(layer, "vary"))
    for key in typed.keys() & (space.grid | space.drawn).keys():
        raise UsageError(f"{key} is varied by this sweep, so it cannot also be set. Edit {path}.")
    seeds = _seeds(layer["seeds"], space.tuning)
    if space.halving and len(seeds) == 1:
        raise layer["seeds"].error("search.halving gives the better settings more seeds. Ask for 2 or more.")
    # Checked on the lists as written too, so that no long list is ever loaded.
    _limit(len(keys.tasks) * len(keys.baselines) * len(seeds) * space.size)
    entries = _entries(replace(layer["baselines"], value=keys.baselines))
    _limit(len(keys.tasks) * len(entries) * len(seeds) * space.size)

    own = entries
    if "baselines" in typed and "baselines" in written:
        own = _entries(replace(written["baselines"], value=as_list(written["baselines"].value)))
    comparisons = _comparisons(layer.get("comparisons", Located(None)), keys.comparisons, [*own, *entries])
    with layer["tasks"].blamed():
        tasks = [
            replace(layer["tasks"], value=files.absolute(each, layer["tasks"].folder)) for each in keys.tasks
        ]
    cluster = validate(Slurm, group(layer, "slurm"), "slurm.") if slurm or group(layer, "slurm") else None
    return Sweep(
        path.stem,
        keys,
        tasks,
        entries,
        seeds,
        space,
        _about_runs(written),
        _about_runs(typed),
        list(typed),
        comparisons,
        cluster,
    )


def flat(values: Mapping[str, Any], folder: Path = Path()) -> Layer:
    """A sweep's keys, nested or not, as dotted ones."""
    return dotted_layer(values, GROUPS, folder, team_keys.VALUED)


def known_keys() -> list[str]:
    return [
        *Keys.model_fields,
        *GROUPS,
        *team_keys.TeamKeys.model_fields,
        *(f"{name}.{key}" for name, kind in FIXED_GROUPS.items() for key in kind.model_fields),
    ]


def _about_runs(layer: Layer) -> Layer:
    return {key: given for key, given in layer.items() if key.partition(".")[0] in VARIABLE}


def _limit(runs: int) -> None:
    if runs > MAX_RUNS:
        size = f"{runs:,}" if runs < 10**18 else "far too many"
        raise UsageError(f"This sweep has {size} runs; the limit is {MAX_RUNS:,}. Use fewer values or seeds.")


def _seeds(given: Located, tuning: bool) -> list[int]:
    value, first = given.value, FIRST_TUNING_SEED if tuning else 0
    if isinstance(value, str) and value.isdecimal() and len(value) < 10:
        value = int(value)
    if type(value) is int and 1 <= value <= FIRST_TUNING_SEED:
        return list(range(first, first + value))
    if not (
        isinstance(value, list) and value and all(type(each) is int and 0 <= each < 2**32 for each in value)
    ):
        raise given.error(
            f"seeds={value!r}: give a count from 1 to {FIRST_TUNING_SEED:,}, or a list such as [0,1,2]."
        )
    if min(value) < first:
        raise given.error(f"A search uses seeds from {first} up, so that no reported seed is tuned on.")
    return list(dict.fromkeys(value))


def _entries(given: Located) -> list[SweepBaseline]:
    entries: list[SweepBaseline] = []
    for item in given.value:
        if not isinstance(item, str | dict):
            raise given.error(f"baselines holds {item!r}: give names, paths, or mappings with `base`.")
        layer = flat(item, given.folder) if isinstance(item, dict) else {"base": replace(given, value=item)}
        if "base" not in layer:
            raise given.error("a mapping in `baselines` needs `base`, the baseline that it changes.")
        settings = {key: each for key, each in layer.items() if key.partition(".")[0] in TUNABLE}
        team_keys.check_names(settings)
        entry = validate(_Entry, {key: each for key, each in layer.items() if key not in settings})
        with layer["base"].blamed():
            found = baselines.load(entry.base, given.folder)
        for baseline, team in zip(found, TEAMS, strict=False):
            if entry.name and entry.name != baseline.name:
                name = f"{entry.name}_{team}" if len(found) > 1 else entry.name
                if name in baselines.names():
                    raise layer["name"].error(f"{name!r} is a built-in baseline. Choose another name.")
                baseline = replace(baseline, name=name)
            if (new := SweepBaseline(baseline, settings, entry.tasks)) not in entries:
                entries.append(new)
    return entries


def _comparisons(given: Located, items: list[Any], entries: list[SweepBaseline]) -> list[Comparison]:
    """The declared comparisons. A misspelt baseline would otherwise lose its verdict without a word."""
    known = {*baselines.names(), *(entry.baseline.name for entry in entries)}
    found = []
    for item in items:
        if not (isinstance(item, dict) and {"team", "baseline", "against"} <= item.keys()):
            raise given.error("each comparison needs `team`, `baseline` and `against`.")
        layer = dotted_layer(item, ())
        found.append(Comparison(**validate(_Comparison, layer).model_dump()))
        if item["baseline"] == item["against"]:
            raise layer["against"].error(f"{item['against']} is compared with itself.")
        for key in ("baseline", "against"):
            if item[key] not in known:
                raise layer[key].error(str(unknown("baseline", item[key], known)))
    return found
