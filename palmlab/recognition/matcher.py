"""What a matcher must offer, and what it may. docs/recognition.md has an example.

ROIs are read-only float32 (n, 128, 128) arrays of one band, at any scale of intensity.
"""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from palmlab.core.arrays import Array, Floats


class Model(Protocol):
    """A matcher fitted to one band of one gallery. Several threads may call it at once."""

    def encode(self, rois: Floats) -> Array:
        """Return one template for each ROI, along the first axis."""

    def distances(self, probe_templates: Array, gallery_templates: Array) -> Floats:
        """Return a new float32 (probe, gallery) table; smaller is more alike."""


@runtime_checkable
class Matcher(Protocol):
    """A way to compare palms, one band at a time."""

    @property
    def name(self) -> str: ...

    def fit(self, gallery_rois: Floats) -> Model:
        """Return the model for a gallery."""


@runtime_checkable
class HasCu(Protocol):
    """Optional: a matcher that keeps a share Cu of the variance. `cu` is its default."""

    cu: float

    def fit_each(self, gallery_rois: Floats, cus: Sequence[float]) -> Sequence[Model]:
        """Return a model for each Cu, which later fits leave alone. One that recurs encodes once."""


@runtime_checkable
class HasTitle(Protocol):
    """Optional: what reports call a matcher, in place of its name."""

    title: str


@runtime_checkable
class HasDescription(Protocol):
    """Optional: a sentence on the method, for the band report."""

    description: str


@runtime_checkable
class NeedsFewBands(Protocol):
    """Optional: if true, a matcher is evaluated by default on identification's bands, and not on all."""

    needs_few_bands: bool
