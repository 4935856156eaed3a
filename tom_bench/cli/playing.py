"""`play`, `score` and `crossplay`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from tom_bench.cli.exits import resumable
from tom_bench.config.settings import ADVERSARY, GOOD, Evaluation
from tom_bench.errors import UsageError, unknown

app = typer.Typer()


def _device(name: object) -> str:
    """`name` once it is known to exist; without one, a GPU if there is one."""
    from tom_bench.config.sweeps import Keys
    from tom_bench.launch.placement import Placement

    keys = Keys.model_construct(device=[str(name)] if name else [])  # type: ignore[call-arg]
    return Placement.choose(keys, None).devices[0]


def _settings(typed: list[str] | None) -> tuple[object, dict[str, Any]]:
    """The device's name, and the task's options."""
    from tom_bench.config import overrides

    given = overrides.parse(typed or ())
    device = given.pop("device", "cpu")
    for key in given:
        if not key.startswith("task."):
            raise unknown("key", key, [f"task.{key}", "device"] if "." not in key else ["task.*", "device"])
    return device, {key.removeprefix("task."): value for key, value in given.items()}


def _describe(result: dict[str, Any]) -> str:
    def spell(value: float | None) -> str:
        return "n/a" if value is None else f"{value:.3f}"

    rows = {
        f"{team} return": spell(mean)
        + (f" ± {error:.3f}" if (error := result["standard_error"][team]) else "")
        for team, mean in result["return"].items()
    }
    rows["episode length"] = spell(result["episode_length"])
    rows |= {name: spell(value) for name, value in result["behaviour"].items()}
    lines = [f"{result['task']}: means over {result['episodes']:,} episodes (± one standard error)"]
    lines += [f"  {name:<{max(map(len, rows))}}  {value}" for name, value in rows.items()]
    lines += [
        f"The {team} team cannot act without labels, and was given them." for team in result["given_labels"]
    ]
    for team, options in result["trained_with"].items():
        settings = " ".join(f"task.{key}={json.dumps(value)}" for key, value in options.items())
        lines.append(f"The {team} team was trained under other options: {settings}.")
    return "\n".join(lines)


@app.command()
def play(
    task: Annotated[str, typer.Argument(metavar="TASK", help="A task's name or path.")],
    good: Annotated[
        str, typer.Option(metavar="TEAM", help="A script's name, a run's folder, or FILE.py:NAME.")
    ],
    settings: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE ...]", help="task.* options, and device.")
    ] = None,
    adversary: Annotated[
        str | None, typer.Option(metavar="TEAM", help="The same. By default, the good run's own adversary.")
    ] = None,
    episodes: Annotated[
        int, typer.Option(metavar="N", help="Episodes to play.")
    ] = Evaluation().final_episodes,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    gif: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the first episode.")] = None,
) -> None:
    """Play scripted or trained teams against each other."""
    device, options = _settings(settings)

    from tom_bench import catalog
    from tom_bench.evaluation.play import play_with
    from tom_bench.text import show

    with catalog.blaming(catalog.file_of(catalog.load_task(task))):
        result = play_with(task, good, adversary, episodes, gif, _device(device), options)
    show(json.dumps(result) if as_json else _describe(result) + (f"\nDrew {gif}" if gif else ""))


@app.command()
def score(
    task: Annotated[str, typer.Argument(metavar="TASK", help="A task's name or path.")],
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="What the report calls the policy.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A results folder, new or with other runs.")],
    settings: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE ...]", help="task.* options, and device.")
    ] = None,
    good: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEAM", help="FILE.py:NAME, a script or a run's folder. Repeat it for each seed."
        ),
    ] = None,
    adversary: Annotated[
        list[str] | None, typer.Option(metavar="TEAM", help="The same. Either team may be scored alone.")
    ] = None,
    frames: Annotated[
        str | None, typer.Option(metavar="N", help="The frames that each seed was trained on, such as 2e6.")
    ] = None,
    episodes: Annotated[
        int | None, typer.Option(metavar="N", help="Final episodes. By default the folder's, or 4096.")
    ] = None,
    exploitability: Annotated[
        bool, typer.Option("--exploitability", help="Also train opponents against each team. Slow.")
    ] = False,
) -> None:
    """Measure a policy that was trained anywhere, and report it beside the reference."""
    from tom_bench.config import overrides

    device, options = _settings(settings)
    asked = {"name": name, "episodes": episodes, "exploitability": exploitability}
    if frames is not None:
        asked |= overrides.parse([f"frames={frames.replace(',', '')}"])

    from tom_bench.evaluation.score import score_with

    teams = {GOOD: good or None, ADVERSARY: adversary or None}
    with resumable(""):
        score_with(task, teams, asked, out, _device(device), options)


def _show_matches(root: Path) -> None:
    """The tables that the report keeps off the terminal."""
    from tom_bench.results import measures
    from tom_bench.results.exploitability import table
    from tom_bench.results.study import Study
    from tom_bench.results.terminal import Screen

    screen = Screen()
    for section in Study.load(root).sections:
        tables = [measures.crossplay(section, team) for team in section.teams]
        for each in filter(None, [*tables, table(section)]):
            screen.table(each)


@app.command()
def crossplay(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")],
    exploitability: Annotated[
        bool, typer.Option("--exploitability", help="Also train opponents against each team. Slow.")
    ] = False,
    device: Annotated[
        str | None, typer.Option(metavar="NAME", help="cpu or cuda. By default, a GPU if there is one.")
    ] = None,
) -> None:
    """Play every trained team against every trained and scripted opponent, then report."""
    from tom_bench.store.folder import Store

    store = Store(folder.expanduser().resolve())
    store.manifest()

    from tom_bench.evaluation.analysis import analyse
    from tom_bench.evaluation.progress import showing
    from tom_bench.launch.processes import can_fork, cores
    from tom_bench.results.report import report
    from tom_bench.store.runs import read_runs
    from tom_bench.text import show

    device = _device(device)
    if not any(run.finished and not (run.tuning or run.record.elsewhere) for run in read_runs(store.root)):
        raise UsageError(f"{folder} has no finished run to play. Searches and scored policies do not count.")
    measures = ["crossplay", "exploitability"] if exploitability else ["crossplay"]
    with resumable(), store.lock():
        with showing() as progress:
            skipped = analyse(store.root, device, measures, progress, cores() if can_fork() else 1)
        _show_matches(store.root)
        report(store.root)
    if skipped:
        show("\n".join(skipped))
        raise typer.Exit(1)
