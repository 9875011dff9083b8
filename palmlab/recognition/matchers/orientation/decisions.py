"""Identification and verification with the orientation code, at a stated false-match rate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from palmlab.core.arrays import Array, Floats, Integers
from palmlab.core.errors import InputError
from palmlab.core.monitor import Monitor
from palmlab.core.words import counted
from palmlab.recognition.matchers.orientation import code
from palmlab.recognition.matchers.orientation.camera import Views
from palmlab.recognition.matchers.orientation.cohort import LEAST_CALIBRATING_PALMS, remembered
from palmlab.recognition.matchers.orientation.search import Searcher, distance_of, least
from palmlab.recognition.matchers.orientation.thresholds import LEAST_MEASURED_RATE, Strangers, check_rate
from palmlab.recognition.threads import in_threads

CANDIDATES = 5

_SURE_RATE = 1e-3
_CALIBRATING_SAMPLES, _PAIRS_A_SAMPLE = 32, 5
_NEAREST_SAMPLES = 256
_ROIS_AT_ONCE = 32


@dataclass(frozen=True)
class Neighbour:
    """A palm, with the index of its nearest gallery sample."""

    palm: int
    index: int
    distance: float


@dataclass(frozen=True)
class Decision:
    """Whether the first of `candidates` matches, and why. There are none if nothing could be compared.

    It is `ambiguous`, and not `matched`, if palms of two people are within the threshold.
    """

    matched: bool
    candidates: tuple[Neighbour, ...]
    threshold: float
    basis: str
    ambiguous: bool = False


class Gallery:
    """Enrolled samples: (n, ...) `templates` for each band, and the `palm` and `person` of each of the n.

    `read` gives the views of some samples, by their indices. Each palm is another person's by default.
    """

    def __init__(
        self,
        templates: Sequence[Array],
        palm: Integers,
        read: Callable[[Integers], Views],
        person: Integers | None = None,
    ) -> None:
        self._palm = np.asarray(palm)
        self._person = self._palm if person is None else np.asarray(person)
        self._searcher = searcher = Searcher(templates, self._palm, read)
        people = self._person[searcher.cohort]
        self.strangers = remembered(("strangers", searcher.cohort_key, people.tobytes()), self._calibrate)

    @classmethod
    def of(cls, views: Views | Floats, palm: Integers, person: Integers | None = None) -> Self:
        """Return the gallery of views, or of ready-cut (sample, band, 128, 128) ROIs."""
        views = views if isinstance(views, Views) else Views.cropped(views)
        return cls([code.encode(band) for band in views.rois.swapaxes(0, 1)], palm, views.pick, person)

    def identify(
        self, probe: Views | Floats, false_match_rate: float = 1e-3, among: Integers | None = None
    ) -> Decision:
        """Search for the palm of one view, or of ready-cut (band, 128, 128) ROIs.

        The rate is for the whole search, which is of all samples or of those `among` them. Raise
        `InputError` for an impossible rate, or for bands other than the gallery's.
        """
        return self.decide(self.distances(probe, false_match_rate, among), false_match_rate, among)

    def verify(self, probe: Views | Floats, palm: int, false_match_rate: float = 1e-5) -> Decision:
        """Test a claim to be `palm`, at a rate for the whole claim. Raise `InputError` if not enrolled."""
        claimed = np.flatnonzero(self._palm == palm)
        if not len(claimed):
            raise InputError("That palm has no sample in the gallery. Capture or import one first.")
        return self.identify(probe, false_match_rate, claimed)

    def distances(
        self, probe: Views | Floats, false_match_rate: float = 1e-3, among: Integers | None = None
    ) -> Floats:
        """Return what `identify` decides on: the distance to each sample, as `Searcher.distances` has it."""
        check_rate(false_match_rate)
        view = probe if isinstance(probe, Views) else Views.cropped(probe[None])
        sure = self.threshold(min(false_match_rate, _SURE_RATE), len(self._palm if among is None else among))
        return next(self._searcher.distances(view, sure, among))

    def table(
        self, read: Callable[[Integers], Views], probes: Integers, monitor: Monitor, stage: str
    ) -> Floats:
        """Return the `distances` of many probes, which `read` gives by their indices, on every core."""
        table, searcher = np.empty((len(probes), len(self._palm)), np.float32), self._searcher
        step, sure = (
            max(_ROIS_AT_ONCE // len(searcher.patterns), 1),
            self.threshold(_SURE_RATE, len(self._palm)),
        )

        def keep_textures(start: int) -> None:
            searcher.textures(np.arange(start, min(start + step, searcher.kept_samples)))

        def fill(start: int) -> int:
            for row, found in enumerate(searcher.distances(read(probes[start : start + step]), sure), start):
                table[row] = found
                monitor.check()
            return min(start + step, len(probes))

        # Most samples will be aligned, and are read sooner together than one by one.
        for _ in in_threads(keep_textures, range(0, min(len(probes), searcher.kept_samples), step)):
            monitor.report(stage, 0, len(probes))
        for done in in_threads(fill, range(0, len(probes), step)):
            monitor.report(stage, done, len(probes))
        return table

    def threshold(self, false_match_rate: float, comparisons: int) -> float:
        """Return the distance within which any of `comparisons` matches a stranger at most at this rate."""
        return float(distance_of(self.strangers.least_evidence(false_match_rate, comparisons)))

    def decide(
        self, distances: Floats, false_match_rate: float = 1e-3, among: Integers | None = None
    ) -> Decision:
        """Return the decision for a probe's `distances`."""
        limit = self.threshold(false_match_rate, len(distances))
        near = least(distances, _NEAREST_SAMPLES)
        if not len(near):
            reason = "Nothing could be compared: no band shows skin texture in both probe and gallery."
            return Decision(False, (), 0.0, reason)
        near = near[np.argsort(distances[near], kind="stable")]
        samples = near if among is None else among[near]
        firsts = np.sort(np.unique(self._palm[samples], return_index=True)[1])[:CANDIDATES]
        candidates = tuple(
            Neighbour(int(self._palm[samples[k]]), int(samples[k]), float(distances[near[k]])) for k in firsts
        )
        people = {int(self._person[one.index]) for one in candidates if one.distance <= limit}
        basis = self._basis(false_match_rate, len(distances))
        return Decision(len(people) == 1, candidates, limit, basis, ambiguous=len(people) > 1)

    def _basis(self, false_match_rate: float, comparisons: int) -> str:
        source = (
            f"was calibrated on {self.strangers.palms} of this study's palms"
            if self.strangers.palms
            else "is a strict one from public palms, as this study has too few to calibrate it on"
        )
        extrapolated = false_match_rate / comparisons < LEAST_MEASURED_RATE
        return (
            f"At most 1 false match in {1 / false_match_rate:,.7g} tries against "
            f"{counted(comparisons, 'enrolled sample')}. The threshold {source}."
            + " So low a rate is extrapolated, on the safe side." * extrapolated
            + " A pattern that the camera adds to every image was taken out." * any(self._searcher.patterns)
        )

    def _calibrate(self) -> Strangers:
        cohort = self._searcher.cohort
        rng = np.random.default_rng(0)
        samples = rng.permutation(cohort)[:_CALIBRATING_SAMPLES]
        if (palms := len(np.unique(self._palm[samples]))) < LEAST_CALIBRATING_PALMS:
            return Strangers()
        self._searcher.textures(samples)
        pairs = -(-_CALIBRATING_SAMPLES * _PAIRS_A_SAMPLE // len(samples))
        evidence: list[float] = []
        for sample in samples.tolist():
            others = rng.permutation(samples[self._person[samples] != self._person[sample]])[:pairs]
            evidence += self._searcher.evidence_between(sample, others).tolist()
        return Strangers.measured(evidence, palms)


def warm_up() -> None:
    """Compile every kernel, or load it from the cache."""
    rois = np.random.default_rng(0).random((1, 1, 16, 16), np.float32).repeat(8, axis=2).repeat(8, axis=3)
    templates = code.encode(rois[0])
    code.Skimmer(templates).distances(templates[0])
    Searcher([templates], np.zeros(1, int), Views.cropped(rois).pick).evidence_between(0, np.zeros(1, int))
