"""Small, guarded steps on an HDF5 file, through h5py's low-level calls: the others cost milliseconds."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from h5py import h5a, h5d, h5f, h5l, h5p, h5s, h5t, h5z
from isal import isal_zlib

from palmlab.core.arrays import Array
from palmlab.core.errors import InputError
from palmlab.storage.atomic import write_all
from palmlab.storage.checks import check_block_size, links_out

MAX_SIDE_IMAGES_BYTES = 2**31
MAX_SIDE_LIST_BYTES = 2**26
_MAX_COMPACT_BYTES = 60_000
_CHUNK_CACHE_BYTES = 2**28
_HARMLESS_CHUNK_BYTES = 2**17  # Deflate packs by at most 1,032 to 1.
_CHUNK_SLACK_BYTES = 2**10
_CHUNK_CACHE_SLOTS = 4099


class GuardedFile(io.FileIO):
    """Keeps a failed write from the HDF5 library, which can crash after one. `check` raises it."""

    _failure: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            write_all(self, b"" if self._failure else data)
        except OSError as error:
            self._failure = error.with_traceback(None)  # The traceback holds the library's buffer.
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        try:
            super().truncate(size)
        except OSError as error:
            self._failure = self._failure or error
        return size or 0

    def check(self) -> None:
        """Raise the `OSError` of the first write that failed, if any did."""
        if self._failure:
            raise self._failure


@contextmanager
def creating(path: Path) -> Iterator[tuple[h5f.FileID, GuardedFile]]:
    """Yield a new HDF5 file and the guarded file under it. Raise `OSError` if a write failed."""
    with GuardedFile(path, "w+") as disk:
        # This version of the format has a checksum on all of its own structure.
        with h5py.File(disk, "w", libver=("v110", "v110")) as file:
            yield file.id, disk
        disk.check()


def write_attribute(file: h5f.FileID, name: str, value: bool | int | str) -> None:
    """Write a scalar attribute on the file's root."""
    # Text has a fixed length: that of variable length lies in a heap with no checksum.
    array = np.array(value.encode() if isinstance(value, str) else value)
    kind = h5t.py_create(array.dtype, logical=True)
    h5a.create(file, name.encode(), kind, h5s.create(h5s.SCALAR)).write(array)


def read_attribute(file: h5f.FileID, name: str) -> Any:
    """Return a scalar attribute of the file's root, or None if it is absent."""
    if not h5a.exists(file, name.encode()):
        return None
    attribute = h5a.open(file, name.encode())
    array = np.empty(attribute.shape, attribute.dtype)
    attribute.read(array)
    return array.item()


def write_array(file: h5f.FileID, name: str, values: Array) -> None:
    """Write an array under a checksum: its header's if it is small, else its own."""
    settings = h5p.create(h5p.DATASET_CREATE)
    settings.set_obj_track_times(False)
    if values.nbytes > _MAX_COMPACT_BYTES:
        settings.set_chunk(values.shape)
        settings.set_fletcher32()
    elif values.size:
        settings.set_layout(h5d.COMPACT)
    space = h5s.create_simple(values.shape)
    dataset = h5d.create(file, name.encode(), h5t.py_create(values.dtype), space, settings)
    dataset.write(h5s.ALL, h5s.ALL, np.ascontiguousarray(values))


def allocate_for(dataset: h5d.DatasetID) -> Array:
    """Return an empty array for a dataset. Raise `ValueError` if it is not numeric, or too large."""
    shape, dtype = dataset.shape, dataset.dtype
    most_bytes = MAX_SIDE_IMAGES_BYTES if len(shape) == 3 else MAX_SIDE_LIST_BYTES
    if dtype.kind not in "uif" or math.prod(shape) * dtype.itemsize > most_bytes:
        raise ValueError(f"one of its lists is {shape} {dtype}")
    return np.empty(shape, dtype.newbyteorder("="))


def own_names(path: Path, file: h5f.FileID) -> set[str]:
    """Return the names in a file. Raise `InputError` if one leads to another file."""
    links: dict[bytes, int] = {}
    file.links.visit(lambda name, link: links.update({name: link.type}), info=True)
    if not set(links.values()) <= {h5l.TYPE_HARD, h5l.TYPE_SOFT}:
        raise links_out(path)
    return {name.decode(errors="replace") for name in links}


def open_dataset(path: Path, file: h5f.FileID, name: str) -> tuple[h5d.DatasetID, h5p.PropDCID]:
    """Return a dataset and its creation settings. Raise `InputError` if its data lie in other files."""
    access = h5p.create(h5p.DATASET_ACCESS)
    # Another maker's chunks may span many bands; without room for them, each band would inflate them again.
    access.set_chunk_cache(_CHUNK_CACHE_SLOTS, _CHUNK_CACHE_BYTES, 1.0)
    dataset = h5d.open(file, name.encode(), access)
    settings = dataset.get_create_plist()
    if settings.get_layout() == h5d.VIRTUAL or settings.get_external_count():
        raise links_out(path)
    if settings.get_layout() == h5d.CHUNKED:
        padded = [
            -(-length // side) * side
            for length, side in zip(dataset.shape, settings.get_chunk(), strict=True)
        ]
        size = dataset.dtype.itemsize
        check_block_size(path, "chunks", math.prod(padded) * size, math.prod(dataset.shape) * size)
    return dataset, settings


def check_filters(path: Path, dataset: h5d.DatasetID, settings: h5p.PropDCID) -> None:
    """Raise `InputError` for a compression that needs a plug-in, and `ValueError` for an overfull chunk."""
    filters = [settings.get_filter(index)[0] for index in range(settings.get_nfilters())]
    if not all(map(h5z.filter_avail, filters)):
        raise InputError(
            f"{path} has a compression that needs an HDF5 plug-in.", "Save it with gzip, or none."
        )
    if h5z.FILTER_DEFLATE not in filters:
        return
    # The library inflates a chunk to its end, however far past its stated size that lies.
    most_bytes = math.prod(settings.get_chunk()) * dataset.dtype.itemsize + _CHUNK_SLACK_BYTES
    large: list[Any] = []
    dataset.chunk_iter(lambda chunk: large.append(chunk) if chunk.size > _HARMLESS_CHUNK_BYTES else None)
    for chunk in large:
        skipped, stored = dataset.read_direct_chunk(chunk.chunk_offset)
        if not skipped and len(isal_zlib.decompressobj().decompress(stored, most_bytes)) == most_bytes:
            raise ValueError("a chunk holds more than it states")
