"""OME-TIFF files, plain TIFF stacks and single TIFF images."""

import logging
import math
import struct
import threading
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC, PLANARCONFIG, TIFF

from palmlab.core.arrays import Array
from palmlab.core.cube import Cube, CubeInfo
from palmlab.core.errors import InputError
from palmlab.core.limits import MAX_BANDS
from palmlab.core.references import WHOLE
from palmlab.storage.atomic import replacing, require_free_space
from palmlab.storage.checks import check_layout, checked_finite, checked_wavelengths, reading
from palmlab.storage.formats.images import to_grey
from palmlab.storage.formats.ome import Planes, describe_planes, read_planes, wavelength_in_name

_KIND = "a TIFF image"
_CLASSIC_TIFF_BYTES = 2**32 - 2**25

# tifffile logs a fault and reads on. Here each one that matters is an error, so it need not be printed too.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class TiffCube(Cube):
    """A TIFF's bands. A grey or colour page is one band; otherwise each of its samples is a band."""

    def __init__(self, path: Path, file: tifffile.TiffFile) -> None:
        self.path = path
        self._file = file
        self._pages = _full_pages(path, file)
        first = self._pages[0]
        # tifffile calls any array of 3 or 4 planes RGB, unless told otherwise.
        stacked = first.planarconfig == PLANARCONFIG.SEPARATE and (file.is_shaped or file.is_ome)
        self._colour = first.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) and not stacked
        opacities = 0 if stacked else sum(kind != 0 for kind in first.extrasamples)
        self._bands_a_page = 1 if self._colour else first.samplesperpixel - opacities
        bands = len(self._pages) * self._bands_a_page
        self.shape = (bands, first.imagelength, first.imagewidth)
        self.dtype = np.dtype(np.uint8 if first.dtype == bool else first.dtype.name)
        check_layout(path, (len(self._pages) * first.samplesperpixel, *self.shape[1:]), self.dtype)
        planes = self._planes(colours=first.samplesperpixel // self._bands_a_page)
        self._stored_order = planes.stored_order
        self.wavelengths_nm = checked_wavelengths(path, planes.wavelengths_nm, bands)
        self.exposures_s = np.array(planes.exposures_s) if planes.exposures_s else None
        self.info = planes.info or CubeInfo()
        self._last_page: dict[int, Array] = {}
        self._lock = threading.Lock()

    def band(self, index: int, rows: slice = WHOLE, columns: slice = WHOLE) -> Array:
        page, sample = divmod(self._stored_order[index], self._bands_a_page)
        with self._lock, reading(self.path, _KIND):
            if page not in self._last_page:
                self._last_page = {page: self._decode(self._pages[page])}
            values = self._last_page[page][rows, columns, sample]
        return checked_finite(self.path, index, values.astype(self.dtype))

    def close(self) -> None:
        self._file.close()

    def _planes(self, colours: int) -> Planes:
        bands = self.shape[0]
        if xml := self._file.ome_metadata:
            return read_planes(self.path, xml, bands, colours)
        imagej = self._file.imagej_metadata or {}
        if imagej.get("images", len(self._pages)) != len(self._pages):
            raise ValueError(f"it describes {imagej['images']} images and lists {len(self._pages)}")
        if sum(imagej.get(axis, 1) > 1 for axis in ("channels", "slices", "frames")) > 1:
            raise InputError(f"{self.path} is a hyperstack of several cubes. Export one to a file.")
        stated_shape = self._file.shaped_metadata[0]["shape"] if self._file.shaped_metadata else ()
        if math.prod(stated_shape) > len(self._pages) * self._pages[0].size:
            raise ValueError(f"it describes an array of {stated_shape} and lists {len(self._pages)} pages")
        names = imagej.get("Labels", [])
        names = [names] if isinstance(names, str) else names
        named_nm = [wavelength_in_name(name) for name in names] if len(names) == bands else []
        return Planes(list(range(bands)), named_nm or [math.nan] * bands)

    def _decode(self, page: Any) -> Array:
        """(row, column, sample)"""
        if page.compression in TIFF.DECOMPRESSORS and page.predictor <= 2:
            pixels = page.asarray(squeeze=False, maxworkers=1)
            pixels = np.moveaxis(pixels, 0, -1).reshape(*self.shape[1:], -1)
            if page.photometric == PHOTOMETRIC.PALETTE and not self._file.is_imagej:  # ImageJ's only tints.
                palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
                pixels = to_grey(palette)[pixels]
            elif page.photometric == PHOTOMETRIC.MINISWHITE and not self._file.is_imagej:
                pixels = ~pixels
        else:
            pixels = self._decode_with_opencv(page)
        return to_grey(pixels)[..., None] if self._colour else pixels

    def _decode_with_opencv(self, page: Any) -> Array:
        """tifffile alone has no LZW or JPEG decoder."""
        import cv2

        flags = cv2.IMREAD_ANYDEPTH | (cv2.IMREAD_COLOR if self._colour else cv2.IMREAD_GRAYSCALE)
        decoded, images = cv2.imdecodemulti(self._content, flags, None, (page.index, page.index + 1))
        if not decoded or self._bands_a_page > 1 or images[0].shape[:2] != self.shape[1:]:
            raise InputError(
                f"{self.path} is damaged, or its compression cannot be read. Export it with none, or deflate."
            )
        return images[0].reshape(*self.shape[1:], -1)[..., ::-1]

    @cached_property
    def _content(self) -> Array:
        return np.fromfile(self.path, np.uint8)  # OpenCV cannot open every path on Windows.


def open_tiff(path: Path) -> Cube:
    """Open a TIFF as a cube. Raise `InputError` if it is damaged, or holds anything but one cube."""
    with reading(path, _KIND):
        file = tifffile.TiffFile(path)
        try:
            return TiffCube(path, file)
        except BaseException:
            file.close()
            raise


def save_ome_tiff(path: Path, cube: Cube) -> list[Path]:
    """Write an uncompressed OME-TIFF, and return its path. Raise `InputError` for 64-bit integers."""
    dtype = np.dtype(np.float32 if cube.dtype == np.float16 else cube.dtype.name)
    if dtype.kind != "f" and dtype.itemsize > 4:
        raise InputError(f"{path} cannot be written: OME-TIFF has no 64-bit integers. Use .hdr or .h5.")
    size_bytes = math.prod(cube.shape) * dtype.itemsize
    require_free_space(path.parent, size_bytes)
    bands = (checked_finite(path, index, cube.band(index)).astype(dtype) for index in range(cube.shape[0]))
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


def _full_pages(path: Path, file: tifffile.TiffFile) -> list[Any]:
    """The pages that are no thumbnails, having checked that all of them are there and alike."""
    pages: list[Any] = []
    for count, page in enumerate(file.pages, 1):
        if count > MAX_BANDS:
            raise InputError(f"{path} is over the limit of {MAX_BANDS} pages. Export fewer bands.")
        if not ((full := page.aspage()).is_reduced and pages):
            pages.append(full)
    file.filehandle.seek(file.pages.next_page_offset or 0)
    if not pages or file.filehandle.read(file.tiff.offsetsize) != bytes(file.tiff.offsetsize):
        raise ValueError("its list of pages breaks off")
    # An OME description comes last in the file. Without it, wavelengths and marks would be lost unseen.
    file.filehandle.seek(pages[0].offset)
    (tag_count,) = struct.unpack(file.tiff.tagnoformat, file.filehandle.read(file.tiff.tagnosize))
    description = pages[0].description
    if (not description and len(pages[0].tags) < tag_count) or ("<OME" in description and not file.is_ome):
        raise ValueError("its description is cut off")
    for page in pages:
        if (page.shape, page.dtype) != (pages[0].shape, pages[0].dtype):
            raise InputError(f"The pages of {path} differ in size or type. Export bands that are all alike.")
        if page.tags.valueof("Orientation", 1) > 1:  # Programs disagree on it, and it can swap the hands.
            raise InputError(f"{path} is turned or mirrored by an orientation tag. Save it upright.")
        parts = zip(page.dataoffsets, page.databytecounts, strict=True)
        if not all(start and size and start + size <= file.filehandle.size for start, size in parts):
            raise ValueError("some of its pixels are missing")
    return pages
