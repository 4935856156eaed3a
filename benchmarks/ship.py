"""Copy finished results folders into the package, as its reference results.

    python -m benchmarks.ship results/paper results/standard ...

Each keeps its folder's name. Training diagnostics and all weights but the reference opponents' stay behind.
"""

import shutil
import sys
from pathlib import Path

from tom_bench.results import reference
from tom_bench.store.folder import ANALYSIS, EPISODE, MANIFEST, POLICY, RECORD, Store, write
from tom_bench.store.formats import Metrics
from tom_bench.store.identity import relocated, sources
from tom_bench.store.runs import ANCHOR


def slim(point: Metrics) -> Metrics:
    return {key: value for key, value in point.items() if "/train/" not in key}


def ship(source: Store, target: Store) -> None:
    manifest, runs = source.manifest(), source.runs()
    if not all(run.record.status == "finished" for run in runs):
        raise SystemExit(f"{source.root} has runs that did not finish.")
    shutil.rmtree(target.root, ignore_errors=True)
    write(target.root / MANIFEST, manifest)
    for run in runs:
        record, spec, outcome = run.record, run.record.spec, run.record.outcome
        outcome.curve, outcome.final = list(map(slim, outcome.curve)), slim(outcome.final)
        # A path means nothing on another machine, and may be private.
        named = {
            key: each.model_copy(update={"source": Path(each.source).name})
            for key, each in sources(spec).items()
        }
        record.spec = relocated(spec, named)
        record.provenance["baseline"] = Path(record.provenance["baseline"]).name
        folder = target.folder(spec)
        write(folder / RECORD, record)
        write(folder / ANALYSIS, run.analysis)
        is_opponent = spec.baseline == ANCHOR and len(spec.teams) > 1
        if target.root.name == reference.PANEL_SWEEP and is_opponent:
            shutil.copy(run.folder / POLICY, folder)
        if target.root.name == "paper" and (run.folder / EPISODE).exists():
            shutil.copy(run.folder / EPISODE, folder)


if __name__ == "__main__":
    for root in map(Path, sys.argv[1:]):
        ship(Store(root), Store(reference.SHIPPED / root.name))
