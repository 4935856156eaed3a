"""Pack finished results folders into the package, as its reference results.

    python -m benchmarks.ship results/paper results/standard
    python -m benchmarks.ship results/more --into standard --replace baselines

A folder replaces the whole shipped sweep of its name. With `--replace tasks` or `--replace baselines` it
replaces or adds only the tasks, or the baselines on each task, that it holds. Training diagnostics are left
out, and so are all weights but those that users' runs play against.

Every shipped sweep then gets the controls that its tasks declare today. With no folder, that is all it does.
"""

import argparse
from collections.abc import Callable, Hashable
from pathlib import Path

from tom_bench import catalog
from tom_bench.errors import UsageError
from tom_bench.evaluation.panel import opponents
from tom_bench.evaluation.policies import policies_hash
from tom_bench.results import reference
from tom_bench.results.merging import merge
from tom_bench.store.controls import Controls
from tom_bench.store.folder import ANALYSIS, EPISODE, MANIFEST, POLICY, RECORD, Store, write, write_atomically
from tom_bench.store.formats import Manifest, Metrics
from tom_bench.store.identity import relocated, sources
from tom_bench.store.packed import ARCHIVE, pack
from tom_bench.store.runs import ANCHOR, NO_MEMBERS, Run, read_runs

UNITS: dict[str, Callable[[Run], Hashable]] = {
    "sweep": lambda run: (),
    "tasks": lambda run: run.spec.task.name,
    "baselines": lambda run: run.key[:3],
}
"""A shipped run gives way if some new run is of the same unit."""


def ship(source: Path, sweep: str, replace: str = "sweep") -> str:
    """Pack the runs in `source` into the shipped `sweep`, and return a summary. A refusal changes nothing."""
    target, manifest, new = reference.SHIPPED / sweep, Store(source).manifest(), read_runs(source)
    if not new or not all(run.finished for run in new):
        raise UsageError(f"{source} has no runs, or has runs that did not finish.")
    partial = replace != "sweep"
    old = read_runs(reference.shipped_roots(sweep)[0] if partial else target)
    replaced = set(map(UNITS[replace], new))
    kept = [run for run in old if UNITS[replace](run) not in replaced]
    if partial:
        manifest = _joined(manifest, Store(target).manifest())
        _fit_together(kept, new)
    for run in new:
        _strip(run)
    stale = _forget_other_pools(kept + new) if sweep == reference.POOL_SWEEP else 0
    files = {}
    for run in kept + new:
        folder = Store(Path()).folder(run.spec)
        files |= {(folder / name).as_posix(): content for name, content in _files(run, sweep).items()}
    archive = pack(files)
    write_atomically(target / ARCHIVE, archive)
    write(target / MANIFEST, manifest)
    return (
        f"{sweep}: {len(new)} runs packed, {len(kept)} kept and {len(old) - len(kept)} removed, "
        f"in {len(archive) / 1e6:.1f} MB."
    ) + f" {stale} met another pool of strangers: repeat their `tom-bench run`, and ship again." * bool(stale)


def _strip(run: Run) -> None:
    """Remove the training diagnostics, and the paths, which may be private and mean nothing elsewhere."""

    def slim(point: Metrics) -> Metrics:
        return {key: value for key, value in point.items() if "/train/" not in key}

    record, outcome = run.record, run.record.outcome
    outcome.curve, outcome.final = list(map(slim, outcome.curve)), slim(outcome.final)
    named = {
        key: each.model_copy(update={"source": Path(each.source).name})
        for key, each in sources(run.spec).items()
    }
    record.spec = relocated(run.spec, named)
    if "baseline" in record.provenance:
        record.provenance["baseline"] = Path(record.provenance["baseline"]).name
    # Format 1 left this to be worked out from the folder's other runs.
    record.tuning = run.tuning


def _files(run: Run, sweep: str) -> dict[str, bytes]:
    files = {RECORD: run.record.model_dump_json().encode(), ANALYSIS: run.analysis.model_dump_json().encode()}
    if _is_played_against(run, sweep):
        if not (run.folder / POLICY).is_file():
            raise UsageError(f"Users' runs will play against {run.folder}, but it has no {POLICY}.")
        files[POLICY] = (run.folder / POLICY).read_bytes()
    if sweep == "paper" and (run.folder / EPISODE).is_file():
        files[EPISODE] = (run.folder / EPISODE).read_bytes()
    return files


