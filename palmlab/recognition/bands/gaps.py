"""The search's quick step: by how much the best rival trails the best genuine sample, in 16-bit arithmetic.

Combinations that share all but their last two bands, their stem, are a run. The genuine samples and the
nearest rivals are scored for a whole run at once. What they leave standing is then defended against the other
rivals a row at a time, where a row is the combinations that differ in their last band alone.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numba import njit

from palmlab.core.arrays import Floats, Integers
from palmlab.recognition.lanes import SHORT_LANES as WIDTH
from palmlab.recognition.lanes import (
    below,
    bit_count,
    leading,
    least,
    load,
    lowest_bit,
    minimum,
    repeat,
    store,
)

_NEAR_RIVALS = 8

_LARGEST_SUM = 16_000  # The difference of two still fits 16 bits.
_COST_OF_A_RIVAL = 3  # Of scoring it for a row, in steps of scoring one combination for all rivals.

# Counting references to arrays would take longer than the work.
_uncounted: Callable[[Callable[..., bool]], Callable[..., bool]] = cast(Any, njit)(nogil=True, _nrt=False)


class Rounded(NamedTuple):
    """Margins in whole steps, whose sums differ by over `slack` only where the fused scores differ too."""

    own: int
    slack: int
    leaders: Integers  # (sample, band): the `own` genuine samples, then the nearest rivals.
    leader_pairs: Integers  # (sample, pair)
    by_rival: Integers  # (rival, band)
    by_band: Integers  # (band, rival)
    envelope: Integers  # (band,): the least of any rival.
    later: Integers  # (band, rival): the least in any later band.
    onward: Integers  # (band, rival): the least sum of two bands, from this one on.


class Room(NamedTuple):
    """Working space. `gaps` has the result."""

    gaps: Integers
    ours: Integers
    leader_stems: Integers
    stems: Integers
    rows: Integers
    marks: Integers
    hopeful: Integers


@njit(nogil=True)
def round_margins(
    genuine: Floats,
    rivals: Floats,
    anchor: Floats,
    nearness: Floats,
    deepest: np.float32,
    slack: np.float32,
    largest: int,
) -> Rounded:
    """Round (band, sample) distances, less the anchor's. `deepest` is the least margin of any sample.

    A margin that no other bands could make up for is cut short, which leaves finer steps for the rest.
    """
    (bands, own), padded, top = genuine.shape, rivals.shape[1], _LARGEST_SUM // largest
    widest = np.float32(2 * slack * largest - deepest * (largest - 0.9))
    scale = np.float32(top) / widest
    by_band, by_rival = _aligned(bands, padded), _aligned(padded, bands + WIDTH)
    for band in range(bands):
        distances, steps, own_distance = rivals[band], by_band[band], anchor[band]
        for rival in range(padded):
            steps[rival] = np.int32(min(distances[rival] - own_distance, widest) * scale)
    for rival in range(len(nearness)):
        steps = by_rival[rival]
        for band in range(bands):
            steps[band] = by_band[band, rival]
    leaders = _aligned(own + min(_NEAR_RIVALS, len(nearness)), bands + WIDTH)
    for row in range(len(leaders)):
        if row < own:
            for band in range(bands):
                leaders[row, band] = np.int32(min(genuine[band, row] - anchor[band], widest) * scale)
        else:
            nearest = nearness.argmin()
            nearness[nearest] = np.inf
            for band in range(bands):
                leaders[row, band] = by_rival[nearest, band]
    envelope, later, onward = _aligned(1, bands + WIDTH)[0], _aligned(bands, padded), _aligned(bands, padded)
    _bound(by_band, top, envelope, later, onward)
    steps_of_slack = int(slack * scale) + 2 + 2 * largest  # Rounding moves both sums by a step a band.
    pairs = _pair_sums(leaders, bands)
    return Rounded(own, steps_of_slack, leaders, pairs, by_rival, by_band, envelope, later, onward)


@njit(nogil=True)
def make_room(rounded: Rounded) -> Room:
    """Return the working space for `fill_gaps`."""
    pairs, rivals = _aligned(2, rounded.leader_pairs.shape[1]), _aligned(2, rounded.by_band.shape[1])
    leader_stems, hopeful = np.empty(len(rounded.leaders), np.int16), np.empty(rivals.shape[1] + 8, np.uint32)
    marks = np.empty(rivals.shape[1] // (2 * WIDTH), np.int64)
    return Room(pairs[0], pairs[1], leader_stems, rivals[0], rivals[1], marks, hopeful)


@_uncounted
def fill_gaps(rounded: Rounded, stem: Integers, first: int, room: Room) -> bool:
    """Fill `room.gaps` for a run, whose pairs start at band `first`. Return False if no rival comes close.

    A gap is exact within the slack, and elsewhere on the right side of it.
    """
    own, slack, leaders, leader_pairs, _, by_band, _, _, onward = rounded
    (bands, padded), threats = by_band.shape, 0
    for at in range(0, padded, WIDTH):
        sums = repeat(np.int16(0))
        for place in range(len(stem)):
            sums = sums + load(by_band, stem[place] * padded + at)
        store(room.stems, at, sums)
        threats |= below(sums + load(onward, first * padded + at), repeat(np.int16(slack + 1)))
    if not threats:
        return False
    for row in range(len(leaders)):
        room.leader_stems[row] = 0
        for place in range(len(stem)):
            room.leader_stems[row] += leaders[row, stem[place]]
    length = (bands - first) * (bands - first - 1) // 2
    skipped = bands * (bands - 1) // 2 - length
    for at in range(0, length, WIDTH):
        ours = theirs = repeat(np.int16(_LARGEST_SUM))
        for row in range(len(leaders)):
            pairs = load(leader_pairs, row * leader_pairs.shape[1] + skipped + at)
            sums = pairs + repeat(room.leader_stems[row])
            if row < own:
                ours = minimum(ours, sums)
            else:
                theirs = minimum(theirs, sums)
        store(room.ours, at, ours)
        store(room.gaps, at, theirs - ours)
    at = 0
    for band in range(first, bands - 1):
        _defend_row(rounded, room, band, at)
        at += bands - 1 - band
    return True


@njit(nogil=True, inline="always")
def _defend_row(rounded: Rounded, room: Room, band: int, row_start: int) -> None:
    """Lower the gaps of the combinations whose last band but one is `band`, where far rivals may matter."""
    _, slack, _, _, by_rival, by_band, envelope, later, _ = rounded
    (bands, padded), limit = by_band.shape, repeat(np.int16(slack + 1))
    summed, listed, best_start, hopeful = False, False, 0, -1
    for start in range(band + 1, bands, WIDTH):
        at, width = row_start + start - band - 1, min(bands - start, WIDTH)
        gaps, ours = load(room.gaps, at), load(room.ours, at)
        standing = below(repeat(np.int16(-slack - 1)), gaps) & (1 << width) - 1
        if standing and not summed:
            summed, lowest = True, repeat(np.int16(_LARGEST_SUM))
            for rival in range(0, padded, WIDTH):
                sums = load(room.stems, rival) + load(by_band, band * padded + rival)
                store(room.rows, rival, sums)
                lowest = minimum(lowest, sums)
            best_start = least(lowest)
        standing &= below(load(envelope, start) + repeat(np.int16(best_start)) - ours, limit)
        one_by_one = bit_count(standing)
        affordable = one_by_one * (padded // WIDTH + _COST_OF_A_RIVAL) // _COST_OF_A_RIVAL
        if one_by_one > 2 and hopeful < 0:
            hopeful = _mark_hopeful(room, later, band, slack)
        if one_by_one > 2 and hopeful < affordable:
            if not listed:
                listed = True
                _list_marked(room)
            theirs = repeat(np.int16(_LARGEST_SUM))
            for place in range(hopeful):
                which = room.hopeful[place]
                margins = load(by_rival, np.intp(which) * by_rival.shape[1] + start)
                theirs = minimum(theirs, margins + repeat(room.rows[which]))
            store(room.gaps, at, leading(repeat(np.int16(width)), minimum(gaps, theirs - ours), gaps))
            continue
        for _ in range(one_by_one):
            lane, theirs = lowest_bit(standing), repeat(np.int16(_LARGEST_SUM))
            for rival in range(0, padded, WIDTH):
                margins = load(by_band, (start + lane) * padded + rival)
                theirs = minimum(theirs, margins + load(room.rows, rival))
            room.gaps[np.uintp(at + lane)] = least(theirs) - room.ours[np.uintp(at + lane)]
            standing &= standing - 1


@njit(nogil=True, inline="always")
def _mark_hopeful(room: Room, later: Integers, band: int, slack: int) -> int:
    """Set a bit for each rival that some later band could bring ahead, and return how many there are."""
    count, limit = 0, repeat(np.int16(slack + 1))
    for word in range(len(room.marks)):
        rival, at = 2 * WIDTH * word, band * later.shape[1] + 2 * WIDTH * word
        bits = below(load(room.rows, rival) + load(later, at), limit)
        bits |= below(load(room.rows, rival + WIDTH) + load(later, at + WIDTH), limit) << WIDTH
        room.marks[word] = bits
        count += bit_count(bits)
    return count


@njit(nogil=True, inline="always")
def _list_marked(room: Room) -> None:
    count = 0
    for word in range(len(room.marks)):
        bits = room.marks[word]
        place, count = count, count + bit_count(bits)
        while True:  # Four at a time, and at least once, which spares branches that cannot be foreseen.
            for _ in range(4):
                room.hopeful[np.uintp(place)] = 2 * WIDTH * word + lowest_bit(bits)
                bits &= bits - 1
                place += 1
            if not bits:
                break


@njit(nogil=True)
def _bound(by_band: Integers, top: int, envelope: Integers, later: Integers, onward: Integers) -> None:
    bands, padded = by_band.shape
    for start in range(0, padded, WIDTH):
        single, double = load(by_band, (bands - 1) * padded + start), repeat(np.int16(2 * top))
        for at in range((bands - 2) * padded + start, -1, -padded):
            double = minimum(double, load(by_band, at) + single)
            store(later, at, single)
            store(onward, at, double)
            single = minimum(single, load(by_band, at))
    for band in range(bands):
        lowest = repeat(np.int16(top))
        for start in range(0, padded, WIDTH):
            lowest = minimum(lowest, load(by_band, band * padded + start))
        envelope[band] = least(lowest)


@njit(nogil=True)
def _pair_sums(margins: Integers, bands: int) -> Integers:
    """Each band's sums spill into the next one's, which are written later."""
    sums = _aligned(len(margins), bands * (bands - 1) // 2 + WIDTH)
    for row in range(len(margins)):
        at = row * sums.shape[1]
        for band in range(bands - 1):
            for start in range(band + 1, bands, WIDTH):
                following = load(margins, row * margins.shape[1] + start)
                store(sums, at, following + repeat(margins[row, band]))
                at += min(bands - start, WIDTH)
    return sums


@njit(nogil=True)
def _aligned(rows: int, columns: int) -> Integers:
    """Zeros that start on a cache line, with rows of whole vectors. A load across two lines costs double."""
    columns += -columns % WIDTH
    space = np.zeros(rows * columns + WIDTH, np.int16)
    start = -np.int64(space.ctypes.data) % (2 * WIDTH) // 2
    return space[start : start + rows * columns].reshape(rows, columns)
