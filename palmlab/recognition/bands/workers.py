"""Threads and scratch arrays for the band study."""

import math
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike
from threadpoolctl import threadpool_limits

from palmlab.core.arrays import Array
from palmlab.core.errors import StorageError

Task = TypeVar("Task")
Result = TypeVar("Result")

_MAPPED_FROM_BYTES = 2**30
_WORKING_BYTES = 3 * 2**30


def in_threads(
    work: Callable[[Task], Result], tasks: Sequence[Task], task_bytes: int = 1
) -> Iterator[Result]:
    """Results in order. Where memory allows fewer tasks than cores, BLAS gets the spare cores."""
    cores = os.cpu_count() or 1
    threads = max(min(cores, len(tasks), _WORKING_BYTES // task_bytes), 1)
    with threadpool_limits(cores // threads, user_api="blas"), ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, tasks)


def large_zeros(shape: tuple[int, ...], dtype: DTypeLike, scratch: Path) -> Array:
    """Past a gigabyte the array lives in a file in `scratch`, which goes when the array does."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < _MAPPED_FROM_BYTES:
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile(dir=scratch) as file:
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))


def check_room(array_bytes: Sequence[int], scratch: Path) -> None:
    """A mapped file that fills the disk ends the process with no message, so ask first."""
    needed = sum(size for size in array_bytes if size >= _MAPPED_FROM_BYTES)
    if needed and (free := shutil.disk_usage(scratch).free) < needed + _MAPPED_FROM_BYTES:
        raise StorageError(
            f"The band study needs {(needed + _MAPPED_FROM_BYTES) / 1e9:.1f} GB free in {scratch} while it "
            f"runs, and there are {free / 1e9:.1f} GB. Make room, or search fewer bands or values of Cu."
        )
