"""Scratch arrays for the band study."""

import math
import shutil
import tempfile
import threading
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from palmlab.core.arrays import Array
from palmlab.core.errors import StorageError
from palmlab.core.plan import ROI_SIZE_PX

ROI_BYTES = 4 * ROI_SIZE_PX**2

_HELD_BYTES = 2_500_000_000
_SPARE_DISK_BYTES = 2_000_000_000


class Store:
    """The arrays that last through a study: in memory up to a budget, and past it mapped in `scratch`."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._held_bytes = 0
        self._lock = threading.Lock()

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        """Return an unfilled array. Raise `StorageError` if neither memory nor the disk has room."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        with self._lock:
            if self._held_bytes + size <= _HELD_BYTES or np.dtype(dtype).hasobject:
                self._held_bytes += size
                return np.empty(shape, dtype)
        # A mapped file that fills the disk ends the process with no message, so ask first.
        if (free := shutil.disk_usage(self._scratch).free) < size + _SPARE_DISK_BYTES:
            raise StorageError(
                f"The band study needs more room in {self._scratch} than the {free / 1e9:.1f} GB that are "
                "free. Free some space, or search fewer bands."
            )
        with tempfile.TemporaryFile(dir=self._scratch) as file:  # Goes when the array does.
            return np.asarray(np.memmap(file, dtype, "w+", shape=shape))
