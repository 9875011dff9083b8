"""Colour in an image file: its grey, its channels as bands, its opacity and its colour table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from palmlab.core.arrays import Array
from palmlab.core.errors import InputError
from palmlab.storage.formats.options import ReadOptions

COLOURS = ("red", "green", "blue")

_RANGES_NM = {"red": (580, 750), "green": (501, 580), "blue": (380, 501)}
_LUMA = np.array([0.299, 0.587, 0.114])  # ITU-R BT.601, as in JPEG, OpenCV and Pillow.
_LARGEST_RAMP_STEP = 24  # Of 255. ImageJ's "Fire" rises by up to 8.


def to_grey(rgb: Array) -> Array:
    """Turn (row, column, colour) into (row, column) of the same type. A fourth colour is ignored."""
    grey: Array = rgb[..., :3] @ _LUMA
    return (grey if rgb.dtype.kind == "f" else grey.round()).astype(rgb.dtype)


def from_ycbcr(pixels: Array) -> Array:
    """Turn unsigned luma and chroma, on the last axis, into red, green and blue."""
    most = np.iinfo(pixels.dtype).max
    centred = pixels[..., :3] - np.array([0, 1, 1]) * (most + 1) / 2
    rgb: Array = centred @ np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]])
    return rgb.round().clip(0, most).astype(pixels.dtype)


def parse_colour(text: str) -> str:
    """Return `red`, `green` or `blue`. Raise `InputError` for any other name."""
    for colour in COLOURS:
        if text.casefold() in (colour, colour[0]):
            return colour
    raise InputError(f"{text[:80]!r} is no channel of a colour image.", "Write red, green or blue.")


def colours_at(wavelengths_nm: tuple[float, ...]) -> tuple[str, ...]:
    """Return each wavelength's colour, or nothing unless each has a colour of its own."""
    colours = [name for nm in wavelengths_nm for name, (low, high) in _RANGES_NM.items() if low <= nm < high]
    return tuple(colours) if len(set(colours)) == len(wavelengths_nm) else ()


def channels_asked(options: ReadOptions) -> list[int]:
    """Return the channel for each wavelength given, or nothing if a colour image is to be grey."""
    names = options.band_names
    if not names and len(options.wavelengths_nm) == len(COLOURS):
        names = colours_at(options.wavelengths_nm) or COLOURS
    return [COLOURS.index(parse_colour(name)) for name in names]


def require_colour(path: Path, channels: Sequence[Array]) -> None:
    """Raise `InputError` if the channels that are to be several bands are all the same."""
    if len(channels) > 1 and all(np.array_equal(channels[0], other) for other in channels[1:]):
        raise InputError(f"{path} is grey, so it holds one band.", "Give it one wavelength.")


def is_opacity(plane: Array, opaque: float) -> bool:
    """Tell a true opacity from a band that is marked as one, as GDAL and tifffile mark a fourth band."""
    return bool(np.mean((plane == 0) | (plane == opaque)) > 0.9 or (plane == plane.flat[0]).all())


def is_display_table(palette: Array) -> bool:
    """Tell a ramp that only tints the values from a palette that holds them, as (entry, 8-bit colour)."""
    steps = np.abs(np.diff(palette[1:-1].astype(int), axis=0))  # The ends may mark saturation.
    is_padded = len(palette) < 256 or (not palette[-4:].any() and palette[0].any())
    return not is_padded and bool(steps.max() <= _LARGEST_RAMP_STEP)
