"""Notches in a silhouette's outline, and the two of them that are the outer finger gaps."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from palmlab.core.arrays import Array, Floats
from palmlab.core.labels import Hand
from palmlab.recognition.roi.placement import ROI_BOX, Box, Placement
from palmlab.recognition.roi.resample import cut
from palmlab.recognition.roi.silhouette import Palm, Silhouette

_STEPS_PER_RADIUS = 32
_SHORT_ARM, _LONG_ARM = 7, 14  # In steps along the outline. The short one suits stubs of fingers.
_WIDEST_DEG = 125
_MAX_NOTCHES = 16
_FINGER_REACH = Box(width=1.6, top=-2.4, height=2.2)
_BELOW_GAPS = Box(width=1.4, top=0.1, height=0.45)


@dataclass(frozen=True, eq=False)
class Notches:
    tips: Floats  # (notch, xy)
    headings: Floats  # Unit vectors from each tip out through its opening.
    openings_deg: Floats


@dataclass(frozen=True)
class Candidate:
    placement: Placement
    misfit: float  # A sum of squared departures from a usual hand, each in units of its usual spread.
    bright_ground: bool


def _outlines(skin: Array) -> list[Floats]:
    """Closed outlines, those of holes included: a pad or a touching finger closes a gap into a hole."""
    contours, _ = cv2.findContours(skin, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    return [contour[:, 0].astype(float) for contour in contours if len(contour) >= 10]


def find_notches(skin: Array, palm: Palm) -> Notches:
    """The sharp inward turns near a palm that open away from it, sharpest first."""
    found = [np.empty((0, 5))]
    for curve in _outlines(skin):
        if (
            len(curve) > 0.35 * palm.radius_px
            and np.hypot(*(curve - palm.centre).T).min() < 2 * palm.radius_px
        ):
            found.append(_notches_of(curve, palm))
    rows = np.concatenate(found)
    to_frame_px = np.minimum(rows[:, :2], skin.shape[::-1] - rows[:, :2] - 1).min(axis=1)
    rows = rows[to_frame_px > 0.08 * palm.radius_px]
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
        opening = (np.angle(behind * ahead.conj()) + 0.3) % (2 * np.pi) - 0.3
        openings.append(np.degrees(opening))
        headings.append(np.exp(1j * (np.angle(ahead) + opening / 2)))
    opening_deg = np.minimum(openings[0], openings[1] + 15)
    heading = np.where(openings[0] <= openings[1] + 15, headings[0], headings[1])
    askew_deg = np.abs(np.angle(heading * outward.conj(), deg=True))
    usable = (
        (np.abs(np.abs(outward) / palm.radius_px - 1.5) < 0.6)
        & (askew_deg < 90)
        & (opening_deg < _WIDEST_DEG)
    )
    rank = np.where(usable, opening_deg + 0.7 * askew_deg + 1e-3 * np.abs(outward), np.inf)
    sharp = np.flatnonzero(usable)
    nearby = (sharp[:, None] + np.arange(-_LONG_ARM, _LONG_ARM + 1)) % count
    tips = sharp[rank[sharp] <= rank[nearby].min(axis=1)]
    return np.column_stack(
        [points[tips].real, points[tips].imag, heading[tips].real, heading[tips].imag, opening_deg[tips]]
    )


def best_pair(notches: Notches, palm: Palm, silhouette: Silhouette) -> Candidate | None:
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
    bluntness = (np.maximum(notches.openings_deg - 70, 0) / 25) ** 2
    misfit = (
        (np.log(span / 1.08) / 0.17) ** 2
        + (centre.real / 0.28) ** 2
        + (np.maximum(np.abs(centre.imag * span - 1.05) - 0.15, 0) / 0.17) ** 2
        + (np.maximum(np.abs(left_deg + right_deg) / 2 - 12, 0) / 10) ** 2
        + (np.maximum(np.abs(right_deg - left_deg - 35) - 30, 0) / 18) ** 2
        + bluntness[left]
        + bluntness[right]
    )
    aside, down = np.abs(places.real), places.imag
    # The middle gap lies midway and a little above the others, unless a pad hides it.
    as_middle = (aside / 0.08) ** 2 + ((down + 0.1) / 0.12) ** 2 + (leans_deg / 30) ** 2 + bluntness
    # A hand has no sharp notch further along the row, or between that row and the thumb's gap.
    further = (aside > 0.7) & (aside < 1.5) & (np.abs(down) < 0.38) & (np.abs(leans_deg) < 75)
    below = (aside < 0.75) & (down > 0.18) & (down < 0.6)
    stray = (further | below) & (notches.openings_deg < 80)
    crowded = ((aside < 0.4) & (np.abs(down + 0.1) < 0.25) & (notches.openings_deg < 60)).sum(axis=1) > 1
    misfit += 5 * stray.any(axis=1) + 1.5 * crowded + np.minimum(as_middle.min(axis=1), 3) + palm.misfit
    best = int(np.argmin(misfit))
    placement = Placement((0, 0), (1, 0)).with_gaps(notches.tips[[left[best], right[best]]])
    total = float(misfit[best]) + _surface_misfit(placement, silhouette)
    total += 12 * _holds_one_finger(placement, silhouette.body)
    return Candidate(
        replace(placement, hand=_which_hand(placement, notches)), total, silhouette.bright_ground
    )


def _surface_misfit(placement: Placement, silhouette: Silhouette) -> float:
    """A palm is whole. Closed fingers look like one, but lines run on from the notches at their tips."""
    bare = 1 - float(cut(silhouette.body.astype(np.float32), placement, ROI_BOX, 32).mean())
    profile = np.median(cut(silhouette.picture, placement, _BELOW_GAPS, 70), axis=0)
    sides = np.minimum(profile[:-8], profile[8:])
    dips = 1 - profile[4:-4] / np.maximum(sides, 0.05)
    shallower, deeper = sorted(max(float(part.max()), 0) for part in (dips[:14], dips[-14:]))
    return (bare / 0.07) ** 2 + min((shallower / 0.06) ** 2 + (deeper / 0.2) ** 2, 12)


def _holds_one_finger(placement: Placement, body: Array) -> bool:
    """No finger is as long as 2.4 spans, unless the span is only the width of that finger."""
    framed = np.pad(body[1:-1, 1:-1].astype(np.float32), 1)
    shares = cut(framed, placement, _FINGER_REACH, 16).mean(axis=1)
    return bool(shares.min() > 0.15 and shares.mean() < 0.8)


def _which_hand(placement: Placement, notches: Notches) -> Hand | None:
    """The hand whose thumb is on the side where one stands out from the palm, if just one does."""
    across, down = placement.to_palm(notches.tips).T
    beside = (np.abs(across) > 0.6) & (down > 0.45) & (down < 1.9)
    sides = set(np.sign(across[beside]).tolist())
    if len(sides) != 1:
        return None
    return "right" if sides.pop() > 0 else "left"
