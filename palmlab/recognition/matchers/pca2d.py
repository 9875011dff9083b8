"""(2D)²PCA, as in equations 1-3 of Guo, Zhang and Zhang, "Feature Band Selection for Multispectral
Palmprint Recognition". Intensities are used as they come: the paper names no normalisation.
"""

import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from palmlab.core.arrays import Floats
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

    def leading(self, cu: float) -> Floats:
        return np.ascontiguousarray(self.vectors[:, : np.searchsorted(self.shares, cu) + 1])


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
        """|p|² - 2 p·g + |g|² as one matrix product, with the norms as two more features."""
        features = math.prod(gallery_templates.shape[1:])
        probes, gallery = probe_templates.reshape(-1, features), gallery_templates.reshape(-1, features)
        left = np.column_stack([probes, np.vecdot(probes, probes), np.ones(len(probes), np.float32)])
        right = np.column_stack(
            [-2 * gallery, np.ones(len(gallery), np.float32), np.vecdot(gallery, gallery)]
        )
        table: Floats = left @ right.T
        np.sqrt(np.maximum(table, 0, out=table), out=table)
        return table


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
