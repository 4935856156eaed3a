"""Merged runs, arranged into the groups within which they can be compared."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from tom_bench.errors import UsageError
from tom_bench.results import reference as shipping
from tom_bench.results.merging import differences, merge
from tom_bench.results.statistics import Estimate, estimate
from tom_bench.store.folder import Store
from tom_bench.store.formats import Comparison, Manifest
from tom_bench.store.runs import ANCHOR, Run, read_runs

PAPER_BASELINES = ("no_belief", ANCHOR, "second_order_good", "second_order_adversary")


@dataclass(eq=False)
class Arm:
    """One baseline's seeds on one task, all with the same settings."""

    runs: list[Run]
    diagnostic: bool = False

    @property
    def first(self) -> Run:
        return self.runs[0]

    @property
    def label(self) -> str:
        return self.first.label

    @property
    def elsewhere(self) -> bool:
        """Whether these policies were trained outside tom-bench, and only scored by it."""
        return self.first.record.elsewhere

    @property
    def finished(self) -> list[Run]:
        return [run for run in self.runs if run.finished]

    def estimate(self, measure: Callable[..., float | None], *arguments: str) -> Estimate | None:
        """The mean of `measure(run, *arguments)` over the finished seeds."""
        return estimate(measure(run, *arguments) for run in self.finished)

    def marks(self, seeds: Iterable[int] = ()) -> list[str]:
        """What a reader must know before trusting this arm, which was expected to have `seeds`."""
        statuses = Counter[str](run.record.status for run in self.runs)
        statuses["missing"] = len(set(seeds) - {run.spec.seed for run in self.runs})
        marks = [f"{statuses[kind]} {kind}" for kind in ("failed", "unfinished", "missing") if statuses[kind]]
        if self.elsewhere:
            frames = self.first.record.outcome.frames
            marks += ["trained elsewhere", f"{frames:,} frames as stated" if frames else "frames not stated"]
        if any(run.record.off_standard for run in self.runs):
            marks.append("off-standard")
        return marks + ["diagnostic"] * self.diagnostic


@dataclass(eq=False)
class Section:
    """The baselines of one task, under one variant of a sensitivity sweep if there is one."""

    task: str
    variant: str
    arms: dict[str, Arm]
    """By label."""
    name: str = ""
    """Unique in the study, and safe in a file's name."""

    @property
    def title(self) -> str:
        return f"{self.task} ({self.variant})" if self.variant else self.task

    @property
    def runs(self) -> list[Run]:
        return [run for arm in self.arms.values() for run in arm.runs]

    @property
    def teams(self) -> list[str]:
        return list(next(iter(self.arms.values())).first.spec.teams)

    def marks(self, arm: Arm) -> list[str]:
        """An arm is expected to have the seeds of the others that were trained with it."""
        alike = [each for each in self.arms.values() if each.first.reference == arm.first.reference]
        seeds = [run.spec.seed for each in alike if not each.elsewhere for run in each.runs]
        return arm.marks(() if arm.elsewhere else seeds)


@dataclass
class Study:
    roots: list[Path]
    """The user's folders; none in a report on the reference results alone."""
    runs: list[Run]
    manifests: list[Manifest]
    with_reference: bool = False
    sections: list[Section] = field(init=False)

    @classmethod
    def load(cls, *dirs: str | Path, with_reference: bool = False, reference: str | None = None) -> "Study":
        """Merge `dirs`. `with_reference` adds the shipped results; `reference` adds those of one sweep."""
        with_reference = with_reference or reference is not None
        if not dirs and not with_reference:
            raise UsageError("Name a results folder, or pass --with-reference for the shipped results.")
        paths = [Path(folder).expanduser() for folder in dirs]
        roots = list({path.resolve(): path for path in paths}.values())
        shipped = shipping.shipped_roots(reference) if with_reference else []
        manifests = [Store(root).manifest() for root in roots + shipped]
        if not roots:
            return cls(roots, shipping.shipped_runs(shipped), manifests, with_reference)
        runs = []
        for root in roots:
            runs += (found := read_runs(root))
            if not found:
                raise UsageError(f"{root} holds no runs.")
        runs = merge(runs)
        if with_reference:
            runs += shipping.beside(runs, shipped)
            # The shipped sweeps' own questions are not the user's.
            for manifest in manifests[len(roots) :]:
                manifest.sweeps, manifest.comparisons = [], []
        return cls(roots, runs, manifests, with_reference)

    def __post_init__(self) -> None:
        _order_panels(self.runs)
        self.sections = _sections(self._arms())

    @property
    def comparisons(self) -> list[Comparison]:
        declared: dict[tuple[str, str, str], Comparison] = {}
        for each in (each for manifest in self.manifests for each in manifest.comparisons):
            # A comparison that was only implied gives way to the same one from the other side.
            if each.question or (each.team, each.against, each.baseline) not in declared:
                declared.setdefault((each.team, each.baseline, each.against), each)
        return list(declared.values())

    @property
    def title(self) -> str:
        sweeps = dict.fromkeys(sweep for manifest in self.manifests for sweep in manifest.sweeps)
        return ", ".join(sweeps) or "results"

    def _arms(self) -> list[Arm]:
        """Of every run that is not part of a search."""
        diagnostics = {name for manifest in self.manifests for name in manifest.diagnostics}
        groups = defaultdict(list)
        for run in self.runs:
            if not run.tuning:
                groups[run.key[:3], run.reference].append(run)
        return [Arm(runs, runs[0].spec.baseline in diagnostics) for runs in groups.values()]


