"""Pictures and spectra of any cube, ready for a screen. Nothing here changes a study."""

import math
import threading
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from palmlab.analysis.pixel_references import with_pixel_references
from palmlab.core.arrays import Array, Floats
from palmlab.core.cube import Cube
from palmlab.core.errors import Cancelled, InputError
from palmlab.core.references import WHOLE
from palmlab.recognition.roi.extract import Extraction
from palmlab.recognition.roi.placement import Placement
from palmlab.recognition.roi.resample import cut_nearest
from palmlab.storage.formats.opening import open_cube

Pixel = tuple[int, int]  # Row and column.
Levels = tuple[float, float]  # The values shown as black and as white.
GAMMA = 1 / 2.2
_TO_SCREEN = np.rint(255 * (np.arange(256) / 255) ** GAMMA).astype(np.uint8)
_LARGEST_PX = 2048
_SHEET_PX = 1200
_MOST_TILES = 100
_SPECTRUM_REACH_PX = 2
# Red, green and blue as Gaussians: a likeness, not colorimetry.
_PRIMARIES_NM = np.array([610.0, 545.0, 460.0])
_PRIMARY_SIGMA_NM = 28.0
_PRIMARY_REACH_NM = 45.0
_MOST_COLOUR_BANDS = 16
_FALSE_COLOUR_NM = (960, 760, 560)


@dataclass(frozen=True, eq=False)
class Rendering:
    """An image for the screen, with its caption."""

    pixels: Array  # 8-bit grey or RGB.
    shape: tuple[int, int]  # Of the image that they stand for, which may be larger.
    caption: str
    tiles: Array | None = None  # Of a contact sheet: the band in each row and column, or -1.
    levels: Levels | None = None  # Of a grey one.


class BrowsedCube(Cube):
    """Any file that palmlab reads. Threads may share it, and a read after `close` is cancelled."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._cube = cube = with_pixel_references(open_cube(path), path)
        self._lock, self._closed = threading.Lock(), False
        self.info, self.shape, self.dtype = cube.info, cube.shape, cube.dtype
        self.wavelengths_nm, self.exposures_s = cube.wavelengths_nm, cube.exposures_s
        self.references, self.light = cube.references, cube.light

    def band(self, index: int, rows: slice = WHOLE, columns: slice = WHOLE) -> Array:
        with self._lock:
            if self._closed:
                raise Cancelled
            return self._cube.band(index, rows, columns)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._cube.close()

    @property
    def has_wavelengths(self) -> bool:
        return bool((self.wavelengths_nm > 0).all())

    def band_name(self, index: int) -> str:
        """Name a band by its wavelength, or by its number if the cube states none."""
        return f"{self.wavelengths_nm[index]:g} nm" if self.has_wavelengths else f"band {index + 1}"

    def unit(self, reflectance: bool) -> str:
        """Name what `values` returns."""
        if self.info.values == "reflectance" or (reflectance and self.references):
            return "Reflectance"
        return "Counts" if self.dtype.kind in "iu" else "Value"

    def values(self, index: int, reflectance: bool, rows: slice = WHOLE, columns: slice = WHOLE) -> Array:
        """Read a band as reflectance or as stored."""
        return self.corrected(index, rows, columns) if reflectance else self.band(index, rows, columns)


def band_view(cube: BrowsedCube, index: int, reflectance: bool, levels: Levels | None = None) -> Rendering:
    """Show one band in grey."""
    values = _shrunk(cube.values(index, reflectance), _LARGEST_PX)
    levels = levels or _levels(cube, values, reflectance)
    return Rendering(_on_screen(cube, values, levels), cube.shape[1:], cube.band_name(index), levels=levels)


def roi_view(
    cube: BrowsedCube, extraction: Extraction, index: int, levels: Levels | None = None
) -> Rendering:
    """Show a band's ROI, by default stretched to show the lines and veins."""
    roi = extraction.rois[index]
    levels = levels or _span(roi)
    return Rendering(_eight_bits(roi, *levels), roi.shape[:2], cube.band_name(index), levels=levels)


def contact_sheet(cube: BrowsedCube, reflectance: bool, levels: Levels | None = None) -> Rendering:
    """Show up to 100 bands as labelled tiles."""
    bands = _spread(np.arange(cube.shape[0]), _MOST_TILES)
    across = math.ceil(math.sqrt(len(bands)))
    scale = _SHEET_PX / across / max(cube.shape[1:])
    height, width = (max(round(side * scale), 24) for side in cube.shape[1:])
    tiles = np.full((math.ceil(len(bands) / across), across), -1)
    tiles.flat[: len(bands)] = bands
    sheet = np.zeros((len(tiles) * height, across * width), np.uint8)
    for place, band in enumerate(bands.tolist()):
        values = cube.values(band, reflectance).astype(np.float32, copy=False)
        small = cv2.resize(values, (width - 4, height - 4), interpolation=cv2.INTER_AREA)
        tile, name = (
            _on_screen(cube, small, levels or _levels(cube, small, reflectance)),
            cube.band_name(band).removesuffix(" nm"),
        )
        (text_width, text_height), _ = cv2.getTextSize(name, cv2.FONT_HERSHEY_SIMPLEX, 0.8, 2)
        tile[-text_height - 10 :, : text_width + 8] = 0
        cv2.putText(tile, name, (4, height - 9), cv2.FONT_HERSHEY_SIMPLEX, 0.8, 255, 2, cv2.LINE_AA)
        top, left = place // across * height + 2, place % across * width + 2
        sheet[top : top + height - 4, left : left + width - 4] = tile
    some = f"{len(bands)} of {cube.shape[0]} bands" if len(bands) < cube.shape[0] else ""
    return Rendering(sheet, sheet.shape[:2], some, tiles, levels)


