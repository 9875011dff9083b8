"""NumPy files, and MATLAB's up to version 7, as named arrays."""

import zipfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from palmlab.core.arrays import Array
from palmlab.core.cube import Cube
from palmlab.core.errors import InputError
from palmlab.storage.checks import reading
from palmlab.storage.formats.options import ReadOptions
from palmlab.storage.formats.variables import KIND, Variable, VariableCube, in_memory

_MATLAB_NUMBERS = ("double", "single", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)))


def open_arrays(path: Path, options: ReadOptions) -> Cube:
    """Open the cube in a `.mat`, `.npy` or `.npz` file. Raise `InputError` if it is absent or in doubt."""
    with reading(path, KIND):
        variables = _matlab_variables(path) if path.suffix.lower() == ".mat" else _numpy_variables(path)
        return VariableCube(path, dict(variables), options)


def _unread(shape: tuple[int, ...], dtype: np.dtype[Any], load: Callable[[], Array]) -> Variable:
    load = cache(load)
    return Variable(shape, dtype, lambda index: load()[index])


def _numpy_variables(path: Path) -> Iterator[tuple[str, Variable]]:
    def member(name: str) -> Array:
        with np.load(path) as archive:
            return np.asarray(archive[name])

    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            yield path.stem, _unread(*_numpy_header(file), partial(np.load, path))
        return
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as stored:
                yield name.removesuffix(".npy"), _unread(*_numpy_header(stored), partial(member, name))


def _numpy_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    npy = np.lib.format
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def _matlab_variables(path: Path) -> Iterator[tuple[str, Variable]]:
    from scipy.io import loadmat, whosmat

    def load(name: str) -> Any:
        return loadmat(path, variable_names=[name])[name]

    def numbers(name: str, dtype: np.dtype[Any]) -> Array:
        # A file may hold whole doubles as integers.
        values = load(name)
        if values.dtype.kind == "c":
            raise InputError(f"{path} holds complex values.", "Export it with integers or real numbers.")
        return np.asarray(values, dtype)

    for name, shape, kind in whosmat(path):
        if kind in _MATLAB_NUMBERS:
            yield name, _unread(shape, np.dtype(kind), partial(numbers, name, np.dtype(kind)))
        elif kind in ("struct", "cell"):
            yield from _matlab_members(name, load(name))


def _matlab_members(name: str, value: Any) -> Iterator[tuple[str, Variable]]:
    """A struct's fields and a cell array's cells, which are numbered from 1."""
    if not isinstance(value, np.ndarray):
        return
    if not value.dtype.hasobject:
        yield name, in_memory(value)
        return
    for number, item in enumerate(value.ravel("F"), 1):
        numbered = name if value.size == 1 else f"{name}/{number}"
        for member in value.dtype.names or ():
            yield from _matlab_members(f"{numbered}/{member}", item[member])
        if not value.dtype.names:
            yield from _matlab_members(numbered, item)
