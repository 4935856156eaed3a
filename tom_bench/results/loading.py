"""Stored runs as data frames: the rows of `results.csv`, and the learning curves."""

from pathlib import Path
from typing import TYPE_CHECKING

from tom_bench.results import exploitability
from tom_bench.results.study import Study
from tom_bench.results.table import csv_text

if TYPE_CHECKING:
    import pandas as pd


def load_results(*dirs: str | Path, with_reference: bool = False) -> "pd.DataFrame":
    """A row per run and team. Runs that failed or have not finished keep their rows, without returns."""
    # Slow to import, and the report does without it.
    import pandas as pd

    frame = pd.DataFrame(_rows(Study.load(*dirs, with_reference=with_reference)))
    numbers = [*frame.loc[:, "return":"leak"].columns, "return_with_strangers"]
    return frame.astype(dict.fromkeys(numbers, float))


def load_curves(*dirs: str | Path, with_reference: bool = False) -> "pd.DataFrame":
    """A row per run and evaluation point, with a column for each key of the curves.

    Runs that failed or have not finished have the points that they had reached when they were last saved.
    """
    import pandas as pd

    runs = Study.load(*dirs, with_reference=with_reference).runs
    points = [(run, point) for run in runs for point in run.record.outcome.curve]
    measured = list(dict.fromkeys(key for _, point in points for key in point if key != "frames"))
    rows = [
        {"task": run.spec.task.name, "baseline": run.label, "seed": run.spec.seed}
        | point
        | {"variant": run.spec.variant, "status": run.record.status}
        for run, point in points
    ]
    frame = pd.DataFrame(rows, columns=["task", "baseline", "seed", "frames", *measured, "variant", "status"])
    return frame.astype({"seed": int, "frames": int} | dict.fromkeys(measured, float))


def results_csv(study: Study) -> str:
    rows = _rows(study)
    return csv_text([rows[0].keys(), *(row.values() for row in rows)])


def _rows(study: Study) -> list[dict[str, object]]:
    rows = []
    for run in study.runs:
        spec, analysis = run.spec, run.analysis
        for team, method in spec.teams.items():
            scaled, held_out = analysis.scaled.get(team), analysis.held_out.get(team)
            row: dict[str, object] = {
                "task": spec.task.name,
                "baseline": spec.baseline,
                "seed": spec.seed,
                "team": team,
                "frames": run.record.outcome.frames,
                "return": run.final(f"{team}/return"),
                "episode_length": run.final("episode_length"),
                "belief_accuracy": run.final(f"{team}/belief_accuracy"),
                "panel_return": run.panel_return(team),
                "fixed_opponent_return": scaled.mean_return if scaled else None,
                "scaled_score": run.score(team),
                "held_out_score": held_out.score if held_out else None,
                "area_under_curve": run.area_under_curve(team),
                "exploitability": exploitability.return_left(run, team),
                "leak": analysis.probe.get(team, {}).get("leak"),
                "method": method.name,
                "variant": spec.variant,
                "status": run.record.status,
                "off_standard": " ".join(run.record.off_standard),
                "folder": run.folder.relative_to(run.root).as_posix(),
                "return_with_strangers": analysis.with_strangers.get(team),
                "trained_elsewhere": run.record.elsewhere,
            }
            if len(study.roots) != 1 or study.with_reference:
                row["source"] = str(run.root) if run.root in study.roots else f"reference/{run.root.name}"
            rows.append(row)
    return rows
