"""`run --with-reference`: which shipped runs take the place of training, and where the rest are stored."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

from tom_bench.config.sweeps import Sweep
from tom_bench.evaluation.policies import policies_hash
from tom_bench.launch.conflicts import RunIndex
from tom_bench.results import reference
from tom_bench.store.folder import Store
from tom_bench.store.formats import Record
from tom_bench.store.runs import NO_MEMBERS, Run
from tom_bench.text import counted


@dataclass
class Division:
    """A sweep's runs, divided into those to train and those that are shipped."""

    store: Store
    own: list[Record]
    shipped: list[Run] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def make(cls, store: Store, sweep: Sweep, records: list[Record], may_move: bool) -> "Division":
        """If `may_move`, edited code gets the next numbered folder beside `store`."""
        division = cls(store, records)
        if may_move:
            division._find_folder()
        if sweep.keys.measures:
            division.notes.append("No shipped run stands in, as `measures` need every run's weights.")
        else:
            division._leave_out_shipped()
        return division

    def shipped_sweep(self, preferred: str) -> str:
        """The shipped sweep to report if there is nothing to train."""
        if preferred in (root.name for root in reference.shipped_roots()):
            return preferred
        return Counter(run.root.name for run in self.shipped).most_common(1)[0][0]

    def _find_folder(self) -> None:
        """Each version of the code has a folder, so nothing is lost, and undoing an edit finds its runs."""
        first, edits = self.store, []
        for number in count(2):
            begun = RunIndex(record.spec for record in _begun(self.store))
            if not (edit := next(filter(None, (begun.edit(record.spec) for record in self.own)), None)):
                break
            edits.append(edit)
            self.store = Store(first.root.with_name(f"{first.root.name}-{number}"))
            self.store.check_usable()
        if edits:
            self.notes.append(f"{first.root} holds {edits[0]}, so this version goes into {self.store.root}.")

    def _leave_out_shipped(self) -> None:
        """A baseline on a task is left out whole or not at all, since a verdict never pools two sources."""
        twins = defaultdict(list)
        for record, twin in zip(self.own, reference.same_runs([each.spec for each in self.own]), strict=True):
            twins[_arm(record)].append(None if record.tuning or record.spec.variant else twin)
        begun, covered = set(map(_arm, _begun(self.store))), defaultdict(list)
        for (task, baseline), found in twins.items():
            runs = [run for run in found if run and run.finished]
            if (task, baseline) not in begun and len(runs) == len(found) and _on_the_shipped_panel(runs):
                self.shipped += runs
                covered[task].append(baseline)
        self.own = [each for each in self.own if each.spec.baseline not in covered.get(_arm(each)[0], ())]
        if covered:
            names = dict.fromkeys(name for baselines in covered.values() for name in baselines)
            self.notes.append(f"Using {counted(len(self.shipped), 'shipped run')} of {', '.join(names)}.")
        elif not begun and any(all(code.bundled for _, code in each.spec.plugins()) for each in self.own):
            self.notes.append(
                "No baseline here is shipped with these settings and seeds, so all are trained."
            )


def _arm(record: Record) -> tuple[str, str]:
    return record.spec.task.name, record.spec.baseline


def _begun(store: Store) -> Iterator[Record]:
    return (each for each in store.records().values() if each.status != "unfinished" or each.outcome.frames)


def _on_the_shipped_panel(runs: list[Run]) -> bool:
    """Whether every team of these runs has a return that a user's run on their task will have too."""
    anchors = reference.with_weights(reference.PANEL_SWEEP, runs[0].spec.task.name)
    anchors = [anchor for anchor in anchors if anchor.task_settings == runs[0].task_settings]
    common = {NO_MEMBERS, policies_hash(anchors)} if anchors else {NO_MEMBERS}
    for run in runs:
        run.add_panel(run.analysis.inputs.get("reference_members", ""), run.analysis.reference_panel)
    return all(common & run.panels.get(team, {}).keys() for run in runs for team in run.spec.learning_teams)
