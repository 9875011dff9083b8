"""Faults of the rig that a cube itself shows: a stuck filter, wrong wavelengths, and changed light."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from palmlab.core.arrays import Floats, Mask
from palmlab.core.bands import describe_bands
from palmlab.core.cube import Cube
from palmlab.core.errors import DeviceError
from palmlab.core.light import Light
from palmlab.recognition.roi.extract import Extraction
from palmlab.recognition.wavelengths import Shift, estimate_shift, skin_change

# A voltage table may be wrong in one part alone, so each of skin's two features is also judged by itself.
_FEATURES_NM = ((0.0, 590.0, 750.0), (750.0, 970.0, np.inf))  # From, at and up to: haemoglobin, then water.

_SAME_SIGNAL = 0.006  # Two frames of one passband differ by less, despite flicker and the hand's sway.
_SAME_VALUE = 0.001  # With no references, nothing else tells a stuck filter from a flat spectrum.
_NEVER_LEVEL_NM = 60.0  # No measured skin keeps one value for so long.
_SURE_SIGMAS = 4.0
_LEAST_LEAP = 0.02
_LEAST_COUNTS = 10.0
_NEARLY_FULL = 0.98
_SAMPLE_PX = 8
_NOT_THE_HAND = "The rig is at fault, not the volunteer."


@dataclass(frozen=True, eq=False)
class RigCheck:
    """What a cube says of the rig. A shift is None where the cube cannot tell."""

    filter_problem: DeviceError | None
    light_problem: str
    shift: Shift | None
    feature_shifts: dict[float, Shift]  # By the feature's wavelength.
    repeated: Mask  # The bands that show the passband of the one before.
    spectrum: Floats  # The palm's, under the light that the ground shows. NaN where it says nothing.

    @property
    def problem(self) -> str:
        """What is surely wrong, if anything. A faulty filter changes the light too, so it comes first."""
        return str(self.filter_problem or self.light_problem)


def check_rig(cube: Cube, extraction: Extraction | None) -> RigCheck:
    """Judge the filter and the light, from the palm if one was found, and from the ground about it."""
    nm, light = cube.wavelengths_nm, cube.light if cube.references else None
    palm, counts = _palm_spectrum(cube, extraction)
    drift = light.corrections if light else 1.0
    repeated = _repeated(cube, palm * drift, counts, light) | _copied(cube)
    if light:  # If the filter has shifted since calibration, the ground shows what that did to the white.
        palm = palm * drift / np.where((light.levels > 0) & light.changed.any(), light.levels, drift)
    spectrum = np.where(repeated, np.nan, palm)
    whole, parts = _shifts(nm, spectrum)
    shift, near_nm = _chosen(whole, parts)
    problem = _shift_problem(shift, near_nm) or _stuck_problem(cube, repeated)
    return RigCheck(problem, light_problem(light, nm), shift, parts, repeated, spectrum)


def light_problem(light: Light | None, wavelengths_nm: Floats) -> str:
    """Say how the light has changed since calibration, if by more than is corrected. One band is enough."""
    if light is None or not (light.changed.any() or light.uneven):
        return ""
    if not (changed := light.changed).any():
        return "The light has become uneven since calibration. Check both lamps, then calibrate again."
    level = float(np.median(light.levels[changed]))
    most = 2 * changed.sum() > np.isfinite(light.levels).sum()
    where = "" if most else f" at {describe_bands(wavelengths_nm[changed].tolist())}"
    return (
        f"The picture is too {'dark' if level < 1 else 'bright'}{where}: the light is {level:.0%} of that in "
        f"calibration. Check the lamps{'' if most and len(changed) > 1 else ' and the filter'}, then "
        "calibrate again."
    )


def warm_up(bands_nm: Sequence[float]) -> None:
    """Prepare the model of skin for these bands, so that their verdict need not."""
    _shifts(np.array(bands_nm), np.ones(len(bands_nm)))


def _shifts(nm: Floats, spectrum: Floats) -> tuple[Shift | None, dict[float, Shift]]:
    """Of the whole spectrum, and of each feature that shows."""
    parts: dict[float, Shift] = {}
    for first_nm, at_nm, last_nm in _FEATURES_NM:
        part = np.where((nm >= first_nm) & (nm <= last_nm), spectrum, np.nan)
        skin = any(shift.error_nm is not None for shift in parts.values())
        if found := estimate_shift(nm, part, surely_skin=skin):
            parts[at_nm] = found
    return estimate_shift(nm, spectrum), parts


def _chosen(whole: Shift | None, parts: dict[float, Shift]) -> tuple[Shift | None, float | None]:
    """The whole spectrum's shift, or that of a feature which is wrong by another amount, and its place."""
    for at_nm, part in sorted(parts.items(), key=lambda item: (not item[1].wrong, item[1].doubt_nm)):
        if whole is None or (part.wrong and not whole.wrong):
            return part, at_nm
        if part.wrong and any(_differ(part, other) for other in parts.values()):
            return part, at_nm
    return whole, None


def _differ(first: Shift, second: Shift) -> bool:
    return abs(first.best_nm - second.best_nm) > _SURE_SIGMAS * math.hypot(first.doubt_nm, second.doubt_nm)


def _shift_problem(shift: Shift | None, near_nm: float | None) -> DeviceError | None:
    if not (shift and shift.wrong):
        return None
    return DeviceError(
        f"The wavelengths are wrong: {f'near {near_nm:g} nm ' if near_nm else ''}the filter passes about "
        f"{abs(shift.best_nm):.0f} nm {'more' if shift.best_nm > 0 else 'less'} than it confirms.",
        f"{_NOT_THE_HAND} Check the voltage table, then calibrate again.",
    )


