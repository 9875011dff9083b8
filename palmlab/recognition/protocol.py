"""The paper's protocol: which samples are enrolled, and which are looked for."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from palmlab.core.arrays import Array, Integers
from palmlab.core.errors import InputError

GALLERY_SAMPLES = 3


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
    """Ascending indices into the samples. The gallery comes from one session."""

    gallery: Integers
    probes: Integers


def folds(samples: Samples) -> list[Fold]:
    """Return the folds: each palm's first three samples of session 1, then 2, against all its others.

    Where session 1 or 2 gives no fold, the lowest other session that does takes its place; a single
    session gives a single fold. A palm that missed a fold's session takes no part in that fold.
    Raise `InputError` if no fold has two palms and a probe.
    """
    found: dict[int, Fold] = {}
    for session in sorted(np.unique(samples.session).tolist(), key=lambda number: number not in (1, 2)):
        fold = _fold(samples, session)
        if len(fold.probes) and len(np.unique(samples.palm[fold.gallery])) > 1:
            found[session] = fold
        if len(found) == 2:
            break
    if not found:
        raise InputError(
            f"There is too little to evaluate (usable samples: {len(samples)}, palms: "
            f"{len(np.unique(samples.palm))}). Capture or import at least two palms in the same session, "
            f"with more than {GALLERY_SAMPLES} samples each or with a second session."
        )
    return [found[session] for session in sorted(found)]


def _fold(samples: Samples, session: int) -> Fold:
    visit = np.flatnonzero(samples.session == session)
    visit = visit[np.lexsort((samples.sample[visit], samples.palm[visit]))]
    palm = samples.palm[visit]
    place_in_palm = np.arange(len(visit)) - np.searchsorted(palm, palm)
    gallery = np.sort(visit[place_in_palm < GALLERY_SAMPLES])
    is_probe = np.isin(samples.palm, palm)
    is_probe[gallery] = False
    return Fold(gallery, np.flatnonzero(is_probe))
