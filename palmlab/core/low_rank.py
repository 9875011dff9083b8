"""An image for each band, held as a few images that all the bands share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from palmlab.core.arrays import Array, Floats

_CUBIC_REACH = 2


@dataclass(frozen=True, eq=False)
class LowRankStack:
    """`stack[band]` is a float32 image of means of blocks of `bin_px` frame pixels, from the top left.

    The blocks cover the frame, so the last row and column of them may reach past it.

    >>> LowRankStack(np.array([[1.0], [0.5]]), np.array([[[2, 4]]], np.int16), bin_px=4)[1]
    array([[1., 2.]], dtype=float32)
    """

    weights: Floats  # (band, component)
    images: Array  # int16 (component, row, column)
    bin_px: int

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.weights), self.images.shape[1], self.images.shape[2]

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, band: int) -> Floats:
        return self._blocks(band, slice(None), slice(None))

    def select(self, bands: Sequence[int]) -> Self:
        """Return the stack of these bands, in this order."""
        return replace(self, weights=self.weights[list(bands)])

    def window(self, band: int, shape: tuple[int, ...], top: int = 0, left: int = 0) -> Floats:
        """Return a band in frame pixels, for a window whose first pixel is (top, left)."""
        side, reach = self.bin_px, _CUBIC_REACH * (self.bin_px > 1)
        rows, columns = (
            slice(max(first // side - reach, 0), (first + length - 1) // side + reach + 1)
            for first, length in zip((top, left), shape, strict=True)
        )
        top, left = top - rows.start * side, left - columns.start * side
        return enlarged(self._blocks(band, rows, columns), side)[top : top + shape[0], left : left + shape[1]]

    def _blocks(self, band: int, rows: slice, columns: slice) -> Floats:
        weights = self.weights[band].astype(np.float32)
        blocks: Floats = np.einsum("k,krc->rc", weights, self.images[:, rows, columns], dtype=np.float32)
        return blocks


def enlarged(blocks: Floats, side_px: int, *, cubic: bool = True) -> Floats:
    """Interpolate block means to pixels."""
    if side_px == 1 or not blocks.size:
        return blocks
    import cv2  # Slow to load, and commands that read no pixels should start quickly.

    method = cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR
    return np.asarray(
        cv2.resize(np.ascontiguousarray(blocks), None, fx=side_px, fy=side_px, interpolation=method)
    )