def _stuck_problem(cube: Cube, repeated: Mask) -> DeviceError | None:
    if not repeated.any():
        return None
    blame = _NOT_THE_HAND if cube.references else "If this is skin, the rig is at fault."
    return DeviceError(
        "The filter is stuck: the wavelength did not change for "
        f"{describe_bands(cube.wavelengths_nm[repeated].tolist())}.",
        f"{blame} Check the filter and its cable.",
    )


def _palm_spectrum(cube: Cube, extraction: Extraction | None) -> tuple[Floats, Floats]:
    """The ROI's mean reflectance, and the counts that white gives there. NaN where either says nothing."""
    unknown, references, full_scale = (
        np.full(cube.shape[0], np.nan),
        cube.references,
        cube.info.full_scale_counts,
    )
    raw = references is None and cube.info.values == "counts" and (full_scale or not _from_elsewhere(cube))
    if extraction is None or raw:
        return unknown, unknown
    palm = extraction.rois.mean(axis=(1, 2), dtype=np.float64)
    palm[list(extraction.lost_bands)] = np.nan
    if references is None:
        return np.where(palm > 0, palm, np.nan), unknown
    rows = columns = slice(None)
    if extraction.placement:
        last = np.array(references.white.shape[:0:-1]) - 1
        blocks = np.clip(extraction.placement.corners // references.bin_px, 0, last).astype(int)
        columns, rows = (slice(along.min(), along.max() + 1) for along in blocks.T)
    dark, white = (stack[:, rows, columns].mean(axis=(1, 2)) for stack in (references.dark, references.white))
    counts = np.maximum(white - dark, 1).astype(np.float64)
    brightest = np.quantile(extraction.rois[:, ::4, ::4], 0.9, axis=(1, 2)) * counts
    if cube.light:
        brightest *= cube.light.corrections
    spoiled = (brightest + dark >= _NEARLY_FULL * (full_scale or np.inf)) | (palm * counts < _LEAST_COUNTS)
    return np.where(spoiled, np.nan, palm), counts


def _from_elsewhere(cube: Cube) -> bool:
    """Whether values of no stated kind may well be reflectance: palmlab's own say so when they are."""
    return cube.info.origin == "imported" and not cube.info.uncalibrated


def _copied(cube: Cube) -> Mask:
    """Find the bands that are the one before to the last bit, which a sensor's noise rules out."""
    same = np.zeros(cube.shape[0], bool)
    if np.isnan(cube.wavelengths_nm).any() or not (cube.references or _from_elsewhere(cube)):
        return same
    middle = [slice(max(size // 2 - _SAMPLE_PX, 0), size // 2 + _SAMPLE_PX) for size in cube.shape[1:]]
    samples = [cube.band(band, *middle) for band in range(len(same))]
    same[1:] = [np.array_equal(a, b) and len(np.unique(a)) > _SAMPLE_PX for a, b in pairwise(samples)]
    # Made-up data has no noise, and may have one value in two bands.
    return same if cube.references else same & (np.roll(same, 1) | np.roll(same, -1))


def _repeated(cube: Cube, palm: Floats, counts: Floats, light: Light | None) -> Mask:
    """Find the runs of bands whose signal holds still where a filter that moved would have changed it."""
    nm, references, exposures_s = cube.wavelengths_nm, cube.references, cube.exposures_s
    repeated, unknown = np.zeros(len(nm), bool), np.full(len(nm), np.nan)
    if np.isnan(nm).any() or (references and (exposures_s is None or (exposures_s <= 0).any())):
        return repeated
    white, same = 0 * nm, _SAME_VALUE
    if references and exposures_s is not None:
        white, same = np.log(counts / exposures_s), _SAME_SIGNAL
    on_palm, on_ground, levels, doubts = np.log(palm) + white, unknown, unknown, 0 * nm
    if light and references and references.panel and exposures_s is not None:
        response = (references.white - references.dark).mean(axis=(1, 2))
        panel = references.panel.weights @ references.panel.images.mean(axis=(1, 2))
        levels = np.log(np.where(light.levels > 0, light.levels, np.nan))
        on_ground = levels + np.log(np.maximum(panel * response, 1e-6) / exposures_s)
        doubts = np.nan_to_num(light.errors)

    def holds_still(first: int, band: int) -> bool:
        changes = np.abs([signal[band] - signal[first] for signal in (on_palm, on_ground)])
        limits = (same, 3 * same + 2 * (doubts[first] + doubts[band]))
        return bool(np.isfinite(changes).any() and not (changes > limits).any())

    def should_have_changed(first: int, last: int) -> bool:
        if abs(levels[last] - levels[first]) > _LEAST_LEAP + 3 * (doubts[first] + doubts[last]):
            return True
        change, spread = skin_change(nm[first], nm[last])
        by_rig = white[last] - white[first]
        sure = abs(change + by_rig) > _SURE_SIGMAS * spread + same
        sure |= not references and last - first >= 3 and abs(nm[last] - nm[first]) >= _NEVER_LEVEL_NM
        # A flat surface under level light holds still too, and a lone pair of unknown values may by chance.
        telling = (
            abs(by_rig) > 3 * same if references else cube.info.values == "reflectance" or last > first + 1
        )
        return bool(sure and telling and np.isfinite(on_palm[[first, last]]).all())

    first = 0
    for band in range(1, len(nm)):
        if not holds_still(first, band):
            first = band
        elif repeated[band - 1] or should_have_changed(first, band):
            repeated[first + 1 : band + 1] = True
    return repeated
