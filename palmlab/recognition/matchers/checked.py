"""Stands between palmlab and any matcher, so that a faulty one is named and never yields a figure."""

import copy
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from palmlab.core.arrays import Array, Floats
from palmlab.core.errors import InputError, PalmlabError
from palmlab.recognition.matcher import HasCu, HasDescription, HasTitle, Matcher, Model, NeedsFewBands

_MEND = "Correct the matcher, or choose another."


class MatcherError(PalmlabError):
    """A matcher did not load, failed, or returned something that cannot be used."""

    @classmethod
    def of(cls, name: str, fault: str, remedy: str = _MEND) -> "MatcherError":
        """Return the error that says what the matcher called `name` did wrong."""
        return cls(f"The matcher {name!r} {fault}.", remedy)


@contextmanager
def blaming(name: str, fault: str, remedy: str = _MEND) -> Iterator[None]:
    """Turn whatever a matcher's own code raises into a `MatcherError` that names it."""
    try:
        yield
    except (PalmlabError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        raise MatcherError.of(name, f"{fault} ({type(error).__name__}: {error})", remedy) from error


class CheckedModel:
    """A `Model` that raises `MatcherError` in place of returning a wrong shape or a non-number."""

    def __init__(self, name: str, model: Model) -> None:
        self._name, self.model = name, model
        self._first: Array | None = None

    def encode(self, rois: Floats) -> Array:
        with blaming(self._name, "failed in encode"):
            templates = np.asarray(self.model.encode(_read_only(rois)))
        if templates.shape[:1] != (len(rois),):
            raise MatcherError.of(
                self._name, f"returned templates of shape {templates.shape} for {len(rois)} ROIs"
            )
        if self._first is None:
            self._first = templates[:0].copy()
        if (templates.shape[1:], templates.dtype) != (self._first.shape[1:], self._first.dtype):
            raise MatcherError.of(self._name, "returned templates whose shape or type varies between calls")
        return templates

    def distances(self, probe_templates: Array, gallery_templates: Array) -> Floats:
        with blaming(self._name, "failed in distances"):
            found = self.model.distances(_read_only(probe_templates), _read_only(gallery_templates))
            table: Floats = np.require(found, np.float32, ["WRITEABLE", "ENSUREARRAY"])
        if table.shape != (shape := (len(probe_templates), len(gallery_templates))):
            raise MatcherError.of(self._name, f"returned distances of shape {table.shape}, not {shape}")
        if not np.isfinite(table).all():
            raise MatcherError.of(self._name, "returned distances that are NaN or infinite")
        return table


class CheckedMatcher:
    """Any `Matcher`, with its optional parts filled in. `cu` is None if it has no such setting."""

    def __init__(self, matcher: Matcher, cu: float | None, called: str) -> None:
        if isinstance(matcher, type) or not isinstance(matcher, Matcher) or not isinstance(matcher.name, str):
            raise MatcherError.of(called, "is not an object with a `name` and a `fit` method")
        self.original, self._fitting = matcher, threading.Lock()
        self.name = matcher.name
        self.title = matcher.title if isinstance(matcher, HasTitle) else self.name
        self.description = matcher.description if isinstance(matcher, HasDescription) else ""
        self.needs_few_bands = isinstance(matcher, NeedsFewBands) and matcher.needs_few_bands
        self.cu = check_cu(matcher.cu if cu is None else cu) if isinstance(matcher, HasCu) else None

    def fit(self, gallery_rois: Floats) -> CheckedModel:
        """Return the model at this matcher's Cu. The next fit may change it."""
        if self.cu is not None:
            return self.fit_each(gallery_rois, [self.cu])[0]
        with blaming(self.name, "failed in fit"):
            return CheckedModel(self.name, self.original.fit(_read_only(gallery_rois)))

    def fit_each(self, gallery_rois: Floats, cus: Sequence[float | None]) -> list[CheckedModel]:
        """Return a model for each Cu, or one if the matcher has no Cu. Later fits leave them alone."""
        if isinstance(self.original, HasCu):
            with blaming(self.name, "failed in fit_each"):
                models = self.original.fit_each(_read_only(gallery_rois), [cu for cu in cus if cu])
                return [CheckedModel(self.name, model) for model, _ in zip(models, cus, strict=True)]
        with self._fitting:
            fitted = self.fit(gallery_rois)
            # A matcher in scikit-learn's manner fits itself, and the next band would overwrite this one.
            parts = [self.original, *getattr(self.original, "__dict__", {}).values()]
            if any(fitted.model is part for part in parts):
                with blaming(self.name, "could not be copied", "Let its fit return a separate model."):
                    fitted.model = copy.deepcopy(fitted.model)
        return [fitted]


def check_cu(cu: float) -> float:
    """Return `cu`. Raise `InputError` unless it is above 0 and at most 1."""
    if not 0 < cu <= 1:
        raise InputError(f"Cu is a share of the variance, and cannot be {cu:g}.", "Try 0.95.")
    return float(cu)


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view
