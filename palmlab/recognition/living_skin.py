"""Finds which parts of an ROI are living skin, and wipes the rest, so that only skin can match."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from palmlab.core.arrays import Floats, Mask
from palmlab.core.cube import Cube
from palmlab.recognition.liveness import (
    LEAST_REFLECTANCE,
    TOO_DARK,
    Liveness,
    check_liveness,
    missing_bands,
    shows_shape,
    usable_bands,
)
from palmlab.recognition.quality import saturation
from palmlab.recognition.roi.extract import Extraction
from palmlab.recognition.skin_model import fit_skin
from palmlab.recognition.water import UNDILUTED_DIP, dry_pixels, water_dip, window_means

NO_REFLECTANCE = Liveness("not_checked", "The check for fakes needs reflectance, and this has no references.")

_MOST_COVERED = 0.25  # A plaster is left out. More than this is no accident.
_MOST_REFLECTANCE = 1e9  # Above any scale in use, and below any overflow.
_LEAST_COUNTED = 0.5
_LEAST_SIGN_OF_MESH = 0.005
# Of the palm's brightness. Ink this dark draws lines, yet gives too little light to judge.
DARK_SHARE = 0.35
_MARGIN_PX = 2
_LEAST_SPECK_PX = 4  # Fewer pixels than this, in a window of five by five, are noise.
_CELL_PX = 2
_LEAST_REGION = 0.02
_MOST_MATERIALS = 3
_FILL_SIDES_PX = (7, 29)


@dataclass(frozen=True, eq=False)
class LivingSkin:
    """The verdict on a palm, and its ROIs with no texture but that of living skin."""

    liveness: Liveness
    rois: Floats
    covered: float = 0.0  # The share of the ROI that is not skin, or is too dark to tell.


def living_skin_of(cube: Cube, extraction: Extraction, *, shape: bool = True) -> LivingSkin:
    """Judge a cube's ROIs as `find_living_skin` does, unless the capture has spoiled their spectrum."""
    if cube.references is None and cube.info.values != "reflectance":
        return LivingSkin(NO_REFLECTANCE, extraction.rois)
    spoiled = saturation(cube, extraction)
    if not spoiled:
        held = np.delete(np.arange(len(extraction.rois)), extraction.lost_bands)
        skin = find_living_skin(cube.wavelengths_nm[held], extraction.rois[held], shape=shape)
        # A copy's edges can throw the tracking off, and it is a fake all the same.
        if not extraction.lost_bands or skin.liveness.verdict == "spoof":
            return skin
    unusable = not missing_bands(cube.wavelengths_nm)
    reason = spoiled or "The hand moved. Keep it still."
    return LivingSkin(Liveness("not_checked", reason, unusable), extraction.rois)


def find_living_skin(wavelengths_nm: Floats, rois: Floats, *, shape: bool = True) -> LivingSkin:
    """Judge (band, row, column) reflectance, region by region. Without `shape`, look only for water."""
    if (rois > _MOST_REFLECTANCE).any():
        reason = "Some values are far too large to be reflectance. Check the file's scale."
        return LivingSkin(Liveness("not_checked", reason, True), rois)
    spectrum = rois.mean(axis=(1, 2), dtype=np.float64)
    whole = check_liveness(wavelengths_nm, spectrum, shape=shape)
    if whole.verdict != "live":
        return LivingSkin(whole, rois)
    bands = usable_bands(wavelengths_nm, spectrum)
    nm, images = wavelengths_nm[bands], rois[bands]
    windows = window_means(nm, images)
    brightness = windows.mean(axis=0)
    dark = brightness < max(DARK_SHARE * np.quantile(brightness, 0.9), LEAST_REFLECTANCE / 2)
    if dark.mean() > _MOST_COVERED:
        dry = check_liveness(nm, images[:, dark].mean(axis=1), shape=False).verdict == "spoof"
        return LivingSkin(Liveness("spoof", f"{_finding(dark.mean())}.") if dry else TOO_DARK, rois)
    if (copied := dry_pixels(nm, windows, ~dark)) is None:
        reason = "The infrared bands are too noisy to be judged. Check the lamps, and calibrate again."
        return LivingSkin(Liveness("not_checked", reason, True), rois)
    copied = _without_specks(copied)
    if shape and shows_shape(nm) and copied.mean() <= _MOST_COVERED:
        copied |= _other_materials(nm, images, ~widened(copied | dark))
    covered, counted = float((copied | dark).mean()), ~widened(copied | dark)
    if not covered:
        return LivingSkin(whole, rois)
    if covered > _MOST_COVERED or counted.mean() < _LEAST_COUNTED:
        return LivingSkin(Liveness("spoof", f"{_finding(covered)}."), rois, covered)
    if covered > _LEAST_SIGN_OF_MESH and water_dip(nm, images[:, counted].mean(axis=1)) < UNDILUTED_DIP:
        reason = f"{_finding(covered)}, and the rest shows too little water."
        return LivingSkin(Liveness("spoof", reason), rois, covered)
    liveness = replace(whole, reason=f"{whole.reason} {_finding(covered)}, and was left out.")
    return LivingSkin(liveness, _wiped(rois, counted), covered)


