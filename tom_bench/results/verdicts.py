"""The comparisons that a report makes, each with a verdict that rests on its two baselines' runs alone."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from tom_bench.config.settings import GOOD
from tom_bench.results import samples
from tom_bench.results.inference import (
    FEWEST_SEEDS,
    LEVEL,
    MARGIN,
    NO_VERDICT,
    SAME,
    UNDECIDED,
    Sample,
    compare,
)
from tom_bench.results.samples import PANEL, STRANGERS
from tom_bench.results.statistics import Estimate
from tom_bench.results.study import Arm, Section, Study, unequal_training
from tom_bench.results.table import csv_text, number
from tom_bench.store.formats import Comparison
from tom_bench.store.runs import ANCHOR

REFERENCE_ANCHOR = f"{ANCHOR} (reference)"


@dataclass
class Verdict:
    comparison: Comparison
    """With the arms' labels for names."""
    measure: str = PANEL
    outcome: str = NO_VERDICT
    difference: Estimate | None = None
    """In return, with its 99% interval. Its seeds are those of the baseline that has fewer."""
    scaled: Estimate | None = None
    """The same in scaled score, if the team has one."""
    self_play: Estimate | None = None
    """The difference in self-play, where that is not what the verdict rests on."""
    obstacle: str = ""
    """Why there is no verdict, or why none could have been decided."""
    caveats: list[str] = field(default_factory=list)
    unequal: list[str] = field(default_factory=list)
    """The training settings in which the two differ, each with its two values."""

    @property
    def claim(self) -> str:
        baseline, against = self.comparison.baseline, self.comparison.against
        team = "the good team" if self.comparison.team == GOOD else f"the {self.comparison.team}"
        company = " among strangers" * (self.measure == STRANGERS)
        if self.outcome == NO_VERDICT:
            return f"{baseline} cannot be compared with {against} for {team}{company}."
        if self.outcome == UNDECIDED:
            return f"These seeds cannot tell {baseline} from {against} for {team}{company}."
        how, link = ("the same", "as") if self.outcome == SAME else (self.outcome, "than")
        settings = ", but their training settings differ too" * bool(self.unequal)
        return f"{team.capitalize()} does {how}{company} with {baseline} {link} with {against}{settings}."

    @property
    def evidence(self) -> str:
        sentences = []
        if self.difference and self.outcome != NO_VERDICT:
            score = f" ({_span(self.scaled)} in score)" if self.scaled else ""
            seeds = self.difference.seeds
            sentences.append(f"Difference in return {_span(self.difference)}{score}, {seeds} seeds.")
            if self.self_play:
                sentences.append(f"In self-play {_span(self.self_play)}.")
        unequal = f"They also differ in {', '.join(self.unequal)}." * bool(self.unequal)
        return " ".join(filter(None, [*sentences, self.obstacle, unequal, *self.caveats]))


def _span(estimate: Estimate) -> str:
    margin = 0 if estimate.high is None else estimate.high - estimate.value
    size = max(abs(estimate.value), margin)
    digits = 2 if size >= 0.1 or size == 0 else 3 if size >= 0.01 else 4
    return f"{estimate.value:+z.{digits}f} ± {number(margin, digits)}"


def questions(study: Study, section: Section) -> list[Comparison]:
    """The declared comparisons that concern this section, then its baselines against the reference."""
    asked = {}
    for comparison in study.comparisons:
        baseline, against = (_label(section, name) for name in (comparison.baseline, comparison.against))
        own = comparison.baseline in section.arms or comparison.against in section.arms
        if own and baseline in section.arms and comparison.team in section.teams:
            asked[comparison.team, baseline, against] = comparison.question
    mentioned = {ANCHOR, *(name for _, *names in asked for name in names)}
    for label, arm in section.arms.items():
        if arm.first.reference or arm.diagnostic:
            continue
        # Only a merge leaves a baseline unmentioned: `run` declares this comparison within a folder.
        for against in [ANCHOR] * (label not in mentioned) + [REFERENCE_ANCHOR]:
            for team in arm.first.changed_teams() if against in section.arms else ():
                asked.setdefault((team, label, against), "")
    return [
        Comparison(team=team, baseline=baseline, against=against, question=question)
        for (team, baseline, against), question in asked.items()
        if team in section.arms[baseline].first.spec.learning_teams
    ]


def _label(section: Section, baseline: str) -> str:
    """The shipped runs of a baseline take its place where the user has none."""
    shipped = f"{baseline} (reference)"
    return shipped if baseline not in section.arms and shipped in section.arms else baseline


def judge(study: Study, section: Section) -> list[Verdict]:
    """A verdict on each of the section's comparisons, and a second where seeds played with strangers."""
    verdicts = []
    for comparison in questions(study, section):
        arms = [
            arm for label, arm in section.arms.items() if label in (comparison.baseline, comparison.against)
        ]
        verdicts += [verdict_on(section, comparison, each) for each in samples.measures_of(section, *arms)]
    return verdicts