def true_colour(cube: BrowsedCube) -> Rendering:
    """Show the cube in natural colour. Raise `InputError` if it lacks blue, green or red bands.

    With no references, each channel's brightest part is taken for white.
    """
    apart_nm = np.abs(np.nan_to_num(cube.wavelengths_nm)[:, None] - _PRIMARIES_NM)
    if (apart_nm.min(axis=0) > _PRIMARY_REACH_NM).any():
        raise InputError(
            "True colour needs blue, green and red bands, which this cube lacks. Try false colour."
        )
    bands = _spread(np.flatnonzero(apart_nm.min(axis=1) <= _PRIMARY_REACH_NM), _MOST_COLOUR_BANDS)
    weights = np.exp(-0.5 * (apart_nm[bands] / _PRIMARY_SIGMA_NM) ** 2).astype(np.float32)
    weights /= weights.sum(axis=0)
    channels = np.zeros((3, 1, 1), np.float32)
    for band, weight in zip(bands.tolist(), weights, strict=True):
        channels = channels + weight[:, None, None] * _shrunk(cube.corrected(band), _LARGEST_PX)
    pixels = np.dstack([_on_screen(cube, channel, _levels(cube, channel, True)) for channel in channels])
    return Rendering(pixels, cube.shape[1:], "Approximate colour")


def false_colour(cube: BrowsedCube) -> Rendering:
    """Show three far-apart bands as red, green and blue. Raise `InputError` if there are fewer."""
    if cube.shape[0] < 3:
        raise InputError("False colour needs three bands, and this cube has fewer.")
    bands = [cube.nearest_band(nm) for nm in _FALSE_COLOUR_NM]
    if len(set(bands)) < 3:
        bands = _spread(np.argsort(cube.wavelengths_nm), 3)[::-1].tolist()
    pixels = np.dstack([stretched(_shrunk(cube.corrected(band), _LARGEST_PX)) for band in bands])
    names = (f"{colour} {cube.band_name(band)}" for colour, band in zip("RGB", bands, strict=True))
    return Rendering(pixels, cube.shape[1:], "   ".join(names))


def region(corner: Pixel, opposite: Pixel) -> tuple[slice, slice]:
    """Return the rows and columns between two pixels. About one pixel they are 5x5."""
    reach = _SPECTRUM_REACH_PX * (corner == opposite)
    rows, columns = (
        slice(max(min(ends) - reach, 0), max(ends) + reach + 1) for ends in zip(corner, opposite, strict=True)
    )
    return rows, columns


def spectrum(cube: BrowsedCube, corner: Pixel, opposite: Pixel, reflectance: bool) -> Floats:
    """Return each band's mean over a `region`."""
    rows, columns = (
        slice(span.start, min(span.stop, size))
        for span, size in zip(region(corner, opposite), cube.shape[1:], strict=True)
    )
    return np.array([cube.values(band, reflectance, rows, columns).mean() for band in range(cube.shape[0])])


def placement_between(cube: BrowsedCube, band: int, one: Pixel, other: Pixel) -> Placement:
    """Return the placement with these two finger gaps, in whichever order puts the ROI on the palm."""
    image = cube.corrected(band)
    first, second = ((float(column), float(row)) for row, column in (one, other))
    # The fingers' side has dark gaps in it.
    return max(
        (Placement(first, second), Placement(second, first)),
        key=lambda placement: float(np.percentile(cut_nearest(image, placement), 10)),
    )


def stretched(values: Array) -> Array:
    """Return an image in 8 bits, with its contrast stretched to fill them."""
    return _eight_bits(values, *_span(values))


def _span(values: Array, top_percent: float = 99.5) -> Levels:
    low, high = np.percentile(_sample(values), [0.5, top_percent])
    return float(low), float(high)


def _levels(cube: BrowsedCube, values: Array, reflectance: bool) -> Levels:
    """Bands with references share one scale, so that they can be compared. Others fill the range."""
    if reflectance and cube.references:
        return 0.0, 1.0
    low, high = (0.0, 255.0) if cube.dtype == np.uint8 else _span(values, 99.8)
    return min(low, 0.0), high


def _on_screen(cube: BrowsedCube, values: Array, levels: Levels) -> Array:
    pixels = _eight_bits(values, *levels)
    made_for_a_screen = cube.dtype == np.uint8 and not cube.references
    return pixels if made_for_a_screen else np.asarray(cv2.LUT(pixels, _TO_SCREEN))


def _eight_bits(values: Array, low: float, high: float) -> Array:
    scale = 255 / (high - low) if high > low else 0.0
    if values.dtype not in (np.uint8, np.uint16, np.float32):
        values = values.astype(np.float32)
    return np.asarray(cv2.addWeighted(values, scale, values, 0, -low * scale, dtype=cv2.CV_8U))


def _sample(values: Array) -> Array:
    step = max(min(values.shape) // 128, 1)
    return np.nan_to_num(values[::step, ::step], posinf=0, neginf=0)


def _shrunk(values: Array, largest_px: int) -> Array:
    step = math.ceil(max(values.shape) / largest_px)
    return values[::step, ::step]


def _spread(items: Array, most: int) -> Array:
    return items.take(np.linspace(0, len(items) - 1, min(len(items), most)).round().astype(int))
