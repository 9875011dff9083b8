"""Runs a matcher through the folds of a protocol."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from palmlab.core.arrays import Floats, Integers
from palmlab.core.errors import InputError
from palmlab.core.monitor import Monitor
from palmlab.recognition.accuracy import CONFIDENCE, Accuracy, FoldFigures, draw_people, mean_accuracy
from palmlab.recognition.fusion import fused_table
from palmlab.recognition.matcher import Matcher
from palmlab.recognition.matchers.checked import CheckedMatcher
from palmlab.recognition.matchers.orientation.camera import Views
from palmlab.recognition.metrics import Scores
from palmlab.recognition.protocol import Fold, Samples, folds

ReadViews = Callable[[Integers], Views]  # Some samples, by their indices.

_SAMPLES_AT_ONCE = 128


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A matcher's accuracy. `not_enrolled` counts samples left out as their palm missed a fold's session."""

    matcher: str
    overall: Accuracy
    cross_session: Accuracy | None
    gallery_sessions: tuple[int, ...]
    palms: int
    people: int
    not_enrolled: int

    def summary(self) -> dict[str, Any]:
        """Return the figures, ready for JSON."""
        return {
            **self.overall.summary(),
            "cross_session": self.cross_session and self.cross_session.summary(),
            "confidence": CONFIDENCE,
            "matcher": self.matcher,
            "gallery_sessions": list(self.gallery_sessions),
            "palms": self.palms,
            "people": self.people,
            "not_enrolled": self.not_enrolled,
        }


def evaluate(
    band_rois: Callable[[int], Floats],
    bands: int,
    samples: Samples,
    matcher: Matcher,
    monitor: Monitor,
    *,
    protocol: Sequence[Fold] | None = None,
    probe_rois: Callable[[int], Floats] | None = None,
    on_fold: Callable[[Fold, Floats, Scores], None] | None = None,
    views: ReadViews | None = None,
) -> Evaluation:
    """Run the paper's folds, or those of `protocol`, on the fusion of `bands` bands.

    `band_rois(band)` gives every sample's ROI in one band, and is called once for each fold. With
    `probe_rois`, probes come from that instead. `on_fold` is shown each fold's table and scores.
    Raise `InputError` if there are too few samples.

    The orientation code searches as identification does, but for all against all, where only its first
    stage gives every pair a score. It reads samples in all bands at once: through `views`, if that is given.
    """
    if bands < 1:
        raise InputError("There is no band to evaluate. Choose at least one that every sample has.")
    people, person = np.unique(samples.person, return_inverse=True)
    draws, protocol = draw_people(len(people)), protocol or folds(samples)
    overall, cross_session, sessions = [], [], []
    folds_taken_part = np.zeros(len(samples), int)
    for number, fold in enumerate(protocol, 1):
        stage = f"Matching fold {number}"
        if is_searched(matcher) and not fold.all_against_all:
            table = searched_table(
                views or held_views(band_rois, bands),
                samples,
                fold,
                monitor,
                stage,
                held_views(probe_rois, bands) if probe_rois else None,
            )
        else:
            rois_of, rows = _across(band_rois, probe_rois, fold) if probe_rois else (band_rois, fold)
            table = fused_table(matcher, rois_of, bands, rows, monitor, stage)
        if fold.all_against_all:
            scores = Scores.of_pairs(table, fold.probes, samples.palm)
        else:
            scores = Scores.of(table, samples.palm[fold.probes], samples.palm[fold.gallery])
            sessions.append(int(samples.session[fold.gallery[0]]))
        if on_fold:
            on_fold(fold, table, scores)
        del table
        folds_taken_part[np.concatenate([fold.gallery, fold.probes])] += 1
        monitor.check()
        overall.append(FoldFigures(scores, person[fold.probes], draws))
        if sessions and (other := samples.session[fold.probes] != sessions[-1]).any():
            cross_session.append(FoldFigures(scores.select(other), person[fold.probes[other]], draws))
        del scores
    return Evaluation(
        matcher.name,
        mean_accuracy(overall),
        mean_accuracy(cross_session) if cross_session else None,
        tuple(sessions),
        palms=len(np.unique(samples.palm)),
        people=len(people),
        not_enrolled=int((folds_taken_part < len(protocol)).sum()),
    )


def is_searched(matcher: Matcher) -> bool:
    """Whether this is the orientation code, whose `distances` are only the first stage of a search."""
    if not isinstance(matcher, CheckedMatcher) or matcher.name != "code":
        return False
    from palmlab.recognition.matchers.orientation.code import OrientationCode  # Loads Numba.

    return type(matcher.original) is OrientationCode


def searched_table(
    views: ReadViews,
    samples: Samples,
    fold: Fold,
    monitor: Monitor,
    stage: str,
    probe_views: ReadViews | None = None,
) -> Floats:
    """Return the (probe, gallery) distances that identification finds with a fold's gallery enrolled."""
    from palmlab.recognition.matchers.orientation import code, decisions

    enrolled, parts = fold.gallery, []
    for start in range(0, len(enrolled), _SAMPLES_AT_ONCE):
        monitor.check()
        rois = views(enrolled[start : start + _SAMPLES_AT_ONCE]).rois
        parts.append([code.encode(band) for band in rois.swapaxes(0, 1)])
    templates = [np.concatenate(band) for band in zip(*parts, strict=True)]
    gallery = decisions.Gallery(
        templates, samples.palm[enrolled], lambda some: views(enrolled[some]), samples.person[enrolled]
    )
    return gallery.table(probe_views or views, fold.probes, monitor, stage)


def held_views(band_rois: Callable[[int], Floats], bands: int) -> ReadViews:
    """Return a reader of ready-cut ROIs, which holds every band in memory."""
    rois = [band_rois(band) for band in range(bands)]
    return lambda some: Views.cropped(np.stack([band[some] for band in rois], axis=1))


def _across(
    gallery_rois: Callable[[int], Floats], probe_rois: Callable[[int], Floats], fold: Fold
) -> tuple[Callable[[int], Floats], Fold]:
    """The gallery's ROIs from one source and then the probes' from another, and where each lie among them."""

    def both(band: int) -> Floats:
        return np.concatenate([gallery_rois(band)[fold.gallery], probe_rois(band)[fold.probes]])

    return both, Fold(np.arange(len(fold.gallery)), len(fold.gallery) + np.arange(len(fold.probes)))
