"""Compiled loops that decide, for one probe, every combination of two or more bands.

A margin is a gallery sample's distance minus that of the probe's nearest genuine sample. Three steps, each
dearer than the one before and left with far less to do:

1. An impostor whose k smallest margins have a positive sum wins no combination of k bands, and is dropped.
   Those that remain are the rivals.
2. The nearest few rivals are scored for whole runs of combinations at once, in vector registers. The others
   are stood in for by their envelope, the least margin in each band, which none of them can beat.
3. Where only the envelope wins, or a result lies within rounding error of a tie, all the rivals are scored
   with the float32 sums that fusion itself forms: band by band, ascending.
"""

import numpy as np
from numba import njit

from palmlab.core.arrays import Array, Counts, Floats, Integers

_NEAR_RIVALS = 8
_LANES = 64  # Rivals are padded to whole passes of an unrolled vector loop.
_INFINITY = np.float32(np.inf)
_EPSILON = float(np.finfo(np.float32).eps)
_TINY = float(np.finfo(np.float32).tiny)


@njit(cache=True, nogil=True)
def leads(tables: Floats, probe: int, genuine: Integers) -> Floats:
    """In each band, the nearest impostor's distance less the nearest genuine sample's."""
    barred = np.zeros(tables.shape[2], np.float32)
    for column in genuine:
        barred[column] = _INFINITY
    lead = np.empty(len(tables), np.float32)
    for band in range(len(tables)):
        distances, own = tables[band, probe], _INFINITY
        for column in genuine:
            own = min(own, distances[column])
        lead[band] = _least_sum(distances, barred) - own
    return lead


@njit(cache=True, nogil=True)
def add_errors(tables: Floats, probe: int, genuine: Integers, largest: int, errors: Counts) -> None:
    """Add 1 for each combination that gets `probe` wrong; `errors` runs through sizes 2 to `largest`.

    `tables` is finite float32 (band, probe, gallery), and `genuine` the ascending columns of its palm.
    """
    bands = len(tables)
    own = np.empty((len(genuine), bands), np.float32)
    anchor, least = 0, np.inf
    for sample in range(len(genuine)):
        total = 0.0
        for band in range(bands):
            own[sample, band] = tables[band, probe, genuine[sample]]
            total += own[sample, band]
        if total < least:
            anchor, least = sample, total
    reach, nearness, slack = _reach(tables, probe, own[anchor], largest)
    for column in genuine:
        reach[column] = 0
    columns, rivals, counts = _rivals(tables, probe, reach, largest)
    start, combinations = 0, bands
    for size in range(2, largest + 1):
        combinations = combinations * (bands - size + 1) // size
        if counts[size]:
            margins = _margins(own, anchor, rivals, columns[: counts[size]], nearness)
            part = errors[start : start + combinations]
            _decide(margins, slack, size, own, genuine, rivals, columns[: counts[size]], part)
        start += combinations


@njit(cache=True, nogil=True)
def _reach(tables: Floats, probe: int, anchor: Floats, largest: int) -> tuple[Integers, Floats, np.float32]:
    """For each gallery sample, the most bands with which it might win, and its summed margin.

    Also the slack: more than rounding can move any sum of margins from the difference of two fused scores.
    """
    bands, _, samples = tables.shape
    smallest = np.full((largest, samples), _INFINITY, np.float32)
    carried = np.empty(samples, np.float32)
    nearness, magnitude = np.zeros(samples, np.float32), np.zeros(samples, np.float32)
    for band in range(bands):
        distances, own = tables[band, probe], anchor[band]
        for column in range(samples):
            carried[column] = distances[column] - own
            nearness[column] += carried[column]
            magnitude[column] = max(magnitude[column], abs(distances[column]))
        for place in range(largest):
            kept = smallest[place]
            for column in range(samples):
                old, new = kept[column], carried[column]
                kept[column] = min(old, new)
                carried[column] = max(old, new)
    extreme = np.float32(0)
    for column in range(samples):
        extreme = max(extreme, magnitude[column])
        carried[column] = 0
    slack = np.float32(8 * largest * largest * _EPSILON * extreme + _TINY)
    reach = np.zeros(samples, np.int32)
    for place in range(largest):
        kept = smallest[place]
        for column in range(samples):
            carried[column] += kept[column]
            reach[column] = place + 1 if carried[column] <= slack else reach[column]
    return reach, nearness, slack


