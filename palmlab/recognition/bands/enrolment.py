"""One band, fitted and encoded once, from which any rows of its distance tables can be had."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from palmlab.core.arrays import Array, Floats, Integers
from palmlab.core.errors import InputError
from palmlab.core.monitor import Monitor
from palmlab.recognition.bands.scratch import Store
from palmlab.recognition.fusion import Scale, gallery_scale
from palmlab.recognition.matcher import Model
from palmlab.recognition.matchers.checked import CheckedMatcher, CheckedModel
from palmlab.recognition.protocol import Fold

_ROIS_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class Enrolment:
    """A band in one fold and at one Cu. `templates` holds every sample's."""

    model: Model
    templates: Array
    gallery: Integers
    scale: Scale

    def table(self, probes: Integers) -> Floats:
        """Return the normalised (probe, gallery) distances of these probes."""
        distances = self.model.distances(self.templates[probes], self.templates[self.gallery])
        return self.scale.normalise(distances)


def enrol_band(
    rois: Floats,
    folds: Sequence[Fold],
    matcher: CheckedMatcher,
    cus: Sequence[float | None],
    store: Store,
    monitor: Monitor,
    make: Callable[[Model, Array, Integers], Enrolment] | None = None,
) -> list[list[Enrolment]]:
    """Fit and encode one band, and return it by (cu, fold). Raise `InputError` for ROIs that hold NaN.

    Each Cu is projected by itself, though it is a corner of a larger one: a corner rounds differently, and
    would now and then decide a probe otherwise than `evaluate` does. `make` may enrol in another way.
    """
    if not np.isfinite(np.vdot(rois, rois)):
        raise InputError("Some ROIs hold values that are not numbers. Import those cubes again.")
    fits = [matcher.fit_each(rois[fold.gallery], cus) for fold in folds]
    # One model may serve both folds, if there is nothing to fit, or several values of Cu.
    models = {id(fit.model): fit for by_cu in fits for fit in by_cu}
    encoded = dict(zip(models, _encode(list(models.values()), rois, store, monitor), strict=True))

    def enrol(fit: CheckedModel, fold: Fold) -> Enrolment:
        templates = encoded[id(fit.model)]
        if make:
            return make(fit, templates, fold.gallery)
        return Enrolment(fit, templates, fold.gallery, gallery_scale(fit, templates[fold.gallery], monitor))

    return [list(map(enrol, by_fold, folds)) for by_fold in zip(*fits, strict=True)]


def _encode(models: Sequence[Model], rois: Floats, store: Store, monitor: Monitor) -> list[Array]:
    """All the models take their turn at a few ROIs while those are in the processor's cache."""
    examples = [model.encode(rois[:1]) for model in models]
    kept = [store.empty((len(rois), *example.shape[1:]), example.dtype) for example in examples]
    for start in range(0, len(rois), _ROIS_AT_ONCE):
        monitor.check()
        part = slice(start, start + _ROIS_AT_ONCE)
        for model, templates in zip(models, kept, strict=True):
            templates[part] = model.encode(rois[part])
    return kept