def unequal_training(first: Run, second: Run) -> list[str]:
    """Each setting of training, the method's apart, in which two runs differ, with its two values."""
    if first.record.elsewhere or second.record.elsewhere:
        return differences(*map(stated_training, (first, second)))
    both = first.training_settings, second.training_settings
    # A team has keys of its own only where it departs from the run's settings, or from the defaults.
    keys = [key for key in both[0] | both[1] if " " not in key or all(key in each for each in both)]
    ours, theirs = (
        {
            key: each.get(key, each.get(key.partition(".")[2], "the default"))
            for key in keys
            if not key.startswith("evaluation.")
        }
        for each in both
    )
    return differences(ours, theirs)


def stated_training(run: Run) -> dict[str, object]:
    """All that can be compared with a policy that was trained elsewhere."""
    if run.record.elsewhere:
        return {"trainer": "elsewhere", "frames": run.record.outcome.frames or "not stated"}
    return {"trainer": "tom-bench", "frames": run.spec.frames}


def baseline_order(run: Run) -> tuple[bool, int, str]:
    """The user's before the reference, and the paper's rows first."""
    name = run.spec.baseline
    return run.reference, (*PAPER_BASELINES, name).index(name), name


def _order_panels(runs: list[Run]) -> None:
    """Put first the panel against which a run is shown: the shipped one, or else the commonest."""
    shipped, met = set[str](), Counter[str]()
    for run in runs:
        # The sweep that supplies the shipped panel has met it as its own, and any other only before that.
        supplies_it = run.shipped and run.root.name == shipping.PANEL_SWEEP
        if run.analysis.reference_panel and not supplies_it:
            shipped.add(members := run.analysis.inputs.get("reference_members", ""))
            run.add_panel(members, run.analysis.reference_panel)
        met.update(members for panels in run.panels.values() for members in panels)
    for run in runs:
        for team, panels in run.panels.items():
            order = sorted(panels, key=lambda members: (members not in shipped, -met[members], members))
            run.panels[team] = {members: panels[members] for members in order}


def _stands_in(guest: Run, host: Run) -> bool:
    """Whether the run `guest` may be shown under the variant of the run `host`.

    It may if it is a shipped run, or if its method lacks the options that set that variant apart.
    """
    if guest.task_settings != host.task_settings:
        return False
    trained_alike = guest.training_settings == host.training_settings
    return guest.reference or (trained_alike and set(guest.varied) < set(host.varied))


def _sections(arms: list[Arm]) -> list[Section]:
    arms = sorted(arms, key=lambda arm: baseline_order(arm.first))
    hosts = defaultdict(list)
    for arm in arms:
        if not arm.first.reference:
            hosts[arm.first.key[:2]].append(arm)
    sections, guests = [], set()
    for (task, variant), own in hosts.items():
        members = {arm.label: arm for arm in own}
        for arm in sorted(arms, key=lambda arm: -len(arm.first.spec.variant)):
            if arm.label not in members and any(_stands_in(arm.first, each.first) for each in own):
                members[arm.label] = arm
                guests.add(arm)
        ordered = sorted(members.values(), key=lambda arm: baseline_order(arm.first))
        sections.append(Section(task, variant, {arm.label: arm for arm in ordered}))
    sections = [
        section for section in sections if not guests.issuperset(hosts[section.task, section.variant])
    ]
    sections.sort(key=lambda section: (section.task != "physical_deception", _natural(section.title)))
    taken = {"ladder", "suite", "search", "settings"}
    for section in sections:
        section.name = plain_name(section.title, taken)
        taken.add(section.name)
    return sections


def plain_name(text: str, taken: Container[str] = ()) -> str:
    """Lower-case letters, digits and underscores, for a file or a key, and not one of `taken`."""
    name = stem = re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")[:80] or "unnamed"
    copy = 1
    while name in taken:
        copy += 1
        name = f"{stem}_{copy}"
    return name


def _natural(text: str) -> list[str | float]:
    """A sort key under which `frames=500000` comes before `frames=2000000`."""
    return [float(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+(?:\.\d+)?)", text))]
