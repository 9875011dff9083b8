"""The kernel that finds how far each block of a palm must still move, with its neighbours' support.

A block alone holds too little skin to find its place. So its scores are passed along its row and then its
column, at a price for each step by which neighbours disagree, as in semi-global matching (Hirschmüller 2008).
"""

import numpy as np

from palmlab.core.arrays import Floats
from palmlab.recognition.kernel_cache import kernel, subroutine
from palmlab.recognition.lanes import LANES, load, multiply_add, repeat, store

BLOCKS = 8  # A side.
MARGIN = LANES // 2  # Pixels about the moving image. A row of scores is of moves across from -8 to 7.

_POINTS = 8  # That are compared in each row of a block: all of them, or every second one.
_FAR = 5  # A move across of this many pixels leaves only chance agreement.
_GUARD = 2 * LANES  # Impossible moves at both ends of a line of scores.
_IMPOSSIBLE = np.float32(-1e9)
_FADE = np.float32(0.9)  # What is left of a block's support after each block that it passes.


@subroutine
def _correlate(fixed: Floats, moving: Floats, pair: int, scores: Floats) -> None:
    """Fill (block, down * across) with the products' mean over a block's points, summed over the bands."""
    bands, width, stride, rows = (
        fixed.shape[1],
        fixed.shape[2] // BLOCKS,
        moving.shape[2],
        scores.shape[1] // LANES,
    )
    step, zero, weight = width // _POINTS, repeat(np.float32(0)), repeat(np.float32(1 / (width * _POINTS)))
    for block in range(BLOCKS * BLOCKS):
        top, left = block // BLOCKS * width, block % BLOCKS * width
        for down in range(rows):
            mean = zero
            for band in range(bands):
                for y in range(top, top + width):
                    start = ((pair * bands + band) * stride + y + MARGIN + down - rows // 2) * stride
                    row, x = zero, left + (y & (step - 1))
                    for _ in range(_POINTS):
                        theirs = repeat(fixed[np.uint64(pair), np.uint64(band), np.uint64(y), np.uint64(x)])
                        row = multiply_add(theirs, load(moving, start + x), row)
                        x += step
                    mean = multiply_add(row, weight, mean)
            store(scores, (block * rows + down) * LANES, mean)


@subroutine
def _spread(source: Floats, target: Floats, step: np.int64, price: np.float32) -> None:
    """Give each move the best score within two steps of it, less the price of the steps squared."""
    for move in range(_GUARD, len(source) - _GUARD):
        near = max(source[np.uint64(move - step)], source[np.uint64(move + step)]) - price
        far = (
            max(source[np.uint64(move - 2 * step)], source[np.uint64(move + 2 * step)])
            - np.float32(4) * price
        )
        target[np.uint64(move)] = max(source[np.uint64(move)], max(near, far))


@subroutine
def _support(scores: Floats, supported: Floats, along: np.int64, price: np.float32, lines: Floats) -> None:
    """Fill `supported` with each block's scores and those passed to it from blocks `along` apart."""
    carried, spare, moves = lines[0], lines[1], scores.shape[1]
    for visit in range(2 * BLOCKS * BLOCKS):
        line, back, place = visit // (2 * BLOCKS), visit // BLOCKS % 2, visit % BLOCKS
        block = np.uint64(line * (BLOCKS // along) + (BLOCKS - 1 - place if back else place) * along)
        fade, kept = _FADE if place else np.float32(0), supported if back else scores
        for move in range(moves):
            passed = fade * carried[_GUARD + move]
            supported[block, move] = kept[block, move] + passed
            carried[_GUARD + move] = scores[block, move] + passed
        _spread(carried, spare, np.int64(1), price)
        _spread(spare, carried, np.int64(LANES), price)


@subroutine
def _summit(before: float, here: float, after: float) -> float:
    """Where the parabola through three scores peaks."""
    return (
        0.0
        if before + after < _IMPOSSIBLE / 2
        else (after - before) / (4 * here - 2 * (before + after) + 1e-9)
    )


def move_scratch(reach: int) -> tuple[Floats, Floats]:
    """Return the arrays that `find_moves` works in, for moves of up to `reach` pixels each way."""
    moves = (2 * reach + 1) * LANES
    return np.empty((2, BLOCKS**2, moves), np.float32), np.full((2, moves + 2 * _GUARD), _IMPOSSIBLE)


@kernel
def find_moves(
    fixed: Floats,
    moving: Floats,
    price: np.float32,
    moves: Floats,
    chance: Floats,
    scratch: tuple[Floats, Floats],
) -> None:
    """Fill (pair, block, xy) `moves` with where each block of `fixed` lies in `moving`, less its own place.

    The images are (pair, band, row, column), 64 or 128 pixels a side, and `moving` has a `MARGIN`. `chance`
    gets each pair's mean square of a block's scores at places that are wrong.
    """
    scores, supported, lines = scratch[0][0], scratch[0][1], scratch[1]
    count = scores.shape[1]
    reach = count // LANES // 2
    for pair in range(len(fixed)):
        _correlate(fixed, moving, pair, scores)
        squares = 0.0
        for block in range(BLOCKS * BLOCKS):
            for move in range(count):
                across = abs((move & (LANES - 1)) - MARGIN)
                squares += scores[block, move] ** 2 if across >= _FAR else 0.0
                scores[block, move] = _IMPOSSIBLE if across > reach else scores[block, move]
        chance[pair] = squares / (BLOCKS * BLOCKS * (2 * reach + 1) * (LANES - 2 * _FAR + 1))
        _support(scores, supported, np.int64(1), price, lines)
        _support(supported, scores, np.int64(BLOCKS), price, lines)
        for block in range(BLOCKS * BLOCKS):
            best = reach * LANES + MARGIN
            most = scores[block, best]
            for move in range(count):
                if scores[block, move] > most:
                    best, most = move, scores[block, move]
            across = best % LANES - MARGIN + _summit(scores[block, best - 1], most, scores[block, best + 1])
            down = float(best // LANES - reach)
            if abs(down) < reach:
                down += _summit(scores[block, best - LANES], most, scores[block, best + LANES])
            moves[pair, block, 0], moves[pair, block, 1] = across, down
