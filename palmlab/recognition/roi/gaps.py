"""Which two notches are the index-middle and ring-little gaps, and which hand that makes it."""

from dataclasses import dataclass, replace

import numpy as np

from palmlab.core.arrays import Array, Floats
from palmlab.core.labels import Hand
from palmlab.recognition.roi.notches import Notches, pixels_at
from palmlab.recognition.roi.placement import ROI_BOX, Box, Placement
from palmlab.recognition.roi.resample import cut
from palmlab.recognition.roi.silhouette import Palm, Silhouette

_ON_THUMB = np.array([[0.1, 0.2], [0.2, 0.25], [0.3, 0.25]])  # From its notch: outwards, and down.
_HIDDEN_WALL_DEG = 55
_FINGER_REACH = Box(width=1.6, top=-2.8, height=2.6)
_BELOW_GAPS = Box(width=1.4, top=0.1, height=0.45)


@dataclass(frozen=True)
class GapPair:
    placement: Placement
    misfit: float  # Departures from a usual hand, summed. One unit is about one usual spread.
    bright_ground: bool


def best_pair(notches: Notches, palm: Palm, silhouette: Silhouette) -> GapPair | None:
    """The notches that lie and point most like the outer gaps, whether two, three or four are in view."""
    tips = notches.tips
    left, right = np.nonzero(tips[:, None] != tips)
    if not len(left):
        return None
    chords, middles = tips[right] - tips[left], (tips[left] + tips[right]) / 2
    # Each pair's palm coordinates (across + i down) of every notch, and its lean to the right of upright.
    places = (tips - middles[:, None]) / chords[:, None]
    leans_deg = np.angle(1j * notches.headings / chords[:, None], deg=True)
    pairs = np.arange(len(chords))
    spans_radii, centres = np.abs(chords) / palm.radius_px, (palm.centre - middles) / chords
    framed = np.pad(silhouette.body[1:-1, 1:-1], 1)
    lengths = _lengths_radii(notches, palm, framed)
    # Where three gaps are long the fingers are whole, and a shorter one is beside a tucked-in thumb.
    third_longest = float(np.sort(lengths)[-3]) if len(tips) > 2 else 0.0
    whole_fingers = third_longest > 0.8
    shortness = np.minimum(_excess(third_longest - lengths, 0.05, 0.05), 5)
    own = _murk(notches, palm, silhouette.picture) + whole_fingers * shortness
    padded = _middle_fingers_hidden(middles, chords, framed)

    def wall_misfit(hidden_deg: float) -> Floats:
        outwards_deg = hidden_deg / 2 - leans_deg[pairs, left], hidden_deg / 2 + leans_deg[pairs, right]
        openings_deg = notches.openings_deg - hidden_deg
        return _lean_misfit(*outwards_deg) + _shape_misfit(openings_deg[left], openings_deg[right])

    # A pad's edge may stand in for each gap's inner wall, which opens the notch and turns it inwards.
    walls = np.minimum(wall_misfit(0), np.where(padded, 1 + wall_misfit(_HIDDEN_WALL_DEG), np.inf))
    misfits = (
        _place_misfit(spans_radii, centres, palm.at_frame, whole_fingers)
        + walls
        + own[left]
        + own[right]
        + _neighbour_misfit(places, leans_deg, notches.openings_deg, whole_fingers, padded)
    )
    best = int(np.argmin(misfits))
    left_gap, right_gap = ((float(tip.real), float(tip.imag)) for tip in tips[[left[best], right[best]]])
    placement = Placement(left_gap, right_gap)
    misfit = float(misfits[best]) + palm.misfit + _surface_misfit(placement, silhouette)
    misfit += 12 * _holds_one_finger(placement, framed)
    hand = _which_hand(placement, places[best], leans_deg[best], silhouette.body)
    return GapPair(replace(placement, hand=hand), misfit, silhouette.bright_ground)


def _excess(values: Floats, limit: float, unit: float) -> Floats:
    return np.asarray(np.maximum(values - limit, 0) / unit)


def _middle_fingers_hidden(middles: Array, chords: Array, framed: Array) -> Array:
    """For each pair: a finger rises on either side of it, and none between."""

    def any_skin(places: Array) -> Array:
        return np.asarray(pixels_at(framed, middles[:, None] + chords[:, None] * places).any(axis=1))

    outside, between = np.linspace(0.6, 0.9, 4) - 0.2j, np.linspace(-0.3, 0.3, 7) - 0.22j
    return np.asarray(any_skin(outside) & any_skin(-outside.conj()) & ~any_skin(between))


def _place_misfit(span_radii: Floats, centre: Array, at_frame: bool, whole_fingers: bool) -> Floats:
    """The outer gaps are about one palm radius apart and one above its centre. Neighbours are half as far."""
    # A frame that cuts the palm shrinks its circle.
    least_span_radii = 1.0 if at_frame and not whole_fingers else 0.83
    most_span_radii = 1.6 if at_frame else 1.27
    depth_radii = centre.imag * span_radii
    return np.asarray(
        (np.log(span_radii / 1.08) / 0.2) ** 2
        + _excess(np.log(least_span_radii / span_radii), 0, 0.09) ** 2
        + _excess(np.log(span_radii / most_span_radii), 0, 0.09) ** 2
        + (centre.real / 0.2) ** 2
        + _excess(depth_radii, 1.2, 0.2) ** 2
        + _excess(-depth_radii, -0.85, 0.04)
    )


