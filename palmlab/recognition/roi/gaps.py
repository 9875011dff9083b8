"""Notches in a silhouette's outline, and the two of them that are the outer finger gaps."""

from dataclasses import dataclass

import cv2
import numpy as np

from palmlab.core.arrays import Array, Floats
from palmlab.core.labels import Hand
from palmlab.recognition.roi.placement import ROI_BOX, Placement
from palmlab.recognition.roi.resample import cut
from palmlab.recognition.roi.silhouette import Palm

_STEPS_PER_RADIUS = 32
_SHORT_ARM, _LONG_ARM = 7, 14  # In steps along the outline. The short one suits stubs of fingers.
_WIDEST_DEG = 125
_MAX_NOTCHES = 16


@dataclass(frozen=True, eq=False)
class Notches:
    tips: Floats  # (notch, xy)
    headings: Floats  # Unit vectors from each tip out through its opening.
    openings_deg: Floats


@dataclass(frozen=True)
class Candidate:
    placement: Placement
    misfit: float  # A sum of squared departures from a usual hand, each in units of its usual spread.


def outlines(skin: Array) -> list[Floats]:
    """Closed outlines, those of holes included: a pad or a touching finger closes a gap into a hole."""
    contours, _ = cv2.findContours(skin, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    return [contour[:, 0].astype(float) for contour in contours if len(contour) >= 10]


def find_notches(curves: list[Floats], palm: Palm) -> Notches:
    """The sharp inward turns near a palm that open away from it, sharpest first."""
    found = [np.empty((0, 5))]
    for curve in curves:
        if (
            len(curve) > 0.35 * palm.radius_px
            and np.hypot(*(curve - palm.centre).T).min() < 2 * palm.radius_px
        ):
            found.append(_notches_of(curve, palm))
    rows = np.concatenate(found)
    rows = rows[np.argsort(rows[:, 4], kind="stable")[:_MAX_NOTCHES]]
    return Notches(rows[:, :2], rows[:, 2:4], rows[:, 4])


def _notches_of(curve: Floats, palm: Palm) -> Floats:
    closed = np.append(curve @ [1, 1j], complex(*curve[0]))
    travelled = np.append(0, np.abs(np.diff(closed)).cumsum())
    count = max(12, round(travelled[-1] / palm.radius_px * _STEPS_PER_RADIUS))
    points = np.interp(np.arange(count) * travelled[-1] / count, travelled, closed)
    outward = points - complex(*palm.centre)
    index = np.arange(count)
    openings, headings = [], []
    for arm in (min(_LONG_ARM, count // 4), min(_SHORT_ARM, count // 4)):
        behind, ahead = points[index - arm] - points, points[(index + arm) % count] - points
        # The angle on the background's side; the small offset keeps a hairline gap from wrapping round.
        opening = (np.angle(ahead * behind.conj()) * -1 + 0.3) % (2 * np.pi) - 0.3
        openings.append(np.degrees(opening))
        headings.append(np.exp(1j * (np.angle(ahead) + opening / 2)))
    opening_deg = np.minimum(openings[0], openings[1] + 15)
    heading = np.where(openings[0] <= openings[1] + 15, headings[0], headings[1])
    usable = (np.abs(outward) < 2.1 * palm.radius_px) & ((heading * outward.conj()).real > 0)
    rank = np.where(usable, opening_deg + 1e-3 * np.abs(outward), np.inf)
    sharp = np.flatnonzero(rank < _WIDEST_DEG)
    nearby = (sharp[:, None] + np.arange(-_LONG_ARM, _LONG_ARM + 1)) % count
    tips = sharp[rank[sharp] <= rank[nearby].min(axis=1)]
    return np.column_stack(
        [points[tips].real, points[tips].imag, heading[tips].real, heading[tips].imag, opening_deg[tips]]
    )


def best_pair(notches: Notches, palm: Palm, body: Array) -> Candidate | None:
    """The notches that lie and point most like the index-middle and ring-little gaps.

    Neighbouring gaps are too close for the palm's size. The thumb's gap is far enough from the index
    finger's, but that one then points along the line between them instead of across it.
    """
    if len(notches.tips) < 2:
        return None
    tips, headings = notches.tips @ [1, 1j], notches.headings @ [1, 1j]
    left, right = np.nonzero(tips[:, None] != tips)
    chord, middle = tips[right] - tips[left], (tips[left] + tips[right]) / 2
    span = np.abs(chord) / palm.radius_px
    centre = (complex(*palm.centre) - middle) / chord
    places = (tips - middle[:, None]) / chord[:, None]  # (pair, notch), as across + i down
    leans_deg = np.degrees(np.angle(1j * headings / chord[:, None]))  # From straight up, to the right.
    pairs = np.arange(len(chord))
    left_deg, right_deg = leans_deg[pairs, left], leans_deg[pairs, right]
    bluntness = (np.maximum(notches.openings_deg - 65, 0) / 30) ** 2
    misfit = (
        (np.log(span / 1.15) / 0.17) ** 2
        + (centre.real / 0.22) ** 2
        + ((centre.imag * span - 1.05) / 0.25) ** 2
        + ((left_deg + right_deg) / 2 / 18) ** 2
        + ((right_deg - left_deg - 25) / 28) ** 2
        + bluntness[left]
        + bluntness[right]
    )
    in_row = (np.abs(leans_deg) < 50) & (bluntness < 1)
    beyond = (np.abs(places.real) > 0.8) & (np.abs(places.real) < 1.8) & (np.abs(places.imag) < 0.3)
    between = (np.abs(places.real) < 0.2) & (np.abs(places.imag + 0.1) < 0.25)
    misfit += 4 * (in_row & beyond).any(axis=1) + 1.5 * ~(in_row & between).any(axis=1)
    best = int(np.argmin(misfit))
    placement = Placement((0, 0), (1, 0)).with_gaps(notches.tips[[left[best], right[best]]])
    bare = 1 - float(cut(body.astype(np.float32), placement, ROI_BOX, 32).mean())
    return Candidate(placement, float(misfit[best]) + (bare / 0.05) ** 2)


def which_hand(placement: Placement, notches: Notches, body: Array) -> Hand | None:
    """The hand whose thumb is on the side where one stands out from the palm, if just one does."""
    across, down = placement.to_palm(notches.tips).T
    beside = (np.abs(across) > 0.6) & (down > 0.45) & (down < 1.9)
    sides = set(np.sign(across[beside]).tolist())
    if len(sides) != 1:
        return None
    return "right" if sides.pop() > 0 else "left"
