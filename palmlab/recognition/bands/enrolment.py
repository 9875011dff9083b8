"""One band, fitted and encoded once, from which any rows of its distance tables can be had."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from palmlab.core.arrays import Array, Floats, Integers
from palmlab.core.errors import InputError
from palmlab.core.monitor import Monitor
from palmlab.recognition.bands.scratch import Store
from palmlab.recognition.fusion import Scale, gallery_scale
from palmlab.recognition.matcher import Matcher, Model
from palmlab.recognition.matchers.pca2d import Pca2dModel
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
        """These rows of `fusion.band_table`."""
        return self.scale.normalise(
            self.model.distances(self.templates[probes], self.templates[self.gallery])
        )


def enrol_band(
    rois: Floats,
    folds: Sequence[Fold],
    matcher: Matcher,
    cus: Sequence[float | None],
    store: Store,
    monitor: Monitor,
) -> list[list[Enrolment]]:
    """(cu, fold). One fit serves every Cu.

    Each Cu is projected by itself, though it is a corner of a larger one: a corner rounds differently, and
    would now and then decide a probe otherwise than `evaluate` does.
    """
    if not np.isfinite(np.vdot(rois, rois)):
        raise InputError("Some ROIs hold values that are not numbers. Import those cubes again.")
    fits = [matcher.fit(rois[fold.gallery]) for fold in folds]
    # Models are shared where they are the same: by both folds if the matcher has nothing to fit, and by
    # values of Cu that keep the same axes.
    models: dict[object, Model] = {}
    keys: list[list[object]] = [[] for _ in cus]
    for cu, by_fold in zip(cus, keys, strict=True):
        for fit in fits:
            model = replace(fit, cu=cu) if cu and isinstance(fit, Pca2dModel) else fit
            by_fold.append((id(fit), model.encode(rois[:1]).shape))
            models.setdefault(by_fold[-1], model)
    templates = dict(zip(models, _encode(list(models.values()), rois, store, monitor), strict=True))
    return [
        [_enrol(models[key], templates[key], fold, monitor) for key, fold in zip(by_fold, folds, strict=True)]
        for by_fold in keys
    ]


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


def _enrol(model: Model, templates: Array, fold: Fold, monitor: Monitor) -> Enrolment:
    return Enrolment(model, templates, fold.gallery, gallery_scale(model, templates[fold.gallery], monitor))
