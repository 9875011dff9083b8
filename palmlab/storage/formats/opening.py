"""Open any file that holds a cube. Each format's library is loaded only when it is needed."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from palmlab.core.arrays import Array
from palmlab.core.bands import SAME_BAND_NM, describe_bands
from palmlab.core.cube import Cube
from palmlab.core.errors import InputError
from palmlab.core.references import WHOLE
from palmlab.core.words import counted
from palmlab.storage.atomic import disk_errors
from palmlab.storage.formats import suffixes
from palmlab.storage.formats.options import NO_OPTIONS, ReadOptions

_IMAGE_STARTS = {(b"II", b"MM"): ".tif", (b"\x89PNG", b"BM", b"\xff\xd8"): ".png"}


class _GoodBands(Cube):
    def __init__(self, path: Path, cube: Cube) -> None:
        self.path, self._cube = path, cube
        self._kept = kept = [band for band in range(cube.shape[0]) if band not in cube.info.bad_bands]
        if not kept:
            raise InputError(f"{path} marks every band as bad.", "Correct its list of bad bands (bbl).")
        fwhm_nm = tuple(nm for band, nm in enumerate(cube.info.fwhm_nm) if band in kept)
        self.info = replace(cube.info, bad_bands=(), fwhm_nm=fwhm_nm)
        self.shape, self.dtype = (len(kept), *cube.shape[1:]), cube.dtype
        self.wavelengths_nm = cube.wavelengths_nm[kept]
        self.exposures_s = None if cube.exposures_s is None else cube.exposures_s[kept]
        self.references = cube.references and cube.references.select(kept)

    def band(self, index: int, rows: slice = WHOLE, columns: slice = WHOLE) -> Array:
        return self._cube.band(self._kept[index], rows, columns)

    def close(self) -> None:
        self._cube.close()


def open_cube(path: Path, options: ReadOptions = NO_OPTIONS, *, keep_bad_bands: bool = False) -> Cube:
    """Open a cube or an image, to be closed after use. Raise `PalmlabError` if it cannot be read.

    A wavelength that neither the file nor `options` gives is NaN, and so is a missing pixel.
    """
    with disk_errors(path):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a cube or an image in it.")
        if not path.stat().st_size:
            raise InputError(f"{path} is empty. Copy or export it again.")
    cube = _open(path, options)
    try:
        if options.wavelengths_nm:
            _give_wavelengths(path, cube, options)
        return _GoodBands(path, cube) if cube.info.bad_bands and not keep_bad_bands else cube
    except BaseException:
        cube.close()
        raise


def _open(path: Path, options: ReadOptions) -> Cube:
    with disk_errors(path), path.open("rb") as file:
        start, suffix = file.read(516), path.suffix.lower()
    if suffix in suffixes.TIFF + suffixes.IMAGE:  # An image often has another kind's extension.
        suffix = next((kind for magic, kind in _IMAGE_STARTS.items() if start.startswith(magic)), suffix)
    # MATLAB's version 7.3 and netCDF's version 4 are HDF5.
    if suffix in suffixes.HDF5 or (suffix in suffixes.ARRAYS and b"\x89HDF" in (start[:4], start[512:])):
        from palmlab.storage.cube_file import CubeFile, is_own_cube

        if is_own_cube(path):
            return CubeFile(path)
        from palmlab.storage.formats.other_hdf5 import open_other_hdf5

        return open_other_hdf5(path, options)
    if suffix in suffixes.ARRAYS:
        from palmlab.storage.formats.arrays import open_arrays

        return open_arrays(path, options)
    if suffix in suffixes.TIFF:
        from palmlab.storage.formats.tiff import open_tiff

        return open_tiff(path, options)
    if suffix in suffixes.IMAGE:
        from palmlab.storage.formats.images import open_image

        return open_image(path, options)
    from palmlab.storage.formats.envi import open_envi
    from palmlab.storage.formats.scanner import references_beside

    cube = open_envi(path)
    cube.references = references_beside(cube)
    return cube


def _give_wavelengths(path: Path, cube: Cube, options: ReadOptions) -> None:
    given_nm, stated_nm = np.array(options.wavelengths_nm), cube.wavelengths_nm
    if len(options.band_names) > 1 and np.isnan(stated_nm).all():
        raise InputError(
            f"{path} is no colour image, so it has no {options.band_names[0]} channel.",
            "Give it one wavelength for each band that it holds, with no names.",
        )
    if len(given_nm) != cube.shape[0]:
        raise InputError(
            f"{path} holds {counted(cube.shape[0], 'band')}, not {len(given_nm)}.",
            "Give one wavelength for each band, in the file's order.",
        )
    if (np.abs(stated_nm - given_nm) > SAME_BAND_NM).any():
        raise InputError(
            f"{path} states {describe_bands(stated_nm.tolist())}, not {describe_bands(given_nm.tolist())}.",
            "Leave out the wavelengths, or correct the file's own.",
        )
    cube.wavelengths_nm = np.where(np.isnan(stated_nm), given_nm, stated_nm)
