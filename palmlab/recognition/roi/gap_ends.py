"""Make sure that each gap ends where the outline says: a ring, or fingers that touch, can close it early."""

from dataclasses import replace

import cv2
import numpy as np

from palmlab.core.arrays import Array, Floats
from palmlab.recognition.roi.placement import Box, Placement
from palmlab.recognition.roi.refine import refine
from palmlab.recognition.roi.resample import binned, cut, part_about

UNCLEAR_GAPS = "The gaps between the fingers are unclear. Spread your fingers."
TOUCHING = "The fingers touch. Spread your fingers."
CLUTTERED_GAPS = "The finger gaps do not stand out from what lies behind them. Move the hand a little."

_PX_PER_SPAN = 100
_STRIP = Box(width=1.6, top=-0.3, height=0.9)
_GAP_ROW, _GAP_COLUMNS = 30, (30, 130)
_LEAST_CONTRAST, _STRONG_CONTRAST = 0.12, 0.45
_BLACK = 0.2  # Of the skin's grey.
_BELOW_RING_PX = 36  # How far a gap is looked for again.
# The line between two fingers is darker than the skin this far to each side, by this share.
_FLANK_PX, _LINE_DEPTH = 4, 0.1
_LEAST_LINE_PX, _LONGEST_SHADE_PX, _LONGEST_LINE_PX = 12, 16, 50
_POINTED_PX, _BLUNT_PX = 4, 9
# Fingers that touch leave a broad groove, whose end is known only to 0.1 spans. Shade is shorter.
_GROOVE_FLANK_PX, _GROOVE_ROWS = 8, np.arange(4, 22)
# By the width of the gap's end: below a wide one, it is likelier to be a vein.
_GROOVE_WIDTHS_PX, _GROOVE_DEPTHS = (5, 8), (0.12, 0.25)


def settle(image: Array, rough: Placement, bright_ground: bool) -> Placement:
    """Return the placement with its gaps' true ends, and with a doubt if they cannot be made out."""
    placement = refine(image, rough, bright_ground)
    strip = _strip(image, placement)
    if (reopened := np.array([_reopens(strip, column) for column in _GAP_COLUMNS])).any():
        placement = refine(image, _extended(placement, reopened), bright_ground)
        strip = _strip(image, placement)
    lines = np.array([_line_below(strip, column) for column in _GAP_COLUMNS])
    # Fingers that touch meet in a point. Lines below a blunt end are its shade, or fingers against a pad.
    widths_px, long = (
        np.array([_width_px(strip, column) for column in _GAP_COLUMNS]),
        lines[:, 1] >= _LONGEST_SHADE_PX,
    )
    grooves = np.array([_groove_depth(strip, column) for column in _GAP_COLUMNS])
    doubt = ""
    if (long & (widths_px >= _BLUNT_PX)).any() or lines[:, 1].max() >= _LONGEST_LINE_PX:
        doubt = UNCLEAR_GAPS
    elif (grooves > np.interp(widths_px, _GROOVE_WIDTHS_PX, _GROOVE_DEPTHS)).any():
        doubt = TOUCHING
    elif any(_is_cluttered(strip, column) for column in _GAP_COLUMNS):
        doubt = CLUTTERED_GAPS
    lines = lines * (long | (widths_px <= _POINTED_PX))[:, None]
    return replace(_extended(placement, lines) if lines.any() else placement, doubt=doubt)


def at_the_black(image: Floats, rough: Placement) -> Placement:
    """Return the placement with each gap drawn back to a ground that was blacked out, if it had overshot."""
    strip, steps_px = _strip(image, rough), np.zeros((2, 2))
    for step_px, column in zip(steps_px, _GAP_COLUMNS, strict=True):
        black = strip[:_GAP_ROW, column - 10 : column + 10] < _BLACK * _greys(strip, column)[0]
        rows, columns = np.nonzero(black)
        if len(rows) and rows[-1] < _GAP_ROW - 4:
            step_px[:] = columns[rows == rows[-1]].mean() - 9.5, rows[-1] + 2 - _GAP_ROW
    return _extended(rough, steps_px)


def gaps_are_black(image: Floats, placement: Placement) -> bool:
    """Return whether a dark ground shows in both gaps, and not in the palm below them."""
    strip = _strip(image, placement)
    greys = [_greys(strip, column) for column in _GAP_COLUMNS]
    palm = strip[_GAP_ROW + 15 :, slice(*_GAP_COLUMNS)]
    whole = (palm < _BLACK * np.median(palm)).mean() < 0.05
    return bool(whole) and all(ground < 1.5 * _BLACK * skin for skin, ground in greys)


def _extended(placement: Placement, steps_px: Floats) -> Placement:
    return placement.with_gaps(placement.to_image(np.array([[-0.5, 0], [0.5, 0]]) + steps_px / _PX_PER_SPAN))


