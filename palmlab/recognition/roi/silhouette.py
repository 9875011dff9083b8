"""Ways to tell hand from background. None suits every scene, so the locator tries them in turn."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from palmlab.core.arrays import Array, Floats

_MIN_PALM_RADIUS_PX = 9
_SPECK = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass(frozen=True, eq=False)
class Silhouette:
    """`body` is where palms are sought; `skin` is the same, or has narrow gaps carved into it."""

    body: Array
    skin: Array


@dataclass(frozen=True, eq=False)
class Palm:
    """A largest circle that fits in a silhouette."""

    centre: Floats
    radius_px: float


def silhouettes(image: Floats) -> Iterator[Silhouette]:
    """Likeliest first: a bright hand on a dark ground, then the reverse, then any ground."""
    darkest, brightest = np.percentile(image[::3, ::3], [1, 99])
    if brightest <= darkest:
        return
    levels = np.clip((cv2.GaussianBlur(image, (0, 0), 0.7) - darkest) / (brightest - darkest), 0, 1)
    levels = levels.astype(np.float32)
    for picture in (levels, 1 - levels):
        split = _otsu(picture)
        for threshold in (0.8 * split, 0.45 * split, 1.1 * split):
            body = _mask(picture > threshold)
            yield Silhouette(body, body)


def palms(body: Array) -> Iterator[Palm]:
    """The widest place in a silhouette, then the next ones, in case that was a sleeve or the ground."""
    framed = cv2.copyMakeBorder(body, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(0,))
    room = np.ascontiguousarray(cv2.distanceTransform(framed, cv2.DIST_L2, 5)[1:-1, 1:-1])
    peaks = room * (room >= cv2.dilate(room, np.ones((7, 7), np.uint8)))
    least_px = max(_MIN_PALM_RADIUS_PX, 0.4 * float(room.max()))
    for _ in range(3):
        _, radius_px, _, centre = cv2.minMaxLoc(peaks)
        if radius_px < least_px:
            return
        yield Palm(np.array(centre, float), radius_px)
        cv2.circle(peaks, centre, round(radius_px), (0,), cv2.FILLED)


def _otsu(levels: Floats) -> float:
    threshold, _ = cv2.threshold((levels * 255).astype(np.uint8), 0, 1, cv2.THRESH_OTSU)
    return (threshold + 0.5) / 255


def _mask(chosen: Array) -> Array:
    return cv2.morphologyEx(chosen.view(np.uint8), cv2.MORPH_OPEN, _SPECK)
