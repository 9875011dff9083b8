"""The protocol run over every band: distance tables, a slab of probes at a time, fed to the search."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from palmlab.core.arrays import Counts, Floats, Integers
from palmlab.core.monitor import Monitor
from palmlab.recognition.bands.enrolment import Enrolment, enrol_band
from palmlab.recognition.bands.kernels import leads
from palmlab.recognition.bands.result import HARDEST_SHARE
from palmlab.recognition.bands.scratch import ROI_BYTES, Store
from palmlab.recognition.bands.search import Labels, compile_search, count_errors, size_slices
from palmlab.recognition.bands.selection import deal_people
from palmlab.recognition.bands.skimming import SkimmedEnrolment
from palmlab.recognition.evaluation import is_searched
from palmlab.recognition.matchers.checked import CheckedMatcher
from palmlab.recognition.protocol import Fold, Samples, folds
from palmlab.recognition.threads import in_threads

Enrolled: TypeAlias = Sequence[Sequence[Enrolment]]  # (band, fold), at one Cu.

_SLAB_BYTES = 2**28
_SKIMMED_FROM = 10**8  # Comparisons by the orientation code: about a minute's work.


@dataclass(frozen=True, eq=False)
class Experiment:
    """One matcher on every band of some samples. `cus` is (None,) if the matcher has no Cu."""

    band_rois: Callable[[int], Floats]
    bands: int
    samples: Samples
    matcher: CheckedMatcher
    cus: tuple[float | None, ...]
    store: Store
    monitor: Monitor

    @cached_property
    def folds(self) -> list[Fold]:
        return folds(self.samples)

    @cached_property
    def groups(self) -> Integers:
        """Each sample's group of people. Those who are never a probe are in none."""
        probes = np.concatenate([fold.probes for fold in self.folds])
        groups = np.full(len(self.samples), -1)
        groups[probes] = deal_people(self.samples.person[probes])
        return groups

    @cached_property
    def probes(self) -> Integers:
        """The number of probes, (fold, group)."""
        count = self.groups.max() + 1
        return np.array([np.bincount(self.groups[fold.probes], minlength=count) for fold in self.folds])

    @cached_property
    def skimmed(self) -> bool:
        """Whether the search is by the orientation code, and so large that it skims the strangers."""
        pairs = self.bands * sum(len(fold.probes) * len(fold.gallery) for fold in self.folds)
        return is_searched(self.matcher) and pairs >= _SKIMMED_FROM

    def enrolled(self, rois: Floats, cus: Sequence[float | None]) -> list[list[Enrolment]]:
        """Return one band's enrolments by (cu, fold)."""
        make = partial(SkimmedEnrolment.of, palm=self.samples.palm) if self.skimmed else None
        return enrol_band(rois, self.folds, self.matcher, cus, self.store, self.monitor, make)

    def enrol(self) -> list[Enrolled]:
        """Enrol every band, for each Cu. Each band's ROIs are read once; only its templates are kept."""

        def enrol(band: int) -> list[list[Enrolment]]:
            self.monitor.check()
            return self.enrolled(self.band_rois(band), self.cus)

        enrolments = []
        self.monitor.report("Encoding bands", 0, self.bands)
        for enrolled in in_threads(enrol, range(self.bands), 2 * len(self.samples) * ROI_BYTES):
            enrolments.append(enrolled)
            self.monitor.report("Encoding bands", len(enrolments), self.bands)
        return list(zip(*enrolments, strict=True))

    def searches(self, by_cu: Sequence[Enrolled], largest: int) -> Iterator[tuple[Counts, Floats, float]]:
        """Search at each Cu, and yield its errors, its leads and the seconds spent counting.

        Errors are (fold, group, combination), and the next overwrite them. Leads are (band, probe).
        """
        shape = (*self.probes.shape, size_slices(self.bands, largest)[-1].stop)
        errors = self.store.empty(shape, np.uint16)
        total, done = len(self.cus) * int(self.probes.sum()), 0

        def on_probes(count: int) -> None:
            nonlocal done
            done += count
            self.monitor.report("Searching combinations", done, total)

        on_probes(0)
        compile_search()
        for enrolments in by_cu:
            errors.fill(0)
            search_s, found = 0.0, []
            for fold, labels, tables in self._slabs(enrolments):
                start_s = time.perf_counter()
                found.append(count_errors(tables, labels, largest, errors[fold], self.monitor, on_probes))
                search_s += time.perf_counter() - start_s
            yield errors, np.hstack(found), search_s

    def fused_leads(self, enrolments: Enrolled, combinations: Sequence[Sequence[int]]) -> Floats:
        """Return (combination, probe) leads, as a mean over each combination's bands."""
        bands = np.unique(np.concatenate(combinations))
        shares = np.array([np.isin(bands, chosen) / len(chosen) for chosen in combinations], np.float32)
        found = []
        for _, labels, tables in self._slabs([enrolments[band] for band in bands]):
            for probe in range(tables.shape[1]):
                found.append(leads((shares @ tables[:, probe])[:, None], 0, labels.genuine(probe)))
            self.monitor.report("Measuring margins", len(found), int(self.probes.sum()))
        return np.transpose(found)

    def _slabs(self, enrolments: Enrolled) -> Iterator[tuple[int, Labels, Floats]]:
        """The fold, labels and (band, probe, gallery) tables of some probes, which the next overwrite."""
        palm = self.samples.palm
        for number, fold in enumerate(self.folds):
            row_values = len(enrolments) * len(fold.gallery)
            count = min(math.ceil(4 * row_values * len(fold.probes) / _SLAB_BYTES), len(fold.probes))
            slabs = np.array_split(fold.probes, count)
            space = np.empty(len(slabs[0]) * row_values, np.float32)
            for probes in slabs:
                tables = space[: len(probes) * row_values].reshape(len(enrolments), len(probes), -1)
                self._fill(tables, [enrolled[number] for enrolled in enrolments], probes)
                yield number, Labels(palm[probes], self.groups[probes], palm[fold.gallery]), tables

    def _fill(self, tables: Floats, bands: Sequence[Enrolment], probes: Integers) -> None:
        def fill(band: int) -> None:
            self.monitor.check()
            tables[band] = bands[band].table(probes)

        list(in_threads(fill, range(len(bands)), tables[0].nbytes))


def hardest_mean(leads: Floats) -> Floats:
    """Return the margins of (combination, probe) leads: their means over the hardest probes."""
    mean: Floats = np.sort(leads)[:, : math.ceil(HARDEST_SHARE * leads.shape[1])].mean(axis=1)
    return mean
