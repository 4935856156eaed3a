"""Better, worse or undecided: the declared comparisons, paired by seed against a common panel."""

from dataclasses import dataclass, field

from tom_bench.config.settings import GOOD
from tom_bench.results import statistics
from tom_bench.results.statistics import Estimate
from tom_bench.results.study import Arm, Section, Study, unequal_training
from tom_bench.results.table import number
from tom_bench.store.formats import Comparison
from tom_bench.store.runs import ANCHOR, Run

BETTER, WORSE, UNDECIDED, NO_VERDICT = "better", "worse", "undecided", "no verdict"
REFERENCE_ANCHOR = f"{ANCHOR} (reference)"


@dataclass
class Verdict:
    comparison: Comparison
    """With the arms' labels for names."""
    difference: Estimate | None = None
    self_play: Estimate | None = None
    p_value: float | None = None
    """After Holm's correction."""
    detectable: float | None = None
    obstacle: str = ""
    """Why there is no verdict, if there is none."""
    caveats: list[str] = field(default_factory=list)
    unequal: list[str] = field(default_factory=list)
    """The training settings in which the two differ, each with its two values."""

    @property
    def outcome(self) -> str:
        if self.p_value is None or self.difference is None:
            return NO_VERDICT
        if self.p_value >= statistics.ALPHA:
            return UNDECIDED
        return BETTER if self.difference.value > 0 else WORSE

    @property
    def claim(self) -> str:
        baseline, against = self.comparison.baseline, self.comparison.against
        team = "the good team" if self.comparison.team == GOOD else f"the {self.comparison.team}"
        if self.outcome == NO_VERDICT:
            return f"{baseline} cannot be compared with {against} for {team}."
        if self.outcome == UNDECIDED:
            return f"These seeds cannot tell {baseline} from {against} for {team}."
        settings = ", but their training settings differ too" * bool(self.unequal)
        return f"{team.capitalize()} does {self.outcome} with {baseline} than with {against}{settings}."

    @property
    def evidence(self) -> str:
        caveats = [f"They also differ in {', '.join(self.unequal)}."] * bool(self.unequal) + self.caveats
        if self.p_value is None or self.difference is None or self.detectable is None:
            return " ".join([self.obstacle, *caveats])
        p_value = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.3f}"
        sentences = [
            f"Difference in return {_span(self.difference)}, {self.difference.seeds} seeds, {p_value}."
        ]
        if self.self_play and self.self_play != self.difference:
            sentences.append(f"In self-play {_span(self.self_play)}.")
        if self.outcome == UNDECIDED:
            size = number(self.detectable, _digits(self.detectable))
            sentences.append(f"A difference of about {size} could have been detected.")
        return " ".join(sentences + caveats)


def _digits(size: float) -> int:
    return 2 if size >= 0.1 else 3 if size >= 0.01 else 4


def _span(estimate: Estimate) -> str:
    margin = 0 if estimate.high is None else estimate.high - estimate.value
    digits = _digits(max(abs(estimate.value), margin))
    return f"{estimate.value:+z.{digits}f} ± {number(margin, digits)}"


def questions(study: Study, section: Section) -> list[Comparison]:
    """The declared comparisons that concern this section, then its baselines against the reference."""
    asked = {}
    for comparison in study.comparisons:
        if comparison.baseline in section.arms and comparison.team in section.teams:
            against, shipped = comparison.against, f"{comparison.against} (reference)"
            against = shipped if against not in section.arms and shipped in section.arms else against
            asked[comparison.team, comparison.baseline, against] = comparison.question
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


def judge(study: Study, section: Section) -> list[Verdict]:
    """Holm's correction runs over all of the section's comparisons that can be tested."""
    measured = [_measure(comparison, section) for comparison in questions(study, section)]
    tested = [(verdict, gaps, verdict.p_value) for verdict, gaps in measured if verdict.p_value is not None]
    for (verdict, gaps, _), p_value in zip(tested, statistics.holm([p for *_, p in tested]), strict=True):
        verdict.p_value, verdict.detectable = p_value, statistics.detectable_effect(gaps, len(tested))
    return [verdict for verdict, _ in measured]