def verdict_on(section: Section, comparison: Comparison, measure: str) -> Verdict:
    """Of `section`, only the two arms that `comparison` names are read."""
    verdict, team = Verdict(comparison, measure), comparison.team
    if absent := [name for name in (comparison.baseline, comparison.against) if name not in section.arms]:
        verdict.obstacle = f"There are no runs of {' or '.join(absent)}."
        return verdict
    arms = first, second = section.arms[comparison.baseline], section.arms[comparison.against]
    verdict.unequal = unequal_training(first.first, second.first)
    if first.first.shipped and second.first.shipped and first.first.spec.ppo != second.first.spec.ppo:
        verdict.obstacle = "Withdrawn: the shipped runs were trained with different PPO settings."
        return verdict
    if measure == STRANGERS:
        used = [{run.spec.seed for run in arm.runs if team in run.analysis.with_strangers} for arm in arms]
        ours, theirs = (samples.with_strangers(arm, team) for arm in arms)
    else:
        returns = samples.against_one_panel(first, second, team)
        used = [set(each) for each in returns]
        ours, theirs = (Sample.of(list(each.values())) for each in returns)
    verdict.caveats = [
        caveat for pair in zip(arms, used, strict=True) for caveat in _caveats(*pair, all(used))
    ]
    verdict.self_play = _self_play(first, second, team) if measure == PANEL else None
    if ours and theirs:
        _, span = samples.scale(team, first, second) or (0.0, 0.0)
        verdict.outcome, verdict.difference = compare(ours, theirs, MARGIN * span)
        verdict.scaled = verdict.difference.divided_by(span) if span else None
        if verdict.outcome == UNDECIDED and verdict.difference.seeds < FEWEST_SEEDS:
            verdict.obstacle = f"It takes {FEWEST_SEEDS} seeds of each to decide."
        if verdict.outcome == SAME and span and not any(samples.solvers(arm, team) for arm in arms):
            verdict.caveats.append(
                "No seed of either solved the task, so a rare success may have been missed."
            )
    if verdict.outcome == NO_VERDICT:
        verdict.obstacle = _why_no_verdict(first, second, team, measure)
    return verdict


def _self_play(first: Arm, second: Arm, team: str) -> Estimate | None:
    ours, theirs = (
        Sample.of([earned for run in arm.runs if (earned := run.final(f"{team}/return")) is not None])
        for arm in (first, second)
    )
    return compare(ours, theirs)[1] if ours and theirs else None


def _why_no_verdict(first: Arm, second: Arm, team: str, measure: str) -> str:
    fewest = min(first, second, key=lambda arm: len(arm.finished))
    if not fewest.finished:
        return f"No seed of {fewest.label} has finished."
    if len(fewest.finished) == 1:
        return "One seed gives no interval and no verdict."
    if measure == STRANGERS:
        return "An interval takes three seeds of each that have played with one another."
    if fixed := [arm.label for arm in (first, second) if team not in arm.first.spec.learning_teams]:
        return f"That team does not learn under {fixed[0]}."
    unmeasured = [run for run in first.finished + second.finished if run.panel_return(team) is None]
    if not unmeasured:
        return "They met different panels of opponents. Train both into one folder, at one budget."
    if not unmeasured[0].analysis.panel and (reason := unmeasured[0].analysis.panel_name):
        return f"{reason} Self-play is no substitute."
    unevaluated = "They have not been evaluated. Repeat the `tom-bench run` command to do that."
    panel = f" A panel of opponents takes two finished seeds of {ANCHOR} in the same folder."
    return unevaluated + panel * (measure == PANEL)


def _caveats(arm: Arm, used: set[int], compared: bool) -> list[str]:
    left_out = {
        status: [run.spec.seed for run in arm.runs if run.record.status == status]
        for status in ("failed", "unfinished")
    }
    left_out["not measured alike"] = [run.spec.seed for run in arm.finished if run.spec.seed not in used]
    caveats = [
        f"Left out, {reason} in {arm.label}: seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}."
        for reason, seeds in left_out.items()
        if seeds and (compared or reason != "not measured alike")
    ]
    return caveats + [f"{arm.label} is a diagnostic, not a rival."] * arm.diagnostic


def false_verdicts(verdicts: Iterable[Verdict]) -> str:
    """How many false verdicts a report of this size should expect. Empty if it could have none."""
    tested = sum(1 for each in verdicts if each.difference and each.difference.seeds >= FEWEST_SEEDS)
    chance = f"Equal baselines are called better or worse {LEVEL:.0%} of the time"
    expected = f", so expect at most {tested * LEVEL:.2f} false verdicts among these {tested}" * (tested > 1)
    return f"{chance}{expected}." * bool(tested)


def verdicts_csv(verdicts: Mapping[Section, list[Verdict]]) -> str:
    """`difference`, `low` and `high` are in return."""
    asked = "task", "team", "baseline", "against"
    answer = "verdict", "difference", "low", "high"
    details = "measure", "variant", "score_difference", "score_low", "score_high", "seeds", "unequal"
    rows = (_row(section, verdict) for section, found in verdicts.items() for verdict in found)
    return csv_text([(*asked, *answer, *details), *rows])


def _row(section: Section, verdict: Verdict) -> tuple[object, ...]:
    earned, scaled = (
        (each.value, each.low, each.high) if each else (None,) * 3
        for each in (verdict.difference, verdict.scaled)
    )
    asked = section.task, verdict.comparison.team, verdict.comparison.baseline, verdict.comparison.against
    seeds, unequal = verdict.difference.seeds if verdict.difference else None, ", ".join(verdict.unequal)
    return *asked, verdict.outcome, *earned, verdict.measure, section.variant, *scaled, seeds, unequal
