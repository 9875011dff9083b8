"""What the references hold within their blocks: the sensor's pattern, dust and fringes, less the noise.

The pattern is shared between bands and the noise is not. So the leading principal components across bands
keep the one and drop the other, a weak band borrows from the strong ones, and a few images stand for all.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from palmlab.core.arrays import Array, Floats, Integers
from palmlab.core.low_rank import LowRankStack, enlarged
from palmlab.core.references import References
from palmlab_calibration.bad_pixels import patched

_FRINGE_BIN_PX = 4
_SAMPLE_PX = 60_000
_HELD_STEP = 2.0**-13
_USUAL_FRAMES, _FEWEST_FRAMES = 8, 2
_MOST_PIXEL_COMPONENTS, _MOST_BLOCK_COMPONENTS = 4, 24
# A component that changes no band by this much (root mean square) is not worth its room in every cube.
_LEAST_GAIN, _LEAST_FRINGE, _LEAST_DARK_COUNTS, _LEAST_PANEL = 0.0015, 0.0007, 1.0, 0.0002


def with_pattern(
    coarse: References, full: References, exposures_s: Sequence[float], signal_to_noise: Sequence[float]
) -> References:
    """Return the coarse references with what `full`, which has every pixel, adds to them."""
    shape = full.white.shape[1:]
    coarse = replace(coarse, dark_pattern=_dark_pattern(coarse, full, exposures_s))
    stride = max(1, math.isqrt(math.prod(shape) // _SAMPLE_PX)) | 1  # Odd, to meet every place in a block.
    held, blocks, fine = np.empty(full.white.shape, np.int16), [], []
    for band, white in enumerate(full.white):
        detail = np.clip(coarse.correct(white, band) - 1, -0.95, 1)
        held[band] = np.rint(detail / _HELD_STEP)
        blocks.append(covering_means(detail, _FRINGE_BIN_PX))
        smooth = enlarged(blocks[-1], _FRINGE_BIN_PX)[: shape[0], : shape[1]]
        fine.append((detail[::stride, ::stride] - smooth[::stride, ::stride]).ravel())

    noise = 1 / np.maximum(signal_to_noise, 0.1)  # Of one frame.
    noise *= math.sqrt(_noise_share(np.array(fine) / noise[:, None]))
    weights, mixes = _components(np.array(fine), noise, _LEAST_GAIN, _MOST_PIXEL_COMPONENTS)
    gain = _stack(weights, mixes * _HELD_STEP, held, 1, _LEAST_GAIN)
    left = np.array(blocks)
    for weight, image in zip(gain.weights.T, gain.images, strict=True):
        left -= weight[:, None, None] * covering_means(image, _FRINGE_BIN_PX)
    fringes = _reduced(left, noise / _FRINGE_BIN_PX, _FRINGE_BIN_PX, _LEAST_FRINGE)
    return replace(coarse, gain=gain, fringes=fringes)


def panel_stack(reflectance: Floats, noise: Floats, bin_px: int) -> LowRankStack:
    """Return the empty panel's (band, row, column) blocks, less their noise. Each band keeps its mean."""
    means = reflectance.mean(axis=(1, 2))
    texture = _reduced(reflectance - means[:, None, None], noise, bin_px, _LEAST_PANEL)
    level = np.ones((1, *reflectance.shape[1:]), np.int16)
    return LowRankStack(
        np.column_stack([means, texture.weights]), np.concatenate([level, texture.images]), bin_px
    )


def covering_means(image: Array, side_px: int) -> Floats:
    """Return the means of blocks that cover an image. Past its edge, the edge goes on."""
    below, right = (-size % side_px for size in image.shape)
    whole = cv2.copyMakeBorder(np.asarray(image, np.float32), 0, below, 0, right, cv2.BORDER_REPLICATE)
    size = (whole.shape[1] // side_px, whole.shape[0] // side_px)
    return np.asarray(cv2.resize(whole, size, interpolation=cv2.INTER_AREA), np.float32)


def _dark_pattern(coarse: References, full: References, exposures_s: Sequence[float]) -> LowRankStack:
    """A dark frame is an offset and a current times the exposure, so a few exposures show all of it."""
    distinct_s, first_bands = np.unique(exposures_s, return_index=True)
    picks: Integers = np.unique(np.searchsorted(distinct_s, np.linspace(0, distinct_s[-1], 8)))
    floors = replace(coarse, white=coarse.dark + 1)
    details = np.array(
        [floors.correct(patched(full.dark[band], full.bad_pixels), band) for band in first_bands[picks]]
    )
    terms = np.vander(distinct_s[picks], min(len(picks), 2))
    images = np.tensordot(np.linalg.pinv(terms).astype(np.float32), details, 1)
    weights = np.vander(np.asarray(exposures_s), len(images))
    # Only what two exposures have in common is surely the sensor's. One alone must stand well out.
    ends = details[[0, -2 % len(picks), -1]].reshape(3, -1)[:, ::7]
    common = max(float(np.mean(ends[0] * ends[2])), float(np.mean(ends[1] * ends[2])))
    if common < (_LEAST_DARK_COUNTS * (1 if len(picks) > 1 else 3)) ** 2:
        weights, images = weights[:, :0], images[:0]
    return _stack(weights, np.eye(len(images)), images, 1, _LEAST_DARK_COUNTS)


def _noise_share(samples: Floats) -> float:
    """The share of one frame's noise variance that is left in the references: one over their frames."""
    if len(samples) == 1:
        return 1 / _USUAL_FRAMES
    variances = np.linalg.eigvalsh(samples @ samples.T / samples.shape[1])
    return float(np.clip(variances[(len(variances) - 1) // 3], 1e-3, 1 / _FEWEST_FRAMES))


def _components(samples: Floats, noise: Floats, least: float, most: int) -> tuple[Floats, Floats]:
    """The (band, component) weights, and the mixes of bands that give each component's image."""
    whitened = samples / noise[:, None]
    variances, directions = np.linalg.eigh(whitened @ whitened.T / samples.shape[1])
    # The most that noise alone gives (Marchenko and Pastur), and never less than signal equal to the noise.
    chance = max(1.2 * (1 + math.sqrt(len(samples) / samples.shape[1])) ** 2, 2)
    weights = directions * noise[:, None]
    effects = np.abs(weights).max(axis=0) * np.sqrt(np.maximum(variances - 1, 0))
    kept = np.flatnonzero((variances > chance) & (effects >= least))[::-1][:most]
    return weights[:, kept] * (1 - 1 / variances[kept]), directions[:, kept] / noise[:, None]


def _reduced(blocks: Floats, noise: Floats, bin_px: int, least: float) -> LowRankStack:
    weights, mixes = _components(blocks.reshape(len(blocks), -1), noise, least, _MOST_BLOCK_COMPONENTS)
    return _stack(weights, mixes, blocks, bin_px, least)


def _stack(weights: Floats, mixes: Floats, bands: Array, bin_px: int, step: float) -> LowRankStack:
    """Mix the bands, and round so that no band moves by over a quarter of `step` for each component."""
    images = np.empty((weights.shape[1], *bands.shape[1:]), np.int16)
    scales = np.empty(len(images))
    for index, mix in enumerate(mixes.T.astype(np.float32)):
        image = np.einsum("b,brc->rc", mix, bands, dtype=np.float32)
        scales[index] = max(step / 2 / np.abs(weights[:, index]).max(), np.abs(image).max() / 32_000)
        images[index] = np.rint(image / scales[index])
    return LowRankStack((weights * scales).astype(np.float32), images, bin_px)
