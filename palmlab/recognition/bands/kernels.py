"""Compiled loops that decide, for one probe, every combination of bands.

A margin is a gallery sample's distance less that of the anchor, the genuine sample that is nearest over all
bands. There are three steps, each dearer than the one before and left with far less to do:

1. An impostor whose two smallest margins have a positive sum wins no combination, and is dropped. Those
   that remain are the rivals.
2. `gaps.py` scores the rivals with margins that are rounded to 16 bits, in vector registers.
3. Where a result lies within rounding error of a tie, all the rivals are scored with the float32 sums that
   fusion itself forms: band by band, ascending.
"""

from typing import NamedTuple

import numpy as np

from palmlab.core.arrays import Array, Counts, Floats, Integers, Mask
from palmlab.recognition.bands.gaps import Rounded, fill_gaps, make_room, round_margins
from palmlab.recognition.kernel_cache import kernel

_WORD = 64  # Rivals are padded to whole passes of the vector loops.
_INFINITY = np.float32(np.inf)
_INFINITY_BITS = _INFINITY.view(np.int32)
_EPSILON = float(np.finfo(np.float32).eps)
_TINY = 1e-30  # Large enough to divide by.


class _Field(NamedTuple):
    """The samples that can win: their gallery columns, and their (band, sample) distances."""

    genuine_columns: Integers
    genuine: Floats
    rival_columns: Integers
    rivals: Floats


@kernel
def leads(tables: Floats, probe: int, genuine: Integers) -> Floats:
    """Return, for each band, the nearest impostor's distance less the nearest genuine sample's."""
    barred = np.zeros(tables.shape[2], np.bool_)
    for column in genuine:
        barred[column] = True
    lead = np.empty(len(tables), np.float32)
    for band in range(len(tables)):
        distances, own = tables[band, probe], _INFINITY
        for column in genuine:
            own = min(own, distances[column])
        lead[band] = _least(distances, barred) - own
    return lead


@kernel
def add_errors(tables: Floats, probe: int, genuine: Integers, largest: int, errors: Counts) -> None:
    """Add 1 for each combination that gets `probe` wrong; `errors` runs through sizes 2 to `largest`.

    `tables` is finite float32 (band, probe, gallery), and `genuine` the ascending columns of its palm.
    """
    own = _gather(tables, probe, genuine, len(genuine))
    anchor = own[:, own.sum(axis=0).argmin()].copy()
    columns, nearness, deepest, slack = _find_rivals(tables, probe, genuine, anchor, largest)
    if not len(columns):
        return
    padded = (len(columns) + _WORD - 1) // _WORD * _WORD
    field = _Field(genuine, own, columns, _gather(tables, probe, columns, padded))
    rounded = round_margins(own, field.rivals, anchor, nearness, deepest, slack, largest)
    start = 0
    for size in range(2, largest + 1):
        start += _decide(field, rounded, size, errors[start:])


@kernel
def _gather(tables: Floats, probe: int, columns: Integers, width: int) -> Floats:
    gathered = np.empty((len(tables), width), np.float32)
    for band in range(len(tables)):
        distances, row = tables[band, probe], gathered[band]
        for index in range(len(columns)):
            row[index] = distances[np.uintp(columns[index])]
        row[len(columns) :] = _INFINITY
    return gathered


@kernel
def _find_rivals(
    tables: Floats, probe: int, genuine: Integers, anchor: Floats, largest: int
) -> tuple[Integers, Floats, np.float32, np.float32]:
    """Their columns, their summed margins, the least margin of any sample, and the slack.

    The slack exceeds what rounding can put between a sum of k margins and the difference of the two fused
    scores, which is under 4 k² epsilon times the largest distance.
    """
    bands, _, samples = tables.shape
    smallest, next_smallest = np.full(samples, _INFINITY), np.full(samples, _INFINITY)
    nearness, magnitude = np.zeros(samples, np.float32), np.zeros(samples, np.float32)
    for band in range(bands):
        distances, own = tables[band, probe], anchor[band]
        for column in range(samples):
            margin = distances[column] - own
            nearness[column] += margin
            magnitude[column] = max(magnitude[column], abs(distances[column]))
            next_smallest[column] = min(next_smallest[column], max(smallest[column], margin))
            smallest[column] = min(smallest[column], margin)
    barred = np.zeros(samples, np.bool_)
    deepest, farthest = _least(smallest, barred), -_least(-magnitude, barred)
    slack = np.float32(8 * largest * largest * _EPSILON * farthest + _TINY)
    for column in genuine:
        smallest[column] = _INFINITY
    columns, found = np.empty(samples, np.intp), 0
    for column in range(samples):
        columns[found], nearness[found] = column, nearness[column]
        found += smallest[column] + next_smallest[column] < slack
    return columns[:found], nearness[:found], deepest, slack


