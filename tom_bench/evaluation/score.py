"""`score`: the protocol's measures for a policy that was trained anywhere, stored as a baseline's runs."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from pydantic import Field

from tom_bench import catalog
from tom_bench.config.settings import ADVERSARY, GOOD, Evaluation, Settings
from tom_bench.errors import RunError, UsageError
from tom_bench.evaluation.analysis import analyse_scored
from tom_bench.evaluation.entries import Entries, Teams
from tom_bench.evaluation.policies import lend_teams
from tom_bench.evaluation.progress import showing
from tom_bench.results import reference
from tom_bench.results.loading import load_results
from tom_bench.results.merging import differences
from tom_bench.results.report import report
from tom_bench.store.controls import Controls
from tom_bench.store.folder import (
    ANALYSIS,
    EPISODE,
    MANIFEST,
    RECORD,
    Store,
    is_full,
    write,
    write_atomically,
)
from tom_bench.store.formats import Analysis
from tom_bench.store.runs import ANCHOR, Run, read_runs
from tom_bench.text import show

if TYPE_CHECKING:
    from pandas import DataFrame

SWEEP = "score"
"""What a folder's manifest lists, in place of a sweep's name."""


class Request(Settings):
    name: str = Field(min_length=1, max_length=80)
    frames: int | None = Field(None, ge=0, le=10**15)
    episodes: int | None = Field(None, ge=1, le=262_144)
    exploitability: bool = False


def score(
    task: str | Path,
    good: Teams = None,
    adversary: Teams = None,
    *,
    name: str,
    out: str | Path,
    frames: float | None = None,
    episodes: int | None = None,
    exploitability: bool = False,
    device: str = "cpu",
    **options: Any,
) -> "DataFrame":
    """Measure policies as the baseline `name` in the results folder `out`, report, and return their rows.

    A team is anything that `play` takes, or a list with one for each seed. `frames` is what each seed was
    trained on. `options` are the task's.
    """
    asked = {"name": name, "frames": frames, "episodes": episodes, "exploitability": exploitability}
    store = score_with(str(task), {GOOD: good, ADVERSARY: adversary}, asked, out, device, options)
    rows = load_results(store.root)
    ours = (rows.baseline == name) & (rows.task == catalog.load_task(str(task)).name)
    return rows[ours].reset_index(drop=True)


def score_with(
    source: str,
    teams: Mapping[str, Teams],
    asked: dict[str, Any],
    out: str | Path,
    device: str,
    options: dict[str, Any],
) -> Store:
    """`score`, for task options whose names may be any at all."""
    request, store = Request.parse(asked), Store(Path(out).expanduser().resolve())
    name, kind = request.name, catalog.load_task(source)
    if name == ANCHOR or name.endswith("(reference)") or not name.isprintable() or name != name.strip():
        raise UsageError(f"A policy cannot be called {name!r}. Choose another name.")
    store.check_usable()
    entries = Entries(source, name, _evaluation(store, kind.name, request.episodes), device, options)
    entries.add(teams, request.frames)
    try:
        with store.lock(), TemporaryDirectory() as scratch:
            runs, notes = _measured(store, entries, Path(scratch), request.exploitability)
            _keep(store, runs, bool(entries.unranked), kind.controls)
            _report(store, runs)
    except OSError as error:
        if is_full(error):
            raise RunError(
                f"The disk is full ({error.strerror}). Free some space, and score again."
            ) from None
        raise
    notes += [
        f"{name} is shown as a diagnostic, and is not ranked. {reason}." for reason in entries.unranked[:1]
    ]
    for note in notes:
        show(note)
    return store


def _evaluation(store: Store, task: str, episodes: int | None) -> Evaluation:
    """That of the folder's runs on this task, as only returns from the same episodes can be compared."""
    others = [run.spec.evaluation for run in read_runs(store.root, task) if not run.tuning]
    if not others:
        return Evaluation.parse({"final_episodes": episodes} if episodes else {})
    if episodes and episodes != others[0].final_episodes:
        raise UsageError(
            f"{store.root} measures {task} on {others[0].final_episodes:,} episodes, not {episodes:,}. "
            "Leave out the episodes, or give another folder with --out."
        )
    return others[0]


def _measured(
    store: Store, entries: Entries, scratch: Path, exploitability: bool
) -> tuple[list[Run], list[str]]:
    """The runs, with their files in `scratch`, so that a policy that fails half way leaves nothing behind."""
    runs: list[Run] = []
    for entry in entries.seeds:
        runs.append(Run(scratch / str(len(runs)), entry.record, Analysis(), tuning=False))
        lend_teams(runs[-1], entry.teams)
    stored = read_runs(store.root)
    for run, earlier in zip(runs, _earlier(store, stored, runs), strict=False):
        # Everything is measured again, but for what this command does not ask for.
        run.analysis = earlier.analysis.model_copy(update={"inputs": {}})
    anchors = [run for run in stored if run.finished and run.key[:3] == (runs[0].key[0], "", ANCHOR)]
    with showing() as progress:
        return runs, analyse_scored(
            runs, anchors, entries.device, ["exploitability"] * exploitability, progress
        )


def _earlier(store: Store, stored: list[Run], runs: list[Run]) -> list[Run]:
    """The seeds that were scored under this name before. Refuses whatever would overwrite or mix results."""
    name, task = runs[0].spec.baseline, runs[0].spec.task.name
    for other in [*runs, *(run for run in stored if run.key[:2] == (task, "") and not run.tuning)]:
        if found := differences(other.task_settings, runs[0].task_settings):
            whose = "The seeds" if other in runs else f"The runs in {store.root} and {name}"
            raise UsageError(f"{whose} differ in {', '.join(found)}. Score them into different folders.")
    named = [run for run in stored if run.spec.baseline == name]
    if not all(run.record.elsewhere for run in named):
        raise UsageError(f"{store.root} has trained a baseline called {name}. Choose another name.")
    earlier = sorted((run for run in named if run.spec.task.name == task), key=lambda run: run.spec.seed)
    before, now = ([(run.record.checksum, run.settings) for run in each] for each in (earlier, runs))
    if before != now[: len(before)]:
        raise UsageError(
            f"{store.root} holds other policies under the name {name}, and they are never overwritten. "
            f"Choose another name, or delete {earlier[0].folder.parent}. To add seeds to them, give the "
            "earlier ones first."
        )
    return earlier


def _keep(store: Store, runs: list[Run], diagnostic: bool, controls: dict[str, Controls]) -> None:
    manifest, like = store.manifest(), runs[0].spec
    present = any(each.spec.baseline == like.baseline for each in store.records().values())
    # A name that no run has any longer does not pass its mark on.
    kept = [name for name in manifest.diagnostics if name != like.baseline or present]
    manifest.diagnostics = list(dict.fromkeys(kept + [like.baseline] * diagnostic))
    manifest.sweeps = list(dict.fromkeys([*manifest.sweeps, SWEEP]))
    manifest.controls[like.task.name] = controls
    write(store.root / MANIFEST, manifest)
    for run in runs:
        folder = store.folder(run.spec)
        if (run.folder / EPISODE).exists():
            write_atomically(folder / EPISODE, (run.folder / EPISODE).read_bytes())
        write(folder / ANALYSIS, run.analysis)
        write(folder / RECORD, run.record)


def _report(store: Store, runs: list[Run]) -> None:
    """The folder's own report, and where the task has shipped results, a second one beside those."""
    shipped = bool(reference.beside(runs, reference.shipped_roots()))
    report(store.root, quiet=shipped)
    if shipped:
        report(store.root, with_reference=True)
