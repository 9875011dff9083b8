"""OME-TIFF files, plain TIFF stacks and single TIFF images."""

import logging
import math
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC, PLANARCONFIG

from palmlab.core.arrays import Array
from palmlab.core.cube import Cube, CubeInfo
from palmlab.core.errors import InputError
from palmlab.core.references import WHOLE
from palmlab.storage.atomic import replacing, require_free_space
from palmlab.storage.checks import check_layout, checked_wavelengths, reading
from palmlab.storage.formats import colours
from palmlab.storage.formats.ome import Planes, describe_planes, read_planes
from palmlab.storage.formats.options import AXES, ReadOptions, axes_named
from palmlab.storage.formats.tiff_metadata import (
    array_description,
    stated_pages,
    stated_scaling,
    stated_wavelengths,
)
from palmlab.storage.formats.tiff_pages import check_embedded_images, full_pages
from palmlab.storage.formats.variables import Variable, VariableCube, in_memory

_KIND = "a TIFF image"
_COLOURED = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
_JPEG = (6, 7, 33003, 33005, 33007, 34892)  # Their decoders return RGB.
_CLASSIC_TIFF_BYTES = 2**32 - 2**25

# tifffile logs a fault and reads on. Here each one that matters is an error, so it need not be printed too.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class TiffCube(Cube):
    """A TIFF's bands. A photograph's colours make one grey band; any other sample of a page is a band."""

    def __init__(self, path: Path, file: tifffile.TiffFile, options: ReadOptions) -> None:
        self.path, self._file = path, file
        self._pages = full_pages(path, file)
        self._first = first = self._pages[0]
        self._last_page: dict[int, Array] = {}
        self._lock = threading.Lock()
        self._stored_dtype = np.dtype(np.uint8 if first.dtype == bool else first.dtype.name)
        planes = self._count_pages() * first.imagedepth
        size = (first.imagelength, first.imagewidth)
        check_layout(path, (planes * first.samplesperpixel, *size), self._stored_dtype)
        self._samples = self._choose_samples(planes, options)  # None stands for the grey of the first three.
        bands = planes * len(self._samples)
        self.shape = (bands, *size)
        self._scaling = stated_scaling(file, first, first.samplesperpixel)
        self.dtype = self._scaling.dtype(self._stored_dtype)
        described = self._describe(planes, options)
        self._stored_order = described.stored_order
        self.wavelengths_nm = checked_wavelengths(path, described.wavelengths_nm, bands)
        self.exposures_s = np.array(described.exposures_s) if described.exposures_s else None
        self.info = described.info or CubeInfo()

    def band(self, index: int, rows: slice = WHOLE, columns: slice = WHOLE) -> Array:
        plane, place = divmod(self._stored_order[index], len(self._samples))
        with self._lock, reading(self.path, _KIND):
            pixels, sample = self._plane(plane)[rows, columns], self._samples[place]
            stored = colours.to_grey(pixels) if sample is None else pixels[..., sample]
            return self._scaling.apply(stored.astype(self._stored_dtype, copy=False), sample or 0)

    def close(self) -> None:
        self._file.close()

    def _count_pages(self) -> int:
        """ImageJ lists only the first page of a stack of over 4 GB, and the others follow it."""
        first, listed = self._first, len(self._pages)
        stated = stated_pages(self.path, self._file, first) or listed
        if stated <= listed:
            return listed
        end = first.dataoffsets[0] + stated * first.nbytes
        if listed > 1 or not first.is_final or end > self._file.filehandle.size:
            raise ValueError(f"it describes {stated} images and holds fewer")
        return stated

    def _choose_samples(self, planes: int, options: ReadOptions) -> Sequence[int | None]:
        first, file = self._first, self._file
        every = list(range(first.samplesperpixel))
        is_rgb = first.photometric in _COLOURED and len(every) >= 3
        # tifffile calls any array of 3 or 4 planes RGB, unless told otherwise.
        is_array = first.planarconfig == PLANARCONFIG.SEPARATE and (file.is_shaped or file.is_ome)
        if len(every) == 1 or not np.isnan(stated_wavelengths(file, self._pages, planes * len(every))).all():
            return every
        is_photograph = is_rgb and planes == 1 and (options.band_names or not is_array)
        if is_photograph and (channels := colours.channels_asked(options)):
            colours.require_colour(self.path, [self._plane(0)[..., at] for at in channels])
            return channels
        if is_array or len(options.wavelengths_nm) == planes * len(every):
            return every
        opaque = 1 if self._stored_dtype.kind == "f" else 2 ** int(np.max(first.bitspersample)) - 1
        opacities = [
            sample
            for sample, kind in zip(every[::-1], first.extrasamples[::-1], strict=False)
            if kind and colours.is_opacity(self._plane(0)[..., sample], opaque)
        ]
        kept = [sample for sample in every if sample not in opacities]
        return [None] if is_rgb and len(kept) == 3 else kept

    def _describe(self, planes: int, options: ReadOptions) -> Planes:
        bands = self.shape[0]
        described = Planes(list(range(bands)), [math.nan] * bands)
        if options.band_names and planes == 1 and self._first.photometric in _COLOURED:
            return replace(described, wavelengths_nm=list(options.wavelengths_nm))
        if xml := self._file.ome_metadata:
            described = read_planes(self.path, xml, planes, self._first.samplesperpixel, len(self._samples))
        if np.isnan(described.wavelengths_nm).all():
            listed_nm = stated_wavelengths(self._file, self._pages, bands)
            return replace(described, wavelengths_nm=[listed_nm[at] for at in described.stored_order])
        return described

    def _plane(self, index: int) -> Array:
        """(row, column, sample)"""
        page, depth = divmod(index, self._first.imagedepth)
        if page not in self._last_page:
            self._last_page = {}
            self._last_page = {page: self._decode(page)}
        return np.asarray(self._last_page[page][depth])

    def _decode(self, index: int) -> Array:
        """(depth, row, column, sample)"""
        page, file = self._pages[min(index, len(self._pages) - 1)], self._file
        if index < len(self._pages):
            check_embedded_images(self.path, page)
            pixels = page.asarray(squeeze=False, maxworkers=1)
        else:
            file.filehandle.seek(page.dataoffsets[0] + index * page.nbytes)
            pixels = file.filehandle.read_array(file.byteorder + page.dtype.char, page.size)
        pixels = np.moveaxis(pixels.reshape(page.shaped), 0, -1).reshape(*page.shaped[1:4], -1)
        pixels = pixels.view(np.uint8) if pixels.dtype == bool else pixels
        if file.is_imagej:  # It writes an inverted or tinted display in these tags.
            return np.asarray(pixels)
        if page.photometric == PHOTOMETRIC.PALETTE and not (file.is_shaped or file.is_ome):
            palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
            if page.bitspersample <= 8 and not colours.is_display_table(palette):
                pixels[..., 0] = colours.to_grey(palette)[pixels[..., 0]]
        elif page.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind != "f":
            pixels[..., 0] ^= 2**page.bitspersample - 1 if pixels.dtype.kind == "u" else -1
        elif page.photometric == PHOTOMETRIC.YCBCR and page.compression not in _JPEG:
            pixels[..., :3] = colours.from_ycbcr(pixels)
        return np.asarray(pixels)


