"""(2D)²PCA, as in equations 1-3 of Guo, Zhang and Zhang, "Feature Band Selection for Multispectral
Palmprint Recognition". Intensities are used as they come: the paper names no normalisation.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from palmlab.core.arrays import Floats, Mask
from palmlab.core.errors import InputError

_ROIS_IN_CACHE = 16


@dataclass(frozen=True)
class _Axes:
    """Eigenvectors (pixel, axis), largest first, and the share of the variance reached with each."""

    vectors: Floats
    shares: Floats

    @classmethod
    def of(cls, covariance: Floats) -> Self:
        values, vectors = np.linalg.eigh(covariance)
        reached = np.cumsum(np.maximum(values[::-1], 0))
        shares = reached / reached[-1] if reached[-1] > 0 else np.ones_like(reached)
        return cls(vectors[:, ::-1].astype(np.float32), shares)

    def count(self, cu: float) -> int:
        return int(np.searchsorted(self.shares, cu)) + 1

    def leading(self, cu: float) -> Floats:
        return np.ascontiguousarray(self.vectors[:, : self.count(cu)])


@dataclass(frozen=True)
class Pca2dModel:
    cu: float
    mean: Floats
    down: _Axes
    across: _Axes

    def encode(self, rois: Floats) -> Floats:
        """Projections (n, down, across) about the gallery's mean, which keeps float32 precise."""
        down, across = self.down.leading(self.cu).T, self.across.leading(self.cu)
        templates = np.empty((len(rois), len(down), across.shape[1]), np.float32)
        for start in range(0, len(rois), _ROIS_IN_CACHE):
            part = slice(start, start + _ROIS_IN_CACHE)
            np.matmul(down @ (rois[part] - self.mean), across, out=templates[part])
        return templates

    def distances(self, probe_templates: Floats, gallery_templates: Floats) -> Floats:
        return next(self.distances_by_cu(probe_templates, gallery_templates, [self.cu]))

    def distances_by_cu(
        self, probe_templates: Floats, gallery_templates: Floats, cus: Sequence[float]
    ) -> Iterator[Floats]:
        """A table for each of `cus`, which ascend to no more than the model's own.

        The projection for a smaller Cu is a corner of that for a larger, so each adds only its rim.
        """
        if list(cus) != sorted(cus) or cus[-1] > self.cu:
            raise ValueError(f"{cus} do not ascend to at most {self.cu}")
        counted = np.zeros(probe_templates.shape[1:], bool)
        squares = None
        for cu in cus:
            rim = np.zeros_like(counted)
            rim[: self.down.count(cu), : self.across.count(cu)] = True
            rim &= ~counted
            counted |= rim
            added = _squared_distances(_features(probe_templates, rim), _features(gallery_templates, rim))
            squares = added if squares is None else np.add(squares, added, out=squares)
            np.maximum(squares, 0, out=added)
            yield np.sqrt(added, out=None if added is squares else added)


@dataclass(frozen=True)
class Pca2d:
    cu: float = 0.95
    name: Literal["2dpca"] = "2dpca"

    def __post_init__(self) -> None:
        if not 0 < self.cu <= 1:
            raise InputError(f"Cu is a share of the variance, and cannot be {self.cu:g}. Try 0.95.")

    def fit(self, gallery_rois: Floats) -> Pca2dModel:
        mean = gallery_rois.mean(axis=0, dtype=np.float64).astype(np.float32)
        rows, columns = mean.shape
        down, across = np.zeros((rows, rows)), np.zeros((columns, columns))
        for start in range(0, len(gallery_rois), _ROIS_IN_CACHE):
            centred = gallery_rois[start : start + _ROIS_IN_CACHE] - mean
            stacked = centred.reshape(-1, columns)
            side_by_side = centred.transpose(1, 0, 2).reshape(rows, -1)
            across += stacked.T @ stacked
            down += side_by_side @ side_by_side.T
        return Pca2dModel(self.cu, mean, _Axes.of(down), _Axes.of(across))


def _features(templates: Floats, chosen: Mask) -> Floats:
    return np.compress(chosen.ravel(), templates.reshape(len(templates), chosen.size), axis=1)


def _squared_distances(probes: Floats, gallery: Floats) -> Floats:
    """|p|² - 2 p·g + |g|² as one matrix product, with the norms as two more features."""
    left = np.column_stack([probes, np.vecdot(probes, probes), np.ones(len(probes), np.float32)])
    right = np.column_stack([-2 * gallery, np.ones(len(gallery), np.float32), np.vecdot(gallery, gallery)])
    squares: Floats = left @ right.T
    return squares
