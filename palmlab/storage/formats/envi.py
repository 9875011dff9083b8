"""ENVI cubes: a text header beside a file of raw values."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from palmlab.core.arrays import Array
from palmlab.core.cube import Cube, CubeInfo
from palmlab.core.errors import InputError
from palmlab.core.references import WHOLE
from palmlab.storage.atomic import remove, replacing, require_free_space
from palmlab.storage.checks import check_layout, checked_per_band, checked_wavelengths, reading
from palmlab.storage.formats import suffixes
from palmlab.storage.formats.envi_header import SCALING_KEYS, Header
from palmlab.storage.formats.note import read_note, write_note
from palmlab.storage.formats.slabs import Slabs
from palmlab.storage.spans import span

_KIND = "an ENVI cube"
_DATA_TYPES = dict(enumerate(("u1", "i2", "i4", "f4", "f8", "c8"), 1)) | {9: "c16"}
_DATA_TYPES |= dict(enumerate(("u2", "u4", "i8", "u8"), 12))


class EnviCube(Cube):
    """An ENVI cube, read with plain calls: a memory map would crash the process if the disk went away."""

    def __init__(self, header: Header, data_path: Path | None) -> None:
        self.path, self.header = header.path, header
        self.shape = (header.integer("bands"), header.integer("lines"), header.integer("samples"))
        self.stored_dtype = _stored_dtype(header)
        check_layout(self.path, self.shape, self.stored_dtype)
        bands = self.shape[0]
        self._scaling = header.scaling(bands)
        self.dtype = self._scaling.dtype(self.stored_dtype)
        self._interleave = header.text("interleave", "bsq" if bands == 1 else None).lower()
        if self._interleave not in ("bsq", "bil", "bip"):
            raise header.error("interleave", "bsq, bil or bip")
        if header.integer("file compression", "0"):
            raise InputError(f"{self.path} describes gzipped data.", "Export it again, uncompressed.")
        self._offset_bytes = header.integer("header offset", "0")
        own_info = read_note(self.path, header.text("description", ""))
        self.is_own = own_info is not None
        listed_nm, fwhm_nm = header.spectral_axis(bands, self.is_own)
        bad_bands = tuple(band for band, good in enumerate(header.per_band("bbl", bands)) if not good)
        self.info = replace(own_info or CubeInfo(), fwhm_nm=fwhm_nm, bad_bands=bad_bands)
        if header.states_reflectance:
            self.info = replace(self.info, values="reflectance")
        listed_nm[[band for band in bad_bands if band < len(listed_nm) and not listed_nm[band]]] = np.nan
        self.wavelengths_nm = checked_wavelengths(self.path, listed_nm, bands)
        if (exposures_s := header.numbers("exposure seconds")).size:
            self.exposures_s = checked_per_band(self.path, "exposure", exposures_s, bands)
        size_bytes = self._offset_bytes + math.prod(self.shape) * self.stored_dtype.itemsize
        self._data_path = data_path or _find_data(self.path, size_bytes, self.is_own)
        if (found_bytes := self._data_path.stat().st_size) != size_bytes:
            raise InputError(
                f"{self._data_path} holds {found_bytes:,} bytes, but its header {self.path.name} describes "
                f"{size_bytes:,}. The data is truncated or the header is wrong: copy or export both again."
            )
        self._slabs = Slabs(bands, math.prod(self.shape[1:]) * self.stored_dtype.itemsize)

    def band(self, index: int, rows: slice = WHOLE, columns: slice = WHOLE) -> Array:
        return self._scaling.apply(self.stored_band(index, rows, columns), index)

    def stored_band(self, index: int, rows: slice = WHOLE, columns: slice = WHOLE) -> Array:
        """Return a band's numbers as the file has them, with no scaling and no mask."""
        index = range(self.shape[0])[index]
        down, step = span(rows, self.shape[1])
        with reading(self._data_path, _KIND):
            if self._interleave == "bsq":
                return self._sequential(index, down)[::step, columns]
            return self._slabs.band(index, self._interleaved)[rows, columns]

    def close(self) -> None:
        self._slabs.clear()

    def _sequential(self, index: int, down: range) -> Array:
        _, rows, columns = self.shape
        at = self._offset_bytes + (index * rows + down.start) * columns * self.stored_dtype.itemsize
        values = np.fromfile(self._data_path, self.stored_dtype, len(down) * columns, offset=at)
        return values.reshape(len(down), columns)

    def _interleaved(self, wanted: range) -> Array:
        bands, rows, columns = self.shape
        slab = np.empty((len(wanted), rows, columns), self.stored_dtype)
        with self._data_path.open("rb") as file:
            file.seek(self._offset_bytes)
            for row in range(rows):
                line = np.frombuffer(file.read(bands * columns * slab.itemsize), self.stored_dtype)
                line = line.reshape((bands, columns), order="C" if self._interleave == "bil" else "F")
                slab[:, row] = line[wanted.start : wanted.stop]
        return slab


