"""ENVI cubes: a text header beside a file of raw values."""

import math
import threading
from pathlib import Path

import numpy as np
from spectral.io import envi as spectral_envi

from palmlab.core.arrays import Array
from palmlab.core.cube import Cube, CubeInfo
from palmlab.core.errors import InputError
from palmlab.core.references import WHOLE
from palmlab.storage.atomic import replacing, require_free_space
from palmlab.storage.checks import (
    check_layout,
    checked_finite,
    checked_per_band,
    checked_wavelengths,
    reading,
)
from palmlab.storage.formats import suffixes
from palmlab.storage.formats.envi_header import Header
from palmlab.storage.formats.note import read_note, write_note
from palmlab.storage.spans import span

_KIND = "an ENVI cube"
_SLAB_BYTES = 2**28


class EnviCube(Cube):
    """An ENVI cube, read with plain calls: a memory map would crash the process if the disk went away."""

    def __init__(self, header: Header, data_path: Path | None) -> None:
        self.path = header.path
        self.shape = (header.integer("bands"), header.integer("lines"), header.integer("samples"))
        self._stored_dtype = _stored_dtype(header)
        self.dtype = self._stored_dtype.newbyteorder("=")
        check_layout(self.path, self.shape, self.dtype)
        bands = self.shape[0]
        self._interleave = header.text("interleave", "bsq" if bands == 1 else None).lower()
        if self._interleave not in ("bsq", "bil", "bip"):
            raise header.error("interleave", "bsq, bil or bip")
        self._offset_bytes = header.integer("header offset", "0")
        own_info = read_note(self.path, header.text("description", ""))
        self.info = own_info or CubeInfo()
        listed_nm = header.wavelengths_nm(bands, bool(own_info))
        self.wavelengths_nm = checked_wavelengths(self.path, listed_nm, bands)
        if (exposures_s := header.numbers("exposure seconds")).size:
            self.exposures_s = checked_per_band(self.path, "exposure", exposures_s, bands)
        size_bytes = self._offset_bytes + math.prod(self.shape) * self.dtype.itemsize
        self._data_path = data_path or _find_data(self.path, size_bytes, own=own_info is not None)
        if (found_bytes := self._data_path.stat().st_size) != size_bytes:
            raise InputError(
                f"{self._data_path} holds {found_bytes:,} bytes, but its header {self.path.name} describes "
                f"{size_bytes:,}. The data is truncated or the header is wrong: copy or export both again."
            )
        self._slab: dict[int, Array] = {}
        self._lock = threading.Lock()

    def band(self, index: int, rows: slice = WHOLE, columns: slice = WHOLE) -> Array:
        index = range(self.shape[0])[index]
        down, step = span(rows, self.shape[1])
        with reading(self._data_path, _KIND):
            if self._interleave == "bsq":
                values = self._sequential(index, down)
            else:
                values = self._interleaved(index)[down.start : down.stop]
        return checked_finite(self.path, index, values[::step, columns].astype(self.dtype))

    def close(self) -> None:
        self._slab = {}

    def _sequential(self, index: int, down: range) -> Array:
        _, rows, columns = self.shape
        at = self._offset_bytes + (index * rows + down.start) * columns * self.dtype.itemsize
        values = np.fromfile(self._data_path, self._stored_dtype, len(down) * columns, offset=at)
        return values.reshape(len(down), columns)

    def _interleaved(self, index: int) -> Array:
        """A band is spread over the whole file, so one pass keeps as many bands as fit in a slab."""
        bands, rows, columns = self.shape
        with self._lock:
            if index not in self._slab:
                self._slab = {}
                per_slab = max(_SLAB_BYTES // (rows * columns * self.dtype.itemsize), 1)
                first = index - index % per_slab
                slab = np.empty((min(per_slab, bands - first), rows, columns), self.dtype)
                with self._data_path.open("rb") as file:
                    file.seek(self._offset_bytes)
                    for row in range(rows):
                        line = np.frombuffer(file.read(bands * columns * slab.itemsize), self._stored_dtype)
                        line = line.reshape((bands, columns), order="C" if self._interleave == "bil" else "F")
                        slab[:, row] = line[first : first + per_slab]
                self._slab = dict(enumerate(slab, first))
            return self._slab[index]


def open_envi(path: Path) -> Cube:
    """Open an ENVI cube by its header or its data file. Raise `InputError` if it is none, or is damaged."""
    with reading(path, _KIND):
        if path.suffix.lower() in suffixes.ENVI_HEADER:
            return EnviCube(Header(path), None)
        for name in (path.name, path.stem):
            for header_path in (path.with_name(name + ".hdr"), path.with_name(name + ".HDR")):
                if header_path.is_file():
                    return EnviCube(Header(header_path), path)
    raise InputError(
        f"{path} is in no format that palmlab reads. Give an HDF5 cube (.h5), an ENVI cube with its .hdr "
        "beside it, a TIFF, or a PNG, BMP or JPEG image."
    )


def save_envi(path: Path, cube: Cube) -> list[Path]:
    """Write a header at `path` and BSQ data beside it, and return both paths. Raise `StorageError`."""
    bands, rows, columns = cube.shape
    dtype = np.dtype({"i1": "<i2", "f2": "<f4"}.get(cube.dtype.str[1:], f"<{cube.dtype.str[1:]}"))
    fields: dict[str, object] = {
        "description": write_note(cube.info),
        "samples": columns,
        "lines": rows,
        "bands": bands,
        "header offset": 0,
        "data type": spectral_envi.dtype_to_envi[dtype.char],
        "interleave": "bsq",
        "byte order": 0,
    }
    if not np.isnan(cube.wavelengths_nm).all():
        fields |= {"wavelength units": "Nanometers", "wavelength": cube.wavelengths_nm.tolist()}
    if cube.exposures_s is not None:
        fields["exposure seconds"] = cube.exposures_s.tolist()
    data_path = path.with_suffix(suffixes.ENVI_DATA_WRITTEN)
    require_free_space(path.parent, math.prod(cube.shape) * dtype.itemsize)
    with replacing(path) as new_header, replacing(data_path) as new_data:
        spectral_envi.write_envi_header(str(new_header), fields)
        with new_data.open("wb") as file:
            for index in range(bands):
                file.write(checked_finite(path, index, np.ascontiguousarray(cube.band(index), dtype)).data)
        path.unlink(missing_ok=True)  # After a crash, an old header must not label the new values.
    return [path, data_path]


def _stored_dtype(header: Header) -> np.dtype[np.generic]:
    code = spectral_envi.envi_to_dtype.get(str(header.integer("data type")))
    if code is None:
        raise header.error("data type", "one of ENVI's numeric types")
    if (byte_order := header.integer("byte order", "0")) > 1:
        raise header.error("byte order", "0 or 1")
    dtype: np.dtype[np.generic] = np.dtype(code)
    return dtype.newbyteorder(">" if byte_order else "<")


def _find_data(header_path: Path, size_bytes: int, own: bool) -> Path:
    if own and (own_path := header_path.with_suffix(suffixes.ENVI_DATA_WRITTEN)).is_file():
        return own_path
    stem = header_path.stem.casefold()
    namesakes = [
        path
        for path in header_path.parent.iterdir()
        if stem in (path.name.casefold(), path.stem.casefold())
        and path.suffix.lower() not in suffixes.READABLE
        and path.is_file()
    ]
    usual = [path for path in namesakes if path.name.casefold().removeprefix(stem) in suffixes.ENVI_DATA]
    fitting = [path for path in namesakes if path.stat().st_size == size_bytes]
    found = sorted([path for path in usual if path in fitting] or fitting or usual[:1])
    if not found:
        raise InputError(f"{header_path} has no data file beside it. Copy the file of the same name too.")
    if len(found) > 1:
        raise InputError(
            f"{header_path} could describe {found[0].name} or {found[1].name}. Name the data file instead."
        )
    return found[0]
