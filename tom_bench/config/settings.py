"""Typed settings, and the full description of one run.

A float setting is a tensor over runs inside the engine, so runs that differ only in floats and
seeds share a batch. Every other setting shapes the computation and splits batches.
"""

import json
import math
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from tom_bench.errors import UsageError, unknown

Model = Literal["mlp", "gru"]
Schedule = Literal["alternating", "simultaneous"]
GOOD, ADVERSARY = TEAMS = "good", "adversary"
FIRST_ORDER = "first_order"
"""The method of a team that a file leaves alone, and the baseline that newcomers are compared with."""
BEST_RESPONSE = "best_response"
"""In place of a script: an opponent that is trained against the team that it scores."""


class Settings(BaseModel):
    """Base of every group of options, including a task's and a method's."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any], prefix: str = "") -> Self:
        """Validate a user's `values`. Errors name the key as `prefix` + its name."""
        for key in values:
            if key not in cls.model_fields:
                raise unknown("key", f"{prefix}{key}", (prefix + name for name in cls.model_fields))
        try:
            return cls.model_validate(
                {key: _as_meant(value, cls.model_fields[key].annotation) for key, value in values.items()}
            )
        except ValidationError as error:
            fault = error.errors()[0]
            key = prefix + ".".join(map(str, fault["loc"]))
            place = f"{key}={fault['input']!r}: " if fault["loc"] else ""
            raise UsageError(place + fault["msg"].removeprefix("Value error, ")) from None


def _as_meant(value: Any, annotation: Any) -> Any:
    """A choice in any letter case as the choice itself."""
    choices = get_args(annotation) if get_origin(annotation) is Literal else ()
    if isinstance(value, str) and value not in choices:
        return next(
            (each for each in choices if isinstance(each, str) and each.lower() == value.lower()), value
        )
    return value


def _as_text(value: Any) -> Any:
    return "" if value is None else str(value) if type(value) in (int, float) else value


Text = Annotated[str, BeforeValidator(_as_text)]
"""A line for people to read, which YAML gives as None if it is empty, or as a number if it looks like one."""


class PPO(Settings):
    envs: int = Field(256, ge=1, le=65_536, description="Environments per run")
    steps: int = Field(25, ge=1, le=1_024, description="Steps of each environment per iteration")
    epochs: int = Field(4, ge=1, le=100, description="Passes over each iteration's frames")
    minibatches: int = Field(4, ge=1, le=1_024, description="Updates per pass")
    width: int = Field(64, ge=4, le=2_048, description="Units in a hidden layer")
    swap_frames: int = Field(100_000, ge=1, description="Frames in a team's turn, when alternating")
    learning_rate: float = Field(2e-3, gt=0, description="Adam's first step size")
    final_rate: float = Field(0.1, ge=0, le=1, description="Last step size, as a share of the first")
    clip: float = Field(0.2, gt=0, lt=1, description="ε of Eq. 5")
    entropy: float = Field(0.01, ge=0, description="Weight of the entropy bonus")
    discount: float = Field(0.99, ge=0, le=1, description="Discount factor")
    gae_lambda: float = Field(0.95, ge=0, le=1, description="λ of generalized advantage estimation")
    gradient_clip: float = Field(0.5, gt=0, description="Largest gradient norm of each network")

    @model_validator(mode="after")
    def _whole_minibatches(self) -> Self:
        if self.envs % self.minibatches:
            raise ValueError(f"ppo.envs={self.envs} must be a multiple of ppo.minibatches={self.minibatches}")
        return self


RUN_PPO = ("envs", "steps", "swap_frames")
"""The settings of `PPO` that shape the frames which both teams learn from, so that no team has its own."""


class Evaluation(Settings):
    points: int = Field(20, ge=0, le=1_000, description="Evaluations during training")
    episodes: int = Field(256, ge=1, le=65_536, description="Episodes at each of those points")
    final_episodes: int = Field(4_096, ge=1, le=262_144, description="Episodes for the final policy")


