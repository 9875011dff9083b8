"""Find a palm in one image, at any size and angle. docs/roi.md describes the method."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

import numpy as np

from palmlab.core.arrays import Array
from palmlab.core.errors import Remedy, RoiError
from palmlab.core.plan import ROI_SIZE_PX
from palmlab.recognition.roi.gap_ends import UNCLEAR_GAPS, settle
from palmlab.recognition.roi.gaps import GapPair, best_pair
from palmlab.recognition.roi.notches import find_notches
from palmlab.recognition.roi.placement import Placement
from palmlab.recognition.roi.resample import binned, resized
from palmlab.recognition.roi.silhouette import Silhouette, silhouettes

NO_HAND = "No hand is in view."
SPREAD_FINGERS = "Spread your fingers."
OFF_CENTRE = "Move your hand to the middle of the view."
CROPPED = "This shows no whole hand."

_LEAST_SIDE_PX = 32
_LEAST_IN_VIEW = 0.7
_SEARCH_PX = 256  # The side of a square with as many pixels as are searched.
_PLAIN_SILHOUETTES = 3
_CONVINCING_MISFIT, _SURE_MISFIT, _DOUBTFUL_MISFIT, _WORST_MISFIT = 3, 6.5, 11, 14.5
_WORST_SMALL_MISFIT = 7.5  # An image as small as an ROI probably is one, and its creases can pass for gaps.
_MISFIT_PER_TURN = 0.6  # Later silhouettes are less likely.
_MISFIT_PER_VOTE = 3


def locate(image: Array, *, thorough: bool = True, strict: bool = False) -> Placement:
    """Return where the hand lies in a (row, column) image. Raise `RoiError`, saying what to do, if nowhere.

    Unless `thorough`, only the silhouettes that suit a plain ground are tried, so that a failure is quick.
    If `strict`, the outline must be closer to a usual hand's, as clutter's seldom is.
    """
    size_px = math.sqrt(image.size)
    if min(image.shape) < max(_LEAST_SIDE_PX, max(image.shape) / 10):
        rows, columns = image.shape
        raise RoiError(f"An image of {columns}x{rows} pixels cannot show a whole hand. Use the full frame.")
    factor = max(1, int(size_px / _SEARCH_PX))
    small = binned(image, factor)
    shape = np.round(np.array(image.shape) * _SEARCH_PX / size_px).astype(int)
    found = _vote(islice(silhouettes(resized(small, *shape)), None if thorough else _PLAIN_SILHOUETTES))
    if max(image.shape) <= ROI_SIZE_PX and found.misfit > _WORST_SMALL_MISFIT:
        raise RoiError(CROPPED, Remedy.SAY_CROPPED)
    rough = found.placement.scaled(factor * (small.shape / shape)[::-1])
    placement = settle(image, rough, found.bright_ground)
    if placement.share_in_view(image.shape) < _LEAST_IN_VIEW:
        raise RoiError(OFF_CENTRE)
    doubtful = found.misfit > (_SURE_MISFIT if strict else _DOUBTFUL_MISFIT)
    return replace(placement, doubt=UNCLEAR_GAPS) if doubtful else placement


def _vote(tried: Iterable[Silhouette]) -> GapPair:
    """Each silhouette's best guess is a vote. Voting stops once a guess is convincing."""
    guesses: list[GapPair] = []
    best, least, reason = None, math.inf, NO_HAND
    for turn, silhouette in enumerate(tried):
        guess = _guess(silhouette, _MISFIT_PER_TURN * turn)
        if isinstance(guess, str):
            reason = guess if turn == 0 else reason
            continue
        guesses.append(guess)
        alike = [other for other in guesses if guess.placement.apart(other.placement) < 0.15]
        leader = min(alike, key=lambda other: other.misfit)
        misfit = leader.misfit - _MISFIT_PER_VOTE * min(len(alike) - 1, 2)
        if misfit < least:
            best, least = leader, misfit
        if least < _CONVINCING_MISFIT:
            break
    if best is None:
        raise RoiError(reason)
    return best


def _guess(silhouette: Silhouette, handicap: float) -> GapPair | str:
    """The best placement in one silhouette, or why it has none."""
    best, least, reason = None, _WORST_MISFIT - handicap, NO_HAND
    for palm in silhouette.palms():
        if palm.misfit >= least:
            continue
        notches = find_notches(silhouette.fingers(palm), palm)
        if reason == NO_HAND and len(notches.tips):
            place = np.divide((palm.centre.imag, palm.centre.real), silhouette.body.shape)
            reason = OFF_CENTRE if np.abs(place - 0.5).max() > 0.3 else SPREAD_FINGERS
        candidate = best_pair(notches, palm, silhouette)
        if candidate and candidate.misfit < least:
            best, least = candidate, candidate.misfit
    return replace(best, misfit=least + handicap) if best else reason
