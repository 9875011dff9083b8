"""Timing and printing for the benchmarks. Every figure stands beside a baseline from the same run."""

import statistics
import threading
import time
from contextlib import contextmanager, suppress

import psutil


def median_s(work, repeats=5):
    times_s = []
    for _ in range(repeats):
        start_s = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - start_s)
    return statistics.median(times_s)


def duration(seconds):
    return f"{seconds * 1e3:.3g} ms" if seconds < 1 else f"{seconds:,.2f} s"


def compare(what, ours_s, baseline, baseline_s):
    print(f"{what}: {duration(ours_s)}; {baseline}: {duration(baseline_s)}; {baseline_s / ours_s:,.2f}x")


def private_bytes():
    """Memory of this process and its children, without mapped files where the system tells them apart."""
    me = psutil.Process()
    total = 0
    for process in [me, *me.children(recursive=True)]:
        with suppress(psutil.Error):
            memory = process.memory_info()
            total += memory.rss - getattr(memory, "shared", 0)
    return total


@contextmanager
def peak_memory(interval_s=0.1):
    """Yields a list whose one item is the peak of `private_bytes` so far."""
    peak, done = [private_bytes()], threading.Event()

    def watch():
        while not done.wait(interval_s):
            peak[0] = max(peak[0], private_bytes())

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()