def _is_played_against(run: Run, sweep: str) -> bool:
    panel, pool = (reference.PANEL_SWEEP, ANCHOR), (reference.POOL_SWEEP, reference.POOL_BASELINE)
    return not run.spec.variant and (sweep, run.spec.baseline) == (panel if len(run.spec.teams) > 1 else pool)


def _joined(new: Manifest, old: Manifest) -> Manifest:
    """The questions and diagnostics of both. Where both ask one question, the new wording counts."""
    asked = {(each.team, each.baseline, each.against): each for each in old.comparisons + new.comparisons}
    diagnostics = list(dict.fromkeys(old.diagnostics + new.diagnostics))
    return new.model_copy(
        update={"sweeps": old.sweeps, "comparisons": list(asked.values()), "diagnostics": diagnostics}
    )


def _fit_together(kept: list[Run], new: list[Run]) -> None:
    """Make every measure that involves other runs true of the joined sweep, or refuse to join the two."""
    runs = merge(kept + new)
    tasks = {run.spec.task.name for run in new}
    for run in runs:
        if run.spec.task.name in tasks and not run.tuning:
            beside = [other for other in runs if other.spec.task.name == run.spec.task.name]
            _meet_the_panel(run, [each for each in beside if each.spec.baseline == ANCHOR])
    # A match names its opponent by baseline and seed, and that name may now belong to another policy.
    for own, others in ((kept, new), (new, kept)):
        foreign = {(run.spec.task.name, run.spec.baseline) for run in others}
        for run in own:
            matches = run.analysis.crossplay
            run.analysis.crossplay = [m for m in matches if (run.spec.task.name, m.opponent) not in foreign]


def _meet_the_panel(run: Run, anchors: list[Run]) -> None:
    """Check that `run` has returns against the sweep's own panel, and store those as its `panel`."""
    anchors = [anchor for anchor in anchors if anchor.agrees_with(run)]
    panels = {anchor.analysis.inputs.get("panel_members", "") for anchor in anchors}
    analysis, met = run.analysis, {members for by_members in run.panels.values() for members in by_members}
    needs_no_panel = met == {NO_MEMBERS} and len(run.panels) == len(run.spec.teams)
    if not anchors or needs_no_panel or analysis.inputs.get("panel_members") in panels:
        return
    if analysis.inputs.get("reference_members") not in panels:
        raise UsageError(
            f"{run.spec.baseline} on {run.spec.task.name} has not met the {ANCHOR} runs that this sweep "
            "would hold. Ship all of the task's baselines from one folder with `--replace tasks`, or ship "
            f"the {ANCHOR} runs as `{reference.PANEL_SWEEP}` first and repeat the rest's `tom-bench run`."
        )
    analysis.panel = analysis.panel | analysis.reference_panel
    analysis.panel_name = anchors[0].analysis.panel_name
    analysis.inputs["panel_members"] = analysis.inputs["reference_members"]


def _forget_other_pools(runs: list[Run]) -> int:
    """Remove each return with strangers who are not the sweep's own pool, and count the runs that had one."""
    pool, stale = [run for run in runs if _is_played_against(run, reference.POOL_SWEEP)], 0
    for run in (run for run in runs if run.analysis.with_shipped_strangers):
        members = [each for each in pool if each.task_settings == run.task_settings]
        met = run.analysis.inputs.get("pool_members", "").removesuffix(" by seed")
        if met != policies_hash(opponents(run, members)):
            run.analysis.with_shipped_strangers = {}
            for part in ("pool_members", "shipped_strangers"):
                run.analysis.inputs.pop(part, None)
            stale += 1
    return stale


def declared_controls(root: Path) -> dict[str, dict[str, Controls]]:
    """The controls of a sweep's bundled tasks. Reports import no task, so `store.json` has a copy."""
    tasks = sorted({run.spec.task.name for run in read_runs(root) if run.spec.task.bundled})
    return {name: controls for name in tasks if (controls := catalog.load_task(name).controls)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--into", help="the shipped sweep, if it does not have the folder's name")
    parser.add_argument("--replace", choices=UNITS, default="sweep")
    given = parser.parse_args()
    if given.into and given.replace == "sweep" and len(given.folders) > 1:
        parser.error("Each folder would replace the one before it. Add --replace tasks or baselines.")
    try:
        for folder in given.folders:
            print(ship(folder, given.into or folder.resolve().name, given.replace))
        for root in reference.shipped_roots():
            manifest = Store(root).manifest()
            write(root / MANIFEST, manifest.model_copy(update={"controls": declared_controls(root)}))
    except UsageError as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
