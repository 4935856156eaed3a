"""Stored runs as a data frame: the rows of `results.csv`."""

from pathlib import Path
from typing import TYPE_CHECKING

from tom_bench.results.study import Study
from tom_bench.results.table import csv_text

if TYPE_CHECKING:
    import pandas as pd


def load_results(*dirs: str | Path, with_reference: bool = False) -> "pd.DataFrame":
    """A row per run and team. Runs that failed or have not finished keep their rows, without returns."""
    # Slow to import, and the report does without it.
    import pandas as pd

    frame = pd.DataFrame(_rows(Study.load(*dirs, with_reference=with_reference)))
    return frame.astype(dict.fromkeys(frame.loc[:, "return":"leak"].columns, float))


def results_csv(study: Study) -> str:
    rows = _rows(study)
    return csv_text([rows[0].keys(), *(row.values() for row in rows)])


def _rows(study: Study) -> list[dict[str, object]]:
    rows = []
    for run in study.runs:
        spec, analysis = run.spec, run.analysis
        for team, method in spec.teams.items():
            scaled = analysis.scaled.get(team)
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
                "area_under_curve": run.area_under_curve(team),
                "exploitability": analysis.exploitability.get(team),
                "leak": analysis.probe.get(team, {}).get("leak"),
                "method": method.name,
                "variant": spec.variant,
                "status": run.record.status,
                "off_standard": " ".join(run.record.off_standard),
                "folder": run.folder.relative_to(run.root).as_posix(),
            }
            if len(study.roots) != 1 or study.with_reference:
                row["source"] = str(run.root) if run.root in study.roots else f"reference/{run.root.name}"
            rows.append(row)
    return rows
