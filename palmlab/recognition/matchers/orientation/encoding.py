"""The kernel that turns ROIs into orientation codes.

Each bit is the sign of a Gaussian's third derivative across one of four directions. Being odd, the filter
answers to the flanks of creases and veins with balanced bits, and slopes and curves of light leave it at
zero. Four separable filters steer to any direction.
"""

import numpy as np

from palmlab.core.arrays import Array, Floats
from palmlab.recognition.kernel_cache import kernel, subroutine
from palmlab.recognition.matchers.orientation import layout

# The filters answer most to a period of 8 px, and of 13 px at the coarse scale. Any coarser, and the edges
# of shadows outweigh the creases.
_SIGMAS_CELLS = (1.1, 0.9)
_REACH = 4
_TAPS = 2 * _REACH + 1
_BLANK = 0b10000

# As a share of the ROI's mean: below any sensor's noise, and above the rounding of float32.
_LEAST_RESPONSE = 2e-5

# Skin's response at the coarse scale over that at the fine lies between noise's 0.4 and a smooth surface's 5.
# It is also stronger than the steps that rounding to 8 bits leaves on a smooth surface.
_SKIN_RATIOS = (0.6, 4.0)
_LEAST_SKIN_RESPONSE = 3e-3
# Over 8 px, skin's coarse code changes in nearly half of its bits, and that of noisy shading in a fifth.
_LEAST_SKIN_CHANGE = 0.3
# Glare leaves the rest of a palm as good as it was, so what is flat is left out, up to a point.
_LEAST_SEEN_CELLS = layout.COARSE_CELLS**2 // 4


def _derivatives(sigma_cells: float) -> Floats:
    """Filters of orders 0 to 3, each exactly blind to polynomials of a lower order."""
    x = np.arange(-_REACH, _REACH + 1.0)
    root_window = np.exp(-0.25 * (x / sigma_cells) ** 2)
    basis, triangle = np.linalg.qr(np.vander(x, 4, increasing=True) * root_window[:, None])
    filters = basis.T * root_window * (np.array([1, 1, 2, 6]) / np.diag(triangle))[:, None]
    unit = np.sqrt(np.linalg.norm(filters[0]) * np.linalg.norm(filters[3]))
    return np.ascontiguousarray(filters / unit, np.float32)


_DERIVATIVES = np.array([_derivatives(sigma_cells) for sigma_cells in _SIGMAS_CELLS])