@kernel
def _least(values: Floats, barred: Mask) -> np.float32:
    """The least value that is not barred.

    LLVM vectorises a minimum of integers but not of floats, so they are read as integers that sort alike.
    """
    bits, lowest = values.view(np.int32), _INFINITY_BITS
    for index in range(len(barred)):
        key = _sortable(bits[index])
        lowest = min(lowest, _INFINITY_BITS if barred[index] else key)
    return np.int32(_sortable(lowest)).view(np.float32)


@kernel
def _sortable(bits: np.int32) -> np.int32:
    """Its own inverse."""
    return np.int32(bits ^ (bits >> 31 & 0x7FFFFFFF))


@kernel
def _decide(field: _Field, rounded: Rounded, size: int, errors: Counts) -> int:
    """Returns how many combinations of `size` there are.

    Those that share a stem, which is all but their last two bands, are one run.
    """
    (bands, padded), stem, room = field.rivals.shape, np.arange(size - 2), make_room(rounded)
    flags = np.zeros(bands * (bands - 1) // 2 // 8 + 1, np.uint64)
    unsure, gaps = flags.view(np.uint8), room.gaps
    low, high = np.int16(-rounded.slack), np.int16(rounded.slack)
    own_stem, rival_stem = np.empty(rounded.own, np.float32), np.empty(padded, np.float32)
    done, more = 0, True
    while more:
        first = stem[-1] + 1 if size > 2 else 0
        length = (bands - first) * (bands - first - 1) // 2
        if fill_gaps(rounded, stem, first, room):
            run = errors[done : done + length]
            for pair in range(length):
                run[pair] += np.uint16(gaps[pair] < low)
                unsure[pair] = (gaps[pair] >= low) & (gaps[pair] <= high)
            _settle(field, flags, stem, first, own_stem, rival_stem, run)
        done += length
        more = _advance(stem, bands - 2)
    return done


@kernel
def _settle(
    field: _Field, flags: Array, stem: Integers, first: int, own_stem: Floats, rival_stem: Floats, run: Counts
) -> None:
    """Decide the flagged combinations of a run by fusion's own arithmetic, and clear their flags."""
    genuine_columns, genuine, rival_columns, rivals = field
    bands, unsure = len(rivals), flags.view(np.uint8)
    summed, row_start = False, 0
    for word in range((len(run) + 7) // 8):
        if not flags[word]:
            continue
        if not summed:
            summed = True
            _sum_bands(genuine, stem, own_stem)
            _sum_bands(rivals, stem, rival_stem)
        for pair in range(8 * word, 8 * word + 8):
            if not unsure[pair]:
                continue
            while pair - row_start >= bands - first - 1:
                row_start += bands - first - 1
                first += 1
            # Unsigned indices spare the loops a test for negative ones.
            one, other = np.uintp(first), np.uintp(first + 1 + pair - row_start)
            best, column = _INFINITY, 0
            for sample in range(len(own_stem)):
                score = own_stem[sample] + genuine[one, sample] + genuine[other, sample]
                if score < best:
                    best, column = score, genuine_columns[sample]
            ahead, level = np.int32(0), np.int32(0)  # As wide as the scores, to fill the same lanes.
            for rival in range(len(rival_stem)):
                score = rival_stem[rival] + rivals[one, rival] + rivals[other, rival]
                ahead, level = np.int32(ahead + (score < best)), np.int32(level + (score == best))
            if level and not ahead:
                for rival in range(len(rival_columns)):
                    score = rival_stem[rival] + rivals[one, rival] + rivals[other, rival]
                    ahead = np.int32(ahead + (score == best and rival_columns[rival] < column))
            run[pair] += np.uint16(ahead > 0)
        flags[word] = 0


@kernel
def _sum_bands(distances: Floats, bands: Integers, total: Floats) -> None:
    total[:] = 0
    for band in bands:
        for sample in range(len(total)):
            total[sample] += distances[band, sample]


@kernel
def _advance(stem: Integers, bands: int) -> bool:
    """Step to the next combination out of `bands`, or return False after the last."""
    for place in range(len(stem) - 1, -1, -1):
        if stem[place] < bands - len(stem) + place:
            stem[place] += 1
            for later in range(place + 1, len(stem)):
                stem[later] = stem[later - 1] + 1
            return True
    return False
