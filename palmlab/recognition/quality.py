"""Checks the quality of a capture, and of the live frames before one. docs/roi.md lists the rules."""

import math
from dataclasses import dataclass
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from palmlab.core.arrays import Array, Floats, Integers
from palmlab.core.cube import Cube
from palmlab.core.errors import RoiError
from palmlab.core.labels import Hand
from palmlab.core.light import measure_light
from palmlab.core.plan import Frame
from palmlab.core.records import FaultKind
from palmlab.core.references import References
from palmlab.recognition.rig_checks import RigCheck, check_rig, light_problem
from palmlab.recognition.roi.extract import Extraction, extract
from palmlab.recognition.roi.find import find_in_frame
from palmlab.recognition.roi.focus import ABOUT_GAPS, edge_blur_px
from palmlab.recognition.roi.locate import OFF_CENTRE
from palmlab.recognition.roi.movement import MOST_MOVEMENT
from palmlab.recognition.roi.placement import ROI_BOX, Placement
from palmlab.recognition.roi.resample import binned, cut_nearest, part_about, window

# Lengths are shares of the span between the finger gaps (about 45 mm), so they hold at any frame size.
_MOST_BLUR = 0.021
_PIXEL_BLUR_PX = 0.7  # What sampling alone does to an edge.
_FOCUS_SPAN_PX = 100
_LEAST_CONTRAST = 0.5  # In log reflectance, for the hand's outline to be an edge.
_CREASES_BELOW_NM = 600.0  # There the skin's own lines are strong edges, whatever the ground.
_LEAST_IN_VIEW = 0.97
_MOST_SATURATED = 0.01
_LEAST_OF_FULL_SCALE = 0.05
# Two fifths of the darkest of 50 people's measured skin in the infrared, and a fifth of it in the blue,
# where more melanin would matter most (NIST: Cooksey, Allen and Tsai 2017, doi:10.6028/jres.122.026).
_LEAST_REFLECTANCE = {420: 0.01, 580: 0.03, 700: 0.11, 800: 0.18, 860: 0.2, 980: 0.18, 1100: 0.2}
_TOO_DARK = "The image is too dark at {}. Check the lamps and the lens."
# Counting reads every band again, and the check for fakes asks too.
_SATURATED = WeakKeyDictionary[Extraction, Floats]()


@dataclass(frozen=True, eq=False)
class Assessment:
    """What is wrong with a capture, and its ROIs if a palm was found."""

    findings: dict[FaultKind, str]  # Empty where all is well.
    extraction: Extraction | None
    rig: RigCheck

    @property
    def problems(self) -> tuple[str, ...]:
        """Empty for a pass. The first is the one to put right."""
        return tuple(filter(None, self.findings.values()))


@dataclass(frozen=True)
class FrameCheck:
    """What a live frame shows, and what to tell the volunteer."""

    placement: Placement | None
    focus: float  # One over the edges' blur in pixels: higher is sharper, and 0 is no edge at all.
    saturated_fraction: float  # Of the ROI, or of the frame where there is none.
    prompt: str  # Empty when all is well.


def assess(cube: Cube, expected_hand: Hand | None) -> Assessment:
    """Check a cube's filter, light, ROI, exposure, position, movement and blur. No palm is a problem too."""
    try:
        extraction = extract(cube)
    except RoiError as error:
        rig = check_rig(cube, None)
        findings = {FaultKind.RIG: rig.problem, FaultKind.NO_PALM: f"The palm was not found. {error}"}
        return Assessment(findings, None, rig)
    rig = check_rig(cube, extraction)
    findings = {
        FaultKind.RIG: rig.problem,
        FaultKind.SATURATED: saturation(cube, extraction),
        FaultKind.DARK: _darkness(cube, extraction),
    }
    if placement := extraction.placement:
        findings[FaultKind.POSITION] = _position(placement, cube.shape[1:], expected_hand)
        findings[FaultKind.MOVEMENT] = _movement(cube, extraction, placement)
        findings[FaultKind.BLUR] = _blur(cube, extraction)
    return Assessment(findings, extraction, rig)


