"""The process that talks to W&B: `python -m tom_bench.tracking.worker ROOT TARGET live|once`.

It reports on standard output, one `[kind, value]` of JSON a line. A line on standard input asks for
the last update. The end of standard input means that the command has died, and ends this process.
"""

import json
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tom_bench.errors import UsageError
from tom_bench.store.folder import MANIFEST
from tom_bench.tracking import client
from tom_bench.tracking.names import Target

POLL_SECONDS, LONGEST_PAUSE = 3, 600
LOCK = ".wandb.lock"


def _say(kind: str, value: Any = None) -> None:
    # One write, as several threads report.
    os.write(1, f"{json.dumps([kind, value])}\n".encode())


def _take_input() -> int:
    """Move standard input to a descriptor of our own, and leave an empty one in its place.

    On Windows, numpy inspects standard input as it loads, and hangs for as long as a thread is reading it.
    """
    own, empty = os.dup(0), os.open(os.devnull, os.O_RDONLY)
    os.dup2(empty, 0)
    os.close(empty)
    return own


def _listen(commands: int, finishing: threading.Event) -> None:
    while os.read(commands, 64):
        finishing.set()
    os._exit(1)


def _mirror(root: Path, target: Target, live: bool, finishing: threading.Event) -> None:
    mode = client.mode()
    _say("started")
    if mode == "disabled":
        if live:
            return _say("disabled")
        raise UsageError("W&B is disabled. Set WANDB_MODE to online or offline, or run `wandb enabled`.")
    if mode == "online":
        client.log_in()
    from tom_bench.tracking.sender import Sender
    from tom_bench.tracking.sync import FolderSync

    home, offline = Path(os.environ.get("WANDB_DIR") or root).expanduser(), mode == "offline"
    _say("ready", str(home / "wandb") if offline else None)

    if offline:
        # Nobody is watching, and each return to an offline run would add a folder.
        finishing.wait()
    while not (root / MANIFEST).exists():
        if finishing.wait(POLL_SECONDS) and not (root / MANIFEST).exists():
            return
    try:
        with FileLock(root / LOCK, timeout=-1 if live else POLL_SECONDS):
            sender = Sender(root, home, target, offline)
            mirror = FolderSync(root, sender, lambda done, total: _say("sent", [done, total]))
            pause = POLL_SECONDS
            while live and not finishing.wait(pause):
                # What fails now is tried again ever more rarely, and is reported if it fails at the end.
                with suppress(OSError, UsageError):
                    pause = min(4 * pause, LONGEST_PAUSE) if mirror.update(last=False) else POLL_SECONDS
            for fault in mirror.update(last=True):
                _say("fault", fault)
    except Timeout:
        raise UsageError(f"Another command is logging {root} to W&B.") from None


def main(root: str, target: str, pace: str) -> None:
    finishing = threading.Event()
    threading.Thread(target=_listen, args=[_take_input(), finishing], daemon=True).start()
    try:
        _mirror(Path(root), Target.parse(target), pace == "live", finishing)
    except UsageError as error:
        _say("refused", str(error))
    except Exception as error:
        _say("fault", client.describe(error))
    _say("done")


if __name__ == "__main__":
    main(*sys.argv[1:])
