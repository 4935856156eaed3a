"""The questions that a results folder's report is to answer."""

from tom_bench.config.settings import FIRST_ORDER
from tom_bench.config.sweeps import Sweep
from tom_bench.store.folder import Store, read
from tom_bench.store.formats import Comparison, Manifest, Record


def extended_manifest(store: Store, sweep: Sweep, records: list[Record]) -> Manifest:
    """The folder's manifest, with this sweep's questions added to those that it has."""
    old = store.manifest()
    names = {record.spec.baseline for record in records}
    present = names | {read(path, Record).spec.baseline for path in store.record_paths()}
    baselines = [entry.baseline for entry in sweep.entries if entry.baseline.name in names]
    comparisons = {
        (each.team, each.baseline, each.against): each
        for each in [*old.comparisons, *sweep.comparisons]
        if {each.baseline, each.against} <= present
    }
    mentioned = {name for _, *pair in comparisons for name in pair} | {FIRST_ORDER}
    teams = {team for record in records for team in record.spec.teams}
    for baseline in baselines:
        if FIRST_ORDER in present and baseline.name not in mentioned and not baseline.diagnostic:
            for team in [team for team in baseline.changed or baseline.teams if team in teams]:
                comparisons[team, baseline.name, FIRST_ORDER] = Comparison(
                    team=team, baseline=baseline.name, against=FIRST_ORDER
                )
    diagnostics = [baseline.name for baseline in baselines if baseline.diagnostic]
    return Manifest(
        sweeps=list(dict.fromkeys([*old.sweeps, sweep.name])),
        comparisons=list(comparisons.values()),
        diagnostics=list(dict.fromkeys([*old.diagnostics, *diagnostics])),
    )