def inspect_frame(
    counts: Array, full_scale_counts: int, expected_hand: Hand | None, references: References | None = None
) -> FrameCheck:
    """Check one raw frame of the live preview for position, saturation and blur.

    With `references` of its one band that hold the empty panel, what lies on that panel is no hand.
    """
    try:
        placement = find_in_frame(counts, references)
    except RoiError as error:
        blur_px = _blur_px(counts, max(counts.shape) / 300)
        saturated = float((counts[::2, ::2] >= full_scale_counts).mean())
        return FrameCheck(None, 1 / blur_px, saturated, str(error))
    blur_px = _blur_px(counts[_about_gaps(placement, counts.shape)], placement.span_px / _FOCUS_SPAN_PX)
    palm = cut_nearest(counts, placement)
    saturated = float((palm >= full_scale_counts).mean())
    prompt = _position(placement, counts.shape, expected_hand)
    if not prompt and saturated > _MOST_SATURATED:
        prompt = "The palm is saturated. Check the lamps, or calibrate again."
    if not prompt and _is_blurred(blur_px, placement) and _stands_out(counts, references, placement):
        prompt = "The hand is blurred. Hold it still and flat, or adjust the focus."
    return FrameCheck(placement, 1 / blur_px, saturated, prompt)


def _stands_out(counts: Array, references: References | None, placement: Placement) -> bool:
    if references is None:
        return True
    palm = _mean_reflectance(counts, references, placement)
    return bool(_contrasts(references, placement, np.array([palm]))[0] >= _LEAST_CONTRAST)


def _mean_reflectance(counts: Array, references: References, placement: Placement) -> float:
    rows, columns = window(placement.corners, counts.shape)
    return float(references.correct(counts[rows, columns], 0, rows.start, columns.start).mean())


def lighting_problem(frame: Frame, references: References, placement: Placement) -> str:
    """Say what the verdict would of the light in one frame, or "". `references` are those of its band."""
    bands_nm = np.array([frame.wavelength_nm])
    if problem := light_problem(measure_light(references, [frame.counts]), bands_nm):
        return problem
    dark = _mean_reflectance(frame.counts, references, placement) < _least_reflectance(bands_nm)[0]
    return _TOO_DARK.format(f"{frame.wavelength_nm:g} nm") if dark else ""


def _least_reflectance(wavelengths_nm: Floats) -> Floats:
    return np.interp(wavelengths_nm, list(_LEAST_REFLECTANCE), list(_LEAST_REFLECTANCE.values()))


def _position(placement: Placement, shape: tuple[int, ...], expected: Hand | None) -> str:
    if placement.doubt:
        return placement.doubt
    if placement.is_other_than(expected):
        return (
            f"This looks like a {placement.hand} hand. Use the {expected} hand, with its palm to the camera."
        )
    if placement.share_in_view(shape) < _LEAST_IN_VIEW:
        return f"Part of the palm is out of view. {OFF_CENTRE}"
    return ""


def _movement(cube: Cube, extraction: Extraction, placement: Placement) -> str:
    moved_px = extraction.moved_px
    too_far = moved_px > MOST_MOVEMENT * placement.span_px
    if too_far.any():
        where = _band_name(cube, int(too_far.argmax()))
        return f"The hand moved {moved_px.max():.1f} px at {where}. Keep it still until the sweep ends."
    if extraction.lost_bands:
        where = _band_names(cube, np.array(extraction.lost_bands))
        return f"The hand moved out of place at {where}. Keep it still until the sweep ends."
    return ""


def saturation(cube: Cube, extraction: Extraction) -> str:
    """Say how much of the palm is saturated, and where. Empty if it is too little to matter."""
    shares = saturated_shares(cube, extraction)
    bands = np.flatnonzero(shares > _MOST_SATURATED)
    if not len(bands):
        return ""
    return (
        f"Up to {shares.max():.0%} of the palm is saturated at {_band_names(cube, bands)}. "
        "Check the lamps, or calibrate again."
    )


def saturated_shares(cube: Cube, extraction: Extraction) -> Floats:
    """Return the share of each band's ROI that is at full scale, or NaN if the cube states no such scale."""
    full_scale = cube.info.full_scale_counts
    if full_scale is None or cube.info.values != "counts":
        return np.full(cube.shape[0], np.nan)
    if extraction not in _SATURATED:
        palms = (_raw_palm(cube, extraction, band) for band in range(cube.shape[0]))
        _SATURATED[extraction] = np.array([(palm >= full_scale).mean() for palm in palms])
    return _SATURATED[extraction]


