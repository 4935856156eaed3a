"""The settings that a sweep varies: a search on tuning seeds, or a grid on reporting seeds."""

import itertools
import math
import random
from dataclasses import dataclass, replace
from typing import Any

from pydantic import Field

from tom_bench.config import team_keys
from tom_bench.config.layers import Layer, dotted_layer, validate
from tom_bench.config.settings import Settings

TUNABLE = (*team_keys.HEADS, "schedule")
"""What belongs to a baseline. The task, the budget and the evaluation belong to the protocol."""
VARIABLE = (*TUNABLE, "task", "frames", "evaluation")
RANGES = ("uniform", "log_uniform")


class _Search(Settings):
    grid: dict[str, Any] | None = None
    random: dict[str, Any] | None = None
    samples: int = Field(20, ge=1, description="Draws from `random`")
    seed: int = Field(0, ge=0, description="Seed of those draws")
    halving: bool = Field(False, description="Give further seeds only to the better settings")


@dataclass(frozen=True)
class Space:
    grid: Layer
    drawn: Layer
    samples: int
    seed: int
    tuning: bool
    halving: bool

    @classmethod
    def read(cls, search: Layer, vary: Layer) -> "Space":
        """From a sweep's `search.*` and `vary.*` keys."""
        settings = validate(_Search, search, "search.")
        grid, drawn = (
            dotted_layer(search[key].value or {}, team_keys.GROUPS, search[key].folder, team_keys.VALUED)
            if key in search
            else {}
            for key in ("grid", "random")
        )
        if search and not (grid or drawn):
            raise next(iter(search.values())).error("a search needs `grid` or `random`.")
        if "samples" in search and not drawn:
            raise search["samples"].error("search.samples needs a `random` part to draw from.")
        for key, given in [*grid.items(), *drawn.items()]:
            if key.split(".")[0] not in TUNABLE:
                raise given.error(
                    f"a search tunes a team's keys and `schedule`. To try values of {key}, use `vary`."
                )
            if sum(key in part for part in (grid, drawn, vary)) > 1:
                raise given.error(f"{key} is varied twice.")
        for key, given in vary.items():
            if key.split(".")[0] not in VARIABLE:
                raise given.error(f"`vary` takes {', '.join(VARIABLE)}, but not {key}.")
        team_keys.check_names(grid | drawn | vary)
        for key, given in (grid | vary).items():
            if not _is_choice(given.value):
                raise given.error(f"{key} needs a list of values, such as [1, 2].")
        for key, given in drawn.items():
            if not (_is_choice(given.value) or _is_range(given.value)):
                raise given.error(
                    f"{key} needs a list, {{uniform: [LOW, HIGH]}} or {{log_uniform: [LOW, HIGH]}}, "
                    "with LOW below HIGH, and above 0 for log_uniform."
                )
        samples = settings.samples if drawn else 1
        return cls(vary | grid, drawn, samples, settings.seed, bool(search), settings.halving)

    @property
    def size(self) -> int:
        return self.samples * math.prod(len(given.value) for given in self.grid.values())

    def points(self) -> list[Layer]:
        """Every grid point with every draw. More samples extend the list of draws and keep its start."""
        # A stream per key: adding a key leaves the other keys' draws as they were.
        streams = {key: random.Random(f"{self.seed} {key}") for key in self.drawn}
        draws = [
            {key: replace(given, value=_draw(given.value, streams[key])) for key, given in self.drawn.items()}
            for _ in range(self.samples)
        ]
        axes = [
            [(key, replace(given, value=each)) for each in given.value] for key, given in self.grid.items()
        ]
        return [dict(point) | draw for point in itertools.product(*axes) for draw in draws]


def _is_choice(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 0


def _is_range(value: Any) -> bool:
    if not (isinstance(value, dict) and len(value) == 1):
        return False
    ((kind, ends),) = value.items()
    if not (kind in RANGES and isinstance(ends, list) and len(ends) == 2):
        return False
    lowest = 0 if kind == "log_uniform" else -math.inf
    return all(type(end) in (int, float) for end in ends) and lowest < ends[0] < ends[1] < math.inf


def _draw(space: Any, stream: random.Random) -> Any:
    # Only `random()` keeps its sequence across versions of Python, and a resumed search must draw the same.
    share = stream.random()
    if isinstance(space, list):
        return space[int(share * len(space))]
    ((kind, (low, high)),) = space.items()
    value = low * (high / low) ** share if kind == "log_uniform" else low + (high - low) * share
    return min(max(float(f"{value:.4g}"), low), high)
