"""HDF5's shuffle and deflate filters, applied here with ISA-L.

That is several times faster than the library's own, runs outside h5py's process-wide lock, and gives
a file that any HDF5 reader opens with no plugin.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from h5py import h5d, h5p, h5s, h5t, h5z
from isal import igzip_lib, isal_zlib

from palmlab.core.arrays import Array

_TILE_PX = 128
_FILTERS = [h5z.FILTER_SHUFFLE, h5z.FILTER_DEFLATE]


class Stack:
    """A (band, row, column) dataset whose chunks are tiles of one band."""

    def __init__(self, dataset: h5d.DatasetID, dtype: np.dtype[Any], tile: tuple[int, int]) -> None:
        self._dataset = dataset
        self._dtype = dtype
        self._unsigned = np.dtype(f"u{dtype.itemsize}")
        self._tile = tile

    def write(self, index: int, values: Array) -> None:
        height, width = self._tile
        beyond = (-values.shape[0] % height, -values.shape[1] % width)
        bits = values.view(self._unsigned)
        planes = np.zeros((bits.itemsize, bits.shape[0] + beyond[0], bits.shape[1] + beyond[1]), np.uint8)
        for byte, plane in enumerate(planes):
            plane[: bits.shape[0], : bits.shape[1]] = bits >> 8 * byte if byte else bits
        for top in range(0, bits.shape[0], height):
            for left in range(0, bits.shape[1], width):
                tile = planes[:, top : top + height, left : left + width]
                self._dataset.write_direct_chunk((index, top, left), _deflate(tile))

    def read(self, index: int, rows: range, columns: range) -> Array:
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

    def _inflate(self, corner: tuple[int, int, int]) -> Array:
        _, stored = self._dataset.read_direct_chunk(corner)
        size_bytes = self._dtype.itemsize * self._tile[0] * self._tile[1]
        inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)
        planes = inflater.decompress(stored, size_bytes + 1)
        if len(planes) != size_bytes or not inflater.eof:  # The end is where the checksum is tested.
            raise ValueError(f"a chunk of band {corner[0] + 1} has the wrong length")
        return np.frombuffer(planes, np.uint8).reshape(-1, *self._tile)


def create_stack(file: Any, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Stack:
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
    """None if the dataset is not laid out as `create_stack` does it, as after h5repack."""
    filters = [settings.get_filter(index)[0] for index in range(settings.get_nfilters())]
    if filters != _FILTERS or not dataset.dtype.isnative:
        return None
    bands, height, width = settings.get_chunk()
    return Stack(dataset, dataset.dtype, (height, width)) if bands == 1 else None


def _deflate(planes: Array) -> bytes:
    """Noisy low bytes and smooth high bytes each get their own code table: smaller, and faster to read."""
    deflater = isal_zlib.compressobj(1)
    parts = []
    for plane in planes[:-1]:
        parts += [deflater.compress(plane.tobytes()), deflater.flush(isal_zlib.Z_FULL_FLUSH)]
    return b"".join([*parts, deflater.compress(planes[-1].tobytes()), deflater.flush()])


def _overlaps(window: range, tile_px: int) -> Iterator[tuple[int, slice, slice]]:
    """For each tile that a window meets: its start, and their overlap in the tile and in the window."""
    for start in range(window.start - window.start % tile_px, window.stop if window else 0, tile_px):
        low, high = max(start, window.start), min(start + tile_px, window.stop)
        yield start, slice(low - start, high - start), slice(low - window.start, high - window.start)