def _measure(comparison: Comparison, section: Section) -> tuple[Verdict, list[float]]:
    """The verdict before any correction, and each seed's difference."""
    verdict, team = Verdict(comparison), comparison.team
    if comparison.against not in section.arms:
        verdict.obstacle = f"There are no runs of {comparison.against}."
        return verdict, []
    first, second = section.arms[comparison.baseline], section.arms[comparison.against]
    verdict.unequal = unequal_training(first.first, second.first)
    if first.first.shipped and second.first.shipped and first.first.spec.ppo != second.first.spec.ppo:
        verdict.obstacle = "Withdrawn: the shipped runs were trained with different PPO settings."
        return verdict, []
    partners = {run.spec.seed: run for run in second.finished}
    pairs = [(run, partners[run.spec.seed]) for run in first.finished if run.spec.seed in partners]
    own = [(a.final(f"{team}/return"), b.final(f"{team}/return")) for a, b in pairs]
    verdict.self_play = statistics.estimate(a - b for a, b in own if a is not None and b is not None)
    scored = {a.spec.seed: both for a, b in pairs if (both := _against_one_panel(a, b, team))}
    gaps = [a - b for a, b in scored.values()]
    verdict.difference = statistics.estimate(gaps)
    verdict.caveats = _caveats(first, second, set(scored))
    if not pairs:
        verdict.obstacle = "They have no finished seed in common."
    elif len(pairs) == 1:
        verdict.obstacle = "One seed gives no interval and no verdict."
    elif len(scored) < 2:
        verdict.obstacle = _why_no_panel([run for pair in pairs for run in pair], team, section)
    elif (p_value := statistics.paired_p_value(*zip(*scored.values(), strict=True))) is None:
        verdict.obstacle = "The difference is the same on every seed, so its uncertainty is unknown."
    else:
        verdict.p_value = p_value
    return verdict, gaps


def _against_one_panel(first: Run, second: Run, team: str) -> tuple[float, float] | None:
    theirs = second.panels.get(team, {})
    shared = (
        (value, theirs[members]) for members, value in first.panels.get(team, {}).items() if members in theirs
    )
    return next(shared, None)


def _why_no_panel(runs: list[Run], team: str, section: Section) -> str:
    unmeasured = [run for run in runs if run.panel_return(team) is None]
    if not unmeasured:
        return (
            "They met different panels of opponents. Train both into one folder, so that they meet the same."
        )
    if not unmeasured[0].analysis.panel and (reason := unmeasured[0].analysis.panel_name):
        return f"{reason} Self-play is no substitute."
    anchors = section.arms[ANCHOR].finished if ANCHOR in section.arms else []
    if len(section.teams) > 1 and sum(run.root == unmeasured[0].root for run in anchors) < 2:
        return (
            f"Verdicts need a common panel of opponents, which takes two finished seeds of {ANCHOR} in the "
            "same folder. Self-play is no substitute."
        )
    return "They have not been evaluated against the panel. Repeat the `tom-bench run` command to do that."


def _caveats(first: Arm, second: Arm, used: set[int]) -> list[str]:
    caveats = []
    for arm in (first, second):
        for status in ("failed", "unfinished"):
            if seeds := [run.spec.seed for run in arm.runs if run.record.status == status]:
                caveats.append(f"Left out, {status} in {arm.label}: {_seeds(seeds)}.")
    own = [run for arm in (first, second) for run in arm.runs if not run.reference]
    unused = {run.spec.seed for run in own} - used - {run.spec.seed for run in own if not run.finished}
    if unused and used:
        caveats.append(f"Left out, with no pair against the same panel: {_seeds(sorted(unused))}.")
    caveats += [f"{arm.label} is a diagnostic, not a rival." for arm in (first, second) if arm.diagnostic]
    return caveats


def _seeds(seeds: list[int]) -> str:
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}"
