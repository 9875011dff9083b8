"""The kernels that bend one texture onto another, and weigh what they share.

A bend is given by its nodes, (xy, block): where the centre of each block of the other lies in the texture.
"""

from typing import NamedTuple

import numpy as np

from palmlab.core.arrays import Array, Floats, Mask
from palmlab.recognition.kernel_cache import Whole, kernel, subroutine
from palmlab.recognition.lanes import LANES, aligned, load, multiply_add, repeat, total
from palmlab.recognition.matchers.orientation import blocks
from palmlab.recognition.matchers.orientation.blocks import BLOCKS, MARGIN, find_moves
from palmlab.recognition.matchers.orientation.layout import ROI_PX
from palmlab.recognition.matchers.orientation.textures import FULL, SIDES_PX, STARTS

# For the coarse textures, then the fine.
_REACHES = (blocks.MOST_REACH, 3)  # Of a block's move, in their own pixels.
_STIFFNESSES = (1.0, 0.5)
_PRICE = 0.05  # Of a step between neighbouring blocks, as a correlation.
# Noise and blur spare the coarse texture, but strangers' creases agree in it more often.
_WEIGHTS = (0.75, 1.0)

_LEAST_SHARE = 0.01
_PATTERN_LEFT, _PATTERN_REACH_PX, _LEAST_NEARNESS = 0.3, 6.0, 0.2

_ROWS, _COLUMNS = (np.mgrid[:BLOCKS, :BLOCKS].reshape(2, -1) + 0.5) * (ROI_PX / BLOCKS) - 0.5
_BENDS = np.diff(np.eye(BLOCKS), 2, axis=0)
# Each smooths a line of nodes by a price on its bends, so that turning and stretching are free.
_STIFFENERS = np.array([np.linalg.inv(np.eye(BLOCKS) + one * _BENDS.T @ _BENDS) for one in _STIFFNESSES])
_WIDEST_PX, _QUAD_STRIDE = ROI_PX + 2 * MARGIN, ROI_PX + LANES


class Probe(NamedTuple):
    """A texture that is ready to be bent, with the space for that work. One thread uses it at a time."""

    quads: Array  # (scale, band, place): the four pixels about each place, as the bytes of one word.
    fixed: Floats  # (scale, band, pixel): the other texture.
    moving: Floats  # (band, pixel): this one, bent.
    nodes: Floats  # Of the palm, of the same sensor pixels, and spare.
    rows: Floats  # (xy, block row, pixel): where each pixel of a row of nodes lies.
    parts: Floats
    words: Array
    search: tuple[Floats, Floats, Floats]

    @classmethod
    def of(cls, pixels: Array) -> "Probe":
        """Return the probe of a `Texture`'s pixels."""
        bands = len(pixels)
        quads = np.empty((2, bands, (ROI_PX + 2) * _QUAD_STRIDE), np.uint32)
        _quads_into(pixels, quads, np.zeros((2, _QUAD_STRIDE), np.uint8))
        shapes = (2, bands, ROI_PX**2), (bands, _WIDEST_PX**2), (3, 2, BLOCKS**2), (2, BLOCKS, _WIDEST_PX)
        fixed, moving, nodes, rows, parts, scores, supported, lines = aligned(
            np.float32, *shapes, (2, _WIDEST_PX), blocks.SCORES_SHAPE, blocks.SCORES_SHAPE, blocks.LINES_SHAPE
        )
        (words,) = aligned(np.uint32, parts.shape)
        return cls(quads, fixed, moving, nodes, rows, parts, words, (scores, supported, lines))


@kernel
def _quads_into(pixels: Array, quads: Array, lines: Array) -> None:
    """The places start one pixel outside the texture, where it is zero."""
    for scale in range(2):
        side = SIDES_PX[scale]
        for band in range(len(pixels)):
            for y in range(side + 2):
                upper, lower, out = lines[y % 2], lines[1 - y % 2], quads[scale, band, y * _QUAD_STRIDE :]
                row, inner = pixels[band, STARTS[scale] + y * side :], lower[1:]
                for x in range(side):
                    inner[x] = row[x] if y < side else 0
                for x in range(side + 2):
                    out[x] = upper[x] | upper[x + 1] << 8 | lower[x] << 16 | lower[x + 1] << 24


@subroutine
def _between(pixel: Whole, side: int) -> tuple[int, np.float32]:
    """The node before a pixel, and how far on to the next it lies. Lines go on past the outermost nodes."""
    place = (pixel + 0.5) * (BLOCKS / side) - 0.5
    before = min(int(place), BLOCKS - 2) if place > 0 else 0
    return before, np.float32(place - before)