@subroutine
def _halve(image: Floats, side: int, half: Floats, line: Floats) -> None:
    """Smooth by 1 3 3 1 and keep every second pixel. Past the edge the image goes on in a line."""
    for row in range(side // 2):
        upper, lower = image[2 * row * side :], image[(2 * row + 1) * side :]
        inner = line[1:]
        if 0 < row < side // 2 - 1:
            above, below = image[(2 * row - 1) * side :], image[(2 * row + 2) * side :]
            for x in range(side):
                inner[x] = above[x] + below[x] + np.float32(3) * (upper[x] + lower[x])
        else:
            for x in range(side):
                inner[x] = np.float32(4) * (upper[x] + lower[x])
        line[0] = 2 * line[1] - line[2]
        line[side + 1] = 2 * line[side] - line[side - 1]
        out = half[row * (side // 2) :]
        for x in range(side // 2):
            middle = line[2 * x + 1] + line[2 * x + 2]
            out[x] = (line[2 * x] + line[2 * x + 3] + np.float32(3) * middle) * np.float32(1 / 64)


@subroutine
def _pad(image: Floats, side: int, padded: Floats) -> None:
    """Reflect through the edge's own value, so that a slope of light makes no ridge there."""
    stride = side + 2 * _REACH
    for y in range(side):
        row, source = padded[(y + _REACH) * stride :], image[y * side :]
        for x in range(side):
            row[_REACH + x] = source[x]
        for step in range(1, _REACH + 1):
            row[_REACH - step] = 2 * source[0] - source[step]
            row[_REACH + side - 1 + step] = 2 * source[side - 1] - source[side - 1 - step]
    for edge, outwards in ((_REACH, -1), (_REACH + side - 1, 1)):
        for step in range(outwards, outwards * (_REACH + 1), outwards):
            outer, pivot = padded[(edge + step) * stride :], padded[edge * stride :]
            inner = padded[(edge - step) * stride :]
            for x in range(stride):
                outer[x] = pivot[x] + pivot[x] - inner[x]


@subroutine
def _correlate(values: Floats, taps: Floats, step: int, out: Floats, count: int) -> None:
    for x in range(count):
        total = np.float32(0)
        for tap in range(_TAPS):
            total += taps[tap] * values[np.uint64(x + tap * step)]
        out[x] = total


@subroutine
def _filter(
    image: Floats, scale: int, least: np.float32, cells: Array, strengths: Floats, scratch: Floats
) -> None:
    """Fill `cells` and `strengths`, whose rows lie `side + 2 * _REACH` apart."""
    side = layout.FINE_CELLS >> scale
    stride = side + 2 * _REACH
    padded, down = scratch[4], scratch[5]
    _pad(image, side, padded)
    for order in range(4):
        _correlate(padded, _DERIVATIVES[scale, order], stride, down, side * stride)
        _correlate(down, _DERIVATIVES[scale, 3 - order], 1, scratch[order], side * stride - 2 * _REACH)
    xxx, xxy, xyy, yyy = scratch[0], scratch[1], scratch[2], scratch[3]
    for x in range(side * stride - 2 * _REACH):
        across, along = xxx[x] + np.float32(3) * xyy[x], yyy[x] + np.float32(3) * xxy[x]
        rising, falling = np.float32(8**-0.5) * (along + across), np.float32(8**-0.5) * (along - across)
        strength = np.float32(0.25) * (abs(xxx[x]) + abs(rising) + abs(yyy[x]) + abs(falling))
        bits = (xxx[x] > 0) | (rising > 0) << 1 | (yyy[x] > 0) << 2 | (falling > 0) << 3
        cells[x] = bits if strength > least else _BLANK
        strengths[x] = strength if strength > least else np.float32(0)


@subroutine
def _word(cells: Array, first: int, blank: int) -> int:
    """Eight cells, two apart."""
    word = 0
    for place in range(8):
        cell = cells[np.uint64(first + 2 * place)]
        word |= (blank if cell == _BLANK else cell) << 4 * place
    return word


@subroutine
def _pack(fine: Array, coarse: Array, template: Array) -> None:
    fine_stride, coarse_stride = layout.FINE_CELLS + 2 * _REACH, layout.COARSE_CELLS + 2 * _REACH
    in_probe, in_gallery = 0, layout.BLANK_GALLERY_CELL
    for word in range(layout.FINE_CELLS * 8):
        row, parity, strip = word // 8, word // 4 % 2, word % 4
        template[layout.FINE + word] = _word(fine, row * fine_stride + 16 * strip + parity, in_probe)
    for word in range(layout.COARSE_CELLS * 4):
        row, parity, strip = word // 4, word // 2 % 2, word % 2
        template[layout.COARSE + word] = _word(coarse, row * coarse_stride + 16 * strip + parity, in_probe)
    for word in range(layout.BLOCK_WORDS):
        row, strip = word // 16 + layout.BLOCK_ROWS * (word // 4 % 4), word % 4
        template[layout.BLOCKS + word] = _word(fine, 2 * row * fine_stride + 16 * strip, in_gallery)
    for place, row in enumerate(layout.SKETCH_ROWS):
        left = _word(coarse, 2 * row * coarse_stride, in_gallery)
        right = _word(coarse, 2 * row * coarse_stride + 16, in_gallery)
        template[layout.SKETCH + place] = left >> 16 | right << 16
        template[layout.SKETCH + 16 + place] = right >> 16 | left << 16


@subroutine
def _skin_per_cent(fine: Floats, coarse: Floats, cells: Array, level: float) -> int:
    fine_stride, coarse_stride = layout.FINE_CELLS + 2 * _REACH, layout.COARSE_CELLS + 2 * _REACH
    count = changes = seen = 0
    for row in range(layout.COARSE_CELLS):
        upper, lower = fine[2 * row * fine_stride :], fine[(2 * row + 1) * fine_stride :]
        for x in range(layout.COARSE_CELLS):
            detail = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]) / 4
            least = max(_SKIN_RATIOS[0] * detail, _LEAST_SKIN_RESPONSE * level)
            here = row * coarse_stride + x
            seen += max(detail, coarse[here]) > _LEAST_SKIN_RESPONSE * level
            if least < coarse[here] < _SKIN_RATIOS[1] * detail:
                count += 1
                for neighbour in ((row ^ 2) * coarse_stride + x, row * coarse_stride + (x ^ 2)):
                    changed = cells[here] ^ cells[neighbour]
                    changes += (changed & 1) + (changed >> 1 & 1) + (changed >> 2 & 1) + (changed >> 3 & 1)
    return 100 * count // max(seen, _LEAST_SEEN_CELLS) if changes > _LEAST_SKIN_CHANGE * 8 * count else 0


def encoding_scratch() -> tuple[Array, ...]:
    """Return the arrays that `encode_into` works in."""
    size = (layout.FINE_CELLS + 2 * _REACH) ** 2
    return (
        *(np.empty((rows, size), np.float32) for rows in (6, 2, 2)),
        np.empty((2, size), np.uint8),
        np.empty(layout.ROI_PX**2, np.float32),
    )


@kernel
def encode_into(rois: Floats, templates: Array, scratch: tuple[Array, ...]) -> None:
    """Fill `templates` from (n, 128 * 128) ROIs. Cells near a pixel that is not finite come out blank."""
    filtered, images, strengths, cells, roi = scratch
    for index in range(len(rois)):
        level = 0.0
        for x in range(len(roi)):
            roi[x] = rois[index, x]
        for x in range(0, len(roi), 17):
            level += abs(roi[x]) * (17 / len(roi)) if abs(roi[x]) < np.inf else 0.0
        for scale in range(2):
            side = layout.FINE_CELLS >> scale
            _halve(images[0] if scale else roi, 2 * side, images[scale], filtered[0])
            least = np.float32(_LEAST_RESPONSE * level)
            _filter(images[scale], scale, least, cells[scale], strengths[scale], filtered)
        _pack(cells[0], cells[1], templates[index])
        templates[index, layout.SKIN] = _skin_per_cent(strengths[0], strengths[1], cells[1], level)