@njit(cache=True, nogil=True)
def _rivals(tables: Floats, probe: int, reach: Integers, largest: int) -> tuple[Integers, Floats, Integers]:
    """Their columns and (band, rival) distances. The first `counts[k]` are the rivals for k bands."""
    columns, counts = np.empty(len(reach), np.int32), np.zeros(largest + 1, np.int32)
    found = 0
    for size in range(largest, 1, -1):
        for column in range(len(reach)):
            if reach[column] == size:
                columns[found] = column
                found += 1
        counts[size] = found
    rivals = np.empty((len(tables), _padded(found)), np.float32)
    for band in range(len(tables)):
        distances, row = tables[band, probe], rivals[band]
        for rival in range(found):
            row[rival] = distances[np.uint32(columns[rival])]
        for rival in range(found, len(row)):
            row[rival] = _INFINITY
    return columns, rivals, counts


@njit(cache=True, nogil=True)
def _padded(count: int) -> int:
    return (count + _LANES - 1) // _LANES * _LANES


@njit(cache=True, nogil=True)
def _margins(own: Floats, anchor: int, rivals: Floats, columns: Integers, nearness: Floats) -> Floats:
    """(row, band) margins: the genuine samples, the nearest rivals, and last the envelope of the rest."""
    bands, near = own.shape[1], min(_NEAR_RIVALS, len(columns))
    margins = np.empty((len(own) + near + 1, bands), np.float32)
    taken = np.zeros(len(columns), np.float32)
    for row in range(len(own)):
        for band in range(bands):
            margins[row, band] = own[row, band] - own[anchor, band]
    for row in range(len(own), len(own) + near):
        nearest, least = 0, _INFINITY
        for rival in range(len(columns)):
            if nearness[columns[rival]] + taken[rival] < least:
                nearest, least = rival, nearness[columns[rival]]
        taken[nearest] = _INFINITY
        for band in range(bands):
            margins[row, band] = rivals[band, nearest] - own[anchor, band]
    for band in range(bands):
        margins[-1, band] = _least_sum(rivals[band], taken) - own[anchor, band]
    return margins


@njit(cache=True, nogil=True, fastmath={"nnan", "nsz", "reassoc"})
def _least_sum(values: Floats, offsets: Floats) -> np.float32:
    least = _INFINITY
    for index in range(len(offsets)):
        total = values[index] + offsets[index]
        least = total if total < least else least
    return least


