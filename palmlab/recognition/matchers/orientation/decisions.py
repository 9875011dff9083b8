"""Identification and verification with the orientation code, at a stated false-match rate."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from palmlab.core.arrays import Array, Floats, Integers
from palmlab.core.errors import InputError
from palmlab.recognition.matchers.orientation import code
from palmlab.recognition.matchers.orientation.thresholds import LEAST_MEASURED_RATE, check_rate, threshold

CANDIDATES = 5
SHORTLIST_FROM = 10_000  # Samples. A smaller gallery is always searched in full.

_SURE_RATE = 1e-3
_COHORT_SAMPLES = 64
_LEAST_COHORT_PALMS = 8
# In standard deviations: a turned palm lies a little further off than a stranger, and there are only seven.
_DECOY_ALLOWANCE = 0.7


@dataclass(frozen=True)
class Neighbour:
    """A palm, with the index of its nearest gallery sample."""

    palm: int
    index: int
    distance: float


@dataclass(frozen=True)
class Decision:
    """Whether the first of `candidates` matches, and why. There are none if nothing could be compared."""

    matched: bool
    candidates: tuple[Neighbour, ...]
    threshold: float
    basis: str


class Gallery:
    """Enrolled samples: (n, ...) `templates` for each band, and the `palm` of each of the n.

    A distance is the mean over the bands in which both samples show the texture of skin.
    """

    def __init__(self, templates: Sequence[Array], palm: Integers) -> None:
        self._bands = [code.checked(band) for band in templates]
        self._palm = np.asarray(palm)
        count = len(self._palm)
        if not self._bands or any(len(band) != count for band in self._bands):
            raise InputError("A gallery needs at least one band, with a template of every sample in each.")
        self._cohort = np.linspace(0, count - 1, min(count, _COHORT_SAMPLES)).astype(np.int64)

    def identify(self, probe_rois: Floats, false_match_rate: float = 1e-3) -> Decision:
        """Search for the palm of (band, 128, 128) ROIs, at a false-match rate for the whole search.

        Raise `InputError` for an impossible rate, or for bands other than the gallery's.
        """
        check_rate(false_match_rate)
        probe, count = self._encode(probe_rois), len(self._palm)
        if count >= SHORTLIST_FROM:
            shortlists = map(code.Shortlister.likeliest, self._shortlisters, probe)
            found = self._search(probe_rois, probe, np.concatenate([*shortlists]), whole_palm=True)
            # Only a sure match, which no other palm can be expected to rival, saves the full search.
            if found.decide(min(false_match_rate, _SURE_RATE), count).matched:
                return found.decide(false_match_rate, count)
        return self._search(probe_rois, probe, np.arange(count)).decide(false_match_rate, count)

    def verify(self, probe_rois: Floats, palm: int, false_match_rate: float = 1e-5) -> Decision:
        """Test a claim to be `palm`, at a rate for the whole claim. Raise `InputError` if not enrolled."""
        check_rate(false_match_rate)
        claimed = np.flatnonzero(self._palm == palm)
        if not len(claimed):
            raise InputError("That palm has no sample in the gallery. Capture or import one first.")
        found = self._search(probe_rois, self._encode(probe_rois), claimed)
        return found.decide(false_match_rate, len(claimed))

    @cached_property
    def _shortlisters(self) -> list[code.Shortlister]:
        return [code.Shortlister(band) for band in self._bands]

    def _encode(self, rois: Floats) -> Array:
        if len(rois) != len(self._bands):
            raise InputError(
                f"The probe has {len(rois)} bands and the gallery {len(self._bands)}. Use the same for both."
            )
        return code.encode(rois)

    def _search(self, rois: Floats, probe: Array, chosen: Integers, whole_palm: bool = False) -> "_Found":
        """`whole_palm` adds the other samples of the nearest palm to those chosen."""
        both = self._distances(probe[:, None], np.concatenate([chosen, self._cohort]))[0]
        distances, cohort = both[: len(chosen)], both[len(chosen) :]
        if whole_palm:
            others = np.flatnonzero(self._palm == self._palm[chosen[distances.argmin()]])
            chosen = np.concatenate([others, chosen])
            distances = np.concatenate([self._distances(probe[:, None], others)[0], distances])
        candidates = self._nearest_palms(chosen, distances)
        if not candidates:
            return _Found()

        cohort_palm = self._palm[self._cohort]
        strangers = np.isfinite(cohort) & (cohort_palm != candidates[0].palm)
        palms = len(set(cohort_palm[strangers].tolist()))
        if palms >= _LEAST_COHORT_PALMS:
            return _Found(candidates, float(np.median(cohort[strangers])), f"{palms} other enrolled palms")
        # Turned and mirrored, the probe is a stranger with its own sharpness. A symmetric one matches nobody.
        views = [np.rot90(face, turns, (1, 2)) for face in (rois, rois.swapaxes(1, 2)) for turns in range(4)]
        decoys = np.stack([code.encode(view) for view in views[1:]], axis=1)
        table = self._distances(decoys, np.flatnonzero(self._palm == candidates[0].palm))
        compared = table[np.isfinite(table)]
        if not compared.size:
            return _Found()
        median = float(compared.mean() - _DECOY_ALLOWANCE * compared.std())
        return _Found(candidates, median, "turned copies of it, as few palms are enrolled")

    def _distances(self, probes: Array, chosen: Integers) -> Floats:
        """(band, probe) templates against the chosen samples; infinite where no band has both with skin."""
        total = np.zeros((probes.shape[1], len(chosen)), np.float32)
        bands = np.zeros_like(total)
        for probe_band, band in zip(probes, self._bands, strict=True):
            usable = code.shows_skin(probe_band)
            if usable.any():
                usable = usable[:, None] & code.shows_skin(band, chosen)
                total += usable * code.distances(probe_band, band, chosen)
                bands += usable
        return np.divide(total, bands, out=np.full_like(total, np.inf), where=bands > 0)

    def _nearest_palms(self, chosen: Integers, distances: Floats) -> tuple[Neighbour, ...]:
        palm, left = self._palm[chosen], distances.copy()
        candidates: list[Neighbour] = []
        while len(candidates) < CANDIDATES and left.min(initial=np.inf) < np.inf:
            best = left.argmin()
            candidates.append(Neighbour(int(palm[best]), int(chosen[best]), float(left[best])))
            left[palm == palm[best]] = np.inf
        return tuple(candidates)


@dataclass(frozen=True)
class _Found:
    candidates: tuple[Neighbour, ...] = ()
    stranger_median: float = 0.0
    strangers: str = ""

    def decide(self, false_match_rate: float, comparisons: int) -> Decision:
        if not self.candidates:
            reason = "Nothing could be compared: no band shows skin texture in both probe and gallery."
            return Decision(False, (), 0.0, reason)
        limit = threshold(self.stranger_median, false_match_rate, comparisons)
        evidence = (
            "The threshold was measured on the palms of two public data sets, not on this study's"
            if false_match_rate / comparisons >= LEAST_MEASURED_RATE
            else "The threshold is extrapolated, on the safe side, from the palms of two public data sets"
        )
        basis = (
            f"At most 1 false match in {1 / false_match_rate:,.7g} tries against {comparisons:,} enrolled "
            f"sample{'s' * (comparisons > 1)}. {evidence}, and adapted to this probe with {self.strangers}."
        )
        return Decision(self.candidates[0].distance <= limit, self.candidates, limit, basis)
