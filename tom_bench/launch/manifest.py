"""The questions that a results folder's report is to answer."""

from contextlib import suppress

from tom_bench.config.baselines import load as load_baselines
from tom_bench.config.settings import FIRST_ORDER
from tom_bench.config.sweeps import Sweep
from tom_bench.errors import UsageError
from tom_bench.store.folder import Store
from tom_bench.store.formats import Comparison, Manifest, Record


def extended_manifest(store: Store, sweep: Sweep, records: list[Record]) -> Manifest:
    """The folder's manifest, with this sweep's questions added to those that it has."""
    old, stored = store.manifest(), list(store.records().values())
    names = {record.spec.baseline for record in records}
    present = names | {record.spec.baseline for record in stored}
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
    if not old.sweeps:
        # The manifest was lost, and with it what it said of the baselines of earlier commands.
        diagnostics += _diagnostics_among(stored)
    return Manifest(
        sweeps=list(dict.fromkeys([*old.sweeps, sweep.name])),
        comparisons=list(comparisons.values()),
        diagnostics=list(dict.fromkeys([*old.diagnostics, *diagnostics])),
    )


def _diagnostics_among(records: list[Record]) -> list[str]:
    names = []
    for source in sorted({record.provenance.get("baseline", "") for record in records}):
        with suppress(UsageError):
            names += [baseline.name for baseline in load_baselines(source) if baseline.diagnostic]
    return names
