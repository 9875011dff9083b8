"""Dark, white and panel references, and the reflectance that follows from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from palmlab.core.arrays import Array, Floats, Integers
from palmlab.core.low_rank import LowRankStack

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
        dark, white = (
            self._window(image[band], counts.shape, top, left) for image in (self.dark, self.white)
        )
        white -= dark
        if gains := _windows((self.gain, self.fringes), band, counts.shape, top, left):
            white *= sum(gains, np.float32(1))
        reflectance: Floats = counts.astype(np.float32)
        reflectance -= sum(_windows((self.dark_pattern,), band, counts.shape, top, left), dark)
        reflectance /= np.maximum(white, np.float32(1), out=white)
        self._patch_bad_pixels(reflectance, top, left)
        return reflectance

    def _window(self, image: Floats, shape: tuple[int, ...], top: int, left: int) -> Floats:
        if self.bin_px == 1:
            top = top if len(image) > 1 else 0  # A line scanner's one line holds for every row.
            return image[top : top + shape[0], left : left + shape[1]].astype(np.float32)
        wide = self._stretch(image.astype(np.float32).T, left, shape[1]).T
        return self._stretch(np.ascontiguousarray(wide), top, shape[0])

    def _stretch(self, image: Floats, first_px: int, length_px: int) -> Floats:
        """Interpolate rows between block centres, and go on in a line past the outermost."""
        position = (np.arange(first_px, first_px + length_px) + 0.5) / self.bin_px - 0.5
        below = np.clip(position.astype(np.intp), 0, max(len(image) - 2, 0))
        rise = np.diff(image, axis=0, append=image[-1:])
        stretched: Floats = rise[below]
        stretched *= (position - below).astype(np.float32)[:, None]
        stretched += image[below]
        return stretched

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
