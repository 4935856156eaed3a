"""`new-task`, `new-method` and `check`."""

import re
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from tom_bench.config.settings import FIRST_ORDER, GOOD
from tom_bench.errors import UsageError
from tom_bench.text import counted

app = typer.Typer()


def _from_template(kind: str, name: str, template: Path, known_as: str) -> Path:
    """Write the template to NAME.py, with that name in place of `known_as`, unless the file exists."""
    from tom_bench.catalog import files, summaries

    path = Path(name if name.endswith(".py") else f"{name}.py").expanduser()
    if not re.fullmatch("[a-z][a-z0-9_]{0,59}", path.stem):
        raise UsageError(
            f"{path.stem!r} cannot name a {kind}. Use up to 60 of a-z, 0-9 and _, starting with a letter."
        )
    if path.stem in summaries.of(kind) or (kind == "method" and path.stem in files.bundled_yaml("baseline")):
        raise UsageError(f"{path.stem!r} is a built-in {kind}. Choose another name.")
    # The suffix keeps a task named `world` or `none` from hiding a name that the file needs.
    suffix = kind.title()
    title = path.stem.title().replace("_", "").removesuffix(suffix) or "My"
    text = files.read_text(template).replace(known_as, path.stem)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text.replace(f"class {known_as.title().replace('_', '')}(", f"class {title}{suffix}("))
    except FileExistsError:
        raise UsageError(f"{path} already exists, and was left as it is.") from None
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    return path


@app.command("new-task")
def new_task(
    name: Annotated[str, typer.Argument(help="Such as hide_and_seek, or a path ending in it")],
    turns: Annotated[
        bool, typer.Option("--turns", help="A card game with turns, not moving agents.")
    ] = False,
) -> None:
    """Write NAME.py: a small, commented task that already trains."""
    from tom_bench.catalog import files

    if turns:
        path = _from_template("task", name, files.BUNDLED / "tasks/kuhn_poker.py", "kuhn_poker")
    else:
        path = _from_template("task", name, files.PACKAGE / "envs/template.py", "my_task")
    players = "--good equilibrium --adversary always_bet" if turns else "--good informed"
    quoted = shlex.quote(str(path))
    print(f"Wrote {path}. Next:")
    print(f"  tom-bench check {quoted}")
    print(f"  tom-bench play {quoted} {players} --gif {path.stem}.gif")
    print(f"  tom-bench run quick tasks={quoted} --out results/{path.stem}")


@app.command("new-method")
def new_method(
    name: Annotated[str, typer.Argument(help="Such as foresight, or a path ending in it")],
) -> None:
    """Write NAME.py: a commented method with a head in stock torch.nn and an auxiliary loss."""
    from tom_bench.catalog import files

    path = _from_template("method", name, files.PACKAGE / "cli/method_template.py", "my_method")
    print(f"Wrote {path}. Next:")
    print(f"  tom-bench check {shlex.quote(str(path))}")
    print(f"  tom-bench run quick {shlex.quote(f'baselines=[first_order,{path}]')} --out results/{path.stem}")


@app.command()
def check(
    source: Annotated[str, typer.Argument(help="The name or the file of a task, method, algorithm or model")],
    overrides: Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...")] = None,
) -> None:
    """Find the faults in your code, each with its fix. Exits with status 1 if there are any."""
    from tom_bench import catalog
    from tom_bench.config.overrides import parse

    settings, kind = parse(overrides or []), catalog.kind_of_file(source)
    if kind == "task":
        _check_task(source, settings)
    else:
        _check_learning(kind, source, settings)


def _check_learning(kind: str, source: str, settings: dict[str, Any]) -> None:
    """Try it on the paper's task, or on the one that `tasks` names, under the keys that `run` takes."""
    import json
    import tempfile

    from tom_bench import catalog
    from tom_bench.catalog import files
    from tom_bench.check.learning import check_learning
    from tom_bench.config import sweeps
    from tom_bench.config.expansion import Expansion
    from tom_bench.training.modes import choose_mode

    name, source = catalog.load(kind, source).name, files.absolute(source, Path())
    with tempfile.TemporaryDirectory() as folder:
        baseline = Path(folder, "checked.yaml")
        baseline.write_text(json.dumps({GOOD: source if kind == "method" else FIRST_ORDER}))
        keys = {"baselines": [str(baseline)], "seeds": 1} | ({} if kind == "method" else {kind: source})
        specs = [record.spec for record in Expansion(sweeps.load(sweeps.DEFAULT, keys | settings)).records]
    try:
        faults = [f"Warning, {fault}" for spec in specs for fault in check_learning(spec, GOOD)]
    except UsageError as error:
        print(f"Error: {error}\n{name} cannot be trained yet.")
        raise typer.Exit(1) from None
    notes = [note for spec in specs for note in choose_mode(spec).notes]
    for line in dict.fromkeys([*faults, *notes]):
        print(line)
    if faults:
        print(f"{name} has {counted(len(set(faults)), 'fault')}.")
        raise typer.Exit(1)
    print(f"{name} passed every check on {', '.join(dict.fromkeys(spec.task.name for spec in specs))}.")


def _check_task(task: str, settings: dict[str, Any]) -> None:
    from tom_bench import catalog
    from tom_bench.check import check_task

    for key in settings:
        if not key.startswith("task."):
            raise UsageError(f"`check` takes only a task's options. Did you mean task.{key}?")
    kind = catalog.load_task(task)
    with catalog.blaming(catalog.file_of(kind)):
        built = kind(**{key.removeprefix("task."): value for key, value in settings.items()})
    faults = check_task(built)
    for fault in faults:
        print(f"{'Error' if fault.fatal else 'Warning'}, {fault}")
    if faults:
        verdict = "cannot be trained yet" if faults[0].fatal else "can be trained as it is"
        print(f"{built.name} has {counted(len(faults), 'fault')}, and {verdict}.")
        raise typer.Exit(1)
    unscored = "" if built.scores else " It declares no `scores`, so reports show only its raw returns."
    print(f"{built.name} passed every check.{unscored}")
