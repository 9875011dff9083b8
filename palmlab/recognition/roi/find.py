"""Find the palm in a cube with all that the cube knows. docs/roi.md describes the method."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from palmlab.core.arrays import Array
from palmlab.core.cube import ArrayCube, Cube
from palmlab.core.errors import RoiError
from palmlab.core.references import References
from palmlab.recognition.roi.evidence import IN_CLOSE_UP, Evidence
from palmlab.recognition.roi.gap_ends import TOUCHING, UNCLEAR_GAPS, at_the_black, gaps_are_black, settle
from palmlab.recognition.roi.locate import NO_HAND, SPREAD_FINGERS, locate
from palmlab.recognition.roi.placement import Placement
from palmlab.recognition.roi.resample import cut_nearest
from palmlab.recognition.roi.side import BACK_OF_HAND, CREASES_NM, shows_back
from palmlab.recognition.roi.skin_colour import TELLING_NM

_LOCATING_BANDS_NM = (760, 850, 660, 950, 550)  # The paper's band, then others in case it is spoiled.
_DARK = 0.25  # Of the palm's grey.
_SAME, _SLIPPED = 0.03, 0.1  # Of the span.


def locating_bands(cube: Cube) -> list[int]:
    """Return the bands to look for the palm in, best first."""
    if np.isnan(cube.wavelengths_nm).all():
        return list(dict.fromkeys(cube.shape[0] * quarters // 4 for quarters in (2, 3, 1)))
    return list(dict.fromkeys(cube.nearest_band(wavelength_nm) for wavelength_nm in _LOCATING_BANDS_NM))


def bands_to_locate(wavelengths_nm: Sequence[float]) -> int:
    """Return how many of a sweep's first bands hold all that `find_palm` may read."""
    wanted_nm = (*_LOCATING_BANDS_NM, *TELLING_NM, CREASES_NM)
    return 1 + int(np.abs(np.subtract.outer(wanted_nm, wavelengths_nm)).argmin(axis=1).max())


def find_palm(cube: Cube) -> tuple[Placement, int]:
    """Return where the palm lies, and in which band. Raise `RoiError`, saying what to do, if nowhere."""
    reason = NO_HAND
    for band in locating_bands(cube):
        try:
            placement = _find_in_band(cube, band, thorough=True)
        except RoiError as error:
            if reason == NO_HAND:
                reason = str(error)
            continue
        if not placement.doubt and shows_back(cube, placement, band):
            placement = replace(placement, hand=None, doubt=BACK_OF_HAND)
        return placement, band
    raise RoiError(reason)


def find_in_frame(counts: Array, references: References | None) -> Placement:
    """Return quickly where the palm lies in a raw frame, given its band's references, or raise `RoiError`."""
    panel = references.panel if references else None
    if panel is None or panel.shape[1:] != tuple(-(-side // panel.bin_px) for side in counts.shape):
        return locate(counts, thorough=False)
    return _find_in_band(
        ArrayCube(counts[None], np.full(1, np.nan), references=references), 0, thorough=False
    )


def _find_in_band(cube: Cube, band: int, thorough: bool) -> Placement:
    image = cube.corrected(band)
    evidence = Evidence(cube, band, image)
    if not evidence:
        return locate(image, thorough=thorough)
    plain, failure = None, RoiError(NO_HAND)
    try:
        plain = locate(image, thorough=thorough)
    except RoiError as error:
        failure = error
    agreed = False
    if plain and not plain.doubt:
        checked, proven = _checked(evidence, plain, quick=True)
        # A groove that only the blacked-out picture shows is a vein.
        agreed = checked.doubt in ("", TOUCHING) and checked.apart(plain) < _SAME
        # A placement that is far out takes the ground for skin, blacks out nothing, and agrees with itself.
        # On a bright ground it may also have taken the wrong gaps, which only the whole frame shows.
        dark_ground = np.percentile(image[::8, ::8], 30) < _DARK * np.median(cut_nearest(image, plain))
        if agreed and proven and dark_ground:
            return plain
    if evidence.cover and evidence.cover.bare:
        raise RoiError(NO_HAND)
    unsure = []
    for overview in evidence.overviews(plain):
        try:
            rough = locate(overview, thorough=False).scaled(evidence.bin_px)
        except RoiError as error:
            failure = error if failure.cause == NO_HAND else failure
            continue
        found, _ = _checked(evidence, rough)
        if found.apart(rough) > _SLIPPED:  # It was a ring's notch, or the like, and no gap's end.
            found = replace(found, doubt=UNCLEAR_GAPS)
        if not found.doubt:
            return plain if plain and agreed and found.apart(plain) < _SAME else found
        unsure.append(found)
    if plain and agreed and all(found.apart(plain) < _SAME for found in unsure):
        return plain
    if best := next(iter(unsure), plain):
        return replace(best, doubt=best.doubt or UNCLEAR_GAPS)
    if failure.cause == NO_HAND and evidence.cover and evidence.cover.widest:
        raise RoiError(SPREAD_FINGERS)  # A fist has no notch, but it is under the lamps.
    raise failure


def _checked(evidence: Evidence, placement: Placement, *, quick: bool = False) -> tuple[Placement, bool]:
    """The placement with its gaps' ends where they are once the ground is blacked out, and whether it was."""
    close_up = evidence.close_up(placement, quick=quick)
    found = settle(close_up, at_the_black(close_up, IN_CLOSE_UP), bright_ground=False)
    gaps = IN_CLOSE_UP.to_palm(np.array([found.left_gap, found.right_gap]))
    checked = replace(placement.with_gaps(placement.to_image(gaps)), doubt=placement.doubt or found.doubt)
    return checked, gaps_are_black(close_up, found)
