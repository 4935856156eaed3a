"""The keys that a team may have of its own. `good.KEY` and `adversary.KEY` set one team, and KEY both."""

from typing import Any, Literal

from pydantic import Field, field_validator

from tom_bench.catalog import summaries
from tom_bench.config.describing import split_team
from tom_bench.config.layers import Layer, as_list, group, validate
from tom_bench.config.settings import PPO, RUN_PPO, TEAMS, League, Settings
from tom_bench.errors import unknown


class TeamKeys(Settings):
    """A team's keys outside the groups."""

    algorithm: str = Field("mappo", description="An algorithm's name or file")
    model: str | None = Field(None, description="A model's name or file; by default the task's")
    share: bool = Field(True, description="false gives each teammate weights of its own")
    start: str | None = Field(None, description="A run's folder to take the first weights from")
    fixed: list[str] = Field([], description="Scripts or runs' folders that play in place of a learner")
    partners: list[str] = Field([], description="Scripts or runs' folders that play some of the seats")
    partner_seats: list[Any] = Field([], description="The agents that partners always play; by default drawn")
    opponents: Literal["latest", "league"] = Field("latest", description="league adds past opponents")

    _one_or_many = field_validator("fixed", "partners", "partner_seats", mode="before")(as_list)


FIXED_GROUPS: dict[str, type[Settings]] = {"ppo": PPO, "league": League}
"""The groups whose keys depend on no method, algorithm or model."""
GROUPS = (
    *FIXED_GROUPS,
    "method",
    "algorithm",
    "model",
    *(name for name, algorithm in summaries.of("algorithm").items() if algorithm.options),
    *TEAMS,
)
VALUED = ("algorithm", "model")
"""The groups that also take a value themselves, as in `model=transformer model.layers=2`."""
HEADS = tuple(dict.fromkeys([*TeamKeys.model_fields, *GROUPS]))
"""What a key about teams starts with."""


def is_team_key(key: str) -> bool:
    return key.partition(".")[0] in HEADS


def known_keys() -> list[str]:
    grouped = (f"{name}.{key}" for name, kind in FIXED_GROUPS.items() for key in kind.model_fields)
    return [*TeamKeys.model_fields, *grouped]


def check_names(layer: Layer) -> None:
    """Refuse the keys about teams that no task, method, algorithm or model could give a meaning."""
    for key, given in layer.items():
        team, bare = split_team(key)
        head, _, name = bare.partition(".")
        if team and (
            head in ("task", "evaluation", "frames", "schedule") or (head == "ppo" and name in RUN_PPO)
        ):
            raise given.error(f"{key}: {bare} belongs to the whole run, so no team has its own. Set {bare}.")
        open_ended = name and head in GROUPS and head not in (*FIXED_GROUPS, *TEAMS)
        if is_team_key(key) and not open_ended and bare not in known_keys():
            prefix = key.removesuffix(bare)
            raise given.error(str(unknown("key", key, (prefix + each for each in known_keys()))))


def over(*layers: Layer) -> Layer:
    """Later layers win. A key for both teams also replaces what earlier layers say of either team."""
    merged: Layer = {}
    for layer in layers:
        merged = {key: given for key, given in merged.items() if split_team(key)[1] not in layer} | layer
    return merged


def of_team(layer: Layer, team: str) -> Layer:
    """The keys that reach `team`, without its prefix."""
    return {key: given for key, given in layer.items() if not split_team(key)[0]} | group(layer, team)


def read(layer: Layer) -> TeamKeys:
    """The keys outside the groups, from a layer that `of_team` gave. An empty one takes its default."""
    own = {key: layer[key] for key in TeamKeys.model_fields if key in layer and layer[key].value is not None}
    return validate(TeamKeys, own)
