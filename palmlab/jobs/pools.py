"""Running work in other processes, since h5py has one lock a process and Python one interpreter."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager
from typing import Any, TypeVar

from palmlab.core.cores import core_count
from palmlab.core.errors import InputError, PalmlabError
from palmlab.core.monitor import Monitor

Item = TypeVar("Item")
Result = TypeVar("Result")

POLL_S = 0.05
_WORTH_A_POOL_S = 2.0
_BATCH_S = 0.2
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
WORKER_DIED = "A worker process stopped, perhaps for lack of memory.", "Close other programs and try again."
_relayed = Monitor()  # In a process of `run_in_process`: the way back to its parent.


def start_pool(processes: int, *, one_thread_each: bool = False, relay: tuple[Any, Any] | None = None) -> Any:
    """Return an executor whose workers end with this process.

    It is loky's, which, unlike multiprocessing, does not run the caller's script again in each worker.
    """
    from loky import ProcessPoolExecutor

    environment = _ONE_THREAD if one_thread_each else None
    return ProcessPoolExecutor(
        processes, initializer=_start_worker, initargs=(os.getpid(), relay), env=environment
    )


def result_of(future: "Future[Result]", monitor: Monitor | None = None) -> Result:
    """Wait for a worker's result. Raise `Cancelled` on a cancel, and `PalmlabError` if the worker died."""
    while monitor and not wait([future], POLL_S).done:
        monitor.check()
    try:
        return future.result()
    except BrokenExecutor as error:
        raise PalmlabError(*WORKER_DIED) from error


def map_on_all_cores(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    monitor: Monitor,
    stage: str,
    scheduler: str | None = None,
) -> Generator[Result, None, None]:
    """Yield `work(item)` for each item, in order, from every core or from the Dask `scheduler`.

    Work too small to repay starting processes is done here. Raise as `result_of` does.
    """
    done, item_s = 0, 0.0
    while (
        done < len(items) and not scheduler and (done < 2 or item_s * (len(items) - done) < _WORTH_A_POOL_S)
    ):
        monitor.report(stage, done, len(items))
        start_s = time.perf_counter()
        result = work(items[done])
        # The first item also pays for imports, so it says nothing of the rest.
        item_s += (time.perf_counter() - start_s - item_s) / max(done, 1)
        done += 1
        yield result
    if done < len(items):
        size = max(1, int(_BATCH_S / item_s)) if item_s else 4
        with _executor(scheduler) as (executor, processes):
            starts = deque(range(done, len(items), size))
            running: deque[Future[list[Result]]] = deque()
            while starts or running:
                while starts and len(running) < 4 * processes:  # Bounded, so that results cannot pile up.
                    start = starts.popleft()
                    running.append(executor.submit(_run_batch, work, items[start : start + size]))
                results = result_of(running.popleft(), monitor)
                yield from results
                done += len(results)
                monitor.report(stage, done, len(items))


def run_in_process(work: Callable[..., Result], monitor: Monitor) -> Result:
    """Return `work(monitor=...)` from a process of its own. Raise what it raises, or as `result_of` does.

    Every `Progress` that it shows reaches `monitor` with its type and fields, and a cancel reaches it.
    """
    from loky.backend import get_context

    events, cancel = get_context().SimpleQueue(), get_context().Event()
    pool = start_pool(1, relay=(events, cancel))
    try:
        future: Future[Result] = pool.submit(_run_relayed, work)
        while not (future.done() and events.empty()):
            if monitor.cancel.is_set():
                cancel.set()
            if events.empty():
                wait([future], POLL_S)
            else:
                monitor.show(events.get())
        return result_of(future)
    finally:
        pool.shutdown(kill_workers=True)


def _run_batch(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return [work(item) for item in items]


def _run_relayed(work: Callable[..., Result]) -> Result:
    return work(monitor=_relayed)


@contextmanager
def _executor(scheduler: str | None) -> Iterator[tuple[Executor, int]]:
    if scheduler:
        with _dask_client(scheduler) as client:
            yield client.get_executor(pure=False), max(sum(client.nthreads().values()), 1)
        return
    pool = start_pool(core_count(), one_thread_each=True)
    try:
        yield pool, core_count()
    finally:
        pool.shutdown(kill_workers=True)


def _dask_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("A scheduler needs Dask. Install palmlab with its `cluster` extra.") from error
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Check the address."
        ) from error


def _start_worker(parent_pid: int, relay: tuple[Any, Any] | None) -> None:
    global _relayed
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=_end_with_parent, args=[parent_pid], daemon=True).start()
    if relay:
        _relayed = Monitor(on_event=relay[0].put, cancel=relay[1])


def _end_with_parent(parent_pid: int) -> None:
    """An orphan must not go on writing into a study that the next palmlab is recovering."""
    import psutil

    try:
        parent = psutil.Process(parent_pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(POLL_S)
    finally:
        os._exit(1)
