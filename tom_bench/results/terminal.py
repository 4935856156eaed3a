"""The report in a terminal: the headline tables, then the verdicts and the staircase, which stay in view."""

from collections.abc import Iterator
from itertools import groupby

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from tom_bench.results.contents import Chapter, Contents
from tom_bench.results.inference import BETTER, WORSE
from tom_bench.results.table import ABSENT, Table
from tom_bench.text import printable

MOST_SETTINGS = 10
"""Rows of a search's ranking. The page has them all."""
FILE_WIDTH = 120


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
        return words.replace("±", "+/-").replace(ABSENT, "-").encode(encoding, "replace").decode(encoding)

    def line(self, words: str = "", style: str = "") -> None:
        self.console.print(Text(self.spelt(words), style), soft_wrap=True)

    def paragraph(self, words: str, style: str = "", indent: int = 0) -> None:
        for line in Text(self.spelt(words)).wrap(self.console, max(self.console.width - indent, 20)):
            self.line(" " * indent + line.plain.rstrip(), style)

    def headlines(self, chapter: Chapter) -> None:
        for block in chapter.blocks:
            if block.headline and isinstance(block.content, Table):
                self.table(block.content)

    def table(self, table: Table) -> None:
        rows = table.text_rows()
        shown = rows[:MOST_SETTINGS] if "Rank" in table.columns else rows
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
        if table.note not in self.notes:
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


def show(contents: Contents, closing: str) -> None:
    screen = Screen()
    for chapter in contents.chapters:
        screen.headlines(chapter)
    for title, verdicts in contents.verdicts.items():
        screen.line()
        screen.paragraph(f"Verdicts on {title}", "bold")
        for verdict in verdicts:
            style = {BETTER: "bold blue", WORSE: "bold red"}.get(verdict.outcome, "")
            screen.paragraph(f"{verdict.outcome.capitalize()}: {verdict.claim}", style)
            screen.paragraph(verdict.evidence, "dim", indent=2)
    screen.headlines(contents.opening)
    screen.line()
    for notice in contents.notices:
        screen.paragraph(notice, "yellow")
    screen.line(closing)
