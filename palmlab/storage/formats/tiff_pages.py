"""The pages of a TIFF, checked before any is decoded."""

import math
import struct
from pathlib import Path
from typing import Any

import tifffile
from tifffile import TIFF

from palmlab.core.errors import InputError
from palmlab.core.limits import MAX_BANDS
from palmlab.storage.checks import check_block_size


def full_pages(path: Path, file: tifffile.TiffFile) -> list[Any]:
    """Return the pages that are no thumbnails or masks.

    Raise `InputError` if they cannot be one cube, and `ValueError` if a part is missing.
    """
    pages: list[Any] = []
    for count, page in enumerate(file.pages, 1):
        if count > 2 * MAX_BANDS:
            raise InputError(f"{path} is over the limit of {MAX_BANDS} pages. Export fewer bands.")
        pages.append(page.aspage())
    file.filehandle.seek(file.pages.next_page_offset or 0)
    if not pages or file.filehandle.read(file.tiff.offsetsize) != bytes(file.tiff.offsetsize):
        raise ValueError("its list of pages breaks off")
    # An OME description comes last in the file. Without it, wavelengths and marks would be lost unseen.
    file.filehandle.seek(pages[0].offset)
    (tag_count,) = struct.unpack(file.tiff.tagnoformat, file.filehandle.read(file.tiff.tagnosize))
    description = pages[0].description
    if (not description and len(pages[0].tags) < tag_count) or ("<OME" in description and not file.is_ome):
        raise ValueError("its description is cut off")
    pages = [page for page in pages if not page.is_mask] or pages
    pages = [page for page in pages if not page.is_reduced] or [p for p in pages if p.shape == pages[0].shape]
    for page in pages:
        if _layout(page) != _layout(pages[0]):
            raise InputError(f"The pages of {path} differ in size or type. Export bands that are all alike.")
        _check_page(path, page, file.filehandle.size)
    return pages


def _layout(page: Any) -> tuple[object, ...]:
    return page.imagedepth, page.imagelength, page.imagewidth, page.samplesperpixel, page.dtype


def _check_page(path: Path, page: Any, file_bytes: int) -> None:
    if page.tags.valueof("Orientation", 1) > 1:  # Programs disagree on it, and it can swap the hands.
        raise InputError(f"{path} is turned or mirrored by an orientation tag. Save it upright.")
    if page.dtype is None or page.compression not in TIFF.DECOMPRESSORS:
        raise InputError(
            f"{path} has a compression or a type of value that palmlab cannot read.",
            "Export it with LZW, deflate or no compression.",
        )
    parts = list(zip(page.dataoffsets, page.databytecounts, strict=True))
    stored = [(start, size) for start, size in parts if start or size]  # A blank tile may be left out.
    if not stored or not all(start and size and start + size <= file_bytes for start, size in stored):
        raise ValueError("some of its pixels are missing")
    if len(parts) < math.prod(page.chunked):
        raise ValueError("it lists too few strips or tiles")
    tiles_bytes = math.prod(page.chunks) * math.prod(page.chunked) * page.dtype.itemsize
    check_block_size(path, "tiles", tiles_bytes, page.size * page.dtype.itemsize)
