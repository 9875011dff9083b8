"""Find a palm in one image, at any size and angle."""

import math
from dataclasses import replace

import numpy as np

from palmlab.core.arrays import Array, Floats
from palmlab.core.errors import RoiError
from palmlab.recognition.roi.gaps import best_pair, find_notches, outlines, which_hand
from palmlab.recognition.roi.placement import Placement
from palmlab.recognition.roi.refine import refine
from palmlab.recognition.roi.resample import binned, resized
from palmlab.recognition.roi.silhouette import palms, silhouettes

NO_HAND = "No hand is in view."
SPREAD_FINGERS = "Spread your fingers."
_SEARCH_PX = 256
_CONVINCING_MISFIT = 7
_WORST_MISFIT = 18


def locate(image: Array) -> Placement:
    """The placement of the hand in a (row, column) image, or `RoiError` saying what to do."""
    size_px = math.sqrt(image.size)
    if min(image.shape) < 32:
        raise RoiError(NO_HAND)
    factor = max(1, int(size_px / 400))
    detailed = binned(image, factor)
    shape = np.maximum(np.round(np.array(image.shape) * _SEARCH_PX / size_px), 1).astype(int)
    rough = _search(resized(detailed, *shape)).scaled((detailed.shape / shape)[::-1])
    return refine(detailed, rough).scaled(factor)


def _search(image: Floats) -> Placement:
    best, least, reason = None, float(_WORST_MISFIT), NO_HAND
    for silhouette in silhouettes(image):
        curves = outlines(silhouette.skin)
        for palm in palms(silhouette.body):
            notches = find_notches(curves, palm)
            if len(notches.tips):
                reason = SPREAD_FINGERS
            candidate = best_pair(notches, palm, silhouette.body)
            if candidate and candidate.misfit < least:
                least = candidate.misfit
                best = replace(
                    candidate.placement, hand=which_hand(candidate.placement, notches, silhouette.body)
                )
                if least < _CONVINCING_MISFIT:
                    return best
    if best is None:
        raise RoiError(reason)
    return best
