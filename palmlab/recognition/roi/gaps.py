"""Chooses the two notches that are the index-middle and ring-little gaps, and tells which hand that makes it.

Each departure from a usual hand adds to a pair's misfit. The constants were tuned on public palms and
simulated ones: after changing any, raise `ROI_VERSION` and run `benchmarks/roi_accuracy.py`. Lengths are in
spans between the two gaps, unless their names say radii of the palm.
"""

from dataclasses import dataclass, replace

import numpy as np

from palmlab.core.arrays import Array, Floats, Mask
from palmlab.core.labels import Hand
from palmlab.recognition.roi.notches import Notches, pixels_at
from palmlab.recognition.roi.placement import ROI_BOX, Box, Placement
from palmlab.recognition.roi.resample import cut
from palmlab.recognition.roi.silhouette import PalmCircle, Silhouette


@dataclass(frozen=True)
class _Norm:
    """A usual value or a limit, and the departure from it that makes one unit of misfit."""

    value: float
    unit: float

    def about(self, values: Floats | float) -> Floats:
        return np.asarray(((values - self.value) / self.unit) ** 2)

    def above(self, values: Floats) -> Floats:
        return np.asarray(np.maximum(values - self.value, 0) / self.unit)

    def below(self, values: Floats) -> Floats:
        return np.asarray(np.maximum(self.value - values, 0) / self.unit)


# The pair's place. A frame that cuts the palm shrinks its circle, so the limits "at frame" are higher.
_SPAN_RADII, _LOG_SPAN, _LOG_SPAN_LIMIT = 1.08, _Norm(0, 0.2), _Norm(0, 0.09)
_LEAST_SPAN_RADII, _MOST_SPAN_RADII = 0.83, 1.27
_LEAST_SPAN_AT_FRAME_RADII, _MOST_SPAN_AT_FRAME_RADII = 1.0, 1.6
_CENTRE_ACROSS, _LEAST_DEPTH_RADII, _MOST_DEPTH_RADII = _Norm(0, 0.2), _Norm(0.85, 0.04), _Norm(1.2, 0.2)

# Each gap's lean outwards, and its opening, length and grey.
_LEAST_LEAN_DEG, _MOST_LEAN_DEG, _MOST_COMMON_LEAN_DEG = _Norm(0, 10), _Norm(45, 10), _Norm(11, 8)
_SPLAY_DEG, _MOST_SPLAY_ERROR_DEG = 35, _Norm(30, 28)
_MOST_OPENING_DEG, _MOST_OPENING_DIFFERENCE_DEG = _Norm(55, 20), _Norm(15, 30)
_WHOLE_FINGER_RADII, _MOST_SHORTFALL_RADII, _SHORT_MISFIT_CAP = 0.8, _Norm(0.05, 0.05), 5
_MOST_EXTRA_GREY, _GREY_MISFIT_CAP = _Norm(0.04, 0.06), 3
_HIDDEN_WALL_DEG, _HIDDEN_WALL_MISFIT = 55, 1

# The middle gap, and the region between the pair in which some notch is expected.
_MIDDLE_ACROSS, _MIDDLE_DOWN, _MIDDLE_LEAN_DEG = _Norm(0, 0.08), _Norm(-0.1, 0.12), _Norm(0, 30)
_MOST_MIDDLE_OPENING_DEG, _EVEN_MIDDLE_MISFIT, _MIDDLE_MISFIT_CAP = _Norm(70, 25), 2, 3.5
_BETWEEN_ASIDE, _BETWEEN_DOWN, _NOTHING_BETWEEN_MISFIT = 0.4, 0.25, 3
_NARROW_DEG, _CROWDED_MISFIT, _CROWDED_STUBS_MISFIT = 60, 5, 1.5

# Where a hand has no notch: further along the knuckles, below the gaps, or sideways from the palm.
_FURTHER_ASIDE, _FURTHER_MOST_LEAN_DEG, _FURTHER_FADE, _FURTHER_FADE_DOWN = (0.7, 1.6), 75, 2.3, 0.3
_BELOW_ASIDE, _BELOW_DOWN = 0.75, (0.18, 0.6)
_SIDEWAYS_ASIDE, _SIDEWAYS_DOWN, _SIDEWAYS_LEAN_DEG, _SIDEWAYS_WEIGHT = (0.5, 1.5), (0.3, 1.4), 80, 0.6
_BLUNT_DEG, _STRAY_MISFIT, _STRAY_BESIDE_EVEN_MISFIT = _Norm(110, 30), 5.5, 1.5

# The palm's surface, and the single finger that can pass for it.
_BELOW_GAPS, _BARE_SHARE = Box(width=1.4, top=0.1, height=0.45), _Norm(0, 0.07)
_SHALLOWER_LINE, _DEEPER_LINE, _LINES_MISFIT_CAP = _Norm(0, 0.06), _Norm(0, 0.2), 12
_FINGER_REACH, _ONE_FINGER_MISFIT = Box(width=1.6, top=-2.8, height=2.6), 12
_LEAST_FINGER_SHARE, _MOST_FINGER_SHARE = 0.15, 0.8

