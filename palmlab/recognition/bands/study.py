"""The whole band study of Guo, Zhang and Zhang, and what it takes to trust its answer."""

import time
from collections.abc import Callable, Sequence
from math import ceil, comb
from pathlib import Path

import numpy as np

from palmlab.core.arrays import Floats, Integers
from palmlab.core.bands import UNKNOWN_BAND_NM
from palmlab.core.errors import InputError
from palmlab.core.monitor import Monitor
from palmlab.recognition.bands.combinations import members
from palmlab.recognition.bands.correlation import correlation_map
from palmlab.recognition.bands.experiment import Experiment
from palmlab.recognition.bands.recommendation import Contender, recommend
from palmlab.recognition.bands.result import (
    HARDEST_SHARE,
    NEAR_INFRARED_FROM_NM,
    BandStudy,
    Best,
    Combination,
    Curve,
    Margin,
)
from palmlab.recognition.bands.scratch import Store
from palmlab.recognition.bands.search import size_slices
from palmlab.recognition.bands.selection import Tally
from palmlab.recognition.matchers.checked import CheckedMatcher, check_cu
from palmlab.recognition.protocol import Samples

MAX_COMBINATIONS = 50_000_000  # Over all sizes and values of Cu. Five of 69 bands at three Cu are 36 million.
MAX_DECISIONS = 4 * 10**12  # Combinations times probes.
MAX_CUS = 20
MARGIN_CANDIDATES = 12


def study_bands(
    band_rois: Callable[[int], Floats],
    wavelengths_nm: Sequence[float] | Floats,
    samples: Samples,
    *,
    matcher: CheckedMatcher,
    cu: Sequence[float] = (0.85, 0.90, 0.95),
    max_bands: int = 3,
    cube_rois: Callable[[Integers], Floats],
    scratch: Path,
    monitor: Monitor,
) -> BandStudy:
    """Score every combination of up to `max_bands` of the ascending `wavelengths_nm`.

    `band_rois(band)` gives float32 (sample, 128, 128) and `cube_rois(samples)` gives
    (sample, band, 128, 128); both are called from several threads. Large arrays are mapped in `scratch`.
    Raise `InputError` for a search that is impossible or too large, before any ROI is read.
    """
    nm = np.array(wavelengths_nm, np.float64)
    if not len(nm) or (np.diff(nm) <= 0).any():
        raise InputError("The band study needs at least one wavelength, each once, in ascending order.")
    cus = (None,) if matcher.cu is None else _cus(cu)
    experiment = Experiment(band_rois, len(nm), samples, matcher, cus, Store(scratch), monitor)
    largest = min(max_bands, len(nm))
    _check_size(experiment, largest)
    enrolments = experiment.enrol()
    correlation = correlation_map(cube_rois, len(samples), len(nm), monitor)
    search_s, contenders, curves, band_margins = 0.0, [], [], []
    for share, (errors, leads, counting_s) in zip(cus, experiment.searches(enrolments, largest), strict=True):
        search_s += counting_s
        tallies = [
            Tally(errors[:, :, part], experiment.probes, len(nm), size)
            for size, part in enumerate(size_slices(len(nm), largest), 1)
        ]
        curves.append(_curve(share, tallies, nm))
        band_margins.append(_hardest_mean(leads))
        for tally in tallies:
            start_s = time.perf_counter()
            leaders, tied = tally.ranking()
            search_s += time.perf_counter() - start_s
            contenders.append(_contender(share, tally, leaders, tied, nm, monitor))

    def margins_of(contender: Contender) -> list[Margin]:
        """Of the tied combinations, those whose bands lead by most on their own are measured fused."""
        cu_index, tied = cus.index(contender.best.cu), members(contender.tied, len(nm), contender.best.size)
        promise = band_margins[cu_index][tied].sum(axis=1)
        tied = tied[np.argsort(-promise, kind="stable")[:MARGIN_CANDIDATES]]
        margins = _hardest_mean(experiment.fused_leads(enrolments[cu_index], tied)).tolist()
        return list(map(Margin, map(tuple, nm[tied].tolist()), margins))

    return BandStudy(
        matcher=matcher.name,
        matcher_title=matcher.title,
        matcher_description=matcher.description,
        wavelengths_nm=tuple(nm.tolist()),
        probes=tuple(len(fold.probes) for fold in experiment.folds),
        best=tuple(contender.best for contender in contenders),
        curves=tuple(curves),
        correlation=correlation,
        recommendation=recommend(contenders, margins_of),
        search_s=search_s,
    )


