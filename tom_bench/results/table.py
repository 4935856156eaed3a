"""A table, and its forms as text, Markdown, LaTeX and CSV. Names stay text in all of them."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass

from tom_bench.results.inference import BETTER, NO_VERDICT, SAME, UNDECIDED, WORSE
from tom_bench.results.latex import latex_caption, latex_text
from tom_bench.results.names import readable
from tom_bench.results.statistics import Estimate
from tom_bench.text import printable

Cell = str | int | float | Estimate | None
ABSENT = "–"
MARKS = {BETTER: "▲", WORSE: "▼", SAME: "=", UNDECIDED: "?", NO_VERDICT: ""}
_NAME_COLUMNS = ("Baseline", "Against", "Method", "Positive", "Negative", "Task", "Team")


@dataclass(frozen=True)
class Judged(Estimate):
    """An estimate that is shown with a verdict's mark."""

    verdict: str = NO_VERDICT


def number(value: float, digits: int = 2) -> str:
    return f"{value:z.{digits}f}"


def markdown_text(text: str) -> str:
    # An underscore inside a word is not emphasis, and nearly every name has one.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers stay numbers."""

    def guarded(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell) else cell

    buffer = io.StringIO()
    csv.writer(buffer).writerows(map(guarded, row) for row in rows)
    return buffer.getvalue()


def _mark(cell: Cell) -> str:
    return f" {MARKS[cell.verdict]}".rstrip() if isinstance(cell, Judged) else ""


@dataclass
class Table:
    title: str
    columns: list[str]
    rows: list[list[Cell]]
    note: str = ""
    digits: int = 2

    def compact(self) -> "Table":
        """Without the columns that hold nothing."""
        used = [i for i in range(len(self.columns)) if any(row[i] not in (None, "") for row in self.rows)]
        rows = [[row[i] for i in used] for row in self.rows]
        return Table(self.title, [self.columns[i] for i in used], rows, self.note, self.digits)

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds numbers, ours or quoted ones, and so is set to the right."""
        return [
            all(not isinstance(cell, str) or re.fullmatch(r"-?[\d.]+ \(± [\d.]+\)", cell) for cell in column)
            for column in zip(*self.rows, strict=True)
        ]

    def text_rows(self) -> list[list[str]]:
        return [[self._text(cell) + _mark(cell) for cell in row] for row in self.rows]

    def _text(self, cell: Cell) -> str:
        if not isinstance(cell, Estimate):
            return (
                ABSENT
                if cell is None
                else number(cell, self.digits)
                if isinstance(cell, float)
                else str(cell)
            )
        value = number(cell.value, self.digits)
        if cell.low is None or cell.high is None:
            return value
        if cell.bootstrapped:
            return f"{value} [{number(cell.low, self.digits)}, {number(cell.high, self.digits)}]"
        return f"{value} ± {number(cell.high - cell.value, self.digits)}"

    def markdown(self) -> str:
        header, *body = [list(map(markdown_text, row)) for row in (self.columns, *self.text_rows())]
        rule = ["---:" if numeric else "---" for numeric in self.numeric]
        grid = "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *body))
        return f"{grid}\n{markdown_text(self.note)}\n" if self.note else grid

    def latex(self, label: str = "") -> str:
        """With names as a paper would print them. The other forms keep them as they are typed."""
        rows = [
            [
                readable(text) if name in _NAME_COLUMNS else text
                for name, text in zip(self.columns, row, strict=True)
            ]
            for row in self.text_rows()
        ]
        header, *body = [
            " & ".join(map(latex_text, row)) + r" \\" for row in (map(readable, self.columns), *rows)
        ]
        alignment = "".join("r" if numeric else "l" for numeric in self.numeric)
        lines = [
            r"% Needs \usepackage{adjustbox,booktabs}",
            r"\begin{table}",
            r"\centering",
            latex_caption(self.title, self.note, label),
            r"\smallskip",
            r"\begin{adjustbox}{max width=\linewidth}",
            rf"\begin{{tabular}}{{{alignment}}}",
            *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{adjustbox}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def csv(self) -> str:
        return csv_text(zip(*self.unrounded(), strict=True))

    def unrounded(self) -> list[list[object]]:
        """Each column, after its name. An estimate has three more: its interval's ends and its seeds."""
        columns: list[list[object]] = []
        for name, *cells in zip(self.columns, *self.rows, strict=True):
            if not any(isinstance(cell, Estimate) for cell in cells):
                columns.append([name, *cells])
                continue
            judged = any(isinstance(cell, Judged) for cell in cells)
            for part in ("value", "low", "high", "seeds", *["verdict"] * judged):
                heading = name if part == "value" else f"{name} ({part})"
                columns.append([heading, *(getattr(cell, part, None) for cell in cells)])
        return columns
