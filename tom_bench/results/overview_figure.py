"""The report's opening picture as an image, for a README or a paper."""

from tom_bench.results.drawing import Plot
from tom_bench.results.names import readable
from tom_bench.results.overview import Column, Overview, Row, Score
from tom_bench.results.tiles import BLUE, GREY, Heading, Shade, Tile, Tiles, shade


def shade_of(score: Score, column: Column) -> Shade:
    """Blue by the score where the task separates, and elsewhere grey."""
    return shade(score.estimate.value * column.scaled, GREY if column.doubt else BLUE)


def row_note(row: Row) -> str:
    return ", ".join(row.kinds + [f"against {readable(row.against)}"] * bool(row.against))


def picture(overview: Overview) -> Plot:
    def chart() -> Tiles:
        rows = [Heading(readable(row.label), row_note(row)) for row in overview.rows]
        columns = [
            Heading(
                ", ".join([readable(each.section.task), *each.details]),
                ", ".join(each.warnings),
                each.ability,
            )
            for each in overview.columns
        ]
        cells = [
            [
                Tile(score.text.replace("-", "−"), shade_of(score, column), score.margin) if score else None
                for score, column in zip(row.scores, overview.columns, strict=True)
            ]
            for row in overview.rows
        ]
        return Tiles(rows, columns, cells, overview.key, overview.quantity)

    return Plot("Scores and verdicts", overview.caption, chart)
