"""The HDF5 file of one cube: written once, verified, and never changed. docs/formats.md gives the layout."""

import json
import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import h5py
import numpy as np
from h5py import h5f
from isal.isal_zlib import crc32

from palmlab.core.arrays import Array, Floats
from palmlab.core.cube import Cube, CubeInfo
from palmlab.core.errors import InputError, StorageError
from palmlab.core.light import Light
from palmlab.core.limits import check_version
from palmlab.core.references import WHOLE, References
from palmlab.storage import hdf5
from palmlab.storage.atomic import replacing, sha256_of
from palmlab.storage.checks import (
    check_layout,
    check_references,
    checked_per_band,
    checked_wavelengths,
    reading,
)
from palmlab.storage.chunks import create_stack, open_stack
from palmlab.storage.description import RecordedCube, info_from_json, info_to_json
from palmlab.storage.reference_stacks import read_stacks, read_whole, write_images, write_stacks
from palmlab.storage.spans import span

CUBE_FORMAT_VERSION = 2
_KIND = "an HDF5 cube"


class CubeFile(RecordedCube):
    """A cube that palmlab wrote. Threads may share one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path, _KIND):
            self._file = h5f.open(os.fsencode(path), h5f.ACC_RDONLY)
            try:
                self._describe()
            except BaseException:
                self.close()
                raise

    def band(self, index: int, rows: slice = WHOLE, columns: slice = WHOLE) -> Array:
        index = range(self.shape[0])[index]
        down, row_step = span(rows, self.shape[1])
        across, column_step = span(columns, self.shape[2])
        with reading(self.path, _KIND):
            if self._stack:
                values = self._stack.read(index, down, across)
            else:
                values = h5py.Dataset(self._dataset)[
                    index, down.start : down.stop, across.start : across.stop
                ]
                values = values.astype(self.dtype, copy=False)
        return values[::row_step, ::column_step]

    def close(self) -> None:
        if self._file.valid:
            h5py.File(self._file).close()

    def _describe(self) -> None:
        self._names = hdf5.own_names(self.path, self._file)
        self.info = _read_info(self.path, self._file)
        self._dataset, settings = hdf5.open_dataset(self.path, self._file, "cube")
        self.shape = self._dataset.shape
        self.dtype = self._dataset.dtype.newbyteorder("=")
        bands = self.shape[0]
        check_layout(self.path, (max(bands, 1), *self.shape[1:]), self.dtype)
        self._stack = open_stack(self._dataset, settings)
        if not self._stack:
            hdf5.check_filters(self.path, self._dataset, settings)
        self.wavelengths_nm = checked_wavelengths(self.path, self._array("wavelength_nm"), bands)
        self.exposures_s = self._per_band("exposure_s")
        self.times_s = self._per_band("time_s")
        self.temperatures_c = tuple(json.loads(hdf5.read_attribute(self._file, "temperatures_c") or "[]"))
        self.references = self._references() if "reference_dark" in self._names else None
        self.light = self._stored_light() if "light" in self._names else None

    def _array(self, name: str) -> Array:
        return read_whole(self.path, self._file, name)

    def _per_band(self, name: str) -> Floats | None:
        if name not in self._names:
            return None
        return checked_per_band(self.path, name, self._array(name), self.shape[0])

    def _references(self) -> References:
        dark, white, bad_pixels = map(self._array, ("reference_dark", "reference_white", "bad_pixels"))
        bin_px = int(hdf5.read_attribute(self._file, "reference_bin_px"))
        references = References(dark, white, bin_px, bad_pixels, **read_stacks(self.path, self._file))
        check_references(self.path, references, self.shape)
        return references

    def _stored_light(self) -> Light:
        levels, errors = self._array("light").reshape(self.shape[0], 2).T
        return Light(levels, errors, np.asarray_chkfinite(self._array("light_tilt")).reshape(2))


def is_own_cube(path: Path) -> bool:
    """Tell whether palmlab wrote an HDF5 file. Raise `InputError` if it is damaged."""
    with reading(path, _KIND), closing(h5f.open(os.fsencode(path), h5f.ACC_RDONLY)) as file:
        return bool(h5py.h5a.exists(file, b"palmlab_info"))


def write_cube(path: Path, cube: Cube) -> str:
    """Write, sync, read back, compare and rename a cube's file, and return its SHA-256.

    Raise `InputError` for values that cannot be stored, and `StorageError` if the disk fails.
    """
    with replacing(path) as temporary:
        band_crcs = write_unverified(temporary, cube, getattr(cube, "path", path))
        _verify(path, temporary, cube, band_crcs)
        return sha256_of(temporary)


def write_unverified(path: Path, cube: Cube, source: Path) -> list[int]:
    """Write a cube with no read-back, and return each band's CRC. Bad values are blamed on `source`."""
    dtype = cube.dtype.newbyteorder("=")
    check_layout(source, (max(cube.shape[0], 1), *cube.shape[1:]), dtype)
    wavelengths_nm = checked_wavelengths(source, cube.wavelengths_nm, cube.shape[0])
    if cube.exposures_s is not None:
        checked_per_band(source, "exposure", cube.exposures_s, cube.shape[0])
    if cube.references:
        check_references(source, cube.references, cube.shape)
    band_crcs = []
    with hdf5.creating(path) as (file, disk):
        _write_description(file, cube)
        hdf5.write_array(file, "wavelength_nm", wavelengths_nm)

        def bands() -> Iterator[Array]:
            for index in range(cube.shape[0]):
                disk.check()
                values = np.ascontiguousarray(cube.band(index), dtype)
                band_crcs.append(crc32(values.data))
                yield values

        create_stack(file, "cube", cube.shape, dtype).write_all(bands())
    return band_crcs


