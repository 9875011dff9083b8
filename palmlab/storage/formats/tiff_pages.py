"""The pages of a TIFF, checked before any is decoded."""

import io
import math
import struct
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import TIFF

from palmlab.core.errors import InputError
from palmlab.core.limits import MAX_BANDS
from palmlab.storage.checks import check_block_size

_DESCRIPTION_TAG = 270
_SIZED_BY_PILLOW = ("JPEG", "PNG", "JPEG2000", "WEBP")
_SIZED_BY_DECODING = {22610: "jpegxr", 34934: "jpegxr", 50002: "jpegxl", 52546: "jpegxl", 34887: "lerc"}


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
    description = pages[0].description
    is_lost = _DESCRIPTION_TAG not in pages[0].tags and _DESCRIPTION_TAG in _listed_tags(file, pages[0])
    if is_lost or ("<OME" in description and not file.is_ome):
        raise ValueError("its description is cut off")
    pages = [page for page in pages if not page.is_mask] or pages
    pages = [page for page in pages if not page.is_reduced] or [p for p in pages if p.shape == pages[0].shape]
    for page in pages:
        if _layout(page) != _layout(pages[0]):
            raise InputError(f"The pages of {path} differ in size or type. Export bands that are all alike.")
        _check_page(path, page, file.filehandle.size)
    return pages


def _listed_tags(file: tifffile.TiffFile, page: Any) -> list[int]:
    """The codes of a page's tags, with those that tifffile passed over as broken."""
    form = file.tiff
    file.filehandle.seek(page.offset)
    (count,) = struct.unpack(form.tagnoformat, file.filehandle.read(form.tagnosize))
    entries = struct.iter_unpack(
        f"{file.byteorder}H{form.tagsize - 2}x", file.filehandle.read(count * form.tagsize)
    )
    return [code for (code,) in entries]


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
    if len(parts) < math.prod(page.chunked) and not page.is_contiguous:
        raise ValueError("it lists too few strips or tiles")
    tiles_bytes = math.prod(page.chunks) * math.prod(page.chunked) * page.dtype.itemsize
    check_block_size(path, "tiles", tiles_bytes, page.size * page.dtype.itemsize)


def check_embedded_images(path: Path, page: Any) -> None:
    """Raise `InputError` if a tile is an image, such as a JPEG, that states a far larger size of its own."""
    codec = _SIZED_BY_DECODING.get(page.compression)
    if not (codec or page.compression in TIFF.IMAGE_COMPRESSIONS):
        return
    import imagecodecs
    from PIL import Image

    room = np.empty(4 * math.prod(page.chunks) * page.dtype.itemsize if codec else 0, np.uint8)
    for start, size in zip(page.dataoffsets, page.databytecounts, strict=True):
        page.parent.filehandle.seek(start)
        if not (tile := page.parent.filehandle.read(size)):
            continue
        try:
            if codec:  # These refuse, before they decode, what does not fit the room that they are given.
                getattr(imagecodecs, f"{codec}_decode")(tile, out=room.data)
            else:
                with suppress(OSError), Image.open(io.BytesIO(tile), formats=_SIZED_BY_PILLOW) as image:
                    check_block_size(path, "tiles", image.width * image.height, math.prod(page.chunks))
        except (ValueError, TypeError, Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
            raise InputError(
                f"{path} has a tile over the limit: it is far larger than the file states.", "Save it again."
            ) from error