def _lean_misfit(left_out_deg: Floats, right_out_deg: Floats) -> Floats:
    """The outer gaps splay a little. The index gap and the thumb's, as far apart, both lean one way."""
    return (
        _excess(np.abs(left_out_deg - right_out_deg) / 2, 11, 8)
        + _excess(-np.minimum(left_out_deg, right_out_deg), 0, 10)
        + _excess(np.maximum(left_out_deg, right_out_deg), 45, 10)
        + _excess(np.abs(left_out_deg + right_out_deg - 35), 30, 28) ** 2
    )


def _shape_misfit(left_deg: Floats, right_deg: Floats) -> Floats:
    """Finger gaps are narrow and alike. The thumb's gap and the corners of pads are blunter."""
    return _excess(np.maximum(left_deg, right_deg), 55, 20) + _excess(np.abs(left_deg - right_deg), 15, 30)


def _murk(notches: Notches, palm: Palm, picture: Floats) -> Floats:
    """The ground shows through a true gap. A fold of skin, or the shadow beside a pad, is less dark."""
    fan = np.outer(np.linspace(0.1, 0.3, 5), np.exp(1j * np.linspace(-0.4, 0.4, 5)))
    greys = np.median(notches.probe(picture, fan * palm.radius_px).min(axis=2), axis=1)
    return np.minimum(_excess(greys - np.sort(greys)[:2].mean(), 0.04, 0.06), 3)


def _lengths_radii(notches: Notches, palm: Palm, framed: Array) -> Floats:
    """How far each notch runs with skin on both sides."""
    step = 0.06
    along = np.arange(step, 1.8, step)[:, None]
    side = along + 1j * (0.2 + 0.2 * along) * np.linspace(0.3, 1, 4)
    one, other = (notches.probe(framed, way * palm.radius_px).any(axis=2) for way in (side, side.conj()))
    return np.asarray(step * (one & other).sum(axis=1))


def _neighbour_misfit(
    places: Array, leans_deg: Floats, openings_deg: Floats, whole_fingers: bool, padded: Array
) -> Floats:
    aside, down = np.abs(places.real), places.imag
    # The middle gap lies midway and a little above the others. A narrow pad on it still leaves a notch.
    as_middle = (aside / 0.08) ** 2 + ((down + 0.1) / 0.12) ** 2 + (leans_deg / 30) ** 2
    as_middle += _excess(openings_deg, 70, 25) ** 2
    between = (aside < 0.4) & (np.abs(down + 0.1) < 0.25)
    # The only other notch of a hand is the thumb's, well down the side and opening towards the fingers.
    further = ((aside > 0.7) & (aside < 1.6) & (np.abs(leans_deg) < 75)) * np.clip(
        2.3 - np.abs(down) / 0.3, 0, 1
    )
    below = (aside < 0.75) & (down > 0.18) & (down < 0.6)
    sideways = (aside > 0.5) & (aside < 1.5) & (down > 0.3) & (down < 1.4) & (np.abs(leans_deg) > 80)
    stray = np.maximum(further, np.maximum(below, 0.6 * sideways)) * np.clip((110 - openings_deg) / 30, 0, 1)
    # Three even gaps between whole fingers leave the fourth to a thumb, however close it is held.
    even = (as_middle.min(axis=1) < 2) & whole_fingers
    return np.asarray(
        np.minimum(as_middle.min(axis=1), 3.5)
        + 3 * ~(between.any(axis=1) | padded)
        + (5 if whole_fingers else 1.5) * ((between & (openings_deg < 60)).sum(axis=1) > 1)
        + np.where(even, 1.5, 5.5) * stray.max(axis=1)
    )


def _surface_misfit(placement: Placement, silhouette: Silhouette) -> float:
    """A palm is whole. Closed fingers look like one, but lines run on from the notches at their tips."""
    bare = 1 - float(cut(silhouette.body.astype(np.float32), placement, ROI_BOX, 32).mean())
    profile = np.median(cut(silhouette.picture, placement, _BELOW_GAPS, 70), axis=0)
    dips = 1 - profile[4:-4] / np.maximum(np.minimum(profile[:-8], profile[8:]), 0.05)
    shallower, deeper = sorted(max(float(part.max()), 0) for part in (dips[:14], dips[-14:]))
    return (bare / 0.07) ** 2 + min((shallower / 0.06) ** 2 + (deeper / 0.2) ** 2, 12)


def _holds_one_finger(placement: Placement, framed: Array) -> bool:
    """No finger is as long as 2.8 spans, unless the span is only the width of that finger."""
    shares = cut(framed.astype(np.float32), placement, _FINGER_REACH, 16).mean(axis=1)
    return bool(shares.min() > 0.15 and shares.mean() < 0.8)


def _which_hand(placement: Placement, places: Array, leans_deg: Floats, body: Array) -> Hand | None:
    """A thumb makes a notch beside the palm that opens upwards, with skin outside and below it."""
    sides = set()
    for across, down, lean_deg in zip(places.real, places.imag, leans_deg, strict=True):
        side = np.sign(across)
        if 0.55 < abs(across) < 1.5 and 0.3 < down < 1.8 and -12 < lean_deg * side < 90:
            x, y = placement.to_image(_ON_THUMB * (side, 1) + (across, down)).round().astype(int).T
            in_view = (x >= 0) & (y >= 0) & (x < body.shape[1]) & (y < body.shape[0])
            if in_view.all() and body[y, x].all():
                sides.add(side)
    if len(sides) != 1:
        return None
    return "right" if sides.pop() > 0 else "left"