def sharpness(cube: Cube, extraction: Extraction | None) -> Floats:
    """Return one over each band's blur in pixels, or NaN where no edge shows.

    It is measured at the finger gaps, or with none in the whole image.
    """
    blurs_px = np.empty(cube.shape[0])
    for band in range(len(blurs_px)):
        if extraction and extraction.placements:
            blurs_px[band] = _blur_at_gaps_px(cube, band, extraction.placements[band])
        else:
            blurs_px[band] = _blur_px(cube.corrected(band), max(cube.shape[1:]) / 300)
    if extraction and extraction.placement:
        contrasts = _contrasts(cube.references, extraction.placement, extraction.rois.mean(axis=(1, 2)))
        blurs_px[(contrasts < _LEAST_CONTRAST) & (cube.wavelengths_nm >= _CREASES_BELOW_NM)] = np.inf
    return np.where(np.isfinite(blurs_px), 1 / blurs_px, np.nan)


def _raw_palm(cube: Cube, extraction: Extraction, band: int) -> Array:
    if extraction.placement is None:
        return cube.band(band)
    read = partial(cube.band, band)
    return cut_nearest(*part_about(read, cube.shape[1:], extraction.placements[band], ROI_BOX))


def _darkness(cube: Cube, extraction: Extraction) -> str:
    levels: Floats = extraction.rois.mean(axis=(1, 2))
    if cube.references is not None:
        dark = levels < _least_reflectance(cube.wavelengths_nm)
    elif cube.info.full_scale_counts and cube.info.values == "counts":
        # With no white reference a dim band may be the filter's doing, so only the brightest is judged.
        dark = np.full(len(levels), levels.max() < _LEAST_OF_FULL_SCALE * cube.info.full_scale_counts)
    else:
        empty = np.flatnonzero(~extraction.rois.any(axis=(1, 2)))
        return f"The palm has no values at {_band_names(cube, empty)}." if len(empty) else ""
    return _TOO_DARK.format(_band_names(cube, np.flatnonzero(dark))) if dark.any() else ""


def _blur_at_gaps_px(cube: Cube, band: int, placement: Placement) -> float:
    about_gaps = cube.corrected(band, *_about_gaps(placement, cube.shape[1:]))
    return _blur_px(about_gaps, placement.span_px / _FOCUS_SPAN_PX)


def _contrasts(references: References | None, placement: Placement, palm: Floats) -> Floats:
    """The log ratio of each band's palm to the panel about the gaps. Infinite where there is no panel."""
    if references is None or references.panel is None:
        return np.full(len(palm), np.inf)
    panel = references.panel
    rows, columns = _about_gaps(placement.scaled(1 / panel.bin_px), panel.shape[1:])
    ground = panel.weights @ panel.images[:, rows, columns].mean(axis=(1, 2))
    return np.asarray(np.abs(np.log(np.maximum(palm, 1e-3) / np.maximum(ground, 1e-3))))


def _blur(cube: Cube, extraction: Extraction) -> str:
    """Where the ground is as grey as the skin, the strongest edges are the ground's own soft ones."""
    band = extraction.located_band
    contrasts = _contrasts(cube.references, extraction.placements[band], extraction.rois.mean(axis=(1, 2)))
    if contrasts[band] < _LEAST_CONTRAST:
        telling = np.flatnonzero((contrasts >= _LEAST_CONTRAST) | (cube.wavelengths_nm < _CREASES_BELOW_NM))
        if not len(telling):
            return ""
        band = int(telling[contrasts[telling].argmax()])
    placement = extraction.placements[band]
    blur_px = _blur_at_gaps_px(cube, band, placement)
    if not _is_blurred(blur_px, placement):
        return ""
    return f"The image is blurred by {blur_px:.1f} px. Rest the hand flat, or adjust the focus."


def _about_gaps(placement: Placement, shape: tuple[int, ...]) -> tuple[slice, slice]:
    return window(placement.outline(ABOUT_GAPS), shape)


def _blur_px(image: Array, shrink: float) -> float:
    """Infinite where noise hides every edge."""
    factor = max(1, min(round(shrink), *image.shape))
    return factor * (edge_blur_px(binned(image, factor)) or math.inf)


def _is_blurred(blur_px: float, placement: Placement) -> bool:
    return math.hypot(_MOST_BLUR * placement.span_px, _PIXEL_BLUR_PX) < blur_px < math.inf


def _band_name(cube: Cube, band: int) -> str:
    wavelength_nm = cube.wavelengths_nm[band]
    return f"band {band + 1}" if np.isnan(wavelength_nm) else f"{wavelength_nm:g} nm"


def _band_names(cube: Cube, bands: Integers) -> str:
    first, last = _band_name(cube, bands[0]), _band_name(cube, bands[-1])
    return first if len(bands) == 1 else f"{len(bands)} bands from {first} to {last}"
