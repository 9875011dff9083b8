"""The protocol run over every band: distance tables, a slab of probes at a time, fed to the search."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from palmlab.core.arrays import Counts, Floats, Integers
from palmlab.core.monitor import Monitor
from palmlab.recognition.bands.kernels import leads
from palmlab.recognition.bands.search import Labels, compile_search, count_errors, size_slices
from palmlab.recognition.bands.selection import deal_people
from palmlab.recognition.bands.workers import check_room, in_threads, large_zeros
from palmlab.recognition.fusion import band_table, pca2d_tables
from palmlab.recognition.matcher import MatcherName, make_matcher
from palmlab.recognition.protocol import Fold, Samples, folds

_SLAB_BYTES = 5 * 10**9  # A whole fold of the paper's study, at three values of Cu.
_TABLE_BYTES = 2**27
_ROI_BYTES = 128 * 128 * 4


@dataclass(frozen=True, eq=False)
class Outcome:
    """`errors` is (cu, fold, group, combination), and `leads` (cu, band, probe) over both folds."""

    errors: Counts
    leads: Floats
    search_s: float


@dataclass(frozen=True, eq=False)
class Experiment:
    """`cus` is (None,) for the orientation code."""

    band_rois: Callable[[int], Floats]
    bands: int
    samples: Samples
    matcher: MatcherName
    cus: tuple[float | None, ...]
    scratch: Path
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
        """How many there are, (fold, group)."""
        count = self.groups.max() + 1
        return np.array([np.bincount(self.groups[fold.probes], minlength=count) for fold in self.folds])

    def search(self, largest: int) -> Outcome:
        shape = (len(self.cus), *self.probes.shape, size_slices(self.bands, largest)[-1].stop)
        check_room([2 * math.prod(shape), 4 * self._slab_values(self.bands, len(self.cus))], self.scratch)
        errors = large_zeros(shape, np.uint16, self.scratch)
        compile_search()
        total, done, search_s, found = len(self.cus) * int(self.probes.sum()), 0, 0.0, []

        def on_probes(count: int) -> None:
            nonlocal done
            done += count
            self.monitor.report("Searching combinations", done, total)

        for fold, labels, by_cu in self._tables(range(self.bands), self.cus, "Matching bands"):
            start_s = time.perf_counter()
            found.append(
                [
                    count_errors(tables, labels, largest, counts[fold], self.monitor, on_probes)
                    for tables, counts in zip(by_cu, errors, strict=True)
                ]
            )
            search_s += time.perf_counter() - start_s
        return Outcome(errors, np.concatenate(found, axis=2), search_s)

    def fused_leads(self, combinations: Integers, cu: float | None) -> Floats:
        """(combination, probe) leads, as a mean over the bands, for (combination, size) bands."""
        bands = np.unique(combinations)
        found = []
        for _, labels, (tables,) in self._tables(bands.tolist(), (cu,), "Measuring margins"):
            places = np.searchsorted(bands, combinations)
            for probe in range(tables.shape[1]):
                fused = tables[places, probe].mean(axis=1)
                found.append(leads(fused.reshape(len(places), 1, -1), 0, labels.genuine(probe)))
        return np.transpose(found)

    def _slabs(self, bands: int, cus: int) -> list[tuple[int, Fold]]:
        """The folds with their probes split, so that the tables of all bands fit together.

        Each slab fits the gallery anew, so it is never given fewer probes than that is worth.
        """
        slabs = []
        for number, fold in enumerate(self.folds):
            rows = min(_SLAB_BYTES // (bands * cus), _TABLE_BYTES) // (4 * len(fold.gallery))
            count = math.ceil(len(fold.probes) / max(rows, len(fold.gallery)))
            slabs += [(number, Fold(fold.gallery, probes)) for probes in np.array_split(fold.probes, count)]
        return slabs

    def _slab_values(self, bands: int, cus: int) -> int:
        return bands * cus * max(len(slab.probes) * len(slab.gallery) for _, slab in self._slabs(bands, cus))

    def _tables(
        self, bands: Sequence[int], cus: Sequence[float | None], stage: str
    ) -> Iterator[tuple[int, Labels, Floats]]:
        """Each slab's fold, labels and (cu, band, probe, gallery) tables, which the next overwrites."""
        slabs = self._slabs(len(bands), len(cus))
        space = large_zeros((self._slab_values(len(bands), len(cus)),), np.float32, self.scratch)
        for number, (fold, slab) in enumerate(slabs):
            shape = (len(cus), len(bands), len(slab.probes), len(slab.gallery))
            tables = space[: math.prod(shape)].reshape(shape)
            for done, _ in enumerate(self._fill(tables, slab, bands, cus), number * len(bands) + 1):
                self.monitor.report(stage, done, len(slabs) * len(bands))
            palm = self.samples.palm
            yield fold, Labels(palm[slab.probes], self.groups[slab.probes], palm[slab.gallery]), tables

    def _fill(
        self, tables: Floats, slab: Fold, bands: Sequence[int], cus: Sequence[float | None]
    ) -> Iterator[None]:
        def fill_band(place: int) -> None:
            self.monitor.check()
            rois = self.band_rois(bands[place])
            if self.matcher == "2dpca":
                by_cu = pca2d_tables(rois, slab, [cu for cu in cus if cu is not None])
            else:
                by_cu = [band_table(make_matcher(self.matcher), rois, slab, self.monitor)]
            for stored, table in zip(tables, by_cu, strict=True):
                stored[place] = table

        task_bytes = 2 * len(self.samples) * _ROI_BYTES + (len(cus) + 2) * tables[0, 0].nbytes
        return in_threads(fill_band, range(len(bands)), task_bytes)