def _cus(cu: Sequence[float]) -> tuple[float, ...]:
    shares = tuple(dict.fromkeys(map(check_cu, cu)))
    if not 1 <= len(shares) <= MAX_CUS:
        raise InputError(f"The band study takes 1 to {MAX_CUS} values of Cu. Try 0.85,0.90,0.95.")
    return shares


def _check_size(experiment: Experiment, largest: int) -> None:
    if largest < 1:
        raise InputError(f"A combination cannot have {largest} bands. Ask for 1 or more.")
    limit = min(MAX_COMBINATIONS, MAX_DECISIONS // int(experiment.probes.sum()))
    combinations = 0
    for size in range(1, largest + 1):
        combinations += len(experiment.cus) * comb(experiment.bands, size)
        if combinations > limit:
            raise InputError(
                f"Up to {size} of {experiment.bands} bands make {combinations:,} combinations over all "
                f"values of Cu, and the limit for this study is {limit:,}. Search up to {size - 1} bands, "
                "or fewer wavelengths or values of Cu."
            )
    if experiment.probes.max() > np.iinfo(np.uint16).max:
        raise InputError("The band study counts at most 65,535 probes in a group of people. Use fewer.")


def _choices(cu: float | None, tally: Tally, numbers: Integers, nm: Floats) -> list[Combination]:
    bands_nm = nm[members(numbers, tally.bands, tally.size)].tolist()
    rank1 = tally.rank1(numbers).tolist()
    return [Combination(cu, tuple(bands), accuracy) for bands, accuracy in zip(bands_nm, rank1, strict=True)]


def _contender(
    cu: float | None, tally: Tally, leaders: Integers, tied: Integers, nm: Floats, monitor: Monitor
) -> Contender:
    winner, *runners_up = _choices(cu, tally, leaders, nm)
    losses, held_out, band_wins = None, [], None
    if tally.probes.shape[1] > 1:
        chosen, losses = tally.held_out(monitor)
        held_out = _choices(cu, tally, chosen, nm)
        band_wins = tuple(tally.band_wins(monitor).tolist())
    best = Best(
        cu,
        winner.bands_nm,
        winner.rank1,
        combinations=comb(tally.bands, tally.size),
        tied=len(tied),
        runners_up=tuple(runners_up),
        held_out_rank1=None if losses is None else max(1 - float(losses.sum()), 0.0),
        held_out_bands_nm=tuple(choice.bands_nm for choice in held_out),
        band_wins=band_wins,
    )
    return Contender(best, tied, losses, int(tally.probes.sum()))


def _curve(cu: float | None, tallies: Sequence[Tally], nm: Floats) -> Curve:
    singles, bands = tallies[0], np.arange(len(nm))
    band_rank1, pair_rank1 = singles.rank1(bands), None
    if len(tallies) > 1:
        pair_rank1 = np.diag(band_rank1)
        first, second = np.triu_indices(len(nm), 1)
        pair_rank1[first, second] = pair_rank1[second, first] = tallies[1].rank1(np.arange(len(first)))

    def best_of(chosen: Integers) -> Combination | None:
        if not len(chosen):
            return None
        return _choices(cu, singles, chosen[[singles.costs()[chosen].argmin()]], nm)[0]

    infrared = nm >= NEAR_INFRARED_FROM_NM
    visible = ~infrared & (nm != UNKNOWN_BAND_NM)
    return Curve(cu, band_rank1, pair_rank1, best_of(bands[visible]), best_of(bands[infrared]))


def _hardest_mean(leads: Floats) -> Floats:
    mean: Floats = np.sort(leads)[:, : ceil(HARDEST_SHARE * leads.shape[1])].mean(axis=1)
    return mean
