"""NumPy files, and MATLAB's up to version 7, as named arrays."""

import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from palmlab.core.arrays import Array
from palmlab.core.cube import Cube
from palmlab.core.errors import InputError
from palmlab.storage.checks import reading
from palmlab.storage.formats.matlab import matlab_variables
from palmlab.storage.formats.options import ReadOptions
from palmlab.storage.formats.variables import KIND, Variable, VariableCube, unread


def open_arrays(path: Path, options: ReadOptions) -> Cube:
    """Open the cube in a `.mat`, `.npy` or `.npz` file. Raise `InputError` if it is absent or in doubt."""
    with reading(path, KIND):
        variables = _matlab_variables(path) if path.suffix.lower() == ".mat" else _numpy_variables(path)
        return VariableCube(path, dict(variables), options)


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
