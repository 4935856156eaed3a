"""W&B's sweep files, read and checked before a search is created, so that no trial finds the mistake."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tom_bench.catalog import files
from tom_bench.config import sweeps, yaml_files
from tom_bench.config.layers import Layer, Located
from tom_bench.errors import UsageError, unknown
from tom_bench.tracking import trial
from tom_bench.tracking.entries import SCORE

METHODS = ("bayes", "grid", "random")
METRIC = {"name": SCORE, "goal": "maximize"}
COMMAND = ["${env}", "tom-bench", "trial", "${args_json}"]
KEYS = (
    *("command", "controller", "description", "early_terminate", "entity", "job", "method", "metric"),
    *("name", "parameters", "program", "project", "run_cap", "scheduler"),
)
# In W&B's other distributions, `min` and `max` are logarithms or do not exist.
PLAIN_BOUNDS = (None, "uniform", "int_uniform", "q_uniform", "log_uniform_values", "q_log_uniform_values")


def bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted((files.BUNDLED / "sweeps" / "wandb").glob("*.yaml"))}


def load(source: str, fixed: Mapping[str, Any]) -> dict[str, Any]:
    """The search in the file `source`, a name or a path, with the `fixed` settings in every trial."""
    path = files.split(source, files.YAML)[0] or bundled().get(source.removeprefix("wandb/"))
    if path is None:
        raise unknown("W&B sweep", source, bundled())
    written = yaml_files.read(path)
    if "parameters" not in written:
        raise UsageError(f"{path} has no `parameters`, so it is not a W&B sweep. Try `tom-bench run`.")
    places = {key: Located(None, place) for key, place in written.places.items()}
    for key in written.keys() - set(KEYS):
        raise places[key].error(str(unknown("key", key, KEYS)))
    if written.get("method") not in METHODS:
        raise places.get("method", Located(None, str(path))).error(
            f"`method` is one of {', '.join(METHODS)}."
        )
    metric = written.get("metric", METRIC)
    if not (isinstance(metric, dict) and METRIC.items() <= metric.items()):
        raise places["metric"].error(f"trials report one metric. Write `name: {SCORE}` and `goal: maximize`.")
    if type(cap := written.get("run_cap", 1)) is not int or cap < 1:
        raise places["run_cap"].error(f"run_cap={cap!r}: give the number of trials, without quotes.")
    if "early_terminate" in written:
        raise places["early_terminate"].error("a trial has a score only at its end, so none can stop early.")

    parameters = _flat(Located(written["parameters"], written.places["parameters"]))
    parameters |= {key: Located({"value": value}) for key, value in fixed.items()}
    _check(parameters)
    defaults = {"program": COMMAND[1], "command": COMMAND, "metric": METRIC}
    return defaults | written | {"parameters": {key: given.value for key, given in parameters.items()}}


def _flat(group: Located, prefix: str = "") -> Layer:
    """W&B's nested `parameters`, under dotted keys."""
    if not isinstance(group.value, yaml_files.Placed):
        raise group.error("`parameters` holds a mapping for each setting.")
    layer: Layer = {}
    for key, space in group.value.items():
        place = group.value.places[key]
        if isinstance(space, dict) and "parameters" in space:
            layer |= _flat(Located(space["parameters"], place), f"{prefix}{key}.")
        else:
            layer[prefix + key] = Located(space, place)
    return layer


def _examples(key: str, given: Located) -> list[Any]:
    """The values of a parameter that can be known in advance."""
    match given.value:
        case {"value": value}:
            return [value]
        case {"values": [_, *_] as values}:
            return values
        case {"min": int() | float() as low, "max": int() | float() as high} if low < high:
            return [low, high] if given.value.get("distribution") in PLAIN_BOUNDS else []
        case {"distribution": str()} if not {"min", "max", "values"} & given.value.keys():
            return []
    raise given.error(f"{key} needs `value`, a list of `values`, or a `min` below a `max`.")


def _trials(parameters: Layer) -> Iterator[dict[str, Any]]:
    """Trials that between them hold every example."""
    examples = {key: values for key, given in parameters.items() if (values := _examples(key, given))}
    for index in range(max(map(len, examples.values()), default=1)):
        chosen = yaml_files.Placed()
        chosen.update({key: each[min(index, len(each) - 1)] for key, each in examples.items()})
        chosen.places = {key: parameters[key].place for key in examples}
        yield chosen


def _check(parameters: Layer) -> None:
    requests = [sweeps.load(*trial.request(values)) for values in _trials(parameters)]
    # This needs torch, which a mistake in the lines above has not had to wait for.
    from tom_bench.config.expansion import Expansion

    # A key may have no effect in some trials, as ppo.clip has none under pqn, but not in all of them.
    unused = [Expansion(request, strict=False).unused for request in requests]
    for key, error in unused[0].items():
        if all(key in each for each in unused):
            raise error
