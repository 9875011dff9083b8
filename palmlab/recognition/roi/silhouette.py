"""Ways to tell hand from background. None suits every scene, so the locator tries them in turn."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from palmlab.core.arrays import Array, Floats
from palmlab.recognition.roi.resample import binned, noise_level

_MIN_PALM_RADIUS_PX = 9
_USUAL_LEAST_RADIUS_PX = 30
_GROOVE_HALF_WIDTH_DEG = 4
_SPECK = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass(frozen=True, eq=False)
class PalmCircle:
    """A largest circle that fits in a silhouette."""

    centre: complex  # x + iy
    radius_px: float
    at_frame: bool
    misfit: float


@dataclass(frozen=True, eq=False)
class Silhouette:
    """One guess at which pixels are the hand."""

    body: Array  # uint8; 1 on the hand.
    picture: Floats  # Greys in which the gaps are darker than the fingers.
    bright_ground: bool
    groove_depth: float = 0.4  # The share of the fingers' grey by which a line between them must dip.
    ring_widths: tuple[float, ...] = (0.07,)  # As shares of the distance from the palm's centre.

    def palms(self) -> Iterator[PalmCircle]:
        """The widest place, then the next ones, in case that was a sleeve or part of the ground."""
        body = _without_small_holes(self.body)
        framed = cv2.copyMakeBorder(body, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(0,))
        room = np.ascontiguousarray(cv2.distanceTransform(framed, cv2.DIST_L2, 5)[1:-1, 1:-1])
        peaks = room * (room >= cv2.dilate(room, np.ones((7, 7), np.uint8)))
        widest_px = float(room.max())
        # What fills the frame's border is the ground, and its notches are fingers, unless it is a close-up.
        ground_misfit = (max(_border_share(body) - 0.5, 0) / 0.12) ** 2
        wider: list[tuple[int, ...]] = []
        for _ in range(3):
            _, radius_px, _, centre = cv2.minMaxLoc(peaks)
            if radius_px < max(_MIN_PALM_RADIUS_PX, 0.4 * widest_px):
                return
            holds_middle = math.dist(centre, (body.shape[1] / 2, body.shape[0] / 2)) < 0.7 * radius_px
            misfit = ground_misfit * (not holds_middle) + 2 * bool(wider) + 4 * (1 - radius_px / widest_px)
            misfit += (max(np.log(_USUAL_LEAST_RADIUS_PX / radius_px), 0) / 0.35) ** 2
            # Where the light fades out before the skin ends, the circle is too small and fits the wrong gaps.
            misfit += 15 * max(_soft_share(body, self.picture, centre, round(1.3 * radius_px)) - 0.2, 0)
            # A wrist parts a palm from a wider sleeve. Nothing narrow parts closed fingers from their palm.
            ways = (np.linspace(centre, other, 24).round().astype(int).T for other in wider)
            misfit += 8 * any(room[y, x].min() > 0.85 * radius_px for x, y in ways)
            to_frame_px = min(*centre, body.shape[1] - centre[0], body.shape[0] - centre[1])
            yield PalmCircle(complex(*centre), radius_px, to_frame_px < 1.2 * radius_px, misfit)
            wider.append(tuple(centre))
            cv2.circle(peaks, centre, round(radius_px), (0,), cv2.FILLED)

    def fingers(self, palm: PalmCircle) -> Array:
        """The body, with rings and creases across the fingers mended and thin lines along them opened."""
        centre = round(palm.centre.real), round(palm.centre.imag)

        def about_palm(image: Array, degrees: float, scale: float) -> Array:
            matrix = cv2.getRotationMatrix2D(centre, degrees, scale)
            return cv2.warpAffine(image, matrix, image.shape[::-1])

        inner, outer = (
            np.maximum.reduce([about_palm(self.body, 0, 1 + way * width) for width in self.ring_widths])
            for way in (1, -1)
        )
        # Smoothing along the fingers keeps a faint line in one piece.
        lines = self.picture + about_palm(self.picture, 0, 1.025) + about_palm(self.picture, 0, 0.975)
        sides = np.minimum(*(about_palm(lines, way * _GROOVE_HALF_WIDTH_DEG, 1) for way in (-1, 1)))
        grooves = (lines < (1 - self.groove_depth) * sides).view(np.uint8)
        cv2.circle(grooves, centre, round(0.95 * palm.radius_px), (0,), cv2.FILLED)
        return np.asarray((self.body | inner & outer) > grooves).view(np.uint8)


def silhouettes(image: Floats) -> Iterator[Silhouette]:
    """Likeliest first. There are none in a frame that holds nothing but noise and shading."""
    smooth = np.asarray(cv2.GaussianBlur(image, (0, 0), 0.6))
    darkest, brightest = np.percentile(smooth[::3, ::3], [1, 99]).tolist()
    least_edge = max(1.1 * noise_level(image), 0.006 * abs(brightest))
    if brightest == darkest or _edge_height(image) <= least_edge:
        return
    levels = np.clip((smooth - darkest) / (brightest - darkest), 0, 1)
    light = levels > _otsu(levels)
    seems_bright = _border_share(light) > 0.6 and bool(_middle(light).mean() < 0.7)
    for bright in (seems_bright, not seems_bright):
        picture = 1 - levels if bright else levels
        split = _otsu(picture)
        yield Silhouette(_mask(picture > 0.65 * split), picture, bright)
        evened = _mask(picture > _grey_at_nearby_edges(picture))
        yield Silhouette(evened, picture, bright, groove_depth=0.25, ring_widths=(0.06, 0.13))
        yield Silhouette(_mask(picture > 0.3 * split), picture, bright)
        yield Silhouette(_mask(picture > split), picture, bright, groove_depth=0.15)
        if bright == seems_bright:
            yield from _like_the_middle(levels)
            flat = _evenly_lit(picture)
            for least in (0.55, 0.72):
                yield Silhouette(_mask(flat > least), flat, bright, groove_depth=0.07)


def _edge_height(image: Floats) -> float:
    """How far the strongest edges stand out from smooth shading: a quarter to a third of their step."""
    coarse = binned(cv2.medianBlur(image, 3), 4)  # The median removes hot and dead pixels.
    detail = np.abs(coarse - cv2.GaussianBlur(coarse, (7, 7), 1.5))
    return float(np.percentile(detail[3:-3, 3:-3], 99))


def _like_the_middle(levels: Floats) -> Iterator[Silhouette]:
    """For a ground both brighter and darker than the hand, which is taken to lie mid-frame."""
    skin = np.median(_middle(levels))
    likeness = 1 - np.abs(levels - skin) / max(skin, 0.1)
    for least in (0.6, 0.78):
        body = cv2.morphologyEx(_mask(likeness > least), cv2.MORPH_CLOSE, _SPECK)
        yield Silhouette(body, levels, bright_ground=False)


def _grey_at_nearby_edges(picture: Floats) -> Floats:
    """A threshold that follows uneven light: the mean grey of the strong edges about each pixel."""
    slope = sum(cv2.Sobel(picture, -1, dx, 1 - dx) ** 2 for dx in (0, 1)) / (picture + 0.1) ** 2
    weights = np.asarray(slope) ** 2

    def spread(values: Floats) -> Floats:
        coarse = cv2.resize(values, (32, 32), interpolation=cv2.INTER_AREA)
        coarse = cv2.GaussianBlur(coarse, (0, 0), 1.5) + 0.01 * cv2.GaussianBlur(coarse, (0, 0), 8)
        return np.asarray(cv2.resize(coarse, picture.shape[::-1]))

    return spread(weights * picture) / (spread(weights) + 1e-12)


def _evenly_lit(picture: Floats) -> Floats:
    """Each grey as a share of the skin's nearby, which undoes hot spots and shade. Dark ground stays dark."""
    coarse = cv2.resize(picture, (32, 32), interpolation=cv2.INTER_AREA)
    skin = cv2.GaussianBlur(cv2.morphologyEx(coarse, cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8)), (0, 0), 1)
    return np.asarray(np.minimum(picture / np.maximum(cv2.resize(skin, picture.shape[::-1]), 0.12), 1.3))


