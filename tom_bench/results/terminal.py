"""The report in a terminal: a summary that ends with the scores and the verdicts, which stay in view."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from textwrap import wrap

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from tom_bench.results.contents import Contents
from tom_bench.results.inference import BETTER, SAME, WORSE
from tom_bench.results.overview import CAVEAT, Column, Overview, Score
from tom_bench.results.samples import STRANGERS
from tom_bench.results.table import ABSENT, MARKS, Table
from tom_bench.text import printable

MOST_SETTINGS = 10
"""Rows of a search's ranking. The page has them all."""
MOST_VERDICTS = 10
HEADING_WIDTH = 12
FILE_WIDTH = 120
_IN_ASCII = str.maketrans({"±": "+/-", ABSENT: "-", MARKS[BETTER]: "^", MARKS[WORSE]: "v"})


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

    def paragraph(self, words: str, style: str = "", indent: int = 0) -> None:
        for line in Text(self.spelt(words)).wrap(self.console, max(self.console.width - indent, 20)):
            self.line(" " * indent + line.plain.rstrip(), style)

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
                    columns.append(_aligned([self.spelt(text) for text in (name, *values)], numeric))
            details = ", ".join(filter(None, [team, *shared]))
            self.line()
            self.paragraph(f"{table.title} ({details})" if details else table.title, "bold")
            for header, *lines in _fitted(columns, self.console.width):
                self.line(header, "underline")
                for line in lines:
                    self.line(line.rstrip())
        if shown != rows:
            self.line(f"The first {len(shown)} of {len(rows)}.", "dim")
        if table.note and table.note not in self.notes:
            self.notes.add(table.note)
            self.paragraph(table.note, "dim")


def _aligned(texts: list[str], right: bool) -> list[str]:
    width = max(map(cell_len, texts))
    pads = (" " * (width - cell_len(text)) for text in texts)
    return [pad + text if right else text + pad for pad, text in zip(pads, texts, strict=True)]


def _fitted(columns: list[list[str]], width: int) -> Iterator[list[str]]:
    """Blocks of lines. Columns that do not fit go below, beside the first again, so that no cell is cut."""

    def lines(block: list[list[str]], gap: int) -> list[str]:
        return [(" " * gap).join(row) for row in zip(*block, strict=True)]

    first, *rest = columns
    while True:
        count = len(rest)
        while count > 1 and cell_len(lines([first, *rest[:count]], 1)[0]) > width:
            count -= 1
        block, rest = [first, *rest[:count]], rest[count:]
        yield lines(block, 2 if cell_len(lines(block, 2)[0]) <= width else 1)
        if not rest:
            return


def _overview(screen: Screen, overview: Overview) -> None:
    def cell(score: Score | None) -> str:
        # Padding the signs keeps the numbers of a column in line.
        text = score.text if score else ABSENT
        digits = text.rstrip(f" {CAVEAT}{''.join(MARKS.values())}")
        return digits + text[len(digits) :].ljust(3)

    def heading(column: Column) -> list[str]:
        texts = column.section.task.replace("_", " "), *column.details, *column.warnings
        return [line for text in texts for line in wrap(text, HEADING_WIDTH, break_long_words=False)]

    def set_out(head: list[str], body: Iterable[str], right: bool = False) -> list[str]:
        return _aligned([screen.spelt(text) for text in (*head, *[""] * (depth - len(head)), *body)], right)

    rows, headings = overview.rows, list(map(heading, overview.columns))
    depth = max(map(len, headings))
    names = set_out(
        ["Scaled score"], (row.label + "".join(f" ({kind})" for kind in row.kinds) for row in rows)
    )
    if any(row.against for row in rows):
        # These are one column, so that both are repeated where a wide table goes on below.
        names = list(
            map("  ".join, zip(names, set_out(["Marks against"], (row.against for row in rows)), strict=True))
        )
    columns = [set_out(head, (cell(row.scores[i]) for row in rows), True) for i, head in enumerate(headings)]
    for block in _fitted([names, *columns], screen.console.width):
        screen.line()
        for index, line in enumerate(block):
            if line.strip():
                screen.line(line.rstrip(), "bold" * (index < depth))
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
        where = (
            [section.title]
            + [asked.team] * (len(section.teams) > 1)
            + [STRANGERS] * (verdict.measure == STRANGERS)
        )
        line = f"{verdict.outcome.capitalize() + ':':11} {asked.baseline} against {asked.against}"
        unequal = ", with unequal training settings" * bool(verdict.unequal)
        screen.paragraph(f"{line} on {', '.join(where)}{unequal}", style)
    for obstacle in dict.fromkeys(verdict.obstacle for _, verdict in shown or every if verdict.obstacle):
        screen.paragraph(obstacle, "yellow")
    screen.paragraph(contents.tally)


def show(contents: Contents, closing: str) -> None:
    screen = Screen()
    for block in (block for chapter in contents.chapters for block in chapter.blocks):
        if block.headline and isinstance(block.content, Table):
            screen.table(
                replace(block.content, note=""), MOST_SETTINGS if "Rank" in block.content.columns else None
            )
    if contents.overview:
        _overview(screen, contents.overview)
    if contents.verdicts:
        _verdicts(screen, contents)
    screen.line()
    for notice in contents.notices:
        screen.paragraph(notice, "yellow")
    screen.line(closing)
