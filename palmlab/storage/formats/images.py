"""A single PNG, BMP, JPEG or Netpbm image as a cube."""

import math
import re
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from palmlab.core.arrays import Array
from palmlab.core.cube import ArrayCube, Cube
from palmlab.core.errors import InputError
from palmlab.core.limits import MAX_BAND_PIXELS, check_cube_size
from palmlab.storage.checks import reading
from palmlab.storage.formats.colours import channels_asked, is_display_table, require_colour, to_grey
from palmlab.storage.formats.options import ReadOptions

_FORMATS = ("BMP", "JPEG", "PNG")
_PNG_DEPTH_AT = 24
_ORIENTATION = 274
_NETPBM = re.compile(rb"P([2356])" + rb"(?:\s|#[^\r\n]*+)++(\d{1,9})" * 3 + rb"\s")


def open_image(path: Path, options: ReadOptions) -> Cube:
    """Return an image as one grey band, or as its channels if `options` gives each a wavelength.

    Raise `InputError` if it is damaged.
    """
    in_colour = len(options.wavelengths_nm) > 1 or bool(options.band_names)
    with reading(path, "a PNG, BMP, JPEG or PGM image"):
        pixels = _decode_netpbm(path) if _is_netpbm(path) else _decode(path, in_colour)
    if pixels.ndim == 3 and (channels := channels_asked(options)):
        require_colour(path, bands := [pixels[..., at] for at in channels])
        return ArrayCube(np.stack(bands), np.array(options.wavelengths_nm))
    if pixels.ndim == 3 and pixels.shape[2] == len(options.wavelengths_nm):  # A band in place of opacity.
        return ArrayCube(np.moveaxis(pixels, 2, 0), np.array(options.wavelengths_nm))
    return ArrayCube((pixels if pixels.ndim == 2 else to_grey(pixels))[None], np.array([np.nan]))


def _decode(path: Path, in_colour: bool) -> Array:
    """(row, column), or (row, column, colour)"""
    try:
        opened = Image.open(path, formats=_FORMATS)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise InputError(f"{path} is over the limit of {MAX_BAND_PIXELS:,} pixels. Crop it first.") from error
    with opened as image:
        check_cube_size(str(path), (1, image.height, image.width), 2)
        if image.format != "PNG":
            image.draft(None if in_colour else "L", None)
            return _upright(image, in_colour)
        if getattr(image, "is_animated", False):
            raise InputError(f"{path} holds more than one image.", "Save each band as a file of its own.")
        image.verify()  # Decoding alone does not test the checksums.
    if (content := path.read_bytes())[_PNG_DEPTH_AT] != 16:
        with Image.open(path, formats=["PNG"]) as image:
            return _upright(image, in_colour)
    from imagecodecs import png_decode  # Pillow cuts 16-bit colour down to 8 bits.

    pixels: Array = png_decode(content)
    with Image.open(path, formats=["PNG"]) as image:
        # Only then: to look for it, Pillow may decode the image again.
        orientation = image.getexif().get(_ORIENTATION) if re.search(rb"eXIf|type exif", content) else 1
    pixels = pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels
    pixels = pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
    return np.ascontiguousarray(pixels[..., 0] if pixels.shape[2:] == (2,) else pixels)


def _upright(image: Image.Image, in_colour: bool) -> Array:
    ImageOps.exif_transpose(image, in_place=True)
    image.info.pop("transparency", None)
    if image.mode == "P":
        palette = np.reshape(image.getpalette() or [], (-1, 3))
        # Optimisers keep a grey image's levels in its palette, so only a tinted ramp is for display.
        if np.ptp(palette, axis=1).any() and is_display_table(palette):
            return np.array(image)
    if not in_colour or image.mode in ("1", "L", "LA"):
        return np.array(image.convert("L"))
    return np.array(image.convert("RGBA" if image.mode == "RGBA" else "RGB"))


def _is_netpbm(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(1) == b"P"


def _decode_netpbm(path: Path) -> Array:
    """Pillow and OpenCV stretch the values where the maximum is not 255 or 65535, as a 12-bit camera's is."""
    content = path.read_bytes()
    if not (header := _NETPBM.match(content)):
        raise ValueError("its header is not that of a PGM or PPM")
    kind, columns, rows, most = map(int, header.groups())
    check_cube_size(str(path), (1, rows, columns), 2)
    shape = (rows, columns) if kind in (2, 5) else (rows, columns, 3)
    dtype, body = np.dtype(">u2" if most > 255 else "u1"), content[header.end() :]
    if kind in (2, 3):
        values = np.array([int(word) for word in re.sub(rb"#.*", b"", body).split()])
    else:
        if (
            header[0].endswith(b"\r")
            and body.startswith(b"\n")
            and len(body) > math.prod(shape) * dtype.itemsize
        ):
            body = body[1:]  # A header written as text on Windows.
        values = np.frombuffer(body, dtype, math.prod(shape))
        if body[values.nbytes :].strip():
            raise InputError(f"{path} holds more than one image.", "Save each band as a file of its own.")
    if values.min() < 0 or values.max() > min(most, 65535):
        raise ValueError(f"its values exceed its stated maximum of {most}")
    return values.reshape(shape).astype(dtype.newbyteorder("="))
