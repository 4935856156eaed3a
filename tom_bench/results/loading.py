"""Stored runs as a data frame: the rows of `results.csv`."""

from pathlib import Path

import pandas as pd

from tom_bench.results.study import Study


def load_results(*dirs: str | Path, with_reference: bool = False) -> pd.DataFrame:
    """A row per run and team. Runs that failed or have not finished keep their rows, without returns."""
    return results_frame(Study.load(*dirs, with_reference=with_reference))


def results_frame(study: Study) -> pd.DataFrame:
    rows = []
    for run in study.runs:
        spec, analysis = run.spec, run.analysis
        for team, method in spec.teams.items():
            scaled = analysis.scaled.get(team)
            row = {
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
                row["source"] = f"reference/{run.root.name}" if run.reference else str(run.root)
            rows.append(row)
    frame = pd.DataFrame(rows)
    return frame.astype(dict.fromkeys(frame.loc[:, "return":"leak"].columns, float))