def _read_info(path: Path, file: h5f.FileID) -> CubeInfo:
    version = hdf5.read_attribute(file, "format_version")
    described = hdf5.read_attribute(file, "palmlab_info")
    if described is None:
        raise ValueError("it has no description")
    check_version(path, version, CUBE_FORMAT_VERSION)
    return info_from_json(described)


def _write_description(file: h5f.FileID, cube: Cube) -> None:
    # A cube with nothing that format 2 added stays readable by the first release.
    newer = cube.references and cube.references.stacks
    hdf5.write_attribute(file, "format_version", CUBE_FORMAT_VERSION if newer else 1)
    hdf5.write_attribute(file, "palmlab_info", info_to_json(cube.info))
    hdf5.write_attribute(file, "simulated", cube.info.simulated)
    hdf5.write_attribute(file, "complete", cube.info.complete)
    if cube.exposures_s is not None:
        hdf5.write_array(file, "exposure_s", np.asarray(cube.exposures_s, np.float64))
    if isinstance(cube, RecordedCube) and cube.times_s is not None:
        hdf5.write_array(file, "time_s", cube.times_s)
        hdf5.write_attribute(file, "temperatures_c", json.dumps(cube.temperatures_c))
    if references := cube.references:
        hdf5.write_attribute(file, "reference_bin_px", int(references.bin_px))
        hdf5.write_array(file, "bad_pixels", np.asarray(references.bad_pixels, np.int32).reshape(-1, 2))
        for name, images in (("reference_dark", references.dark), ("reference_white", references.white)):
            write_images(file, name, images)
        write_stacks(file, references)
        if light := cube.light:
            hdf5.write_array(file, "light", np.column_stack([light.levels, light.errors]))
            hdf5.write_array(file, "light_tilt", light.tilt)


def _verify(path: Path, temporary: Path, cube: Cube, band_crcs: list[int]) -> None:
    unlike = f"{path} did not read back as it was written, and was not kept"
    try:
        with CubeFile(temporary) as stored:
            same = (
                info_to_json(stored.info) == info_to_json(cube.info)
                and all(
                    np.array_equal(read, written, equal_nan=True)
                    for read, written in zip(_side_arrays(stored), _side_arrays(cube), strict=True)
                )
                and [crc32(stored.band(index).data) for index in range(stored.shape[0])] == band_crcs
            )
    except InputError as error:
        raise StorageError(
            f"{unlike}: {error.__cause__ or error}. Check the disk, then try again."
        ) from error
    if not same:
        raise StorageError(f"{unlike}. Check the disk, then try again.")


def _side_arrays(cube: Cube) -> list[Array]:
    arrays = [cube.wavelengths_nm, np.empty(0) if cube.exposures_s is None else cube.exposures_s]
    if references := cube.references:
        arrays += [references.dark, references.white]
        arrays += [part for stack in references.stacks.values() for part in (stack.weights, stack.images)]
    return arrays
