"""Shares work that releases the interpreter among the cores."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

from palmlab.core.cores import core_count

_thread = threading.local()


def on_every_core(work: Callable[[slice], None], count: int, least: int) -> None:
    """Call `work` on parts of `count` items, each of at least `least`. A part is not split again."""
    shares = min(max(count // least, 1), core_count())
    if shares == 1 or getattr(_thread, "sharing", False):
        work(slice(0, count))
        return

    def share(number: int) -> None:
        _thread.sharing = True
        try:
            work(slice(count * number // shares, count * (number + 1) // shares))
        finally:
            _thread.sharing = False

    others = [_pool().submit(share, number) for number in range(1, shares)]
    try:
        share(0)
    finally:
        wait(others)
    for other in others:
        other.result()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(core_count(), "recognition")