_THUMB_ASIDE, _THUMB_DOWN, _THUMB_LEAN_DEG = (0.55, 1.5), (0.3, 1.8), (-12, 90)
_ON_THUMB = np.array([[0.1, 0.2], [0.2, 0.25], [0.3, 0.25]])  # From its notch: outwards, and down.


@dataclass(frozen=True)
class GapPair:
    """Two notches taken for the outer gaps, and how badly they fit."""

    placement: Placement
    misfit: float  # Departures from a usual hand, summed. One unit is about one usual spread.
    bright_ground: bool


def best_pair(notches: Notches, palm: PalmCircle, silhouette: Silhouette) -> GapPair | None:
    """Return the notches that lie and point most like the outer gaps, whether two, three or four show."""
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
    whole_fingers = third_longest > _WHOLE_FINGER_RADII
    shortness = np.minimum(_MOST_SHORTFALL_RADII.above(third_longest - lengths), _SHORT_MISFIT_CAP)
    own = _murk(notches, palm, silhouette.picture) + whole_fingers * shortness
    padded = _middle_fingers_hidden(middles, chords, framed)

    def wall_misfit(hidden_deg: float) -> Floats:
        outwards_deg = hidden_deg / 2 - leans_deg[pairs, left], hidden_deg / 2 + leans_deg[pairs, right]
        openings_deg = notches.openings_deg - hidden_deg
        return _lean_misfit(*outwards_deg) + _shape_misfit(openings_deg[left], openings_deg[right])

    # A pad's edge may stand in for each gap's inner wall, which opens the notch and turns it inwards.
    hidden_walls = np.where(padded, _HIDDEN_WALL_MISFIT + wall_misfit(_HIDDEN_WALL_DEG), np.inf)
    misfits = (
        _place_misfit(spans_radii, centres, palm.at_frame, whole_fingers)
        + np.minimum(wall_misfit(0), hidden_walls)
        + own[left]
        + own[right]
        + _neighbour_misfit(places, leans_deg, notches.openings_deg, whole_fingers, padded)
    )
    best = int(np.argmin(misfits))
    left_gap, right_gap = ((float(tip.real), float(tip.imag)) for tip in tips[[left[best], right[best]]])
    placement = Placement(left_gap, right_gap)
    misfit = float(misfits[best]) + palm.misfit + _surface_misfit(placement, silhouette)
    misfit += _ONE_FINGER_MISFIT * _holds_one_finger(placement, framed)
    hand = _which_hand(placement, places[best], leans_deg[best], silhouette.body)
    return GapPair(replace(placement, hand=hand), misfit, silhouette.bright_ground)


def _within(values: Floats, bounds: tuple[float, float]) -> Mask:
    return (values > bounds[0]) & (values < bounds[1])


def _middle_fingers_hidden(middles: Array, chords: Array, framed: Array) -> Array:
    """For each pair: a finger rises on either side of it, and none between."""

    def any_skin(places: Array) -> Array:
        return np.asarray(pixels_at(framed, middles[:, None] + chords[:, None] * places).any(axis=1))

    outside, between = np.linspace(0.6, 0.9, 4) - 0.2j, np.linspace(-0.3, 0.3, 7) - 0.22j
    return np.asarray(any_skin(outside) & any_skin(-outside.conj()) & ~any_skin(between))


def _place_misfit(span_radii: Floats, centre: Array, at_frame: bool, whole_fingers: bool) -> Floats:
    """The outer gaps are about one palm radius apart and one above its centre. Neighbours are half as far."""
    least_radii = _LEAST_SPAN_AT_FRAME_RADII if at_frame and not whole_fingers else _LEAST_SPAN_RADII
    most_radii = _MOST_SPAN_AT_FRAME_RADII if at_frame else _MOST_SPAN_RADII
    return (
        _LOG_SPAN.about(np.log(span_radii / _SPAN_RADII))
        + _LOG_SPAN_LIMIT.above(np.log(least_radii / span_radii)) ** 2
        + _LOG_SPAN_LIMIT.above(np.log(span_radii / most_radii)) ** 2
        + _CENTRE_ACROSS.about(centre.real)
        + _MOST_DEPTH_RADII.above(centre.imag * span_radii) ** 2
        + _LEAST_DEPTH_RADII.below(centre.imag * span_radii)
    )


def _lean_misfit(left_out_deg: Floats, right_out_deg: Floats) -> Floats:
    """The outer gaps splay a little. The index gap and the thumb's, as far apart, both lean one way."""
    return (
        _MOST_COMMON_LEAN_DEG.above(np.abs(left_out_deg - right_out_deg) / 2)
        + _LEAST_LEAN_DEG.below(np.minimum(left_out_deg, right_out_deg))
        + _MOST_LEAN_DEG.above(np.maximum(left_out_deg, right_out_deg))
        + _MOST_SPLAY_ERROR_DEG.above(np.abs(left_out_deg + right_out_deg - _SPLAY_DEG)) ** 2
    )