@njit(cache=True, nogil=True)
def _pair_sums(margins: Floats) -> tuple[Floats, Floats, Floats]:
    """Each row's sum for every pair of bands, and the least and most of those from each band onward."""
    rows, bands = margins.shape
    sums = np.empty((rows, bands * (bands - 1) // 2), np.float32)
    least, most = np.empty((rows, bands), np.float32), np.empty((rows, bands), np.float32)
    for row in range(rows):
        stop = sums.shape[1]
        low = high = margins[row, bands - 1]
        least[row, bands - 1], most[row, bands - 1] = _INFINITY, -_INFINITY
        for first in range(bands - 2, -1, -1):
            margin, later = margins[row, first], margins[row, first + 1 :]
            run = sums[row, stop - len(later) : stop]
            for second in range(len(later)):
                run[second] = margin + later[second]
            stop -= len(later)
            least[row, first] = min(least[row, first + 1], margin + low)
            most[row, first] = max(most[row, first + 1], margin + high)
            low, high = min(low, margin), max(high, margin)
    return sums, least, most


@njit(cache=True, nogil=True)
def _decide(
    margins: Floats,
    slack: np.float32,
    size: int,
    own: Floats,
    genuine: Integers,
    rivals: Floats,
    columns: Integers,
    errors: Counts,
) -> None:
    """All combinations of `size`. Those that share all but their last two bands, a stem, form one run."""
    rows, bands = margins.shape
    sums, least, most = _pair_sums(margins)
    pairs, envelope = sums.shape[1], rows - 1
    stem = np.arange(size - 2)
    offsets = np.empty(rows, np.float32)
    ours, theirs = np.empty(pairs, np.float32), np.empty(pairs, np.float32)
    flags = np.zeros(pairs // 8 + 1, np.uint64)
    unsure = flags.view(np.uint8)
    rival_stem, own_stem = np.empty(_padded(len(columns)), np.float32), np.empty(len(own), np.float32)
    done, more = 0, True
    while more:
        first = stem[-1] + 1 if size > 2 else 0
        length = (bands - first) * (bands - first - 1) // 2
        floor, ceiling, threat = _INFINITY, _INFINITY, _INFINITY
        for row in range(rows):
            offset = np.float32(0)
            for band in stem:
                offset += margins[row, band]
            offsets[row] = offset
            if row < len(own):
                floor = min(floor, offset + least[row, first])
            else:
                threat = min(threat, offset + least[row, first])
                if row < envelope:
                    ceiling = min(ceiling, offset + most[row, first])
        run = errors[done : done + length]
        if ceiling < floor - slack:
            for pair in range(length):
                run[pair] += np.uint16(1)
        elif threat <= slack:
            for pair in range(length):
                ours[pair], theirs[pair] = 0, _INFINITY
            for row in range(envelope):
                offset = offsets[row]
                if offset + least[row, first] < (slack if row >= len(own) else 0):
                    lowest, tail = ours if row < len(own) else theirs, sums[row, pairs - length :]
                    for pair in range(length):
                        lowest[pair] = min(lowest[pair], tail[pair] + offset)
            offset, tail = offsets[envelope], sums[envelope, pairs - length :]
            for pair in range(length):
                lost = theirs[pair] < ours[pair] - slack
                won = min(theirs[pair], tail[pair] + offset) > ours[pair] + slack
                run[pair] += np.uint16(lost)
                unsure[pair] = not (lost | won)
            _settle(flags, stem, first, own, genuine, rivals, columns, own_stem, rival_stem, run)
        done += length
        more = _advance(stem, bands - 2)


@njit(cache=True, nogil=True)
def _settle(
    flags: Array,
    stem: Integers,
    first: int,
    own: Floats,
    genuine: Integers,
    rivals: Floats,
    columns: Integers,
    own_stem: Floats,
    rival_stem: Floats,
    run: Counts,
) -> None:
    """Decide the flagged combinations of a run by fusion's own arithmetic, and clear their flags."""
    bands, unsure = len(rivals), flags.view(np.uint8)
    summed, row_start = False, 0
    for word in range((len(run) + 7) // 8):
        if not flags[word]:
            continue
        if not summed:
            summed = True
            own_stem[:], rival_stem[:] = 0, 0
            for band in stem:
                for sample in range(len(own)):
                    own_stem[sample] += own[sample, band]
                for rival in range(len(rival_stem)):
                    rival_stem[rival] += rivals[band, rival]
        for pair in range(8 * word, 8 * word + 8):
            if not unsure[pair]:
                continue
            while pair - row_start >= bands - first - 1:
                row_start += bands - first - 1
                first += 1
            second = first + 1 + pair - row_start
            best, column = _INFINITY, 0
            for sample in range(len(own)):
                score = own_stem[sample] + own[sample, first] + own[sample, second]
                if score < best:
                    best, column = score, genuine[sample]
            as_near = np.int32(0)
            for rival in range(len(rival_stem)):
                score = rival_stem[rival] + rivals[first, rival] + rivals[second, rival]
                as_near = np.int32(as_near | (score <= best) | (score < best) << 1)
            if as_near == 1:
                for rival in range(len(columns)):
                    score = rival_stem[rival] + rivals[first, rival] + rivals[second, rival]
                    if score == best and columns[rival] < column:
                        as_near = np.int32(3)
            run[pair] += np.uint16(as_near == 3)
        flags[word] = 0


@njit(cache=True, nogil=True)
def _advance(stem: Integers, bands: int) -> bool:
    """Step to the next combination out of `bands`, or return False after the last."""
    for place in range(len(stem) - 1, -1, -1):
        if stem[place] < bands - len(stem) + place:
            stem[place] += 1
            for later in range(place + 1, len(stem)):
                stem[later] = stem[later - 1] + 1
            return True
    return False
