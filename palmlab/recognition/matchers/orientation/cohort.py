"""The few samples that stand for a gallery, and what has been learnt from them."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

import numpy as np

from palmlab.core.arrays import Integers

Lesson = TypeVar("Lesson")

LEAST_CALIBRATING_PALMS = 10

_PALMS, _SAMPLES = 48, 64
_GROWTH = 1.2
_CONSIDERED = 4096
_MOST_LESSONS = 12

_lessons: dict[Hashable, Any] = {}
_lock = threading.Lock()


def choose_cohort(palm: Integers) -> Integers:
    """Return ascending indices of samples, of palms from all over a gallery.

    Past its first few samples, a gallery keeps its cohort until it has grown by a fifth.
    """
    samples = np.arange(len(palm))
    if len(samples) > _SAMPLES:
        samples = samples[: int(_SAMPLES * _GROWTH ** int(np.log(len(samples) / _SAMPLES) / np.log(_GROWTH)))]
    samples = samples[:: len(samples) // _CONSIDERED + 1]
    palms = np.unique(palm[samples])
    chosen = palms[np.linspace(0, len(palms) - 1, min(len(palms), _PALMS)).astype(int)]
    each = _SAMPLES // max(len(chosen), 1)
    return np.sort([sample for one in chosen for sample in samples[palm[samples] == one][:each]]).astype(int)


def remembered(key: Hashable, learn: Callable[[], Lesson]) -> Lesson:
    """Return what `learn` gave when last called with this key, which must stand for all that it reads.

    A study's gallery is loaded anew for each verdict and answer, and its cohort seldom changes.
    """
    with _lock:
        lesson = _lessons.pop(key, None)
    lesson = learn() if lesson is None else lesson
    with _lock:
        _lessons[key] = lesson
        if len(_lessons) > _MOST_LESSONS:
            del _lessons[next(iter(_lessons))]
    return cast(Lesson, lesson)
