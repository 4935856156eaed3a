"""The report's main tables. Each function returns a `Table`, or None where there is nothing to show."""

from collections import defaultdict
from collections.abc import Sequence

from tom_bench.config.settings import ADVERSARY, GOOD
from tom_bench.results import samples
from tom_bench.results.inference import MARGIN
from tom_bench.results.study import PAPER_BASELINES, Arm, Section, Study, stated_training, unequal_training
from tom_bench.results.table import Cell, Table
from tom_bench.results.verdicts import Verdict
from tom_bench.store.runs import ANCHOR, Run

INTERVALS = "Means over finished seeds, ± the half-width of a 95% Student-t interval."
PAPER_TASK = "physical_deception"
PAPER_TABLE_1 = dict(
    zip(
        PAPER_BASELINES,
        [
            ("1.889 (± 0.23)", "-15.32 (± 0.51)"),
            ("2.209 (± 0.11)", "-15.17 (± 0.29)"),
            ("2.760 (± 0.44)", "-17.78 (± 0.32)"),
            ("1.636 (± 0.41)", "-14.01 (± 0.30)"),
        ],
        strict=True,
    )
)


def _training_note(arms: Sequence[Arm]) -> str:
    unequal = any(unequal_training(arms[0].first, arm.first) for arm in arms)
    return " The baselines differ in their training settings, and not only in their methods." * unequal


def table_1(section: Section) -> Table | None:
    """Our self-play returns beside the paper's, on the paper's task."""
    arms = [arm for arm in section.arms.values() if arm.first.spec.baseline in PAPER_TABLE_1]
    if section.task != PAPER_TASK or not arms or not arms[0].first.spec.task.bundled:
        return None
    rows: list[list[Cell]] = []
    for arm in arms:
        good, adversary = (arm.estimate(Run.final, f"{team}/return") for team in (GOOD, ADVERSARY))
        paper = PAPER_TABLE_1[arm.first.spec.baseline]
        marks = ", ".join(section.marks(arm))
        rows.append([arm.label, len(arm.finished), good, paper[0], adversary, paper[1], marks])
    return Table(
        "Table 1 beside the paper's" + (f" ({section.variant})" if section.variant else ""),
        ["Baseline", "Seeds", "Good", "Paper: good", "Adversary", "Paper: adv.", "Marks"],
        rows,
        f"Final return in self-play. {INTERVALS} The paper's are means of 5 seeds of 20 episodes with two "
        f"landmarks, with what it calls the variance in parentheses.{_training_note(arms)}",
    ).compact()


def panel_note(section: Section) -> str:
    """Whom the panel returns were earned against, and whether that is the same for every run."""
    met = defaultdict(set)
    for run in section.runs:
        for team, panels in run.panels.items():
            met[team].add(next(iter(panels)))
    if not met:
        return "No run has been evaluated against a panel."
    names = (run.analysis.panel_name for run in section.runs if run.analysis.panel)
    note = f"Panel: {next(names, f'the {ANCHOR} opponents of other seeds')}."
    shipped = {run.analysis.inputs.get("reference_members") for run in section.runs}
    if any(members & shipped for members in met.values()):
        note += " These opponents are the shipped ones."
    if any(len(members) > 1 for members in met.values()):
        note += " The runs met different panels, so their panel returns are not all comparable."
    return note


def returns(section: Section) -> Table:
    rows: list[list[Cell]] = [
        [
            team,
            arm.label,
            len(arm.finished),
            arm.estimate(Run.panel_return, team) if len(section.teams) > 1 else None,
            arm.estimate(Run.final, f"{team}/return"),
            arm.estimate(Run.area_under_curve, team),
            arm.estimate(Run.score, team),
            ", ".join(section.marks(arm)),
        ]
        for team in section.teams
        for arm in section.arms.values()
    ]
    own, panel = ("Self-play", panel_note(section)) if len(section.teams) > 1 else ("Return", "")
    return Table(
        f"Returns on {section.title}",
        ["Team", "Baseline", "Seeds", "Panel", own, "Curve area", "Scaled score", "Marks"],
        rows,
        f"{INTERVALS} Curve area is the learning curve's mean height. A scaled score is 0 at the task's "
        f"floor and 1 at its reference script.{_training_note(list(section.arms.values()))} {panel}".strip(),
    ).compact()


