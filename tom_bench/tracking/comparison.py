"""The W&B run that holds a folder's report."""

from pathlib import Path

from tom_bench.store.folder import ANALYSIS, EPISODE, MANIFEST, RECORD, REPORT, RESULTS, Store
from tom_bench.tracking.entries import Entry

REPORT_FILES = (
    *("index.html", "report.md", "verdicts.csv", "marl_eval.json", "best.yaml"),
    *("tables/*.csv", "tables/*.md", "tables/*.tex"),
    *("figures/*.pdf", "figures/*.png", "figures/*.svg", "figures/*.tex"),
)


def stored_files(root: Path) -> list[Path]:
    return sorted(path for name in (RECORD, ANALYSIS) for path in root.glob(f"runs/*/*/*/{name}"))


def report_is_current(root: Path) -> bool:
    page = root / REPORT / "index.html"
    # An earlier release's report has other verdicts, and no verdicts.csv.
    if not all(path.is_file() for path in (page, root / RESULTS, root / REPORT / "verdicts.csv")):
        return False
    written = page.stat().st_mtime_ns
    return all(path.stat().st_mtime_ns <= written for path in stored_files(root))


def comparison_entry(root: Path) -> Entry:
    """Files are picked by name, so weights, wandb's logs and a user's own files stay behind."""
    report = sorted(path for pattern in REPORT_FILES for path in (root / REPORT).glob(pattern))
    media = {"tables/results": root / RESULTS}
    # verdicts.csv is among these, and becomes `tables/verdicts`.
    for section, suffix in (("tables", ".csv"), ("figures", ".png")):
        media |= {f"{section}/{path.stem}": path for path in report if path.suffix == suffix}
    for path in sorted(root.glob(f"runs/*/*/*/{EPISODE}")):
        media.setdefault(f"episodes/{path.parents[2].name}/{path.parents[1].name}", path)
    return Entry(
        name=f"comparison/{root.name}",
        group="comparison",
        job_type="comparison",
        status="finished",
        config={"sweeps": Store(root).manifest().sweeps},
        media=media,
        files={
            path.relative_to(root).as_posix(): path
            for path in [root / MANIFEST, root / RESULTS, *stored_files(root), *report]
        },
    )
