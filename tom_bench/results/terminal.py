"""The report in a terminal: a summary that ends with the scores and the verdicts, which stay in view."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from textwrap import wrap
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from tom_bench.results.contents import Contents
from tom_bench.results.inference import BETTER, SAME, WORSE
from tom_bench.results.overview import CAVEAT, OFF_STANDARD, Overview, Score
from tom_bench.results.samples import STRANGERS
from tom_bench.results.table import ABSENT, MARKS, Table
from tom_bench.text import printable

MOST_SETTINGS, MOST_VERDICTS, MOST_OBSTACLES, MOST_SCORES = 10, 10, 3, 120
"""The terminal shows no more of each. The page has them all."""
HEADING_WIDTH = 12
FILE_WIDTH = 120
_IN_ASCII = str.maketrans({"±": "+/-", ABSENT: "-", MARKS[BETTER]: "^", MARKS[WORSE]: "v"})


class Column(NamedTuple):
    heading: list[str]
    """Its phrases, each of which starts a line."""
    cells: list[str]
    right: bool = False


class Screen:
    def __init__(self) -> None:
        self.console = Console(highlight=False)
        self.notes: set[str] = set()
        if not self.console.is_terminal:
            self.console.width = FILE_WIDTH

    def spelt(self, words: str) -> str:
        """A character that the terminal's encoding lacks must not cost the user the report."""
        encoding, words = self.console.encoding, printable(words)
        if encoding.startswith("utf"):
            return words
        return words.translate(_IN_ASCII).encode(encoding, "replace").decode(encoding)

    def line(self, words: str = "", style: str = "") -> None:
        self.console.print(Text(self.spelt(words), style), soft_wrap=True)

    def paragraph(self, words: str, style: str = "") -> None:
        for line in Text(self.spelt(words)).wrap(self.console, max(self.console.width, 20)):
            self.line(line.plain.rstrip(), style)

    def grid(self, columns: list[Column], names: int = 1) -> None:
        """Columns that do not fit go on below, beside the first `names` again, so that no cell is cut."""
        headings = []
        for column in columns:
            width = max(HEADING_WIDTH, *map(cell_len, column.cells))
            headings.append(
                [line for each in column.heading for line in wrap(each, width, break_long_words=False)]
            )
        depth = max(map(len, headings))
        texts = [
            _aligned(
                list(map(self.spelt, [*lines, *[""] * (depth - len(lines)), *column.cells])), column.right
            )
            for lines, column in zip(headings, columns, strict=True)
        ]
        for number, block in enumerate(_fitted(texts[:names], texts[names:], self.console.width)):
            if number:
                self.line()
            for index, row in enumerate(zip(*block, strict=True)):
                if "".join(row if number == 0 else row[names:]).strip(f" {self.spelt(ABSENT)}"):
                    self.line("  ".join(row).rstrip(), "bold" * (index < depth))

    def table(self, table: Table, most_rows: int | None = None) -> None:
        rows = table.text_rows()
        shown = rows[:most_rows]
        by_team = table.columns[0] == "Team"
        for team, group in groupby(shown, key=lambda row: row[0] if by_team else ""):
            cells = zip(table.columns, table.numeric, *group, strict=True)
            columns, shared = [], []
            for name, numeric, *values in list(cells)[by_team:]:
                # Said once in the title, these leave room for the numbers in 80 columns.
                if name in ("Seeds", "Runs", "Marks") and len(set(values)) == 1:
                    shared.append(values[0] if name == "Marks" else f"{name.lower()}: {values[0]}")
                else:
                    columns.append(Column([name], values, numeric))
            details = ", ".join(filter(None, [team, *shared]))
            self.line()
            self.paragraph(f"{table.title} ({details})" if details else table.title, "underline")
            self.grid(columns)
        if shown != rows:
            self.line(f"The first {len(shown)} of {len(rows)}.", "dim")
        if table.note and table.note not in self.notes:
            self.notes.add(table.note)
            self.paragraph(table.note, "dim")


def _aligned(texts: list[str], right: bool) -> list[str]:
    width = max(map(cell_len, texts))
    pads = (" " * (width - cell_len(text)) for text in texts)
    return [pad + text if right else text + pad for pad, text in zip(pads, texts, strict=True)]


def _fitted(first: list[list[str]], rest: list[list[str]], width: int) -> Iterator[list[list[str]]]:
    """Groups of aligned columns, each of which starts with `first` and fits `width` if it can."""
    while True:
        count = len(rest)
        while count > 1 and cell_len("  ".join(column[0] for column in first + rest[:count])) > width:
            count -= 1
        yield first + rest[:count]
        if not (rest := rest[count:]):
            return


def _overview(screen: Screen, overview: Overview) -> None:
    def cell(score: Score | None) -> str:
        # Padding the signs keeps the numbers of a column in line.
        text = score.text if score else ABSENT
        digits = text.rstrip(f" {CAVEAT}{''.join(MARKS.values())}")
        return digits + text[len(digits) :].ljust(3)

    rows = overview.rows
    names = [
        Column([overview.quantity], [row.label + "".join(f" ({kind})" for kind in row.kinds) for row in rows])
    ]
    if any(row.against for row in rows):
        names.append(Column(["Against"], [row.against for row in rows]))
    scores = [
        Column(
            [column.section.task.replace("_", " "), *column.details, *column.warnings],
            [cell(row.scores[index]) for row in rows],
            right=True,
        )
        for index, column in enumerate(overview.columns)
    ]
    screen.line()
    screen.grid(names + scores, len(names))
    if overview.key:
        screen.paragraph("   ".join(overview.key), "dim")


def _verdicts(screen: Screen, contents: Contents) -> None:
    """A line for each verdict or, if they are many, for each that is decided, while those are few."""
    every = [(section, verdict) for section, found in contents.verdicts.items() for verdict in found]
    decided = [(section, verdict) for section, verdict in every if verdict.outcome in (BETTER, WORSE, SAME)]
    shown = next((each for each in (every, decided) if len(each) <= MOST_VERDICTS), [])
    screen.line()
    for section, verdict in shown:
        asked, style = verdict.comparison, {BETTER: "bold blue", WORSE: "bold red"}.get(verdict.outcome, "")
        place = section.title + f", {asked.team}" * (len(section.teams) > 1)
        place += ", with strangers" * (verdict.measure == STRANGERS)
        place += f", {OFF_STANDARD}" * (OFF_STANDARD in section.arms[asked.baseline].marks())
        place += ", with unequal training settings" * bool(verdict.unequal)
        outcome = f"{verdict.outcome.capitalize()}:"
        screen.paragraph(f"{outcome:11} {asked.baseline} against {asked.against} on {place}", style)
    obstacles = Counter(verdict.obstacle for _, verdict in every if verdict.obstacle)
    for obstacle, _ in obstacles.most_common(MOST_OBSTACLES):
        screen.paragraph(obstacle, "yellow")
    screen.paragraph(contents.tally)


def show(contents: Contents, closing: str) -> None:
    screen, overview = Screen(), contents.overview
    for block in (block for chapter in contents.chapters for block in chapter.blocks):
        if block.headline and isinstance(table := block.content, Table):
            screen.table(replace(table, note=""), MOST_SETTINGS if "Rank" in table.columns else None)
    if overview and sum(len(column.estimates) for column in overview.columns) <= MOST_SCORES:
        _overview(screen, overview)
    if contents.verdicts:
        _verdicts(screen, contents)
    screen.line()
    for notice in contents.notices:
        screen.paragraph(notice, "yellow")
    screen.line(closing)