def open_tiff(path: Path, options: ReadOptions) -> Cube:
    """Open a TIFF as a cube. Raise `InputError` if it is damaged, or holds anything but one cube."""
    with reading(path, _KIND):
        file = tifffile.TiffFile(path)
        try:
            cube = TiffCube(path, file, options)
            return _as_array(cube, file, options) or cube
        except BaseException:
            file.close()
            raise


def _as_array(cube: TiffCube, file: tifffile.TiffFile, options: ReadOptions) -> Cube | None:
    """tifffile writes an array of (row, column, band) with a row in each page."""
    described = array_description(file.pages.first)
    if tuple(described.get("shape", ())) != cube.shape and not options.axes:
        return None
    letters = described.get("axes", "")
    axes = options.axes or axes_named([axis if axis in "YX" else "band" for axis in letters])
    lists = (stated_wavelengths(file, [file.pages.first], length) for length in cube.shape)
    stated_nm = next((listed for listed in lists if not np.isnan(listed).all()), [])
    bands = len(options.wavelengths_nm or stated_nm)
    if axes == AXES or not (axes or (bands != cube.shape[0] and bands in cube.shape)):
        return None
    variable = Variable(cube.shape, cube.dtype, lambda index: cube.array()[index], axes=axes)
    variables = {"cube": variable, "wavelengths": in_memory(np.array(stated_nm))}
    return VariableCube(cube.path, variables, options, cube.close)


def save_ome_tiff(path: Path, cube: Cube) -> list[Path]:
    """Write an uncompressed OME-TIFF, and return its path. Raise `InputError` for 64-bit integers."""
    dtype = np.dtype(np.float32 if cube.dtype == np.float16 else cube.dtype.name)
    if dtype.kind != "f" and dtype.itemsize > 4:
        raise InputError(f"{path} cannot be written: OME-TIFF has no 64-bit integers. Use .hdr or .h5.")
    size_bytes = math.prod(cube.shape) * dtype.itemsize
    require_free_space(path.parent, size_bytes)
    bands = (cube.band(index).astype(dtype) for index in range(cube.shape[0]))
    with (
        replacing(path) as temporary,
        tifffile.TiffWriter(temporary, bigtiff=size_bytes > _CLASSIC_TIFF_BYTES, ome=True) as writer,
    ):
        writer.write(
            (band.tobytes() for band in bands),
            shape=cube.shape,
            dtype=dtype,
            photometric="minisblack",
            metadata=describe_planes(cube),
        )
    return [path]
