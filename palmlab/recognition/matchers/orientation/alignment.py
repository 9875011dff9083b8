"""The careful comparison: bends the probe onto an enrolled sample, and weighs what their textures share.

Evidence is their correlation in standard deviations of chance, which is measured on the same two images at
wrong places. Blur, glare and masked skin thus lower the evidence, and bands raise it only by what they add.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from palmlab.core.arrays import Array, Floats
from palmlab.recognition.matchers.orientation.bending import Probe, weigh
from palmlab.recognition.matchers.orientation.camera import blurred, sampled
from palmlab.recognition.matchers.orientation.layout import ROI_PX
from palmlab.recognition.matchers.orientation.textures import SHADING_PX, Texture

_SHADING_BANDS = ((1.5, 2.5), (0.8, 1.0))  # Blurs that leave periods near 55 px, and near 25 px.
# A misfit is 1 less the correlation. The last figure lets an image match its own copy.
_MOST_MISFIT, _MOST_MISFIT_RATIO, _NO_MISFIT = 0.06, 0.8, 2e-4
_TELLING_SHARE = 0.1
_SMOOTHER_SKIN, _UNSEEN_SHARES = 1.5, (0.08, 0.04)  # Other palms may show more of a pattern than those seen.
_MIDDLE = (ROI_PX - 1) / 2 * (1 + 1j)


def evidence(probe: Texture, enrolled: Sequence[Texture], poses: Floats, most_shared: Floats) -> list[float]:
    """Return the evidence that each enrolled sample shows the probe's palm.

    `poses` is (sample, 3, 3): roughly where each of a sample's (x, y, 1) lies in the probe.
    `most_shared` is (band, scale): the greatest share of a texture that may be the camera's. What two
    textures share at the same sensor pixels is no evidence, unless their shading is the same too.
    """
    ready, weights = Probe.of(probe.pixels), []
    for one, pose in zip(enrolled, poses, strict=True):
        weight, shares = _weighed(ready, probe, one, pose, most_shared)
        telling = (band for band, share in enumerate(shares[:, 1].tolist()) if share > _TELLING_SHARE)
        if unmoved := [band for band in telling if _same_palm_in_place(probe, one, band)]:
            most = most_shared.copy()
            most[unmoved] = 0
            weight, _ = _weighed(ready, probe, one, pose, most)
        weights.append(weight)
    return weights


def most_shared(pairs: Sequence[tuple[Texture, Texture]], bands: int) -> Floats:
    """Return for each (band, scale) a bound on the camera's share of a texture, from pairs of two palms.

    It is infinite if no pair lay on the same part of the sensor.
    """
    seen = np.full((bands, 2), np.nan)
    for first, second in pairs:
        origin, zoom = np.transpose(_same_pixels(first.places, second.places))
        near = first.usable & second.usable & (abs(origin + (zoom - 1) * _MIDDLE) < ROI_PX / 4)
        _, shares = _weighed(Probe.of(first.pixels), first, second, np.eye(3), np.full((bands, 2), np.inf))
        seen[near] = np.fmax(seen, shares)[near]
    return np.where(np.isnan(seen), np.inf, _SMOOTHER_SKIN * np.maximum(seen, 0) + _UNSEEN_SHARES)


def _weighed(
    ready: Probe, probe: Texture, other: Texture, pose: Floats, most: Floats
) -> tuple[float, Floats]:
    in_place = [
        ((zoom.real, -zoom.imag, origin.real), (zoom.imag, zoom.real, origin.imag))
        for origin, zoom in _same_pixels(probe.places, other.places)
    ]
    shares = np.zeros(most.shape)
    return weigh(
        ready, other.pixels, pose, np.array(in_place), probe.usable & other.usable, most, shares
    ), shares


def _same_pixels(ours: Array, theirs: Array) -> list[tuple[complex, complex]]:
    """For each band: the sensor's pixel that is z in the second ROI is origin + zoom * z in the first."""
    pairs = zip(ours.tolist(), theirs.tolist(), strict=True)
    return [((other - start) / step, other_step / step) for (start, step), (other, other_step) in pairs]


def _same_palm_in_place(probe: Texture, other: Texture, band: int) -> bool:
    """Whether two palms' swells and hollows agree in place, and the broad ones better than the narrow.

    A pattern can outweigh a faint palm at any width. But it outweighs the narrow features most.
    """
    (origin, zoom), pixel, misfits = _same_pixels(probe.places, other.places)[band], ROI_PX / SHADING_PX, []
    origin = (origin + (zoom - 1) * (1 + 1j) * (pixel - 1) / 2) / pixel
    for inner, outer in _SHADING_BANDS:
        smooth = [blurred(one.shading[band].reshape(SHADING_PX, -1), inner) for one in (probe, other)]
        ours, theirs = (np.asarray(cv2.patchNaNs(one - blurred(one, outer), 0), np.float32) for one in smooth)
        ours, theirs = sampled(ours, origin, zoom, ours.shape)[3:-3, 3:-3], theirs[3:-3, 3:-3]
        misfits.append(
            1 - np.vdot(ours, theirs) / np.sqrt(np.vdot(ours, ours) * np.vdot(theirs, theirs) + 1e-30)
        )
    broad, narrow = misfits
    return bool(broad < min(_MOST_MISFIT, _MOST_MISFIT_RATIO * narrow + _NO_MISFIT))