def _soft_share(body: Array, picture: Floats, centre: Sequence[int], reach_px: int) -> float:
    """How much of the outline within reach of a point follows no edge in the picture."""
    near = cv2.circle(np.zeros_like(body), centre, reach_px, (1,), cv2.FILLED)
    outline = np.logical_and(cv2.morphologyEx(body, cv2.MORPH_GRADIENT, _SPECK), near)
    steps = cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))[outline]
    return int((steps < 0.25 * picture[outline]).sum()) / max(len(steps), 1)


def _without_small_holes(body: Array) -> Array:
    """Deep creases, moles and glints leave holes, which would shrink the palm's circle."""
    contours, _ = cv2.findContours(body, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    holes = [contour for contour in contours if 0 < cv2.contourArea(contour, True) < body.size / 300]
    return np.asarray(cv2.drawContours(body.copy(), holes, -1, (1,), cv2.FILLED) | body)


def _middle(image: Array) -> Array:
    rows, columns = image.shape
    return image[rows * 2 // 5 : rows * 3 // 5 + 1, columns * 2 // 5 : columns * 3 // 5 + 1]


def _border_share(body: Array) -> float:
    return float(np.concatenate([body[2], body[-3], body[:, 2], body[:, -3]]).mean())


def _otsu(levels: Floats) -> float:
    threshold, _ = cv2.threshold((levels * 255).astype(np.uint8), 0, 1, cv2.THRESH_OTSU)
    return (threshold + 0.5) / 255


def _mask(chosen: Array) -> Array:
    return cv2.morphologyEx(chosen.view(np.uint8), cv2.MORPH_OPEN, _SPECK)