def _finding(covered: float) -> str:
    return f"{max(covered, 0.01):.0%} of the palm is not living skin"


def _other_materials(nm: Floats, images: Floats, skin: Mask) -> Mask:
    """Part the palm where its spectrum differs most in a way that skin's does not, and judge each part.

    A part's mean has next to no noise, however finely the part is scattered.
    """
    rows, columns = (side // _CELL_PX for side in skin.shape)
    cells = np.stack([cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA) for image in images])
    left = skin.reshape(rows, _CELL_PX, columns, _CELL_PX).all(axis=(1, 3))
    other = np.zeros_like(left)
    for _ in range(_MOST_MATERIALS):
        if left.mean() < _LEAST_COUNTED:
            break
        spectra = cells[:, left]
        mean = np.maximum(spectra.mean(axis=1, dtype=np.float64), 1e-6)
        logs = np.log(np.maximum(spectra, 0.05 * mean[:, None]))
        errors = fit_skin(nm, mean).whitening @ (logs - logs.mean(axis=1, keepdims=True))
        upper = _split(np.linalg.eigh(errors @ errors.T)[1][:, -1] @ errors)
        means = (
            np.maximum(spectra[:, part].mean(axis=1, dtype=np.float64), 1e-6) for part in (~upper, upper)
        )
        failed = np.array([fit_skin(nm, part).misfit > 1 for part in means])
        if not failed.any():
            break
        other[left] = failed[upper.astype(int)]
        left &= ~other
    return np.asarray(other.repeat(_CELL_PX, axis=0).repeat(_CELL_PX, axis=1))


def _split(scores: Floats) -> Mask:
    """Otsu's method: the upper of the two groups that differ most, neither of them tiny."""
    order, count = np.argsort(scores), len(scores)
    sizes = np.arange(round(_LEAST_REGION * count), round((1 - _LEAST_REGION) * count))
    sums = np.cumsum(scores[order] - scores.mean())[sizes - 1]
    upper = np.ones(count, bool)
    upper[order[: sizes[np.argmax(sums**2 / (sizes * (count - sizes)))]]] = False
    return upper


def _without_specks(mask: Mask) -> Mask:
    near = cv2.boxFilter(mask.astype(np.uint8), -1, (5, 5), normalize=False)
    return np.asarray(mask & (near >= _LEAST_SPECK_PX))


def widened(mask: Mask) -> Mask:
    """Return the mask with the margin in which resampling and drift mix it with what lies around it."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _MARGIN_PX + 1,) * 2)
    return np.asarray(cv2.dilate(mask.astype(np.uint8), disc), bool)


def _wiped(rois: Floats, counted: Mask) -> Floats:
    """Fill what does not count with a smooth mean of the skin about it, which leaves no edge to match."""

    def spread(image: Floats) -> Floats:
        near, far = (cv2.blur(cv2.blur(image, (side, side)), (side, side)) for side in _FILL_SIDES_PX)
        return np.asarray(near + 1e-2 * far + 1e-4 * image.mean())

    area = spread(counted.astype(np.float32))
    return np.stack([np.where(counted, roi, spread(roi * counted) / area) for roi in rois])
