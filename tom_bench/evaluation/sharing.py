"""Spreading repeatable work over forks of this process."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress


def die_with_parent() -> None:
    """In a child process: leave Ctrl-C to the parent, and end as soon as it does, even by `kill -9`."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def share_out(work: Callable[[int], object], shares: int) -> None:
    """Call `work(0)` here, and `work` of each other share in a fork.

    A fork fails silently. The caller must then do whatever is left, and so meets the same error itself.
    """

    def helper(share: int) -> None:
        die_with_parent()
        with suppress(Exception):
            work(share)

    forks = []
    try:
        for share in range(1, shares):
            fork = multiprocessing.get_context("fork").Process(target=helper, args=(share,))
            fork.start()
            forks.append(fork)
        work(0)
        for fork in forks:
            fork.join()
    finally:
        for fork in forks:
            fork.kill()
            fork.join()
