"""Typed settings, and the full description of one run.

A float setting is a tensor over runs inside the engine, so runs that differ only in floats and
seeds share a batch. Every other setting shapes the computation and splits batches.
"""

import json
import re
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from tom_bench.errors import UsageError, unknown

Model = Literal["mlp", "gru"]
Schedule = Literal["alternating", "simultaneous"]
GOOD, ADVERSARY = "good", "adversary"
FIRST_ORDER = "first_order"
"""The method of a team that a file leaves alone, and the baseline that newcomers are compared with."""
BEST_RESPONSE = "best_response"
"""In place of a script: an opponent that is trained against the team that it scores."""
PATHS: Any = {"task": {"source"}, "teams": {"__all__": {"source"}}}
"""The parts of a `RunSpec` that change when a project moves, for pydantic's `exclude`."""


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
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            key = prefix + ".".join(map(str, fault["loc"]))
            place = f"{key}={fault['input']!r}: " if fault["loc"] else ""
            raise UsageError(place + fault["msg"].removeprefix("Value error, ")) from None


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


class RunSpec(Settings):
    """Everything that decides a run's numbers."""

    task: Plugin
    baseline: str
    variant: str = Field("", description="The searched values, as `key=value,...`; empty outside a search")
    seed: int = Field(ge=0, lt=2**32)
    teams: dict[str, Plugin] = Field(description="Each team's method, `good` first")
    frames: int = Field(ge=1)
    model: Model
    schedule: Schedule
    ppo: PPO
    evaluation: Evaluation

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
        shape = self.model_dump(exclude={"baseline", "variant", "seed"})
        for group in [shape["ppo"], *(team["options"] for team in shape["teams"].values())]:
            group.update({key: None for key, value in group.items() if isinstance(value, float)})
        return json.dumps(shape, sort_keys=True)
