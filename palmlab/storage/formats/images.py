"""A single PNG, BMP or JPEG image as a cube of one band."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from palmlab.core.arrays import Array
from palmlab.core.cube import ArrayCube, Cube
from palmlab.core.errors import InputError
from palmlab.core.limits import MAX_BAND_PIXELS, check_cube_size
from palmlab.storage.checks import reading

_FORMATS = ("BMP", "JPEG", "PNG")
_LUMA = np.array([0.299, 0.587, 0.114])  # ITU-R BT.601, as in JPEG, OpenCV and Pillow.
_PNG_DEPTH_AT = 24


def open_image(path: Path) -> Cube:
    """Return an image as one grey band of unknown wavelength. Raise `InputError` if it is damaged."""
    with reading(path, "a PNG, BMP or JPEG image"):
        return ArrayCube(_decode(path)[None], np.array([np.nan]))


def to_grey(rgb: Array) -> Array:
    """Turn (row, column, colour) into (row, column) of the same type. A fourth colour is ignored."""
    grey: Array = rgb[..., :3] @ _LUMA
    return (grey if rgb.dtype.kind == "f" else grey.round()).astype(rgb.dtype)


def _decode(path: Path) -> Array:
    # Pillow rather than OpenCV: it gives the size before decoding, and refuses a truncated JPEG.
    try:
        opened = Image.open(path, formats=_FORMATS)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise InputError(f"{path} is over the limit of {MAX_BAND_PIXELS:,} pixels. Crop it first.") from error
    with opened as image:
        check_cube_size(str(path), (1, image.height, image.width), 2)
        if image.format == "PNG":
            image.verify()  # Decoding alone does not test the checksums.
            return _decode_png(path.read_bytes())
        image.draft("L", None)
        return _upright_grey(image)


def _decode_png(content: bytes) -> Array:
    if content[_PNG_DEPTH_AT] != 16:
        return _upright_grey(Image.open(io.BytesIO(content), formats=["PNG"]))
    import cv2  # Pillow cuts 16-bit colour down to 8 bits.

    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if pixels is None:
        raise ValueError("its pixels cannot be decoded")
    return pixels if pixels.ndim == 2 else to_grey(pixels[..., 2::-1])


def _upright_grey(image: Image.Image) -> Array:
    ImageOps.exif_transpose(image, in_place=True)
    image.info.pop("transparency", None)
    return np.array(image.convert("L"))
