"""Dark, white and panel references, and the reflectance that follows from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeGuard

import numpy as np

from palmlab.core.arrays import Array, Floats, Integers
from palmlab.core.low_rank import LowRankStack, enlarged

WHOLE = slice(None)
STACK_NAMES = ("gain", "fringes", "dark_pattern", "panel")

_Window = tuple[slice, slice]
_RING = np.array([(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)])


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
        window = counts.shape, top, left
        blocks, pixels = self._blocks_about(*window)
        dark, white = (stack[band][blocks].astype(np.float32) for stack in self._continued)
        # Few images are alive at once, since fetching fresh memory takes longer than the arithmetic.
        divisor = np.ones(counts.shape, np.float32)
        for stack in filter(_holds_images, (self.gain, self.fringes)):
            divisor += stack.window(band, *window)
        divisor *= enlarged(white - dark, self.bin_px, cubic=False)[pixels]
        reflectance: Floats = counts.astype(np.float32)
        reflectance -= enlarged(dark, self.bin_px, cubic=False)[pixels]
        if _holds_images(self.dark_pattern):
            reflectance -= self.dark_pattern.window(band, *window)
        reflectance /= divisor if divisor.min(initial=1) >= 1 else np.maximum(divisor, 1)
        self._patch_bad_pixels(reflectance, top, left)
        return reflectance

    @cached_property
    def _continued(self) -> list[Floats]:
        """The dark and the white. Blocks get two more on every side, in line with the outermost."""
        stacks = [self.dark, self.white]
        for _ in range(2 * (self.bin_px > 1)):
            stacks = [
                np.pad(np.asarray(s, np.float32), ((0, 0), (1, 1), (1, 1)), "reflect", reflect_type="odd")
                for s in stacks
            ]
        return stacks

    def _blocks_about(self, shape: tuple[int, ...], top: int, left: int) -> tuple[_Window, _Window]:
        """The continued blocks that a window needs, and where it lies among them once they are enlarged."""
        if (side := self.bin_px) == 1:
            top = top if self.dark.shape[1] > 1 else 0  # A line scanner's one line holds for every row.
            return (slice(top, top + shape[0]), slice(left, left + shape[1])), (WHOLE, WHOLE)
        (top, rows), (left, columns) = (
            (first % side + side, slice(first // side + 1, (first + length - 1) // side + 4))
            for first, length in zip((top, left), shape, strict=True)
        )
        return (rows, columns), (slice(top, top + shape[0]), slice(left, left + shape[1]))

    def _patch_bad_pixels(self, image: Floats, top: int, left: int) -> None:
        bad = self.bad_pixels - (top, left)
        bad = bad[((bad >= 0) & (bad < image.shape)).all(axis=1)]
        if len(bad):
            last = np.subtract(image.shape, 1)
            around = last - np.abs(last - np.abs(bad[:, None] + _RING))
            ranked = np.sort(image[around[..., 0], around[..., 1]], axis=1)
            image[bad[:, 0], bad[:, 1]] = (ranked[:, 3] + ranked[:, 4]) / 2


def _holds_images(stack: LowRankStack | None) -> TypeGuard[LowRankStack]:
    return stack is not None and len(stack.images) > 0
