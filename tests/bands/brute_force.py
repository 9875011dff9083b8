"""The search as the paper states it, with no short cuts."""

from itertools import combinations

from palmlab.core.monitor import Monitor
from palmlab.recognition.fusion import fused_table


def all_combinations(bands, largest):
    return [chosen for size in range(1, largest + 1) for chosen in combinations(range(bands), size)]


def wrong_probes(tables, chosen, probe_palm, gallery_palm):
    return gallery_palm[sum(tables[band] for band in chosen).argmin(axis=1)] != probe_palm


def band_table(matcher, rois, fold):
    """One band's normalised (probe, gallery) distances."""
    return fused_table(matcher, lambda _: rois, 1, fold, Monitor())