def _strip(image: Array, placement: Placement) -> Floats:
    part, inside = part_about(lambda *where: image[where], image.shape, placement, _STRIP)
    factor = max(1, min(int(placement.span_px / _PX_PER_SPAN), *part.shape))
    strip = cut(binned(part, factor), inside.scaled(1 / factor), _STRIP, round(_STRIP.width * _PX_PER_SPAN))
    return np.asarray(cv2.GaussianBlur(strip, (0, 0), 0.8))


def _greys(strip: Floats, column: int) -> tuple[float, float]:
    """Of the skin below a gap's end, and of what differs most from it just above."""
    skin = float(np.median(strip[_GAP_ROW + 8 : _GAP_ROW + 18, column - 10 : column + 10]))
    inside = strip[_GAP_ROW - 12 : _GAP_ROW - 2, column - 8 : column + 8]
    extremes = float(np.median(inside.min(axis=1))), float(np.median(inside.max(axis=1)))
    return skin, max(extremes, key=lambda grey: _contrast(skin, grey))


def _contrast(skin: float, ground: float) -> float:
    return abs(skin - ground) / max(abs(skin), abs(ground), 1e-30)


def _is_cluttered(strip: Floats, column: int) -> bool:
    """Whether a gap barely shows, or ends at a pad, beside which the fingers' edges go on."""
    if _contrast(*_greys(strip, column)) < _LEAST_CONTRAST:
        return True
    if _width_px(strip, column) < _BLUNT_PX:
        return False
    return any(_line_below(strip, column + aside)[1] >= _LONGEST_SHADE_PX for aside in (-5, 5))


def _width_px(strip: Floats, column: int) -> int:
    """Of a gap, just above its end."""
    skin, ground = _greys(strip, column)
    row = strip[_GAP_ROW - 4, column - 12 : column + 12]
    return int(((row - skin) * np.sign(ground - skin) > 0.65 * abs(ground - skin)).sum())


def _reopens(strip: Floats, column: int) -> tuple[float, float]:
    """The (across, down) pixels to the end of a patch of ground below a gap, or zeros."""
    skin, ground = _greys(strip, column)
    if _contrast(skin, ground) < _STRONG_CONTRAST:
        return 0, 0
    below = strip[_GAP_ROW + 3 : _GAP_ROW + _BELOW_RING_PX + 8, column - 16 : column + 16]
    bare = cv2.morphologyEx(
        ((below - skin) / (ground - skin) > 0.65).view(np.uint8), cv2.MORPH_OPEN, np.ones((4, 1), np.uint8)
    )
    for left, top, width, height, _ in cv2.connectedComponentsWithStats(bare)[2][:0:-1].tolist():
        # What reaches the sides or goes on down is the edge of the hand.
        if (
            left > 0
            and left + width < below.shape[1]
            and top + height < len(below)
            and width <= min(height, 14)
        ):
            return left + width / 2 - 16, top + height + 3
    return 0, 0


def _darkness(strip: Floats, flank_px: int) -> Floats:
    """The share by which each pixel is darker than both of its flanks."""
    flanks = np.minimum(np.roll(strip, flank_px, axis=1), np.roll(strip, -flank_px, axis=1))
    return np.asarray((flanks - strip) / np.maximum(np.abs(flanks), 0.1 * np.abs(strip).mean() + 1e-30))


def _groove_depth(strip: Floats, column: int) -> float:
    """Of the deepest straight groove that runs on from a gap, over three quarters of its length."""
    starts, leans = column + np.arange(-4, 5)[:, None, None], np.linspace(-0.6, 0.6, 13)[:, None]
    courses = _GAP_ROW + _GROOVE_ROWS, np.rint(starts + leans * _GROOVE_ROWS).astype(int)
    return float(np.sort(_darkness(strip, _GROOVE_FLANK_PX)[courses])[..., len(_GROOVE_ROWS) // 4].max())


def _line_below(strip: Floats, column: int) -> tuple[float, float]:
    """The (across, down) pixels to the end of a dark line that runs on from a gap, or zeros."""
    depth = cv2.blur(_darkness(strip, _FLANK_PX), (1, 3))
    course, depths = [column], []
    for row in range(_GAP_ROW, _GAP_ROW + _LONGEST_LINE_PX + 4):
        reach = 4 if row < _GAP_ROW + 2 else 1
        nearby = depth[row, course[-1] - reach : course[-1] + reach + 1]
        if (row > _GAP_ROW + 1 and nearby.max() < _LINE_DEPTH) or abs(course[-1] - column) > 18:
            break
        course.append(course[-1] - reach + int(nearby.argmax()))
        depths.append(float(nearby.max()))
    if len(depths) < _LEAST_LINE_PX:
        return 0, 0
    end = int(np.flatnonzero(np.array(depths) >= 0.8 * np.median(depths))[-1])
    return course[end + 1] + 0.5 - column, end
