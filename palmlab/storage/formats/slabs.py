"""Reading bands that are each spread over a whole file."""

import threading
from collections.abc import Callable

from palmlab.core.arrays import Array

SLAB_BYTES = 2**28


class Slabs:
    """One pass over the file keeps as many bands as fit in a slab. Threads may share this."""

    def __init__(self, bands: int, band_bytes: int) -> None:
        self._bands, self._per_slab = bands, max(SLAB_BYTES // band_bytes, 1)
        self._kept: dict[int, Array] = {}
        self._lock = threading.Lock()

    def band(self, index: int, read: Callable[[range], Array]) -> Array:
        """Return a band. `read` returns a run of bands as (band, row, column)."""
        with self._lock:
            if index not in self._kept:
                self.clear()
                first = index - index % self._per_slab
                self._kept = dict(enumerate(read(range(self._bands)[first : first + self._per_slab]), first))
            return self._kept[index]

    def clear(self) -> None:
        self._kept = {}
