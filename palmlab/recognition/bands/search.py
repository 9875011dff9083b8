"""The exhaustive search: how many probes each combination of bands gets wrong."""

from collections.abc import Callable
from dataclasses import dataclass
from math import comb

import numpy as np

from palmlab.core.arrays import Counts, Floats, Integers
from palmlab.core.monitor import Monitor
from palmlab.recognition.bands.kernels import add_errors, leads
from palmlab.recognition.threads import in_threads


def size_slices(bands: int, largest: int) -> list[slice]:
    """Where the combinations of 1, 2, ... `largest` bands lie in a row of error counts.

    >>> size_slices(4, 2)
    [slice(0, 4, None), slice(4, 10, None)]
    """
    stops = np.cumsum([comb(bands, size) for size in range(1, largest + 1)]).tolist()
    return [slice(start, stop) for start, stop in zip([0, *stops], stops, strict=False)]


def compile_search() -> None:
    """Compile the kernels, or load them from the cache, so that a search's time leaves that out."""
    tables, genuine = np.zeros((2, 1, 2), np.float32), np.zeros(1, np.intp)
    leads(tables, 0, genuine)
    add_errors(tables, 0, genuine, 2, np.zeros(1, np.uint16))


@dataclass(frozen=True, eq=False)
class Labels:
    """Whose a table's rows and columns are. Every probe's palm is in the gallery, with another."""

    probe_palm: Integers
    probe_group: Integers
    gallery_palm: Integers

    def genuine(self, probe: int) -> Integers:
        """Return the gallery columns of a probe's own palm."""
        return np.flatnonzero(self.gallery_palm == self.probe_palm[probe])


def count_errors(
    tables: Floats,
    labels: Labels,
    largest: int,
    errors: Counts,
    monitor: Monitor,
    on_probes: Callable[[int], None],
) -> Floats:
    """Add each probe's errors to its group's row of `errors`, and return its `leads`, (band, probe).

    `tables` holds normalised float32 (band, probe, gallery) distances. The counts are exactly those from
    summing each combination's tables in ascending order and taking the nearest gallery sample.
    """
    bands = len(tables)
    band_leads = np.empty(tables.shape[:2], np.float32)

    def count_group(group: int) -> int:
        probes = np.flatnonzero(labels.probe_group == group)
        for probe in probes.tolist():
            monitor.check()
            genuine = labels.genuine(probe)
            band_leads[:, probe] = leads(tables, probe, genuine)
            if largest > 1:
                add_errors(tables, probe, genuine, largest, errors[group, bands:])
        wrong = band_leads[:, probes] < 0
        for band, place in np.argwhere(band_leads[:, probes] == 0):
            winner = tables[band, probes[place]].argmin()  # A tie goes to the first.
            wrong[band, place] = labels.gallery_palm[winner] != labels.probe_palm[probes[place]]
        errors[group, :bands] += wrong.sum(axis=1, dtype=np.uint16)
        return len(probes)

    for done in in_threads(count_group, np.unique(labels.probe_group).tolist()):
        on_probes(done)
    return band_leads
