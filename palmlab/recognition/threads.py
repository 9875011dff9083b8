"""Shares work that releases the interpreter among the cores."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, nullcontext, suppress
from functools import cache
from typing import TypeVar

from threadpoolctl import threadpool_limits

from palmlab.core.cores import core_count

Task = TypeVar("Task")
Result = TypeVar("Result")

_WORKING_BYTES = 2_500_000_000

_thread = threading.local()


def in_threads(
    work: Callable[[Task], Result], tasks: Sequence[Task], task_bytes: int = 0
) -> Iterator[Result]:
    """Run tasks in threads, and yield their results in order. A task may share out the cores left idle.

    Large tasks state their `task_bytes`: no more run at once than memory allows, and BLAS gets idle cores.
    """
    cores = _cores()
    threads = min(cores, len(tasks), _WORKING_BYTES // max(task_bytes, 1))
    if threads <= 1:
        yield from map(work, tasks)
        return
    futures = deque(Future[Result]() for _ in tasks)
    waiting = deque(zip(tasks, futures, strict=True))

    def work_until(done: Callable[[], bool]) -> None:
        with ExitStack() as stack, suppress(IndexError):  # No task is left.
            stack.callback(setattr, _thread, "cores", getattr(_thread, "cores", 0))
            _thread.cores = cores // threads
            while not done():
                task, future = waiting.popleft()
                try:
                    future.set_result(work(task))
                except BaseException as error:
                    waiting.clear()
                    future.set_exception(error)

    # The caller works too, so it never waits for a thread that is slow to wake, or busy elsewhere.
    with threadpool_limits(cores // threads, user_api="blas") if task_bytes else nullcontext():
        helpers = [_pool().submit(work_until, lambda: False) for _ in range(threads - 1)]
        try:
            while futures:
                work_until(futures[0].done)
                yield futures.popleft().result()
        finally:
            waiting.clear()
            wait([helper for helper in helpers if not helper.cancel()])


def parts(count: int, least: int) -> list[slice]:
    """Divide `count` items among the cores, into parts of at least `least`."""
    shares = min(max(count // least, 1), _cores())
    return [slice(count * share // shares, count * (share + 1) // shares) for share in range(shares)]


def _cores() -> int:
    return getattr(_thread, "cores", 0) or core_count()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(core_count(), "recognition")