def _shape_misfit(left_deg: Floats, right_deg: Floats) -> Floats:
    """Finger gaps are narrow and alike. The thumb's gap and the corners of pads are blunter."""
    blunt = _MOST_OPENING_DEG.above(np.maximum(left_deg, right_deg))
    return blunt + _MOST_OPENING_DIFFERENCE_DEG.above(np.abs(left_deg - right_deg))


def _murk(notches: Notches, palm: PalmCircle, picture: Floats) -> Floats:
    """The ground shows through a true gap. A fold of skin, or the shadow beside a pad, is less dark."""
    fan = np.outer(np.linspace(0.1, 0.3, 5), np.exp(1j * np.linspace(-0.4, 0.4, 5)))
    greys = np.median(notches.probe(picture, fan * palm.radius_px).min(axis=2), axis=1)
    return np.minimum(_MOST_EXTRA_GREY.above(greys - np.sort(greys)[:2].mean()), _GREY_MISFIT_CAP)


def _lengths_radii(notches: Notches, palm: PalmCircle, framed: Array) -> Floats:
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
    as_middle = _MIDDLE_ACROSS.about(aside) + _MIDDLE_DOWN.about(down) + _MIDDLE_LEAN_DEG.about(leans_deg)
    middle = (as_middle + _MOST_MIDDLE_OPENING_DEG.above(openings_deg) ** 2).min(axis=1)
    between = (aside < _BETWEEN_ASIDE) & (np.abs(down - _MIDDLE_DOWN.value) < _BETWEEN_DOWN)
    crowded = (between & (openings_deg < _NARROW_DEG)).sum(axis=1) > 1
    # The only other notch of a hand is the thumb's, well down the side and opening towards the fingers.
    level = np.clip(_FURTHER_FADE - np.abs(down) / _FURTHER_FADE_DOWN, 0, 1)
    further = level * (_within(aside, _FURTHER_ASIDE) & (np.abs(leans_deg) < _FURTHER_MOST_LEAN_DEG))
    below = (aside < _BELOW_ASIDE) & _within(down, _BELOW_DOWN)
    beside = _within(aside, _SIDEWAYS_ASIDE) & _within(down, _SIDEWAYS_DOWN)
    sideways = _SIDEWAYS_WEIGHT * (beside & (np.abs(leans_deg) > _SIDEWAYS_LEAN_DEG))
    stray = np.max([further, below, sideways], axis=0) * np.minimum(_BLUNT_DEG.below(openings_deg), 1)
    # Three even gaps between whole fingers leave the fourth to a thumb, however close it is held.
    even = (middle < _EVEN_MIDDLE_MISFIT) & whole_fingers
    return np.asarray(
        np.minimum(middle, _MIDDLE_MISFIT_CAP)
        + _NOTHING_BETWEEN_MISFIT * ~(between.any(axis=1) | padded)
        + (_CROWDED_MISFIT if whole_fingers else _CROWDED_STUBS_MISFIT) * crowded
        + np.where(even, _STRAY_BESIDE_EVEN_MISFIT, _STRAY_MISFIT) * stray.max(axis=1)
    )


def _surface_misfit(placement: Placement, silhouette: Silhouette) -> float:
    """A palm is whole. Closed fingers look like one, but lines run on from the notches at their tips."""
    bare = 1 - float(cut(silhouette.body.astype(np.float32), placement, ROI_BOX, 32).mean())
    profile = np.median(cut(silhouette.picture, placement, _BELOW_GAPS, 70), axis=0)
    dips = 1 - profile[4:-4] / np.maximum(np.minimum(profile[:-8], profile[8:]), 0.05)
    shallower, deeper = sorted(max(float(part.max()), 0) for part in (dips[:14], dips[-14:]))
    lines = float(_SHALLOWER_LINE.about(shallower) + _DEEPER_LINE.about(deeper))
    return float(_BARE_SHARE.about(bare)) + min(lines, _LINES_MISFIT_CAP)


def _holds_one_finger(placement: Placement, framed: Array) -> bool:
    """No finger is as long as 2.8 spans, unless the span is only the width of that finger."""
    shares = cut(framed.astype(np.float32), placement, _FINGER_REACH, 16).mean(axis=1)
    return bool(shares.min() > _LEAST_FINGER_SHARE and shares.mean() < _MOST_FINGER_SHARE)


def _which_hand(placement: Placement, places: Array, leans_deg: Floats, body: Array) -> Hand | None:
    """A thumb makes a notch beside the palm that opens upwards, with skin outside and below it."""
    side, sides = np.sign(places.real), set()
    beside = _within(np.abs(places.real), _THUMB_ASIDE) & _within(places.imag, _THUMB_DOWN)
    for notch in np.flatnonzero(beside & _within(leans_deg * side, _THUMB_LEAN_DEG)):
        on_thumb = _ON_THUMB * (side[notch], 1) + (places.real[notch], places.imag[notch])
        x, y = placement.to_image(on_thumb).round().astype(int).T
        if ((x >= 0) & (y >= 0) & (x < body.shape[1]) & (y < body.shape[0])).all() and body[y, x].all():
            sides.add(side[notch])
    return None if len(sides) != 1 else "right" if sides.pop() > 0 else "left"
