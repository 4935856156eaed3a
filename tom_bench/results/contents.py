"""What a report says, in order. The page, the terminal and the files are all made from this."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from tom_bench.config.settings import ADVERSARY, GOOD
from tom_bench.results import (
    controls,
    exploitability,
    figures,
    ladder_figures,
    marl_eval,
    measures,
    search,
    tables,
)
from tom_bench.results.drawing import Plot
from tom_bench.results.ladder import Ladder
from tom_bench.results.looks import Looks, looks_of
from tom_bench.results.overview import Overview
from tom_bench.results.overview_figure import picture
from tom_bench.results.study import Section, Study, plain_name
from tom_bench.results.suite import Suite
from tom_bench.results.table import MARKS, Table
from tom_bench.results.verdicts import Verdict, false_verdicts, judge
from tom_bench.store.folder import EPISODE
from tom_bench.store.runs import ANCHOR
from tom_bench.text import counted

OVERVIEW = "overview"
LONGEST_TITLE = 80
MOST_EPISODES = 4
"""For each task, because every animation is embedded in the page."""


@dataclass
class Block:
    name: str
    """The name of its files, and its key in `all_tables`."""
    content: Table | Plot
    headline: bool = False
    """Printed in the terminal too."""
    folded: bool = False
    """Closed until the reader opens it."""


@dataclass
class Chapter:
    name: str
    title: str
    blocks: list[Block] = field(default_factory=list)
    episodes: dict[str, Path] = field(default_factory=dict)
    """Animations, by caption."""
    verdicts: list[Verdict] = field(default_factory=list)
    """Spelt out after the first block, which draws them."""

    def add(
        self, name: str, content: Table | Plot | None, headline: bool = False, folded: bool = False
    ) -> None:
        if content is not None:
            self.blocks.append(Block(f"{self.name}-{name}", content, headline, folded))


@dataclass
class Contents:
    title: str
    summary: str
    notices: list[str]
    verdicts: dict[Section, list[Verdict]]
    """Of the sections that have any."""
    chapters: list[Chapter]
    overview: Overview | None
    """The opening picture. There is none until some run has finished."""

    @classmethod
    def of(cls, study: Study) -> "Contents":
        looks = looks_of(study.runs)
        verdicts = {section: judge(study, section) for section in study.sections}
        chapters = [_task(section, found, looks, len(verdicts) == 1) for section, found in verdicts.items()]
        chapters += [_ladder(study, looks), _suite(study, looks), _search(study), _settings(study)]
        return cls(
            study.title if len(study.title) <= LONGEST_TITLE else "results",
            _summary(study),
            _notices(study, any(verdicts.values())),
            {section: found for section, found in verdicts.items() if found},
            [chapter for chapter in chapters if chapter.blocks],
            Overview.of(study, verdicts),
        )

    @property
    def blocks(self) -> list[Block]:
        opening = Chapter(OVERVIEW, "")
        if self.overview:
            opening.add("scores", picture(self.overview))
            opening.add("scores", self.overview.table())
        return [block for chapter in (opening, *self.chapters) for block in chapter.blocks]

    @property
    def tally(self) -> str:
        """How many verdicts there are of each kind, and how many of them may be false."""
        every = [verdict for found in self.verdicts.values() for verdict in found]
        counts = Counter(verdict.outcome for verdict in every)
        kinds = ", ".join(f"{counts[outcome]} {outcome}" for outcome in MARKS if counts[outcome])
        return f"Verdicts: {kinds}. {false_verdicts(every)}".strip() if every else ""


def all_tables(study: Study) -> dict[str, Table]:
    """Every table of the report, by the name of its files, such as `physical_deception-table_1`."""
    return {
        block.name: block.content for block in Contents.of(study).blocks if isinstance(block.content, Table)
    }


def _summary(study: Study) -> str:
    own = [run for run in study.runs if not run.reference]
    baselines, tasks = {run.spec.baseline for run in own}, {run.spec.task.name for run in own}
    summary = f"{counted(len(own), 'run')} of {counted(len(baselines), 'baseline')}"
    summary += f" on {counted(len(tasks), 'task')}"
    if len(study.roots) > 1:
        summary += f", from {len(study.roots)} folders"
    if len(own) < len(study.runs):
        summary += f", beside {counted(len(study.runs) - len(own), 'reference run')}"
    return f"{summary}."


def _notices(study: Study, has_verdicts: bool) -> list[str]:
    notices = []
    statuses = Counter(run.record.status for run in study.runs)
    if lost := [f"{statuses[status]} {status}" for status in ("failed", "unfinished") if statuses[status]]:
        notices.append(
            f"Some runs have no final return: {' and '.join(lost)}. Means are of the finished ones, "
            "and the learning curves show the others so far."
        )
    off = [run.record.off_standard for run in study.runs if run.record.off_standard and not run.tuning]
    if off:
        keys = dict.fromkeys(setting.partition("=")[0] for settings in off for setting in settings)
        notices.append(
            f"Off the standard settings, and so not comparable with published results: "
            f"{counted(len(off), 'run')} ({', '.join(keys)})."
        )
    if study.roots and study.with_reference:
        alone = [
            section.title for section in study.sections if not any(run.reference for run in section.runs)
        ]
        if alone:
            notices.append(
                f"No reference results have the same task version and options as {', '.join(alone)}."
            )
    if any(run.tuning for run in study.runs):
        notices.append(
            "A search ranks settings on tuning seeds and gives no verdicts: those need the reporting seeds."
        )
    if study.sections and not has_verdicts:
        notices.append(f"No verdicts: they need a declared comparison, or a baseline beside {ANCHOR}.")
    return notices


def _ladder(study: Study, looks: Looks) -> Chapter:
    chapter = Chapter("ladder", "The ladder")
    if ladder := Ladder.of(study):
        held_out = ladder.held_out()
        chapter.add("staircase", ladder.staircase(), folded=True)
        chapter.add("difficulty", ladder_figures.by_difficulty(ladder, looks))
        chapter.add("difficulty", ladder.by_difficulty(), folded=True)
        chapter.add("held_out", ladder_figures.held_out(held_out))
        chapter.add("held_out", held_out, folded=True)
        chapter.add("minds", ladder_figures.minds(ladder))
        chapter.add("minds", ladder.minds(), folded=True)
    return chapter


def _task(section: Section, verdicts: list[Verdict], looks: Looks, alone: bool) -> Chapter:
    """If the task is `alone` in its study, the terminal has room for its Table 1."""
    chapter = Chapter(section.name, section.title, verdicts=verdicts)
    chapter.add("differences", figures.differences(section, verdicts))
    chapter.add("differences", tables.comparisons(section, verdicts), folded=True)
    chapter.add("returns", tables.returns(section))
    chapter.add("solved", tables.solved(section))
    chapter.add("table_1", tables.table_1(section), headline=alone)
    chapter.add("curves", figures.learning_curves(section, looks))
    chapter.add("exact_exploitability", measures.exact_exploitability(section), headline=True)
    chapter.add("strangers", measures.strangers(section))
    for team in section.teams:
        if table := measures.crossplay(section, team):
            chapter.add(f"crossplay_{team}", figures.heat_map(table, len(section.teams) > 1))
            chapter.add(f"crossplay_{team}", table, folded=True)
    chapter.add("held_out", measures.held_out(section))
    chapter.add("exploitability", exploitability.table(section))
    chapter.add("beliefs", figures.beliefs(section, looks))
    chapter.add("beliefs", measures.first_order(section))
    chapter.add("minds", measures.minds(section))
    chapter.add("second_order", measures.second_order(section))
    chapter.add("interventions", measures.interventions(section))
    chapter.add("behaviour", measures.behaviour(section))
    # A user's own method comes first, so that the limit never hides it.
    for arm in sorted(
        section.arms.values(), key=lambda arm: all(m.bundled for m in arm.first.spec.teams.values())
    ):
        drawn = next((run for run in arm.finished if (run.folder / EPISODE).is_file()), None)
        if drawn and len(chapter.episodes) < MOST_EPISODES:
            chapter.episodes[f"{arm.label}, seed {drawn.spec.seed}"] = drawn.folder / EPISODE
    return chapter


def _suite(study: Study, looks: Looks) -> Chapter:
    chapter = Chapter("suite", "Across tasks")
    chapter.add("controls", controls.table(study))
    for team in (GOOD, ADVERSARY):
        if suite := Suite.of(study, team):
            means = suite.interquartile_means()
            chapter.add(f"scores_{team}", figures.aggregate(means, looks) if suite.tasks else None)
            chapter.add(f"scores_{team}", means)
            chapter.add(f"profiles_{team}", figures.profiles(suite, looks) if suite.tasks else None)
            chapter.add(f"improvement_{team}", suite.improvements())
    return chapter


def _search(study: Study) -> Chapter:
    chapter, names = Chapter("search", "Search"), set[str]()
    for (baseline, conditions), candidates in search.rankings(study).items():
        title = f"{baseline} ({conditions})" if conditions else baseline
        names.add(name := plain_name(title, names))
        chapter.add(name, search.ranking(title, candidates), headline=bool(study.roots) or not study.sections)
    return chapter


def _settings(study: Study) -> Chapter:
    chapter = Chapter("settings", "Settings")
    chapter.add("marked_runs", tables.marked_runs(study), folded=all(run.finished for run in study.runs))
    for section in study.sections:
        chapter.add(f"of_{section.name}", tables.settings(section), folded=True)
    chapter.add("provenance", tables.provenance(study))
    chapter.add("marl_eval", marl_eval.omissions(study), folded=True)
    return chapter