def open_envi(path: Path) -> EnviCube:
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
        "beside it, a TIFF, a MATLAB, NumPy or netCDF file, or a PNG, BMP, JPEG or PGM image."
    )


def save_envi(path: Path, cube: Cube) -> list[Path]:
    """Write a header at `path` and BSQ data beside it, and return both paths. Raise `StorageError`.

    An ENVI cube keeps its stored numbers, and the fields that scale them.
    """
    read, kind = cube.band, cube.dtype.str[1:]
    scaling = {"reflectance scale factor": "1"} if cube.info.values == "reflectance" else {}
    if isinstance(cube, EnviCube):
        read, kind = cube.stored_band, cube.stored_dtype.str[1:]
        stated = {key: cube.header.text(key) for key in SCALING_KEYS if cube.header.numbers(key).size}
        scaling |= {key: f"{{{text}}}" if key.endswith("values") else text for key, text in stated.items()}
    dtype = np.dtype("<" + {"i1": "i2", "f2": "f4"}.get(kind, kind))
    data_path = path.with_suffix(suffixes.ENVI_DATA_WRITTEN)
    require_free_space(path.parent, math.prod(cube.shape) * dtype.itemsize)
    with replacing(path) as new_header, replacing(data_path) as new_data:
        with new_data.open("wb") as file:
            for index in range(cube.shape[0]):
                file.write((values := np.ascontiguousarray(read(index), dtype)).data)
                if dtype.kind == "f" and np.isnan(values).any():
                    scaling.setdefault("data ignore value", "nan")
        lines = (f"{key} = {value}\n" for key, value in (_fields(cube, dtype) | scaling).items())
        new_header.write_text("ENVI\n" + "".join(lines), encoding="utf-8")
        remove(path)  # After a crash, an old header must not label the new values.
    return [path, data_path]


def _fields(cube: Cube, dtype: np.dtype[np.generic]) -> dict[str, object]:
    bands, rows, columns = cube.shape
    info, has_wavelengths = cube.info, not np.isnan(cube.wavelengths_nm).all()
    fields: dict[str, object] = {
        "description": f"{{\n  {write_note(info)}}}",
        "samples": columns,
        "lines": rows,
        "bands": bands,
        "header offset": 0,
        "file type": "ENVI Standard",
        "data type": next(code for code, kind in _DATA_TYPES.items() if kind == dtype.str[1:]),
        "interleave": "bsq",
        "byte order": 0,
    }
    lists = {
        "wavelength": cube.wavelengths_nm.tolist() if has_wavelengths else [],
        "fwhm": info.fwhm_nm,
        "bbl": [int(band not in info.bad_bands) for band in range(bands)] if info.bad_bands else [],
        "exposure seconds": [] if cube.exposures_s is None else cube.exposures_s.tolist(),
    }
    if has_wavelengths:
        fields["wavelength units"] = "Nanometers"
    return fields | {
        key: f"{{{', '.join(map(str, items))}}}" for key, items in lists.items() if len(items) == bands
    }


def _stored_dtype(header: Header) -> np.dtype[np.generic]:
    if (kind := _DATA_TYPES.get(header.integer("data type"))) is None:
        raise header.error("data type", "one of ENVI's numeric types")
    if (byte_order := header.integer("byte order", "0")) > 1:
        raise header.error("byte order", "0 or 1")
    return np.dtype((">" if byte_order else "<") + kind)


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
