"""The paper's protocol: which samples are enrolled, and which are looked for."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from palmlab.core.arrays import Array, Integers
from palmlab.core.errors import InputError

GALLERY_SAMPLES = 3
MAX_ALL_AGAINST_ALL = 16_000  # A table of 1 GB, of which sorting needs copies.


@dataclass(frozen=True, eq=False)
class Samples:
    """Labels of the samples that gave an ROI. A person's two hands are two palms."""

    palm: Integers
    person: Integers
    session: Integers
    sample: Integers

    def __len__(self) -> int:
        return len(self.palm)

    def select(self, chosen: Array) -> Self:
        """Return the samples that a mask or indices choose."""
        return type(self)(self.palm[chosen], self.person[chosen], self.session[chosen], self.sample[chosen])


@dataclass(frozen=True, eq=False)
class Fold:
    """Ascending indices into the samples. The gallery comes from one session, or holds the probes too."""

    gallery: Integers
    probes: Integers

    @property
    def all_against_all(self) -> bool:
        """Whether the probes are in the gallery, where each must be kept from meeting itself."""
        return bool(self.probes[0] in self.gallery)


def folds(samples: Samples, gallery_samples: int = GALLERY_SAMPLES) -> list[Fold]:
    """Return the folds: each palm's first few samples of session 1, then 2, against all its others.

    Where session 1 or 2 gives no fold, the lowest other session that does takes its place; a single
    session gives a single fold. A palm that missed a fold's session takes no part in that fold.
    Raise `InputError` if no fold has two palms and a probe.
    """
    found: dict[int, Fold] = {}
    for session in sorted(np.unique(samples.session).tolist(), key=lambda number: number not in (1, 2)):
        fold = _fold(samples, session, gallery_samples)
        if len(fold.probes) and len(np.unique(samples.palm[fold.gallery])) > 1:
            found[session] = fold
        if len(found) == 2:
            break
    if not found:
        raise InputError(
            f"There is too little to evaluate (usable samples: {len(samples)}, palms: "
            f"{len(np.unique(samples.palm))}). Capture or import at least two palms in the same session, "
            f"with more than {gallery_samples} samples each or with a second session."
        )
    return [found[session] for session in sorted(found)]


def all_against_all(samples: Samples) -> Fold:
    """Return the fold in which every sample is enrolled, and is a probe if its palm has another.

    Raise `InputError` unless there are two palms and a probe, or if the table would be too large.
    """
    _, palm, counts = np.unique(samples.palm, return_inverse=True, return_counts=True)
    if len(counts) < 2 or counts.max() < 2:
        raise InputError("All against all needs two palms, and two samples of one. Capture or import more.")
    if len(samples) > MAX_ALL_AGAINST_ALL:
        raise InputError(
            f"All against all is limited to {MAX_ALL_AGAINST_ALL:,} samples, and there are {len(samples):,}.",
            "Use a gallery of a few samples.",
        )
    return Fold(np.arange(len(samples)), np.flatnonzero(counts[palm] > 1))


def _fold(samples: Samples, session: int, gallery_samples: int) -> Fold:
    visit = np.flatnonzero(samples.session == session)
    visit = visit[np.lexsort((samples.sample[visit], samples.palm[visit]))]
    palm = samples.palm[visit]
    place_in_palm = np.arange(len(visit)) - np.searchsorted(palm, palm)
    gallery = np.sort(visit[place_in_palm < gallery_samples])
    is_probe = np.isin(samples.palm, palm)
    is_probe[gallery] = False
    return Fold(gallery, np.flatnonzero(is_probe))
