"""The sharp inward turns of a silhouette's outline."""

from dataclasses import dataclass

import cv2
import numpy as np

from palmlab.core.arrays import Array, Floats
from palmlab.recognition.roi.silhouette import PalmCircle

_STEPS_PER_RADIUS = 32
_SHORT_ARM, _LONG_ARM = 7, 14  # In steps along the outline. The short one suits stubs of fingers.
_SHORT_ARM_HANDICAP_DEG = 15
_WIDEST_DEG = 125
_NEAREST, _FURTHEST = 0.9, 2.1  # From the palm's centre, in its radii.
_MAX_NOTCHES = 16


@dataclass(frozen=True, eq=False)
class Notches:
    """Points and directions are complex numbers, x + iy."""

    tips: Array
    headings: Array  # Unit vectors from each tip out through its opening.
    openings_deg: Floats

    def probe(self, image: Array, offsets_px: Array) -> Array:
        """(notch, ...) pixels at complex offsets from each tip: along its heading, and to its side."""
        return pixels_at(image, np.multiply.outer(self.headings, offsets_px).T + self.tips).T


def pixels_at(image: Array, points: Array) -> Array:
    """The pixels nearest to complex points."""
    rows = np.clip(points.imag.round().astype(int), 0, image.shape[0] - 1)
    columns = np.clip(points.real.round().astype(int), 0, image.shape[1] - 1)
    return np.asarray(image[rows, columns])


def find_notches(skin: Array, palm: PalmCircle) -> Notches:
    """The notches near a palm that open away from it, sharpest first."""
    # Holes count too: a pad or a touching finger closes a gap into one.
    contours, _ = cv2.findContours(skin, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    outlines = [points[:, 0] @ [1, 1j] for points in contours if len(points) > max(9, 0.35 * palm.radius_px)]
    found = [
        _notches_of(outline, palm)
        for outline in outlines
        if np.abs(outline - palm.centre).min() < _FURTHEST * palm.radius_px
    ]
    tips, headings, openings_deg = np.concatenate([np.empty((3, 0)), *found], axis=1)
    rows, columns = skin.shape
    to_frame_px = np.min([tips.real, tips.imag, columns - 1 - tips.real, rows - 1 - tips.imag], axis=0)
    order = np.argsort(openings_deg.real, kind="stable")
    kept = order[to_frame_px[order] > 0.08 * palm.radius_px][:_MAX_NOTCHES]
    return Notches(tips[kept], headings[kept], openings_deg.real[kept])


def _notches_of(outline: Array, palm: PalmCircle) -> Array:
    closed = np.append(outline, outline[0])
    travelled_px = np.append(0, np.abs(np.diff(closed)).cumsum())
    count = max(12, round(travelled_px[-1] / palm.radius_px * _STEPS_PER_RADIUS))
    points = np.interp(np.arange(count) * travelled_px[-1] / count, travelled_px, closed)
    (long_deg, long_heading), (short_deg, short_heading) = (
        _wedges(points, min(arm, count // 4)) for arm in (_LONG_ARM, _SHORT_ARM)
    )
    opening_deg = np.minimum(long_deg, short_deg + _SHORT_ARM_HANDICAP_DEG)
    heading = np.where(opening_deg == long_deg, long_heading, short_heading)
    outward = (points - palm.centre) / palm.radius_px
    reach, askew_deg = np.abs(outward), np.abs(np.angle(heading * outward.conj(), deg=True))
    usable = (reach > _NEAREST) & (reach < _FURTHEST) & (askew_deg < 90) & (opening_deg < _WIDEST_DEG)
    # Of neighbours, keep the sharpest that points away from the palm: a ring's notch points sideways.
    rank = np.where(usable, opening_deg + 0.7 * askew_deg + 0.1 * reach, np.inf)
    sharp = np.flatnonzero(usable)
    nearby = (sharp[:, None] + np.arange(-_LONG_ARM, _LONG_ARM + 1)) % count
    tips = sharp[rank[sharp] <= rank[nearby].min(axis=1)]
    return np.array([points[tips], heading[tips], opening_deg[tips]])


def _wedges(points: Array, arm: int) -> tuple[Floats, Array]:
    """The angle that each point's two arms make on the background's side, and its bisector."""
    behind, ahead = np.roll(points, arm) - points, np.roll(points, -arm) - points
    # The arms of a hairline gap may cross a little, which must not read as a full turn.
    opening = (np.angle(behind * ahead.conj()) + 0.3) % (2 * np.pi) - 0.3
    return np.degrees(opening), np.exp(1j * (np.angle(ahead) + opening / 2))
