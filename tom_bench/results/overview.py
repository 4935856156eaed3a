"""What the report's opening picture shows: baselines by tasks, with a score and a verdict in each cell."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import groupby
from statistics import fmean

from tom_bench.config.settings import GOOD
from tom_bench.results import samples
from tom_bench.results.controls import separation
from tom_bench.results.inference import BETTER, MARGIN, NO_VERDICT, SAME, UNDECIDED, WORSE
from tom_bench.results.statistics import Estimate
from tom_bench.results.study import Arm, Section, Study, baseline_order
from tom_bench.results.table import MARKS, Cell, Judged, Table, number
from tom_bench.results.verdicts import Verdict, judge
from tom_bench.store.runs import Run

OFF_STANDARD, CAVEAT = "off-standard", "*"
MEANINGS = {BETTER: BETTER, WORSE: WORSE, SAME: f"same, within ±{MARGIN}", UNDECIDED: UNDECIDED}


@dataclass
class Score:
    estimate: Estimate
    verdict: Verdict | None
    """Against the row's `against`."""
    caveats: list[str]

    @property
    def outcome(self) -> str:
        return self.verdict.outcome if self.verdict else NO_VERDICT

    @property
    def text(self) -> str:
        return f"{number(self.estimate.value)}{CAVEAT * bool(self.caveats)} {MARKS[self.outcome]}".rstrip()

    @property
    def margin(self) -> str:
        high = self.estimate.high
        return "1 seed" if high is None else f"± {number(high - self.estimate.value)}"


@dataclass(eq=False)
class Column:
    """One team's results on one task, by one measure."""

    section: Section
    team: str
    measure: str
    estimates: dict[str, Estimate]
    """By label."""
    verdicts: list[Verdict]
    scaled: bool
    """False where the team has no scaled score, so that its returns are shown."""
    ability: str
    order: float
    doubt: str
    """Why this column does not count towards an overall score. It is empty if the task separates."""

    def lead(self, label: str) -> float:
        """Over the column's mean, which does not favour a baseline that ran only on the easier tasks."""
        above_floor = {name: max(each.value, 0) for name, each in self.estimates.items()}
        return above_floor[label] - fmean(above_floor.values())

    @property
    def off_standard(self) -> bool:
        return all(OFF_STANDARD in self.section.arms[label].marks() for label in self.estimates)

    @property
    def details(self) -> list[str]:
        """What tells this column from the others of its task."""
        several = len(samples.measures_of(self.section, *self.section.arms.values())) > 1
        team = ("good team" if self.team == GOOD else self.team) * (len(self.section.teams) > 1)
        return list(
            filter(None, [self.section.variant, team, self.measure * several, "return" * (not self.scaled)])
        )

    @property
    def warnings(self) -> list[str]:
        return list(filter(None, [self.doubt, OFF_STANDARD * self.off_standard]))

    @property
    def title(self) -> str:
        details = ", ".join(self.details + self.warnings)
        return f"{self.section.task} ({details})" if details else self.section.task


@dataclass
class Row:
    label: str
    against: str
    """The one baseline that the row's marks compare it with. It is empty if the row has no marks."""
    kinds: list[str]
    """Why it is no rival of the others, if it is a diagnostic or was trained elsewhere."""
    scores: list[Score | None]


