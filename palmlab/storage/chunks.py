"""HDF5's shuffle and deflate filters, applied here with ISA-L.

That is several times faster than the library's own, runs outside h5py's process-wide lock, and gives
a file that any HDF5 reader opens with no plugin.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeAlias

import numpy as np
from h5py import h5d, h5p, h5s, h5t, h5z
from isal import igzip_lib, isal_zlib

from palmlab.core.arrays import Array
from palmlab.core.cores import core_count

Chunk: TypeAlias = tuple[tuple[int, int, int], bytes]  # Its corner in the dataset, and its stored bytes.

_TILE_PX = 128
_WINDOW_BITS = 9  # Four rows of a tile. Matches from further back are chance, and cost more than they save.
_WORTH_THREADS_PX = 2**18
_MAX_THREADS = 3
_FILTERS = [h5z.FILTER_SHUFFLE, h5z.FILTER_DEFLATE]


class Stack:
    """A (band, row, column) dataset whose chunks are tiles of one band."""

    def __init__(self, dataset: h5d.DatasetID, dtype: np.dtype[Any], tile: tuple[int, int]) -> None:
        self._dataset = dataset
        self._dtype = dtype
        self._unsigned = np.dtype(f"u{dtype.itemsize}")
        self._tile = tile

    def write(self, index: int, values: Array) -> None:
        """Compress and store one band."""
        self._store(self._encode(index, values))

    def write_all(self, bands: Iterable[Array]) -> None:
        """Store all bands. Large ones are compressed on other threads, while this one fetches and stores."""
        if math.prod(self._dataset.shape[1:]) < _WORTH_THREADS_PX:
            for index, values in enumerate(bands):
                self.write(index, values)
            return
        threads = min(core_count(), _MAX_THREADS)
        with ThreadPoolExecutor(threads) as pool:
            pending: deque[Future[list[Chunk]]] = deque()
            for index, values in enumerate(bands):
                pending.append(pool.submit(self._encode, index, values))
                if len(pending) > threads:
                    self._store(pending.popleft().result())
            for encoded in pending:
                self._store(encoded.result())

    def read(self, index: int, rows: range, columns: range) -> Array:
        """Return a window of one band. Raise `ValueError` or ISA-L's error if a tile is damaged."""
        planes = np.empty((self._dtype.itemsize, len(rows), len(columns)), np.uint8)
        across = list(_overlaps(columns, self._tile[1]))
        for top, tile_rows, window_rows in _overlaps(rows, self._tile[0]):
            for left, tile_columns, window_columns in across:
                tile = self._inflate((index, top, left))
                planes[:, window_rows, window_columns] = tile[:, tile_rows, tile_columns]
        bits: Array = planes[-1].astype(self._unsigned, copy=False)
        for plane in planes[-2::-1]:
            bits <<= 8
            bits |= plane
        return bits.view(self._dtype)

    def _encode(self, index: int, values: Array) -> list[Chunk]:
        height, width = self._tile
        rows, columns = values.shape
        down, across = -(-rows // height), -(-columns // width)
        bits = values.view(self._unsigned)
        planes = np.zeros((bits.itemsize, down * height, across * width), np.uint8)
        for byte, plane in enumerate(planes):
            plane[:rows, :columns] = bits >> 8 * byte if byte else bits
        tiles = np.ascontiguousarray(planes.reshape(-1, down, height, across, width).transpose(1, 3, 0, 2, 4))
        return [
            ((index, row * height, column * width), _deflate(tiles[row, column]))
            for row in range(down)
            for column in range(across)
        ]

    def _store(self, chunks: list[Chunk]) -> None:
        for corner, deflated in chunks:
            self._dataset.write_direct_chunk(corner, deflated)

    def _inflate(self, corner: tuple[int, int, int]) -> Array:
        _, stored = self._dataset.read_direct_chunk(corner)
        size_bytes = self._dtype.itemsize * self._tile[0] * self._tile[1]
        inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)
        planes = inflater.decompress(stored, size_bytes + 1)
        if len(planes) != size_bytes or not inflater.eof:  # The end is where the checksum is tested.
            raise ValueError(f"a chunk of band {corner[0] + 1} has the wrong length")
        return np.frombuffer(planes, np.uint8).reshape(-1, *self._tile)


def create_stack(file: Any, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Stack:
    """Create a tiled, compressed dataset in an open HDF5 file."""
    # Equal tiles waste less on padding than a fixed size would.
    height, width = (-(-side // -(-side // _TILE_PX)) for side in shape[1:])
    settings = h5p.create(h5p.DATASET_CREATE)
    settings.set_obj_track_times(False)
    if shape[0]:
        settings.set_chunk((1, height, width))
        settings.set_shuffle()
        settings.set_deflate(1)
    dataset = h5d.create(file, name.encode(), h5t.py_create(dtype), h5s.create_simple(shape), settings)
    return Stack(dataset, dtype, (height, width))


def open_stack(dataset: h5d.DatasetID, settings: h5p.PropDCID) -> Stack | None:
    """Return a dataset as a `Stack`, or None if it is laid out otherwise, as after h5repack."""
    filters = [settings.get_filter(index)[0] for index in range(settings.get_nfilters())]
    if filters != _FILTERS or not dataset.dtype.isnative:
        return None
    bands, height, width = settings.get_chunk()
    return Stack(dataset, dataset.dtype, (height, width)) if bands == 1 else None


def _deflate(planes: Array) -> bytes:
    """Noisy low bytes and smooth high bytes each get their own code table: smaller, and faster to read."""
    deflater = isal_zlib.compressobj(1, wbits=_WINDOW_BITS)
    parts = []
    for byte in range(len(planes)):
        end = isal_zlib.Z_FULL_FLUSH if byte + 1 < len(planes) else isal_zlib.Z_FINISH
        parts += [deflater.compress(planes[byte].data), deflater.flush(end)]
    return b"".join(parts)


def _overlaps(window: range, tile_px: int) -> Iterator[tuple[int, slice, slice]]:
    """For each tile that a window meets: its start, and their overlap in the tile and in the window."""
    for start in range(window.start - window.start % tile_px, window.stop if window else 0, tile_px):
        low, high = max(start, window.start), min(start + tile_px, window.stop)
        yield start, slice(low - start, high - start), slice(low - window.start, high - window.start)
