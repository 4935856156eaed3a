"""The report in a terminal: the headline tables, then the verdicts, which stay on the screen."""

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table as Grid
from rich.text import Text

from tom_bench.results.contents import Contents
from tom_bench.results.table import Table, printable
from tom_bench.results.verdicts import BETTER, WORSE

MOST_SETTINGS = 10
"""Rows of a search's ranking. The page has them all."""


def show(contents: Contents, closing: str) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 140
    # A name that the terminal's encoding lacks must not cost the user the report.
    encoding = console.encoding

    def text(words: str, style: str = "") -> Text:
        words = printable(words)
        if not encoding.startswith("utf"):
            words = words.replace("±", "+/-").replace("–", "-").encode(encoding, "replace").decode(encoding)
        return Text(words, style)

    for chapter in contents.chapters:
        for table in (block.content for block in chapter.blocks if block.headline):
            assert isinstance(table, Table)
            rows = table.text_rows()
            shown = rows[:MOST_SETTINGS] if "Rank" in table.columns else rows
            grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
            for name, numeric in zip(table.columns, table.numeric, strict=True):
                grid.add_column(text(name), justify="right" if numeric else "left", overflow="fold")
            for row in shown:
                grid.add_row(*map(text, row))
            more = f"The first {len(shown)} of {len(rows)}. " * (len(shown) < len(rows))
            console.print("", text(table.title, "bold"), grid, text(more + table.note, "dim"), sep="\n")
    for title, verdicts in contents.verdicts.items():
        console.print("", text(f"Verdicts on {title}", "bold"), sep="\n")
        for verdict in verdicts:
            colour = {BETTER: "bold blue", WORSE: "bold red"}.get(verdict.outcome, "bold")
            console.print(text(f"{verdict.outcome.capitalize()}: ", colour), text(verdict.claim), sep="")
            console.print(Padding(text(verdict.evidence), (0, 0, 0, 2), expand=False))
    console.print()
    for notice in contents.notices:
        console.print(text(notice, "yellow"))
    console.print(text(closing), soft_wrap=True)