def solved(section: Section) -> Table | None:
    """A mean hides that some seeds solve a task while the rest learn nothing."""
    rows: list[list[Cell]] = []
    for team in section.teams:
        for label, arm in section.arms.items():
            if scores := samples.scores(arm, team):
                solvers = len(samples.solvers(arm, team))
                frames = samples.frames_to_solve(arm, team)
                rows.append([team, label, len(scores), solvers, solvers / len(scores), frames])
    columns = ["Team", "Baseline", "Seeds", "Solved", "Share", "Frames needed"]
    note = f"A seed has solved the task if its final scaled score is at least {samples.SOLVED}."
    if any(row[-1] is not None for row in rows):
        note += " The frames are those seeds' median, at the first evaluation that reached that score."
    return Table(f"Seeds that solve {section.title}", columns, rows, note).compact() if rows else None


def comparisons(section: Section, verdicts: list[Verdict]) -> Table | None:
    rows: list[list[Cell]] = [
        [
            verdict.comparison.team,
            verdict.comparison.baseline,
            verdict.comparison.against,
            verdict.measure if any(each.measure == samples.STRANGERS for each in verdicts) else None,
            verdict.outcome,
            verdict.difference,
            verdict.scaled,
            verdict.self_play,
            ", ".join(verdict.unequal),
        ]
        for verdict in sorted(verdicts, key=lambda verdict: section.teams.index(verdict.comparison.team))
    ]
    if not rows:
        return None
    return Table(
        f"Differences on {section.title}",
        [
            "Team",
            "Baseline",
            "Against",
            "With",
            "Verdict",
            "Difference",
            "In score",
            "In self-play",
            "They also differ in",
        ],
        rows,
        f"Differences in {'panel ' * (len(section.teams) > 1)}return and in scaled score, ± the half-width "
        f"of a 99% interval. Same means that the interval lies within ±{MARGIN} of scaled score.",
        digits=3,
    ).compact()


def settings(section: Section) -> Table:
    """Each setting's values, with the baselines that have them unless all do."""
    holders: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for label, arm in section.arms.items():
        seeds = ", ".join(str(run.spec.seed) for run in arm.runs)
        known = arm.first.task_settings | stated_training(arm.first) if arm.elsewhere else arm.first.settings
        for key, value in ({"seeds": seeds} | known).items():
            holders[key][str(value)].append(label)
    rows: list[list[Cell]] = [
        [key, value, "all" if len(labels) == len(section.arms) else ", ".join(labels)]
        for key, values in holders.items()
        for value, labels in values.items()
    ]
    return Table(f"Settings on {section.title}", ["Setting", "Value", "Baselines"], rows)


def marked_runs(study: Study) -> Table | None:
    """Every run that failed, has not finished or is off the standard settings."""
    seeds = defaultdict(list)
    for run in study.runs:
        record = run.record
        if not run.finished or record.off_standard:
            detail = (record.status, " ".join(record.off_standard), record.outcome.error or "")
            seeds[run.spec.task.name, run.spec.variant, run.label, *detail].append(str(run.spec.seed))
    rows: list[list[Cell]] = [[*key[:3], ", ".join(found), *key[3:]] for key, found in seeds.items()]
    columns = ["Task", "Variant", "Baseline", "Seeds", "Status", "Off-standard settings", "Error"]
    return Table("Marked runs", columns, rows).compact() if rows else None


def provenance(study: Study) -> Table | None:
    counts: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for run in study.runs:
        for key, value in run.record.provenance.items():
            counts[key][value] += 1
    rows: list[list[Cell]] = [[key, *each] for key, values in counts.items() for each in values.items()]
    return Table("Software and hardware", ["What", "Value", "Runs"], rows) if rows else None