@dataclass
class Overview:
    columns: list[Column]
    rows: list[Row]

    @classmethod
    def of(cls, study: Study, verdicts: Mapping[Section, list[Verdict]] | None = None) -> "Overview | None":
        """None until some run has finished. A task's variants are shown only if it has nothing else."""
        plain = {section.task for section in study.sections if not section.variant}
        columns = [
            column
            for section in study.sections
            if not (section.variant and section.task in plain)
            for column in _columns(study, section, verdicts[section] if verdicts else judge(study, section))
        ]
        columns.sort(key=lambda column: (column.order, not column.ability, column.ability))
        arms = {label: column.section.arms[label] for column in columns for label in column.estimates}

        def place(label: str) -> tuple[object, ...]:
            leads = [each.lead(label) for each in columns if label in each.estimates and not each.doubt]
            arm = arms[label]
            return (
                arm.first.reference,
                arm.diagnostic,
                not leads,
                -fmean(leads or [0]),
                baseline_order(arm.first),
            )

        rows = [_row(arms[label], columns) for label in sorted(arms, key=place)]
        return cls(columns, rows) if rows else None

    @property
    def abilities(self) -> list[tuple[str, int]]:
        """The headings above the columns, each with the number of columns that it spans."""
        return [(name, len(list(each))) for name, each in groupby(column.ability for column in self.columns)]

    @property
    def quantity(self) -> str:
        return "Scaled score" if any(column.scaled for column in self.columns) else "Return"

    @property
    def key(self) -> list[str]:
        """What the signs in the cells mean."""
        scores = [score for row in self.rows for score in row.scores if score]
        key = [f"{MARKS[outcome]} {meaning}" for outcome, meaning in MEANINGS.items()]
        caveats = [f"{CAVEAT} missing seeds, or unusual settings"] * any(score.caveats for score in scores)
        return key * any(row.against for row in self.rows) + caveats

    @property
    def caption(self) -> str:
        scale = "Scaled scores, where 0 is a task's floor and 1 its reference script"
        sentences = [f"{scale if self.quantity != 'Return' else 'Returns'}, with 95% intervals."]
        if any(row.against for row in self.rows):
            sentences.append("A mark is the verdict against the baseline that its row names.")
        if any(column.measure == samples.PANEL and column.verdicts for column in self.columns):
            sentences.append(
                "With two teams, a score is against one fixed opponent, and a verdict against a panel."
            )
        if any(column.doubt for column in self.columns):
            sentences.append("Only a task that tells its two controls apart counts towards a ranking.")
        return " ".join(sentences)

    def table(self) -> Table:
        def cell(score: Score | None) -> Cell:
            return Judged(**asdict(score.estimate), verdict=score.outcome) if score else None

        def marks(row: Row) -> str:
            caveats = (caveat for score in row.scores if score for caveat in score.caveats)
            return ", ".join(dict.fromkeys([*row.kinds, *caveats]))

        rows = [[row.label, row.against, *map(cell, row.scores), marks(row)] for row in self.rows]
        columns = ["Baseline", "Against", *(column.title for column in self.columns), "Marks"]
        key = "; ".join(each for each in self.key if not each.startswith(CAVEAT))
        return Table("Scores and verdicts", columns, rows, self.caption + f" {key}." * bool(key)).compact()


def _columns(study: Study, section: Section, verdicts: list[Verdict]) -> list[Column]:
    columns, arms = [], section.arms
    has_scale = any(samples.scale(team, *arms.values()) for team in section.teams)
    separations = {team: separation(study, section, team) for team in section.teams}
    declared = [each.controls for each in separations.values() if each.controls]
    for team, found in separations.items():
        # A team that has no controls stays beside the other team of its task.
        controls = found.controls or next(iter(declared), None)
        ability, order = (controls.ability, controls.order) if controls else ("", 0)
        for measure in samples.measures_of(section, *arms.values()):
            asked = [each for each in verdicts if (each.comparison.team, each.measure) == (team, measure)]
            scores = {label: samples.scores(arm, team, measure) for label, arm in arms.items()}
            estimates = {label: sample.estimate() for label, sample in scores.items() if sample}
            if not (scaled := bool(estimates)) and (asked or not has_scale):
                returns = {label: _returns(arm, team, measure) for label, arm in arms.items()}
                estimates = {label: each for label, each in returns.items() if each}
            counts = scaled and measure == found.measure
            doubt = ("" if counts else "not counted") if found.separates else found.mark
            if estimates:
                place = ability, order or math.inf
                columns.append(Column(section, team, measure, estimates, asked, scaled, *place, doubt))
    return columns


def _returns(arm: Arm, team: str, measure: str) -> Estimate | None:
    if measure == samples.STRANGERS:
        return sample.estimate() if (sample := samples.with_strangers(arm, team)) else None
    return arm.estimate(Run.panel_return, team) or arm.estimate(Run.final, f"{team}/return")


def _row(example: Arm, columns: list[Column]) -> Row:
    """Its marks are all against one baseline: the one with the most verdicts, or else the first asked for."""
    label = example.label
    verdicts = {
        (column, each.comparison.against): each
        for column in columns
        for each in column.verdicts
        if each.comparison.baseline == label and each.outcome != NO_VERDICT
    }
    against = next((name for name, _ in Counter(name for _, name in verdicts).most_common()), "")

    def score(column: Column) -> Score | None:
        if label not in column.estimates:
            return None
        arm, verdict = column.section.arms[label], verdicts.get((column, against))
        said = {*kinds, *column.warnings}
        caveats = [] if arm.elsewhere else [mark for mark in column.section.marks(arm) if mark not in said]
        unequal = verdict is not None and bool(verdict.unequal) and not arm.elsewhere
        return Score(column.estimates[label], verdict, caveats + ["unequal training settings"] * unequal)

    kinds = ["diagnostic"] * example.diagnostic + ["trained elsewhere"] * example.elsewhere
    return Row(label, against, kinds, [score(column) for column in columns])
