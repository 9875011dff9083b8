"""The paper's matcher, (2D)²PCA.

Equations 1-3 of Guo, Zhang and Zhang, "Feature Band Selection for Multispectral Palmprint Recognition".
Intensities are used as they come: the paper names no normalisation.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from palmlab.core.arrays import Floats

_ROIS_IN_CACHE = 16


@dataclass(frozen=True, eq=False)
class Pca2dModel:
    """The gallery's mean ROI, and the (pixel, axis) eigenvectors that are kept in each direction."""

    mean: Floats
    down: Floats
    across: Floats

    def encode(self, rois: Floats) -> Floats:
        """Return projections (n, down, across) about the gallery's mean, which keeps float32 precise."""
        templates = np.empty((len(rois), self.down.shape[1], self.across.shape[1]), np.float32)
        for start in range(0, len(rois), _ROIS_IN_CACHE):
            part = slice(start, start + _ROIS_IN_CACHE)
            np.matmul(self.down.T @ (rois[part] - self.mean), self.across, out=templates[part])
        return templates

    def distances(self, probe_templates: Floats, gallery_templates: Floats) -> Floats:
        """Return Frobenius distances, from |p|² - 2 p·g + |g|² as one matrix product."""
        features = math.prod(gallery_templates.shape[1:])
        probes, gallery = probe_templates.reshape(-1, features), gallery_templates.reshape(-1, features)
        left = np.column_stack([probes, np.vecdot(probes, probes), np.ones(len(probes), np.float32)])
        right = np.column_stack(
            [-2 * gallery, np.ones(len(gallery), np.float32), np.vecdot(gallery, gallery)]
        )
        table: Floats = left @ right.T
        np.sqrt(np.maximum(table, 0, out=table), out=table)
        return table


class Pca2d:
    """Projects ROIs on the axes that hold the share Cu of the gallery's variance."""

    name, title, cu = "2dpca", "(2D)²PCA", 0.95
    description = "It keeps the share Cu of the gallery's variance, and compares by Frobenius distance."

    def fit(self, gallery_rois: Floats) -> Pca2dModel:
        """Return the model at the default Cu."""
        return self.fit_each(gallery_rois, [self.cu])[0]

    def fit_each(self, gallery_rois: Floats, cus: Sequence[float]) -> list[Pca2dModel]:
        """Return a model for each Cu, from one decomposition. Those that keep the same axes are one."""
        mean = gallery_rois.mean(axis=0, dtype=np.float64).astype(np.float32)
        rows, columns = mean.shape
        down, across = np.zeros((rows, rows)), np.zeros((columns, columns))
        for start in range(0, len(gallery_rois), _ROIS_IN_CACHE):
            centred = gallery_rois[start : start + _ROIS_IN_CACHE] - mean
            stacked = centred.reshape(-1, columns)
            side_by_side = centred.transpose(1, 0, 2).reshape(rows, -1)
            across += stacked.T @ stacked
            down += side_by_side @ side_by_side.T
        kept = list(zip(_leading_axes(down, cus), _leading_axes(across, cus), strict=True))
        models = {(left.shape, right.shape): Pca2dModel(mean, left, right) for left, right in kept}
        return [models[left.shape, right.shape] for left, right in kept]


def _leading_axes(covariance: Floats, cus: Sequence[float]) -> list[Floats]:
    """For each Cu, the fewest eigenvectors (pixel, axis) that reach that share of the variance."""
    values, vectors = np.linalg.eigh(covariance)
    reached = np.cumsum(np.maximum(values[::-1], 0))
    shares = reached / reached[-1] if reached[-1] > 0 else np.ones_like(reached)
    counts = np.searchsorted(shares, cus) + 1
    return [np.ascontiguousarray(vectors[:, ::-1][:, :count], np.float32) for count in counts]
