"""Other people's HDF5 files, as named arrays. MATLAB's of version 7.3, and netCDF 4, are HDF5 too."""

import math
import re
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from palmlab.core.arrays import Array
from palmlab.core.cube import Cube
from palmlab.core.limits import MAX_BANDS
from palmlab.storage import hdf5
from palmlab.storage.checks import reading
from palmlab.storage.formats.options import ReadOptions, axes_named
from palmlab.storage.formats.variables import ATTRIBUTES, Variable, VariableCube, in_memory, plain
from palmlab.storage.formats.wavelengths import LIST_NAME, from_names

_CHUNKS_A_READ = 2**12
_RELEASED_NAMES = ("", "cube", "wavelength_nm", "exposure_s")
_OTHER_ATTRIBUTES = {  # As ENVI and GDAL call them.
    "nodata": re.compile(r"data.ignore.value|no.?data(.value)?", re.IGNORECASE),
    "divisor": re.compile(r"reflectance.scale.factor", re.IGNORECASE),
}


def open_other_hdf5(path: Path, options: ReadOptions) -> Cube:
    """Open the cube in an HDF5 file. Raise `InputError` if it is absent, in doubt or in other files."""
    with reading(path, "an HDF5 cube"):
        file = h5py.File(path, "r")
        try:
            return VariableCube(path, dict(_variables(path, file)), options, file.close)
        except BaseException:
            file.close()
            raise


def _variables(path: Path, file: h5py.File) -> Iterator[tuple[str, Variable]]:
    names = sorted(hdf5.own_names(path, file.id), key=lambda name: (name[0] == "#", name))
    cells: dict[str, str] = {}
    for name in ["", *names]:
        if name.startswith("#subsystem#") or (item := file.get(name or "/")) is None:
            continue
        if name not in _RELEASED_NAMES and isinstance(file.get(name, getlink=True), h5py.SoftLink):
            continue  # It is listed under its other name.
        for key in filter(LIST_NAME.fullmatch, item.attrs):
            if (listed := np.asarray(item.attrs[key])).size <= MAX_BANDS:
                yield f"{name}/{key}".lstrip("/"), in_memory(_as_numbers(listed.reshape(-1)))
        holds_numbers = plain(item.attrs.get("MATLAB_class")) not in ("char", "logical")
        is_mere_length = "not a netCDF variable" in str(plain(item.attrs.get("NAME")))
        if (
            not (holds_numbers and isinstance(item, h5py.Dataset) and item.shape is not None)
            or is_mere_length
        ):
            continue
        if (
            h5py.check_string_dtype(item.dtype)
            and item.size <= MAX_BANDS
            and LIST_NAME.fullmatch(name.rpartition("/")[2])
        ):
            yield name, in_memory(_as_numbers(np.ravel(_checked_dataset(path, file, name)[()])))
            continue
        top = "/".join(name.split("/")[:2])
        known_as = cells.get(top, top) + name.removeprefix(top)
        if h5py.check_ref_dtype(item.dtype) and item.size <= MAX_BANDS:  # MATLAB's cells lie in "#refs#".
            for number, cell in enumerate(np.ravel(_checked_dataset(path, file, name)[()]), 1):
                cells |= {file[cell].name[1:]: known_as + f"/{number}" * (item.size > 1)} if cell else {}
        yield known_as, _variable(path, file, name, item)


def _variable(path: Path, file: h5py.File, name: str, item: h5py.Dataset) -> Variable:
    attributes = {key: plain(item.attrs[key]) for key in ATTRIBUTES if key in item.attrs}
    for meaning, names in _OTHER_ATTRIBUTES.items():
        for key in filter(names.fullmatch, item.attrs):
            attributes[meaning] = plain(item.attrs[key])
    if name.endswith("Reflectance_Data") and "Scale_Factor" in item.attrs:  # NEON's divides, unlike CF's.
        attributes["divisor"] = plain(item.attrs["Scale_Factor"])
    opened = cache(partial(_checked_dataset, path, file, name))
    if "MATLAB_class" in item.attrs or (file.userblock_size and path.suffix.lower() == ".mat"):
        # MATLAB lists the axes in the opposite order.
        return Variable(item.shape[::-1], item.dtype, lambda index: _read(opened(), index[::-1]).T)

    axes = _axes(item, attributes.get("axes", "")) if item.ndim == 3 else ()
    return Variable(item.shape, item.dtype, lambda index: _read(opened(), index), attributes, axes)


def _checked_dataset(path: Path, file: h5py.File, name: str) -> h5py.Dataset:
    dataset, settings = hdf5.open_dataset(path, file.id, name)
    hdf5.check_filters(path, dataset, settings)
    return h5py.Dataset(dataset)


def _read(dataset: h5py.Dataset, index: tuple[slice, ...]) -> Array:
    """In parts, since the library takes kilobytes for each chunk, and a file may have one for each pixel."""
    runs = [range(length)[part] for length, part in zip(dataset.shape, index, strict=True)]
    chunks = [-(-len(run) // side) for run, side in zip(runs, dataset.chunks or (), strict=False)]
    if math.prod(chunks) <= _CHUNKS_A_READ:
        return np.asarray(dataset[index])
    axis = next(axis for axis, count in enumerate(chunks) if count > 1)
    run = runs[axis]
    middle = run.start + chunks[axis] // 2 * dataset.chunks[axis]
    halves = (
        (*index[:axis], half, *index[axis + 1 :])
        for half in (slice(run.start, middle), slice(middle, run.stop))
    )
    return np.concatenate([_read(dataset, half) for half in halves], axis)


def _axes(item: h5py.Dataset, stated: Any) -> tuple[str, ...]:
    """From an attribute, the dimensions' labels, or the names of their scales."""
    listed = (
        re.findall(r"[^\W_]+", stated)
        if isinstance(stated, str)
        else [str(plain(n)) for n in np.ravel(stated)]
    )
    labels = [axis.label or (axis[0].name.rpartition("/")[2] if len(axis) else "") for axis in item.dims]
    return axes_named(listed) or axes_named(labels)


def _as_numbers(listed: Array) -> Array:
    """A header that was copied into attributes has its wavelengths as text."""
    if listed.dtype.kind in "uif":
        return listed
    texts = [str(plain(item)) for item in listed]
    return np.array(from_names(texts[0].strip("[]{}, ").split(",") if len(texts) == 1 else texts))
