"""The interface that both matchers sit behind.

ROIs are float32 (n, 128, 128) arrays of one band, at any scale of intensity.
"""

from typing import Literal, Protocol

from palmlab.core.arrays import Array, Floats
from palmlab.core.errors import InputError

MatcherName = Literal["2dpca", "code"]


class Model(Protocol):
    def encode(self, rois: Floats) -> Array:
        """One template for each ROI, along the first axis."""

    def distances(self, probe_templates: Array, gallery_templates: Array) -> Floats:
        """A new float32 (probe, gallery) table; smaller is more alike."""


class Matcher(Protocol):
    @property
    def name(self) -> MatcherName: ...

    def fit(self, gallery_rois: Floats) -> Model: ...


def make_matcher(name: MatcherName, cu: float = 0.95) -> Matcher:
    """`cu` is the share of the variance that (2D)²PCA keeps; the orientation code has no use for it."""
    if name == "2dpca":
        from palmlab.recognition.matchers.pca2d import Pca2d

        return Pca2d(cu)
    if name == "code":
        from palmlab.recognition.matchers.orientation.code import OrientationCode

        return OrientationCode()
    raise InputError(f"There is no matcher called {name!r}. Choose 2dpca or code.")
