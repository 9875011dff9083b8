"""The ends of the finger gaps to a fraction of a pixel, from grey levels rather than a silhouette."""

import cv2
import numpy as np

from palmlab.core.arrays import Array, Floats, Mask
from palmlab.recognition.roi.placement import Box, Placement
from palmlab.recognition.roi.resample import binned, cut, window

_PX_PER_SPAN = 100
_STRIP = Box(width=1.6, top=-0.3, height=0.55)
_REACH = Box(width=1.9, top=-0.5, height=1.0)  # Room for the strip to move between passes.
_HALF_WIDTH_PX = 25
_EDGE_LEVEL = 0.6  # Of the way from the skin's grey to the gap's.
_COURSE_PX = 13  # How far to either side a gap's end is looked for.
_RING_SLOPE = 0.8  # A ring lies less steeply than this, and a gap's wall more.
_CAP_PX = 7  # How much of a gap's end sets its sideways position.


def refine(image: Array, rough: Placement, bright_ground: bool) -> Placement:
    """Move both points to where one line touches the two gaps. A second pass settles that line's angle."""
    rows, columns = window(rough.outline(_REACH), image.shape)
    corner = np.array([columns.start, rows.start])
    factor = max(1, int(rough.span_px / _PX_PER_SPAN))
    nearby = binned(image[rows, columns], factor) * (-1 if bright_ground else 1)
    placement = rough.moved(-corner).scaled(1 / factor)
    for _ in range(2):
        strip = cut(nearby, placement, _STRIP, round(_STRIP.width * _PX_PER_SPAN))
        strip = np.asarray(cv2.GaussianBlur(strip, (0, 0), 0.8))
        ends = np.array([_gap_end(strip, across) for across in (-0.5, 0.5)])
        placement = placement.with_gaps(placement.to_image(ends))
    return placement.scaled(factor).moved(corner)


def _gap_end(strip: Floats, across: float) -> tuple[float, float]:
    """(across, down) of the end of the gap that was thought to end at (across, 0)."""
    row, column = round(-_STRIP.top * _PX_PER_SPAN), _HALF_WIDTH_PX
    first = round((across + _STRIP.width / 2) * _PX_PER_SPAN) - column
    patch = strip[:, first : first + 2 * column]
    skin = float(np.median(patch[row + 8 : row + 18, column - 10 : column + 10]))
    top, left = row - 12, column - 10
    inside = patch[top : row - 2, left : column + 10] - skin
    darker, brighter = np.median(inside.min(axis=1)), np.median(inside.max(axis=1))
    contrast = brighter if brighter > -3 * darker else darker
    if contrast == 0:
        return across, 0
    # Opening along the fingers removes the creases that run across their bases.
    gapness = cv2.morphologyEx((patch - skin) / contrast, cv2.MORPH_OPEN, np.ones((5, 1), np.uint8))
    bare = gapness > _EDGE_LEVEL
    # Only the gap's own course counts: a shadow along the hand's side may join it further off.
    rows, columns = np.ogrid[: len(patch), : 2 * column]
    gapness *= np.abs(columns + 0.5 - column) < _COURSE_PX + 2 * np.maximum(row - rows, 0)
    seeds = gapness[top : row - 2, left : column + 10]
    seed_row, seed_column = np.unravel_index(np.argmax(seeds), seeds.shape)
    if seeds.max() <= _EDGE_LEVEL:
        return across, 0
    _, labels = cv2.connectedComponents((gapness > _EDGE_LEVEL).view(np.uint8))
    gap = labels == labels[top + seed_row, left + seed_column]
    gap = _without_ring(gap, bare)
    last = int(np.flatnonzero(gap.any(axis=1))[-1])
    if last >= len(patch) - 1:
        return across, 0
    above, below = gapness[last, gap[last]], gapness[last + 1, gap[last]]
    end = last + float(((above - _EDGE_LEVEL) / (above - below)).max())
    near = cv2.dilate(gap.view(np.uint8), np.ones((3, 3), np.uint8))
    weights = (
        near * np.clip((gapness - _EDGE_LEVEL) * 4 + 0.5, 0, 1) * np.clip(1 - (end - rows) / _CAP_PX, 0, 1)
    )
    middle = float(weights.sum(axis=0) @ np.arange(2 * column) / weights.sum())
    return across + (middle + 0.5 - column) / _PX_PER_SPAN, (end + 0.5 - row) / _PX_PER_SPAN


def _without_ring(gap: Mask, bare: Mask) -> Mask:
    """A ring that leaves a gap sideways can reach lower than its end. It is cut off where the wall turns."""
    aside = np.arange(gap.shape[1]) + 0.5 - _HALF_WIDTH_PX
    lowest = np.where(gap.any(axis=0), len(gap) - gap[::-1].argmax(axis=0), -np.inf)
    at_end = aside[lowest >= lowest.max() - _CAP_PX]
    furthest = at_end[np.abs(at_end).argmax()]
    onwards, last = aside * np.sign(furthest), int(lowest.max())
    runs_on = bare[max(last - _CAP_PX, 0) : last + 8, onwards > _COURSE_PX].any(axis=0).all()
    # A wide web runs on too, but with no finger above it.
    under_finger = (~bare[: max(last - 6, 1), onwards > _COURSE_PX]).sum(axis=0).min() >= 4
    if abs(furthest) < _COURSE_PX - 1 or not (runs_on and under_finger):
        return gap
    # A second ring, on the gap's other side, is no part of its wall.
    corner = onwards[np.argmax(np.where(onwards > -_COURSE_PX, lowest - _RING_SLOPE * onwards, -np.inf))]
    return np.asarray(gap & (onwards <= corner + 1))
