"""NumPy files, MATLAB's up to version 7 and netCDF's up to version 3, as named arrays."""

import zipfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from palmlab.core.arrays import Array
from palmlab.core.cube import Cube
from palmlab.core.errors import InputError
from palmlab.storage.checks import reading
from palmlab.storage.formats.matlab import matlab_variables
from palmlab.storage.formats.options import ReadOptions, axes_named
from palmlab.storage.formats.variables import (
    ATTRIBUTES,
    KIND,
    Variable,
    VariableCube,
    in_memory,
    plain,
    unread,
)


def open_arrays(path: Path, options: ReadOptions) -> Cube:
    """Open the cube in such a file. Raise `InputError` if it is absent or in doubt."""
    with reading(path, KIND):
        read = {".mat": _matlab_variables, ".npy": _numpy_variables, ".npz": _numpy_variables}
        return VariableCube(path, dict(read.get(path.suffix.lower(), _netcdf_variables)(path)), options)


def _netcdf_variables(path: Path) -> Iterator[tuple[str, Variable]]:
    from scipy.io import netcdf_file

    with path.open("rb") as stored:
        if stored.read(4) == b"CDF\x05":
            raise InputError(f"{path} is in netCDF's CDF-5 format.", "Save it as netCDF 4.")
    with path.open("rb") as stored, netcdf_file(stored, mmap=False) as file:
        for name, one in file.variables.items():
            attributes = {key: plain(getattr(one, key)) for key in ATTRIBUTES if hasattr(one, key)}
            yield name, replace(in_memory(one.data), attributes=attributes, axes=axes_named(one.dimensions))


def _numpy_variables(path: Path) -> Iterator[tuple[str, Variable]]:
    def member(name: str) -> Array:
        with np.load(path) as archive:
            return np.asarray(archive[name])

    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            yield path.stem, unread(*_numpy_header(file), partial(np.load, path))
        return
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as stored:
                yield name.removesuffix(".npy"), unread(*_numpy_header(stored), partial(member, name))


def _numpy_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    npy = np.lib.format
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def _matlab_variables(path: Path) -> Iterator[tuple[str, Variable]]:
    with path.open("rb") as file:
        is_version_4 = 0 in file.read(4)
    if not is_version_4:
        yield from matlab_variables(path)
        return
    from scipy.io import loadmat, whosmat

    def load(name: str) -> Array:
        if (values := loadmat(path, variable_names=[name])[name]).dtype.kind == "c":
            raise InputError(f"{path} holds complex values.", "Export it with integers or real numbers.")
        return np.asarray(values, float)

    for name, shape, kind in whosmat(path):
        if kind == "double":
            yield name, unread(shape, np.dtype(float), partial(load, name))