@subroutine
def _bend(probe: Probe, scale: int, first: Whole, bands: Whole, nodes: Floats, margin: Whole) -> None:
    """Fill `bands` rows of `probe.moving` from the `first` on, with a margin of pixels all round."""
    side, rows = SIDES_PX[scale], probe.rows
    width, last, one = side + 2 * margin, np.float32(side + 1), np.float32(1)
    for x in range(width):
        node, part = _between(x - margin, side)
        for xy in range(2):
            for row in range(BLOCKS):
                left, right = nodes[xy, row * BLOCKS + node], nodes[xy, row * BLOCKS + node + 1]
                rows[xy, row, x] = (left + part * (right - left) + 0.5) * (side / ROI_PX) + 0.5
    across, down, places, words = probe.parts[0], probe.parts[1], probe.words[0], probe.words[1]
    for y in range(width):
        node, part = _between(y - margin, side)
        for xy in range(2):
            upper, lower, out = rows[xy, node], rows[xy, node + 1], probe.parts[xy]
            for x in range(width):
                place = upper[x] + part * (lower[x] - upper[x])
                place = place if place > 0 else np.float32(0)  # Even NaN stays inside the array.
                out[x] = place if place < last else last
        for x in range(width):
            column, line = np.int32(across[x]), np.int32(down[x])
            places[x] = line * _QUAD_STRIDE + column
            across[x], down[x] = across[x] - np.float32(column), down[x] - np.float32(line)
        for band in range(first, first + bands):
            quads, out = probe.quads[scale, band], probe.moving[band, y * width :]
            for x in range(width):
                words[x] = quads[places[x]]
            for x in range(width):
                word, rest = words[x], one - across[x]
                top = np.float32(np.int8(word)) * rest + np.float32(np.int8(word >> 8)) * across[x]
                low = np.float32(np.int8(word >> 16)) * rest + np.float32(np.int8(word >> 24)) * across[x]
                out[x] = (top + down[x] * (low - top)) * np.float32(1 / FULL)


@subroutine
def _dot(ours: Floats, theirs: Floats, side: int) -> float:
    even = odd = repeat(np.float32(0))
    for x in range(0, side * side, 2 * LANES):
        even = multiply_add(load(ours, x), load(theirs, x), even)
        odd = multiply_add(load(ours, x + LANES), load(theirs, x + LANES), odd)
    return float(total(even + odd))


@subroutine
def _place(pose: Floats, nodes: Floats) -> None:
    for xy in range(2):
        for block in range(BLOCKS * BLOCKS):
            nodes[xy, block] = pose[xy, 0] * _COLUMNS[block] + pose[xy, 1] * _ROWS[block] + pose[xy, 2]


@subroutine
def _stiffen(nodes: Floats, scale: int, out: Floats) -> None:
    """Smooth the nodes along their rows, and swap rows and columns."""
    for xy in range(2):
        for row in range(BLOCKS):
            for column in range(BLOCKS):
                mean = 0.0
                for other in range(BLOCKS):
                    mean += _STIFFENERS[scale, column, other] * nodes[xy, row * BLOCKS + other]
                out[xy, column * BLOCKS + row] = mean


@kernel
def weigh(
    probe: Probe, pixels: Array, pose: Floats, in_place: Floats, both: Mask, most: Floats, shares: Floats
) -> float:
    """Return the evidence that a texture's `pixels` show the probe's palm.

    The 3x3 `pose` maps its (x, y, 1) roughly to the same skin in the probe, and `in_place` maps them for each
    band to the same pixel of the sensor. What `both` textures share in place may be the camera's, so it is
    taken out, up to the (band, scale) `most`. `shares` gets how much that is.
    """
    bands, nodes, same, spare = len(pixels), probe.nodes[0], probe.nodes[1], probe.nodes[2]
    none, one = np.int64(0), np.int64(1)
    _place(pose, nodes)
    coarse_chance = fine_chance = 0.0
    for scale in range(2):
        side, price = SIDES_PX[scale], np.float32(0)
        for band in range(bands):
            theirs, fixed, shared = (
                pixels[band, STARTS[scale] :],
                probe.fixed[scale, band],
                probe.moving[band],
            )
            for x in range(side * side):
                fixed[x] = np.float32(theirs[x]) * np.float32(1 / FULL)
            if both[band]:
                _place(in_place[band], same)
                _bend(probe, scale, band, one, same, none)
                share = _dot(shared, fixed, side) / (_dot(shared, shared, side) + 1)
                shares[band, scale] = min(share, most[band, scale])
                taken = np.float32(shares[band, scale] if shares[band, scale] > _LEAST_SHARE else 0)
                for x in range(side * side):
                    fixed[x] -= taken * shared[x]
                price = np.float32(price + _PRICE)
        _bend(probe, scale, none, bands, nodes, np.int64(MARGIN))
        chance = find_moves(
            probe.fixed[scale], probe.moving, side, _REACHES[scale], price, spare, probe.search
        )
        coarse_chance, fine_chance = coarse_chance if scale else chance, chance
        for xy in range(2):
            for block in range(BLOCKS * BLOCKS):
                moved = pose[xy, 0] * spare[0, block] + pose[xy, 1] * spare[1, block]
                nodes[xy, block] += moved * (ROI_PX // side)
        _stiffen(nodes, scale, spare)
        _stiffen(spare, scale, nodes)
    evidence = -np.inf
    for scale in range(2):
        side, product = SIDES_PX[scale], 0.0
        _bend(probe, scale, none, bands, nodes, none)
        for band in range(bands):
            product += _dot(probe.moving[band], probe.fixed[scale, band], side) / (side * side)
            if shares[band, scale] > _LEAST_SHARE:
                # Some of a pattern outlasts the discount: beside its own place, and where skin is smoothest.
                _place(in_place[band], same)
                nearness = 0.0
                for block in range(BLOCKS * BLOCKS):
                    off = (nodes[0, block] - same[0, block]) ** 2 + (nodes[1, block] - same[1, block]) ** 2
                    nearness += np.exp(-off / _PATTERN_REACH_PX**2) / (BLOCKS * BLOCKS)
                product -= _PATTERN_LEFT * shares[band, scale] * max(nearness, _LEAST_NEARNESS)
        chance = fine_chance if scale else coarse_chance
        evidence = max(evidence, _WEIGHTS[scale] * product * BLOCKS / np.sqrt(chance + 1e-6))
    return evidence
