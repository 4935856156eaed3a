"""`follow` and `upload`. Both leave W&B to a process of its own, so that no server can hold up a command."""

import json
import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from rich.console import Console
from rich.progress import Progress

from tom_bench.errors import UsageError
from tom_bench.store.folder import Store
from tom_bench.text import counted
from tom_bench.tracking.comparison import report_is_current
from tom_bench.tracking.entries import TRIAL
from tom_bench.tracking.identity import Identities
from tom_bench.tracking.names import Target

# Seconds without progress after which a command stops waiting for W&B.
LOGIN_PATIENCE, FINISH_PATIENCE, INTERRUPT_PATIENCE, UPLOAD_PATIENCE = 10, 45, 3, 90


class _Worker:
    """The command's side of `tracking.worker`."""

    def __init__(self, root: Path, target: str, live: bool) -> None:
        self.root, self.target = root, Target.parse(target)
        self._heard: dict[str, Any] = {}
        self._messages: SimpleQueue[tuple[str, Any]] = SimpleQueue()
        arguments = [str(root.resolve()), str(self.target), "live" if live else "once"]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "tom_bench.tracking.worker", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            # A wandb service of the caller's own must not be shared, as this process may be killed.
            env={name: value for name, value in os.environ.items() if name != "WANDB_SERVICE"},
            start_new_session=True,
        )
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                with suppress(ValueError, TypeError):
                    kind, value = json.loads(line)
                    self._messages.put((kind, value))
        self._messages.put(("ended", None))

    def _until(self, awaited: str, patience: float | None) -> Iterator[None]:
        """Take in messages, yielding after each, until the `awaited` one, the last one, or a long silence."""
        with suppress(Empty):
            while not {awaited, "done", "ended"} & self._heard.keys():
                kind, value = self._messages.get(timeout=patience)
                self._heard[kind] = value
                yield

    def check_login(self) -> None:
        """Raise the worker's refusal, if any. A server that does not answer in time is no reason to stop."""
        list(self._until("started", None))
        if not {"started", "refused"} & self._heard.keys():
            raise UsageError(f"wandb could not start: {self._heard.get('fault', 'its process ended')}")
        list(self._until("ready", LOGIN_PATIENCE))
        if "refused" in self._heard:
            raise UsageError(self._heard["refused"])

    def finish(self, patience: float) -> bool:
        """Ask for the last update, and say how it went. Returns whether everything was logged."""
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.write(b"\n")
        console = Console(stderr=True)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
            bar = progress.add_task("Logging to W&B", total=None)
            for _ in self._until("done", patience):
                done, total = self._heard.get("sent", (0, None))
                progress.update(bar, completed=done, total=total)

        fault = self._heard.get("refused") or self._heard.get("fault")
        if not fault and "done" not in self._heard:
            fault = "the logger stopped" if "ended" in self._heard else f"no answer for {patience:g} s"
        upload = shlex.join(["tom-bench", "upload", str(self.root), "--wandb", str(self.target)])
        if fault:
            message = f"W&B is missing some results ({fault}). They are all stored; to send them: {upload}"
            print(message, file=sys.stderr)
        elif "disabled" in self._heard:
            print("W&B is disabled, so nothing was logged.")
        elif "sent" in self._heard:
            runs, folder = self._heard["sent"][1], self._heard["ready"]
            place = f"offline in {folder}. To send: {upload}" if folder else f"up to date in {self.target}."
            print(f"W&B: {counted(runs, 'run')} {place}")
        return not fault

    def close(self) -> None:
        assert self._process.stdin
        if "done" in self._heard:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(INTERRUPT_PATIENCE)
        self._process.kill()
        self._process.wait()
        self._process.stdin.close()


@contextmanager
def follow(root: Path, target: str) -> Iterator[None]:
    """Log the results in `root` to the W&B project `target` while the block adds to them.

    Raises UsageError on entry for a bad target or no login. After that, W&B never fails the block.
    """
    worker = _Worker(Path(root), target, live=True)
    try:
        worker.check_login()
        try:
            yield
        except KeyboardInterrupt:
            worker.finish(INTERRUPT_PATIENCE)
            raise
        except BaseException:
            worker.finish(FINISH_PATIENCE)
            raise
        worker.finish(FINISH_PATIENCE)
    finally:
        worker.close()


def upload(root: Path | str, target: str | None = None) -> bool:
    """Log what W&B lacks of the results in `root`. Returns whether it now has everything."""
    root = Path(root).expanduser()
    Store(root).manifest()
    if target is None:
        target = Identities.load(root).target or str(Target.default())
    Target.parse(target)
    runs = Store(root).runs()
    if not any(run.record.outcome.curve or run.record.status != "unfinished" for run in runs):
        raise UsageError(f"{root} has no results yet.")
    if not os.access(root, os.W_OK):
        raise UsageError(f"{root} is read-only, and the runs' W&B ids are kept in it. Upload a copy.")
    finished = any(run.record.status == "finished" for run in runs)
    if finished and not (root / TRIAL).exists() and not report_is_current(root):
        from tom_bench.results.report import report

        report(root, quiet=True)
    worker = _Worker(root, target, live=False)
    try:
        worker.check_login()
        return worker.finish(UPLOAD_PATIENCE)
    finally:
        worker.close()
