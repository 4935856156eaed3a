"""`new-task` and `check`."""

import re
import shlex
from pathlib import Path
from typing import Annotated

import typer

from tom_bench.errors import UsageError
from tom_bench.text import counted

app = typer.Typer()


@app.command("new-task")
def new_task(
    name: Annotated[str, typer.Argument(help="Such as hide_and_seek, or a path ending in it")],
) -> None:
    """Write NAME.py: a small, commented task that already trains."""
    from importlib.resources import files

    from tom_bench.catalog import summaries

    path = Path(name if name.endswith(".py") else f"{name}.py").expanduser()
    if not re.fullmatch("[a-z][a-z0-9_]{0,59}", path.stem):
        raise UsageError(
            f"{path.stem!r} cannot name a task. Use up to 60 of a-z, 0-9 and _, starting with a letter."
        )
    if path.stem in summaries.tasks():
        raise UsageError(f"{path.stem!r} is a built-in task. Choose another name.")
    template = (files("tom_bench.envs") / "template.py").read_text(encoding="utf-8")
    # The suffix keeps a task named `world` or `none` from hiding a name that the file needs.
    title = path.stem.title().replace("_", "").removesuffix("Task") or "My"
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(template.replace("my_task", path.stem).replace("MyTask", f"{title}Task"))
    except FileExistsError:
        raise UsageError(f"{path} already exists, and was left as it is.") from None
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    quoted = shlex.quote(str(path))
    print(f"Wrote {path}. Next:")
    print(f"  tom-bench check {quoted}")
    print(f"  tom-bench play {quoted} --good informed --gif {path.stem}.gif")
    print(f"  tom-bench run quick tasks={quoted} --out results/{path.stem}")


@app.command()
def check(
    task: Annotated[str, typer.Argument(help="A task's name, or the path of its file")],
    overrides: Annotated[list[str] | None, typer.Argument(metavar="[task.KEY=VALUE]...")] = None,
) -> None:
    """Find a task's faults, each with its fix. Exits with status 1 if there are any."""
    from tom_bench import catalog
    from tom_bench.check import check_task
    from tom_bench.config.overrides import parse

    settings = parse(overrides or [])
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
