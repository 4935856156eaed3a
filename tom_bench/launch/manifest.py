"""The questions that a results folder's report is to answer."""

from contextlib import suppress

from tom_bench import catalog
from tom_bench.config.baselines import load as load_baselines
from tom_bench.config.settings import FIRST_ORDER
from tom_bench.config.sweeps import Sweep
from tom_bench.errors import UsageError
from tom_bench.store.folder import Store
from tom_bench.store.formats import Comparison, Manifest, Record
from tom_bench.training.modes import choose_mode


def extended_manifest(store: Store, sweep: Sweep, records: list[Record]) -> Manifest:
    """The folder's manifest, with this sweep's questions added to those that it has."""
    old, stored = store.manifest(), list(store.records().values())
    names = {record.spec.baseline for record in records}
    present = names | {record.spec.baseline for record in stored}
    baselines = [entry.baseline for entry in sweep.entries if entry.baseline.name in names]
    diagnostics = [*old.diagnostics, *(baseline.name for baseline in baselines if baseline.diagnostic)]
    # A policy that reads the truth or a mind is a diagnostic, whatever its file says.
    distinct = {(record.spec.baseline, record.spec.architecture()): record.spec for record in records}
    diagnostics += [spec.baseline for spec in distinct.values() if choose_mode(spec).reads_labels]
    if not old.sweeps:
        # The manifest was lost, and with it what it said of the baselines of earlier commands.
        diagnostics += _diagnostics_among([each for each in stored if each.spec.baseline not in names])
    # A comparison without a question may have been added below, before its baseline was known to read labels.
    earlier = [each for each in old.comparisons if each.question or each.baseline not in diagnostics]
    comparisons = {
        (each.team, each.baseline, each.against): each
        for each in [*earlier, *sweep.comparisons]
        if {each.baseline, each.against} <= present
    }
    mentioned = {name for _, *pair in comparisons for name in pair} | {FIRST_ORDER}
    teams = {team for record in records for team in record.spec.teams}
    for baseline in baselines:
        if FIRST_ORDER in present and baseline.name not in mentioned and baseline.name not in diagnostics:
            for team in [team for team in baseline.changed or baseline.teams if team in teams]:
                comparisons[team, baseline.name, FIRST_ORDER] = Comparison(
                    team=team, baseline=baseline.name, against=FIRST_ORDER
                )
    tasks = {record.spec.task.name: record.spec.task.source for record in records}
    return Manifest(
        sweeps=list(dict.fromkeys([*old.sweeps, sweep.name])),
        comparisons=list(comparisons.values()),
        diagnostics=list(dict.fromkeys(diagnostics)),
        controls=old.controls | {name: catalog.load_task(source).controls for name, source in tasks.items()},
    )


def _diagnostics_among(records: list[Record]) -> list[str]:
    names = []
    for record in {record.spec.baseline: record for record in records}.values():
        # The files of an earlier command may have gone.
        with suppress(UsageError):
            found = load_baselines(record.provenance.get("baseline", ""))
            if any(each.diagnostic for each in found) or choose_mode(record.spec).reads_labels:
                names.append(record.spec.baseline)
    return names
