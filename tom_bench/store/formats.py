"""What is stored about a run: `run.json` (a `Record`) and `analysis.json` (an `Analysis`).

A number that does not exist, such as the belief accuracy of a team without beliefs, is absent or None.
"""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from tom_bench.config.settings import RunSpec
from tom_bench.store.controls import Controls
from tom_bench.store.identity import digest, portable

FORMAT = 2
"""Of every stored file, checkpoints and weights included. `migrations` reads the older ones."""

Metrics = dict[str, float | None]
"""Keyed `episode_length`, `TEAM/return`, `TEAM/belief_accuracy`, `TEAM/train/loss_critic` and so on."""


class Stored(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Outcome(Stored):
    """What training made of a run so far."""

    frames: int = 0
    curve: list[Metrics] = []
    """One entry per evaluation point, each with `frames`. The last is the final policy's."""
    final: Metrics = {}
    """The final policy in self-play. Empty until the run has finished."""
    error: str | None = None


class Record(Stored):
    format: int = FORMAT
    spec: RunSpec
    status: Literal["unfinished", "finished", "failed"] = "unfinished"
    off_standard: list[str] = []
    """The settings that differ from the protocol's, as `key=value`."""
    provenance: dict[str, str] = {}
    """Versions of tom-bench and its libraries, the hardware, and the engine's mode."""
    outcome: Outcome = Outcome()
    key: str = ""
    """A hash of the settings as they were when the run was planned. W&B's id is kept under it."""
    checksum: str = ""
    """A hash of the final weights. Format 1 has none."""
    tuning: bool | None = None
    """Whether the run is part of a search. If None, as in format 1, its seed decides."""
    elsewhere: bool = False
    """Whether the policy was trained elsewhere, and only scored here. It then has no weights and no curve.
    Its `outcome.frames` are those that its author states, or 0, and its `spec` has the task's own settings.
    """

    @model_validator(mode="after")
    def _name_once(self) -> Self:
        self.key = self.key or digest(portable(self.spec))
        return self


class Match(Stored):
    """The mean return of one of the run's teams against one opponent, or beside one partner."""

    team: str
    opponent: str
    """A baseline's name, or a script's."""
    seed: int | None
    """The opponent's seed; None for a script."""
    mean_return: float


class Scaled(Stored):
    """A team's return against the task's stated opponent, beside the scripts that scale it."""

    opponent: str | None
    mean_return: float
    floor: float
    reference: float

    @property
    def score(self) -> float | None:
        """None if the reference does not beat the floor."""
        span = self.reference - self.floor
        return (self.mean_return - self.floor) / span if span > 0 else None


OWN, FURTHER, FRESH, PANEL = "own", "own, trained further", "fresh", "panel"
"""The names of the opponents that a team's exploitability is sought among, beside the scripts."""


def script_name(script: str) -> str:
    return f"the script {script}"


class Response(Stored):
    """The opponent that left a frozen team the least, of those that were tried."""

    opponent: str
    chosen_on: float
    """The team's return in the episodes by which the opponent was chosen. The choice biases it."""
    mean_return: float
    """Its return in other episodes."""


class BeliefCurves(Stored):
    """One team's belief about one thing, by step of the episode."""

    kind: Literal["categorical", "binary", "continuous"]
    by_step: dict[str, list[float | None]]
    """`accuracy`, `log_loss` and `calibration_error` if discrete; `squared_error` if continuous."""


class MindAccuracy(Stored):
    """How often a team has one order of belief right, over the steps of self-play."""

    probed: bool
    """Whether it was read from the hidden state by a held-out probe, as the method has no head for it."""
    overall: float | None
    true_belief: float | None = None
    false_belief: float | None = None
    """Where the mind in question is itself wrong. Order 1 is about the world, so it has neither case."""
    untrained: "MindAccuracy | None" = None
    """What the same probe reads from the same networks before any training."""


class Analysis(Stored):
    """Measurements of a finished run. Everything that is keyed, and not said otherwise, is keyed by team."""

    format: int = FORMAT
    inputs: dict[str, str] = {}
    """For each part that is done, a hash of what it was computed from."""
    panel: dict[str, float] = {}
    """Return against the common panel, on which verdicts rest."""
    panel_name: str = ""
    """The panel in words, such as "the first_order opponents of other seeds"."""
    reference_panel: dict[str, float] = {}
    """Return against the shipped `first_order` opponents of other seeds, where the task has them."""
    crossplay: list[Match] = []
    scaled: dict[str, Scaled] = {}
    best_responses: dict[str, Response] = {}
    """The best of the team's own opponent, that opponent trained further, a fresh one and the scripts."""
    exploitability: dict[str, float] = {}
    """Return left to the frozen team by the best of those and the panel."""
    exploited_by: dict[str, str] = {}
    """Which opponent that is. Without it, as in format 1, only a fresh opponent was tried."""
    exact_return_left: dict[str, float] = {}
    """In poker, the team's expected return against an exact best response."""
    with_strangers: dict[str, float] = {}
    """In a cooperative task, the return beside the same baseline's other seeds."""
    stranger_returns: dict[int, float] = {}
    """The returns whose mean that is, by the partner's seed."""
    with_shipped_strangers: dict[str, float] = {}
    """The return beside the shipped pool of strangers."""
    behaviour: Metrics = {}
    """The task's own measures in self-play, and `TEAM/return/CONDITION` for its kinds of episode."""
    beliefs: dict[str, dict[str, BeliefCurves]] = {}
    """By team, then by belief."""
    second_order: dict[str, Metrics] = {}
    """`error` and `egocentric_error`, and both again with `_false_belief`."""
    probe: dict[str, Metrics] = {}
    """`leak`: the share of the beliefs' variance that a held-out probe recovers from the residual."""
    interventions: dict[str, Metrics] = {}
    """`action_change_true`, `action_change_false`, `return_change_true` and `return_change_false`."""
    minds: dict[str, dict[int, MindAccuracy]] = {}
    """By team, then by order of belief."""
    held_out: dict[str, Scaled] = {}
    """As `scaled`, with the task's option `held_out` set."""


class Comparison(Stored):
    """A question that a sweep declares: does `team` earn more under `baseline` than under `against`?"""

    team: str
    baseline: str
    against: str
    question: str = ""


class Manifest(Stored):
    """`store.json`, at the top of a results folder."""

    format: int = FORMAT
    sweeps: list[str] = []
    comparisons: list[Comparison] = []
    diagnostics: list[str] = []
    """Baselines that are shown but never ranked."""
    controls: dict[str, dict[str, Controls]] = {}
    """By task, then by team: what the task declared when it was last run."""
