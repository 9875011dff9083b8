"""The careful comparison: bends the probe onto an enrolled sample, and weighs what their textures share.

Evidence is their correlation in standard deviations of chance, which is measured on the same two images at
wrong places. Blur, glare and masked skin thus lower the evidence, and bands raise it only by what they add.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import cv2
import numpy as np

from palmlab.core.arrays import Array, Floats, Mask
from palmlab.recognition.matchers.orientation.blocks import BLOCKS, MARGIN, find_moves, move_scratch
from palmlab.recognition.matchers.orientation.camera import blurred, log_light, sampled
from palmlab.recognition.matchers.orientation.layout import ROI_PX

_FULL = 127  # A texture's greatest value.
_LEAST_CONTRAST = 2e-5  # Below any sensor's noise, and above the rounding of float32.
_CENTRES = (np.mgrid[:BLOCKS, :BLOCKS][::-1] + 0.5) * (ROI_PX / BLOCKS) - 0.5  # (xy, row, column)

_SHADING_PX = ROI_PX // 4
# Noise and blur spare the coarse texture, but strangers' creases agree in it more often.
_COARSE_WEIGHT = 0.75

_SHADING_BANDS = ((1.5, 2.5), (0.8, 1.0))  # Blurs that leave periods near 55 px, and near 25 px.
# A misfit is 1 less the correlation. The last figure lets an image match its own copy.
_MOST_MISFIT, _MOST_MISFIT_RATIO, _NO_MISFIT = 0.06, 0.8, 2e-4
_LEAST_SHARE, _TELLING_SHARE = 0.01, 0.1
_SMOOTHER_SKIN, _UNSEEN_SHARES = 1.5, (0.08, 0.04)  # Other palms may show more of a pattern than those seen.
_PATTERN_LEFT, _PATTERN_REACH_PX, _LEAST_NEARNESS = 0.3, 6.0, 0.2


@dataclass(frozen=True)
class _Step:
    reach: int  # In pixels of its textures.
    price: float  # Of a step between neighbouring blocks, as a correlation.
    stiffness: float


_STEPS = (_Step(5, 0.05, 1.0), _Step(3, 0.05, 0.5))  # For the coarse textures, then the fine.


@dataclass(frozen=True, eq=False)
class Texture:
    """A sample's skin at an even contrast, at half and at full size. A band that shows none is zero."""

    scales: tuple[Array, Array]  # int8 (band, row, column).
    shading: Floats  # (band, 32, 32): the logarithm of the ROI, reduced.
    places: Array  # As in `Views`.
    usable: Mask

    @classmethod
    def of(cls, rois: Floats, places: Array, usable: Mask) -> Self:
        """Return the texture of (band, 128, 128) ROIs. Near a pixel that is not finite, it is zero."""
        coarse, fine = (np.zeros((len(rois), side, side), np.int8) for side in (ROI_PX // 2, ROI_PX))
        shading = np.zeros((len(rois), _SHADING_PX, _SHADING_PX), np.float32)
        for band in np.flatnonzero(usable):
            smooth = blurred(log_light(rois[band]), 1.0)
            half = _halved(smooth)
            fine[band], coarse[band] = _evened(smooth, 1.0), _evened(blurred(half, 0.8), 0.9)
            shading[band] = _halved(half)
        return cls((coarse, fine), shading, places, usable)


def _halved(image: Floats) -> Floats:
    return np.asarray(cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))


def _evened(image: Floats, sigma_px: float) -> Floats:
    """The finest detail that is left, about as strong in a faint wrinkle as in a deep crease."""
    for _ in range(2):
        image = image - blurred(image, sigma_px)
    image = np.asarray(cv2.patchNaNs(image, 0))
    nearby = np.asarray(cv2.blur(np.abs(image), (5, 5))) + np.float32(_LEAST_CONTRAST)
    return np.asarray(np.rint(np.clip(image / nearby, -1, 1) * np.float32(_FULL)))


def evidence(probe: Texture, enrolled: Sequence[Texture], poses: Floats, most_shared: Floats) -> Floats:
    """Return the evidence that each enrolled sample shows the probe's palm.

    `poses` is (sample, 2, 3): roughly where each of a sample's (x, y, 1) lies in the probe.
    `most_shared` is (band, scale): the greatest share of a texture that may be the camera's.
    """
    linear = poses[:, :, :2].astype(np.float32)
    nodes = (np.einsum("sij,jrc->sirc", linear, _CENTRES) + poses[:, :, 2, None, None]).astype(np.float32)
    ours = [scale * np.float32(1 / _FULL) for scale in probe.scales]
    theirs = [np.stack([one.scales[k] for one in enrolled]) * np.float32(1 / _FULL) for k in range(2)]
    origin, zoom = _same_pixels(probe.places, np.array([one.places for one in enrolled]))
    shares = np.zeros((len(_STEPS), *origin.shape))
    for sample, one in enumerate(enrolled):
        for band in np.flatnonzero(probe.usable & one.usable):
            scales = [(our[band], their[sample, band]) for our, their in zip(ours, theirs, strict=True)]
            shading = probe.shading[band], one.shading[band]
            shares[:, sample, band] = _discount_in_place(
                scales, shading, origin[sample, band], zoom[sample, band], most_shared[band]
            )
    moves, chances = np.empty((len(poses), BLOCKS**2, 2), np.float32), np.empty((2, len(poses)), np.float32)
    for step, moving, fixed, chance in zip(_STEPS, ours, theirs, chances, strict=True):
        price = np.float32(step.price * probe.usable.sum())
        find_moves(fixed, _bent(moving, nodes, MARGIN), price, moves, chance, move_scratch(step.reach))
        moved = (linear @ moves.swapaxes(1, 2)).reshape(nodes.shape) * (ROI_PX // fixed.shape[2])
        nodes = _stiffener(step.stiffness) @ (nodes + moved) @ _stiffener(step.stiffness).T
    products = np.array([_mean_products(our, their, nodes) for our, their in zip(ours, theirs, strict=True)])
    # Some of a pattern outlasts the discount: beside its own place, and where the skin is smoothest.
    in_place = origin[..., None] + zoom[..., None] * (_CENTRES[0] + 1j * _CENTRES[1]).ravel()
    off_px = np.abs((nodes[:, 0] + 1j * nodes[:, 1]).reshape(len(poses), 1, -1) - in_place)
    nearness = np.maximum(np.exp(-((off_px / _PATTERN_REACH_PX) ** 2)).mean(axis=2), _LEAST_NEARNESS)
    products = products - _PATTERN_LEFT * (shares * nearness).sum(axis=2)
    coarse, fine = products * BLOCKS / np.sqrt(chances + 1e-6)
    return np.asarray(np.maximum(fine, _COARSE_WEIGHT * coarse))


def most_shared(pairs: Sequence[tuple[Texture, Texture]], bands: int) -> Floats:
    """Return for each (band, scale) a bound on the camera's share of a texture, from pairs of two palms.

    It is infinite if no pair lay on the same part of the sensor.
    """
    seen = np.full((bands, len(_STEPS)), np.nan)
    for first, second in pairs:
        origin, zoom = _same_pixels(first.places, second.places)
        middle = (ROI_PX - 1) / 2 * (1 + 1j)
        for band in np.flatnonzero(
            first.usable & second.usable & (abs(origin + (zoom - 1) * middle) < ROI_PX / 4)
        ):
            for scale, (ours, theirs) in enumerate(zip(first.scales, second.scales, strict=True)):
                shared = _in_place(ours[band].astype(np.float32), origin[band], zoom[band])
                seen[band, scale] = np.fmax(
                    seen[band, scale], _share(shared, theirs[band].astype(np.float32))
                )
    return np.where(np.isnan(seen), np.inf, _SMOOTHER_SKIN * np.maximum(seen, 0) + _UNSEEN_SHARES)


def _same_pixels(ours: Array, theirs: Array) -> tuple[Array, Array]:
    """From two ROIs' places: the sensor's pixel that is z in the second is origin + zoom * z in the first."""
    return (theirs[..., 0] - ours[..., 0]) / ours[..., 1], theirs[..., 1] / ours[..., 1]


def _share(part: Floats, whole: Floats) -> float:
    return float(np.vdot(part, whole) / (np.vdot(part, part) + 1))


def _mean_products(ours: Floats, theirs: Floats, nodes: Floats) -> Floats:
    bent = _bent(ours, nodes, 0).reshape(len(nodes), -1)
    return np.asarray(np.vecdot(bent, theirs.reshape(bent.shape)) / ours[0].size)


def _discount_in_place(
    scales: list[tuple[Floats, Floats]],
    shading: tuple[Floats, Floats],
    origin: complex,
    zoom: complex,
    most: Floats,
) -> list[float]:
    """Take from the second of each pair of textures what it shares with the first at the same sensor pixels.

    That may be the camera's, and two images cannot show otherwise unless their shading is the same too.
    Return the share of each texture that was taken.
    """
    taken = [0.0, 0.0]
    for ours, theirs in reversed(scales):
        shared, fine = _in_place(ours, origin, zoom), len(ours) == ROI_PX
        share = min(_share(shared, theirs), float(most[int(fine)]))
        if fine and share > _TELLING_SHARE and _same_palm_in_place(shading, origin, zoom):
            break
        if share > _LEAST_SHARE:
            theirs -= np.float32(share) * shared
            taken[fine] = share
    return taken


def _in_place(image: Floats, origin: complex, zoom: complex) -> Floats:
    """`sampled`, for an image of any size with `origin` in an ROI's pixels."""
    pixel = ROI_PX / len(image)
    return sampled(image, (origin + (zoom - 1) * (1 + 1j) * (pixel - 1) / 2) / pixel, zoom, image.shape)


def _same_palm_in_place(shading: tuple[Floats, Floats], origin: complex, zoom: complex) -> bool:
    """Whether two palms' swells and hollows agree in place, and the broad ones better than the narrow.

    A pattern can outweigh a faint palm at any width. But it outweighs the narrow features most.
    """
    misfits = []
    for inner, outer in _SHADING_BANDS:
        smooth = [blurred(one, inner) for one in shading]
        detail = [np.asarray(cv2.patchNaNs(one - blurred(one, outer), 0), np.float32) for one in smooth]
        ours, theirs = _in_place(detail[0], origin, zoom)[3:-3, 3:-3], detail[1][3:-3, 3:-3]
        misfits.append(
            1 - np.vdot(ours, theirs) / np.sqrt(np.vdot(ours, ours) * np.vdot(theirs, theirs) + 1e-30)
        )
    broad, narrow = misfits
    return bool(broad < min(_MOST_MISFIT, _MOST_MISFIT_RATIO * narrow + _NO_MISFIT))


def _bent(images: Floats, nodes: Floats, margin: int) -> Floats:
    """(band, side, side) images, each sampled as (sample, xy, row, column) `nodes` say, with a margin."""
    side = images.shape[1]
    weights = _interpolator(side, margin)
    bent = np.empty((len(nodes), len(images), len(weights), len(weights)), np.float32)
    for sample, points in enumerate((nodes + 0.5) * (side / ROI_PX) - 0.5):
        x, y = weights @ points @ weights.T
        for band, image in enumerate(images):
            cv2.remap(image, x, y, cv2.INTER_LINEAR, bent[sample, band])
    return bent


@cache
def _interpolator(side: int, margin: int) -> Floats:
    """(pixel, node) weights that join the blocks' centres by lines, and go on past the outermost."""
    place = (np.arange(-margin, side + margin) + 0.5) * (BLOCKS / side) - 0.5
    before, nodes = np.clip(np.floor(place), 0, BLOCKS - 2)[:, None], np.arange(BLOCKS)
    part = place[:, None] - before
    return np.asarray((nodes == before) * (1 - part) + (nodes == before + 1) * part, np.float32)


@cache
def _stiffener(stiffness: float) -> Floats:
    """Smooths a line of nodes by a price on its bends, so that turning and stretching are free."""
    bends = np.diff(np.eye(BLOCKS), 2, axis=0)
    return np.asarray(np.linalg.inv(np.eye(BLOCKS) + stiffness * bends.T @ bends), np.float32)
