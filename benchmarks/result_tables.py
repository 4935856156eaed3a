"""The tables, verdicts and figures that `benchmarks.publish` writes from the shipped results."""

from functools import cache

from tom_bench.results import controls as separation
from tom_bench.results import overview_figure, statistics
from tom_bench.results.contents import all_tables
from tom_bench.results.documents import verdicts_markdown
from tom_bench.results.drawing import Plot
from tom_bench.results.inference import LEVEL, NO_VERDICT
from tom_bench.results.leaderboard import Leaderboard
from tom_bench.results.overview import Overview
from tom_bench.results.samples import STRANGERS
from tom_bench.results.study import PAPER_BASELINES, Study
from tom_bench.results.table import Table, markdown_text
from tom_bench.results.verdicts import Verdict, judge
from tom_bench.store.runs import Run

EVERY_SWEEP = "all"
VERDICT_NOTE = f"Each cell is a difference in scaled score, with its {1 - LEVEL:.0%} interval and verdict."


@cache
def study(sweep: str) -> Study:
    return Study.load(with_reference=True) if sweep == EVERY_SWEEP else Study.load(reference=sweep)


def table(sweep: str, name: str, *baselines: str) -> str:
    """One of the report's tables, or only its rows for `baselines`."""
    shown = study(sweep)
    if baselines:
        # The table is made from these runs alone, so that its note is about them.
        runs = [run for run in shown.runs if run.spec.baseline in baselines]
        shown = Study([], runs, shown.manifests, shown.with_reference)
    whole = all_tables(shown)[name]
    return Table(whole.title, whole.columns, whole.rows, whole.note, whole.digits).compact().markdown()


def verdicts(sweep: str, *pairs: str) -> str:
    """The verdicts on the sweep's first task, for each `BASELINE:AGAINST`."""
    found = judge(study(sweep), study(sweep).sections[0])
    return verdicts_markdown(
        [
            one
            for pair in pairs
            for one in found
            if pair == f"{one.comparison.baseline}:{one.comparison.against}"
        ]
    )


def differences(sweep: str, *pairs: str) -> str:
    """The verdicts on each `BASELINE:AGAINST`, or on every comparison, by task or variant."""
    cells: dict[tuple[str, str], str] = {}
    whole = study(sweep)
    several_tasks = len({section.task for section in whole.sections}) > 1
    for section in whole.sections:
        place = section.title if several_tasks else section.variant or section.task
        for one in judge(whole, section):
            asked = one.comparison
            if one.outcome != NO_VERDICT and (not pairs or f"{asked.baseline}:{asked.against}" in pairs):
                row = place + ", with strangers" * (one.measure == STRANGERS)
                cells[row, f"{asked.team}: {asked.baseline} − {asked.against}"] = verdict_cell(one)
    places, columns = (dict.fromkeys(each) for each in zip(*cells, strict=True))
    rows = [[place, *(cells.get((place, column)) for column in columns)] for place in places]
    return Table("", ["", *columns], rows, VERDICT_NOTE).markdown()


def verdict_cell(verdict: Verdict) -> str:
    [[text]] = Table("", [""], [[verdict.scaled or verdict.difference]]).text_rows()
    return f"{text}{' in return' * (not verdict.scaled)}, {verdict.outcome}"


def controls() -> str:
    """Each task's two controls, and whether it separates them."""
    return separation.table(study(EVERY_SWEEP)).markdown()


def returns(sweep: str) -> str:
    """Each team's self-play return, with a row for each variant."""
    rows = [
        [section.variant, team, *(arm.estimate(Run.final, f"{team}/return") for arm in section.arms.values())]
        for team in study(sweep).sections[0].teams
        for section in study(sweep).sections
    ]
    return Table("", ["Setting", "Team", *PAPER_BASELINES], rows).markdown()


def scores(sweep: str, *teams: str) -> str:
    """Scaled scores, with a row for each task and team, and the best single run."""
    rows = []
    for section in study(sweep).sections:
        for team in [team for team in section.teams if team in teams]:
            means = [
                section.arms[name].estimate(Run.score, team) if name in section.arms else None
                for name in PAPER_BASELINES
            ]
            scored = [score for run in section.runs if (score := run.score(team)) is not None]
            if scored:
                rows.append([section.task, team, *means, max(scored)])
    return Table("", ["Task", "Team", *PAPER_BASELINES, "Best run"], rows).compact().markdown()


def good_scores(sweep: str, *places: str) -> str:
    """The good team's scaled score for each `TASK:BASELINE`."""
    arms = {section.task: section.arms for section in study(sweep).sections}
    pairs = (place.split(":") for place in places)
    rows = [[task, name, arms[task][name].estimate(Run.score, "good")] for task, name in pairs]
    return Table("", ["Task", "Baseline", "The good team's score"], rows).markdown()


def leaks(sweep: str, *methods: str) -> str:
    """The probe's leak under `first_order`, and its paired difference from each of `methods`."""
    arms, rows = study(sweep).sections[0].arms, []
    for team in study(sweep).sections[0].teams:
        own = [run.analysis.probe[team]["leak"] for run in arms["first_order"].runs]
        for method in methods:
            other = [run.analysis.probe[team]["leak"] for run in arms[f"{method}_{team}"].runs]
            gaps = [mine - theirs for mine, theirs in zip(own, other, strict=True)]
            rows.append([team, method, *map(statistics.estimate, (own, other, gaps))])
    return Table("", ["Team", "Against", "Leak of first_order", "Its leak", "Difference"], rows).markdown()


@cache
def _leaderboard() -> Leaderboard:
    return Leaderboard.load()


def ranking() -> str:
    """The overall ranking of the shipped methods."""
    return _leaderboard().table().markdown()


def picture(sweep: str) -> Plot:
    """The picture that opens the sweep's report."""
    return overview_figure.picture(Overview.of(study(sweep)))


def ranking_figure() -> Plot:
    return _leaderboard().figure()


def figure(name: str, *arguments: str) -> str:
    """One of `FIGURES`, as the text of an SVG file."""
    return FIGURES[name](*arguments).chart().draw().svg()


def caption(name: str, *arguments: str) -> str:
    return markdown_text(FIGURES[name](*arguments).caption) + "\n"


FIGURES = {"picture": picture, "ranking": ranking_figure}
KINDS = (table, verdicts, differences, controls, ranking, caption, returns, scores, good_scores, leaks)