class Plugin(Settings):
    """A task or a method, with every option filled in."""

    name: str
    source: str = Field(description="What the catalog loads it from: a name or an absolute path")
    digest: str = Field(description="Hash of the file that defines it; empty for built-in methods")
    bundled: bool
    version: int
    options: dict[str, Any]

    def same_code(self, now: "Plugin") -> bool:
        """Whether `now` has this stored hash. One from format 1 lacks the part for imported packages."""
        return self.digest in (now.digest, now.digest.partition("+")[0])


def built_in(name: str) -> Plugin:
    """A method, algorithm or model of the package's own, at its first version and with no options."""
    return Plugin(name=name, source=name, digest="", bundled=True, version=1, options={})


class CoPlayer(Settings):
    """One of the task's scripts, or a team of a finished run."""

    source: str = Field(description="The script's name, or the absolute path of the run's folder")
    digest: str = Field("", description="Hash of the run's weights; empty for a script")


class League(Settings):
    size: int = Field(16, ge=1, le=256, description="Snapshots of the other team in the pool")
    latest: float = Field(0.5, ge=0, le=1, description="Share of episodes against the latest opponent")


class TeamSettings(Settings):
    """How one team is trained, beside its method."""

    algorithm: Plugin = built_in("mappo")
    model: Plugin | None = Field(None, description="None for the run's `model`, if that is mlp or gru")
    ppo: dict[str, Any] = Field({}, description="The settings in which this team departs from the run's")
    share: bool = True
    start: CoPlayer | None = None
    fixed: list[CoPlayer] = []
    partners: list[CoPlayer] = []
    partner_seats: list[int] = Field([], description="The seats that partners always play; empty if drawn")
    opponents: Literal["latest", "league"] = "latest"
    league: League = League()


class RunSpec(Settings):
    """Everything that decides a run's numbers."""

    task: Plugin
    baseline: str
    variant: str = Field("", description="The searched values, as `key=value,...`; empty outside a search")
    seed: int = Field(ge=0, lt=2**32)
    teams: dict[str, Plugin] = Field(description="Each team's method, `good` first")
    frames: int = Field(ge=1)
    model: str = Field(description="The name of the model of every team that has none of its own")
    schedule: Schedule
    ppo: PPO
    evaluation: Evaluation
    team_settings: dict[str, TeamSettings] = Field({}, description="Only of teams that depart from defaults")

    def settings_of(self, team: str) -> TeamSettings:
        return self.team_settings.get(team) or TeamSettings()

    def ppo_of(self, team: str) -> PPO:
        return self.ppo.model_copy(update=self.settings_of(team).ppo)

    def model_of(self, team: str) -> Plugin:
        return self.settings_of(team).model or built_in(self.model)

    @property
    def learning_teams(self) -> list[str]:
        return [team for team in self.teams if not self.settings_of(team).fixed]

    def plugins(self) -> list[tuple[str, Plugin]]:
        """All the code that the run names, each with its kind: task, method, algorithm or model."""
        found = [("task", self.task)]
        for team, method in self.teams.items():
            algorithm = self.settings_of(team).algorithm
            found += [("method", method), ("algorithm", algorithm), ("model", self.model_of(team))]
        return found

    @property
    def frames_per_iteration(self) -> int:
        return self.ppo.envs * self.ppo.steps

    @property
    def iterations(self) -> int:
        """The budget, rounded up to whole iterations."""
        return -(-self.frames // self.frames_per_iteration)

    @property
    def varied(self) -> dict[str, str]:
        """The variant's values, as typed. A value may be a list, with commas of its own."""
        pairs = re.split(r",(?=[\w.]+=)", self.variant) if self.variant else []
        return dict(pair.partition("=")[::2] for pair in pairs)

    def architecture(self) -> str:
        """Runs with the same architecture can train in one batch."""
        shape = self.model_dump(exclude={"baseline", "variant", "seed", "ppo", "team_settings"})
        groups = []
        for team, method in shape["teams"].items():
            own = shape[team] = self.settings_of(team).model_dump() | {"ppo": self.ppo_of(team).model_dump()}
            groups += [method["options"], own["ppo"], own["algorithm"]["options"]]
        for group in groups:
            # The mark is a list that no option can hold, so a float is never taken for None or a string.
            group.update({key: [math.nan] for key, value in group.items() if isinstance(value, float)})
        return json.dumps(shape, sort_keys=True)
