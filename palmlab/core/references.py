"""Dark, white and panel references, and the reflectance that follows from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import iadd
from typing import Any, Self

import numpy as np

from palmlab.core.arrays import Array, Floats, Integers
from palmlab.core.low_rank import LowRankStack, enlarged

WHOLE = slice(None)
STACK_NAMES = ("gain", "fringes", "dark_pattern", "panel")


@dataclass(frozen=True, eq=False)
class References:
    """Mean counts (band, row, column) of blocks of `bin_px` pixels, at each band's own exposure.

    Pixels past the last whole block are left out. `white` is scaled to a reflectance of 1.
    `bad_pixels` holds (row, column) pairs in frame pixels.
    """

    dark: Floats
    white: Floats
    bin_px: int
    bad_pixels: Integers
    # What the blocks leave out. `gain` and `fringes` add up to the share by which a pixel's response differs
    # from its block's, and `dark_pattern` is in counts. All are None in a cube of format 1.
    gain: LowRankStack | None = None
    fringes: LowRankStack | None = None
    dark_pattern: LowRankStack | None = None
    # Reflectance with no hand, if it was taken: `panel[band]`, in blocks of `panel.bin_px` pixels.
    panel: LowRankStack | None = None

    @property
    def stacks(self) -> dict[str, LowRankStack]:
        """Those of the pattern and the panel that are known, by name."""
        return {name: stack for name in STACK_NAMES if (stack := getattr(self, name)) is not None}

    def select(self, bands: Sequence[int]) -> Self:
        """Return the references of these bands, in this order."""
        stacks: dict[str, Any] = {name: stack.select(bands) for name, stack in self.stacks.items()}
        return replace(self, dark=self.dark[list(bands)], white=self.white[list(bands)], **stacks)

    def correct(self, counts: Array, band: int, top: int = 0, left: int = 0) -> Floats:
        """(raw - dark) / (white - dark) of a window whose first pixel is (top, left) in the frame."""
        dark, white = (self._window(image[band], counts.shape, top, left) for image in self._continued)
        white -= dark
        if gains := _windows((self.gain, self.fringes), band, counts.shape, top, left):
            gains[0] += 1
            white *= reduce(iadd, gains)
        dark = reduce(iadd, _windows((self.dark_pattern,), band, counts.shape, top, left), dark)
        reflectance: Floats = np.subtract(counts, dark, dtype=np.float32)
        reflectance /= np.maximum(white, np.float32(1), out=white)
        self._patch_bad_pixels(reflectance, top, left)
        return reflectance

    @cached_property
    def _continued(self) -> list[Floats]:
        """The dark and the white. Blocks get two more on every side, in line with the outermost."""
        stacks = [self.dark, self.white]
        for _ in range(2 * (self.bin_px > 1)):
            stacks = [
                np.pad(s.astype(np.float32), ((0, 0), (1, 1), (1, 1)), "reflect", reflect_type="odd")
                for s in stacks
            ]
        return stacks

    def _window(self, image: Floats, shape: tuple[int, ...], top: int, left: int) -> Floats:
        if self.bin_px == 1:
            top = top if len(image) > 1 else 0  # A line scanner's one line holds for every row.
            return image[top : top + shape[0], left : left + shape[1]].astype(np.float32)
        side = self.bin_px
        (top, rows), (left, columns) = (
            (first % side + side, slice(first // side + 1, (first + length - 1) // side + 4))
            for first, length in zip((top, left), shape, strict=True)
        )
        return enlarged(image[rows, columns], side, cubic=False)[top : top + shape[0], left : left + shape[1]]

    def _patch_bad_pixels(self, image: Floats, top: int, left: int) -> None:
        last = np.array(image.shape) - 1
        bad = self.bad_pixels - (top, left)
        bad = bad[((bad >= 0) & (bad <= last)).all(axis=1)]
        if len(bad):
            ring = [(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)]
            around = last - np.abs(last - np.abs(bad[:, None] + ring))
            image[bad[:, 0], bad[:, 1]] = np.median(image[around[..., 0], around[..., 1]], axis=1)


def _windows(
    stacks: Sequence[LowRankStack | None], band: int, shape: tuple[int, ...], top: int, left: int
) -> list[Floats]:
    return [stack.window(band, shape, top, left) for stack in stacks if stack and len(stack.images)]
