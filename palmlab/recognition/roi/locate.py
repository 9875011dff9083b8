"""Find a palm in one image, at any size and angle."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

import numpy as np

from palmlab.core.arrays import Array
from palmlab.core.errors import RoiError
from palmlab.recognition.roi.gaps import Candidate, best_pair
from palmlab.recognition.roi.notches import find_notches
from palmlab.recognition.roi.placement import Placement
from palmlab.recognition.roi.refine import refine
from palmlab.recognition.roi.resample import binned, resized
from palmlab.recognition.roi.silhouette import Silhouette, silhouettes

NO_HAND = "No hand is in view."
SPREAD_FINGERS = "Spread your fingers."
OFF_CENTRE = "Move your hand to the middle of the view."
_LEAST_IN_VIEW = 0.7
_SEARCH_PX = 256
_PLAIN_SILHOUETTES = 3
_CONVINCING_MISFIT = 3
_VOTE = 3
_MISFIT_PER_TURN = 0.6
_WORST_MISFIT = 17


def locate(image: Array, *, thorough: bool = True) -> Placement:
    """The placement of the hand in a (row, column) image, or `RoiError` saying what to do.

    Unless `thorough`, only the silhouettes that suit a plain ground are tried, so that a failure is quick.
    """
    size_px = math.sqrt(image.size)
    if min(image.shape) < 32:
        raise RoiError(NO_HAND)
    factor = max(1, int(size_px / 400))
    detailed = binned(image, factor)
    shape = np.maximum(np.round(np.array(image.shape) * _SEARCH_PX / size_px), 1).astype(int)
    tried = islice(silhouettes(resized(detailed, *shape)), None if thorough else _PLAIN_SILHOUETTES)
    found = _search(tried)
    rough = found.placement.scaled((detailed.shape / shape)[::-1])
    placement = refine(detailed, rough, found.bright_ground).scaled(factor)
    if placement.share_in_view(image.shape) < _LEAST_IN_VIEW:
        raise RoiError(OFF_CENTRE)
    return placement


def _search(tried: Iterable[Silhouette]) -> Candidate:
    """Each silhouette's best guess is a vote. Voting stops once a guess is convincing."""
    guesses: list[Candidate] = []
    best, least, reason = None, math.inf, NO_HAND
    for turn, silhouette in enumerate(tried):
        guess = None
        for palm in silhouette.palms():
            if palm.misfit >= (guess.misfit if guess else _WORST_MISFIT):
                break
            notches = find_notches(silhouette.fingers(palm), palm)
            if turn == 0 and reason == NO_HAND and len(notches.tips):
                off_centre = np.abs(
                    np.divide((palm.centre.imag, palm.centre.real), silhouette.body.shape) - 0.5
                ).max()
                reason = OFF_CENTRE if off_centre > 0.3 else SPREAD_FINGERS
            rival = best_pair(notches, palm, silhouette)
            if rival and rival.misfit < (guess.misfit if guess else _WORST_MISFIT):
                guess = rival
        if guess is None:
            continue
        guesses.append(replace(guess, misfit=guess.misfit + _MISFIT_PER_TURN * turn))
        alike = [other for other in guesses if _agree(guess.placement, other.placement)]
        leader = min(alike, key=lambda other: other.misfit)
        misfit = leader.misfit - _VOTE * min(len(alike) - 1, 2)
        if misfit < least:
            best, least = leader, misfit
        if least < _CONVINCING_MISFIT:
            break
    if best is None:
        raise RoiError(reason)
    return best


def _agree(one: Placement, other: Placement) -> bool:
    apart_px = max(math.dist(one.left_gap, other.left_gap), math.dist(one.right_gap, other.right_gap))
    return apart_px < 0.15 * one.span_px
