"""The whole band study of Guo, Zhang and Zhang, and what it takes to trust its answer."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from math import comb
from pathlib import Path

import numpy as np

from palmlab.core.arrays import Floats, Integers
from palmlab.core.bands import UNKNOWN_BAND_NM
from palmlab.core.errors import InputError
from palmlab.core.monitor import Monitor
from palmlab.recognition.bands.candidates import Candidates
from palmlab.recognition.bands.correlation import correlation_map
from palmlab.recognition.bands.design import Device, design_of
from palmlab.recognition.bands.experiment import Experiment, hardest_mean
from palmlab.recognition.bands.recommendation import Contender, recommend
from palmlab.recognition.bands.result import NEAR_INFRARED_FROM_NM, BandStudy, Best, Combination, Curve
from palmlab.recognition.bands.scratch import Store
from palmlab.recognition.bands.search import size_slices
from palmlab.recognition.bands.selection import Tally
from palmlab.recognition.bands.sources import LitRois
from palmlab.recognition.bands.stages import FullScores
from palmlab.recognition.bands.ties import Ties, good_buys
from palmlab.recognition.evaluation import is_searched
from palmlab.recognition.matchers.checked import CheckedMatcher, check_cu
from palmlab.recognition.matchers.orientation.camera import Views
from palmlab.recognition.protocol import Samples

MAX_COMBINATIONS = 50_000_000  # Over all sizes and values of Cu. Five of 69 bands at three Cu are 36 million.
MAX_DECISIONS = 4 * 10**12  # Combinations times probes.
MAX_CUS = 20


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
    device: Device | None = None,
    views: Callable[[Integers, Integers], Views] | None = None,
) -> BandStudy:
    """Score every combination of up to `max_bands` of the ascending `wavelengths_nm`, or of light sources.

    `band_rois(band)` gives float32 (sample, 128, 128) and `cube_rois(samples)` gives
    (sample, band, 128, 128); both are called from several threads. Large arrays are mapped in `scratch`.
    `views(bands, samples)` serves the orientation code as in `evaluate`.
    Raise `InputError` for a search that is impossible or too large, before any ROI is read.
    """
    nm = np.array(wavelengths_nm, np.float64)
    if not len(nm) or (np.diff(nm) <= 0).any():
        raise InputError("The band study needs at least one wavelength, each once, in ascending order.")
    candidates, rois_of, cubes_of, budget = Candidates(nm), band_rois, cube_rois, None
    if device:
        band_rois = partial(_unless_cancelled, monitor, band_rois)  # One source may take many bands.
        rois_of = lit = LitRois(band_rois, nm, device.sources)
        candidates = Candidates(
            np.array([one.centre_nm for one in device.sources]), device.sources, device.named
        )
        cubes_of, budget = lambda indices: lit.mixed(cube_rois, indices), device.budget
    cus = (None,) if matcher.cu is None else _cus(cu)
    experiment = Experiment(rois_of, len(candidates), samples, matcher, cus, Store(scratch), monitor)
    largest = min(max_bands, candidates.most_within(budget))
    _check_size(experiment, largest)
    enrolments, full = experiment.enrol(), None
    if is_searched(matcher):
        full = FullScores(experiment, candidates, enrolments[0], largest, None if device else views)
    correlation = correlation_map(cubes_of, len(samples), len(candidates), monitor)
    search_s, contenders, curves, ties, buys = 0.0, [], [], {}, {}
    searches = experiment.searches(enrolments, largest)
    for share, enrolled, (errors, leads, counting_s) in zip(cus, enrolments, searches, strict=True):
        search_s += counting_s
        tallies = [
            Tally(errors[:, :, part], experiment.probes, len(candidates), size)
            for size, part in enumerate(size_slices(len(candidates), largest), 1)
        ]
        curves.append(_curve(share, tallies, candidates))
        ties[share] = Ties(experiment, enrolled, candidates, share, hardest_mean(leads), full)
        if candidates.prices is not None:
            tallies = [tally.among(candidates.cheapest_first(tally.size, budget)) for tally in tallies]
            buys[share] = good_buys(tallies, ties[share])
        for tally in tallies:
            start_s = time.perf_counter()
            leaders, tied = tally.ranking()
            search_s += time.perf_counter() - start_s
            contenders.append(_contender(share, tally, leaders, tied, candidates, monitor))
    contenders = list(map(full.settled, contenders)) if full else contenders
    advice = recommend(contenders, lambda contender: ties[contender.best.cu].widest_first(contender))
    sizes = [contender for contender in contenders if contender.best.cu == advice.cu]
    return BandStudy(
        matcher=matcher.name,
        matcher_title=matcher.title,
        matcher_description=matcher.description,
        wavelengths_nm=tuple(candidates.nm.tolist()),
        probes=tuple(len(fold.probes) for fold in experiment.folds),
        best=tuple(contender.best for contender in contenders),
        curves=tuple(curves),
        correlation=correlation,
        recommendation=advice,
        search_s=search_s,
        parts=candidates.parts,
        design=design_of(device, band_rois, ties[advice.cu], sizes, buys.get(advice.cu, []))
        if device
        else None,
        first_stage=full is not None,
        skimmed=experiment.skimmed,
    )


def _unless_cancelled(monitor: Monitor, band_rois: Callable[[int], Floats], band: int) -> Floats:
    monitor.check()
    return band_rois(band)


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


def _choices(cu: float | None, tally: Tally, places: Integers, candidates: Candidates) -> list[Combination]:
    found = zip(tally.members(places), tally.rank1(places).tolist(), strict=True)
    return [candidates.combination(cu, chosen, rank1) for chosen, rank1 in found]


def _contender(
    cu: float | None,
    tally: Tally,
    leaders: Integers,
    tied: Integers,
    candidates: Candidates,
    monitor: Monitor,
) -> Contender:
    winner, *runners_up = _choices(cu, tally, leaders, candidates)
    losses, held_out, band_wins = None, [], None
    if tally.probes.shape[1] > 1:
        chosen, losses = tally.held_out(monitor)
        held_out = _choices(cu, tally, chosen, candidates)
        band_wins = tuple(tally.band_wins(monitor).tolist())
    best = Best(
        **vars(winner),
        combinations=tally.errors.shape[2],
        tied=len(tied),
        runners_up=tuple(runners_up),
        held_out_rank1=None if losses is None else max(1 - float(losses.sum()), 0.0),
        held_out_bands_nm=tuple(choice.bands_nm for choice in held_out),
        band_wins=band_wins,
    )
    return Contender(best, tally.members(tied), losses, int(tally.probes.sum()))


def _curve(cu: float | None, tallies: Sequence[Tally], candidates: Candidates) -> Curve:
    singles, nm, bands = tallies[0], candidates.nm, np.arange(len(candidates))
    band_rank1, pair_rank1 = singles.rank1(bands), None
    if len(tallies) > 1:
        pair_rank1 = np.diag(band_rank1)
        first, second = np.triu_indices(len(nm), 1)
        pair_rank1[first, second] = pair_rank1[second, first] = tallies[1].rank1(np.arange(len(first)))

    def best_of(chosen: Integers) -> Combination | None:
        if not len(chosen):
            return None
        return _choices(cu, singles, chosen[[singles.costs()[chosen].argmin()]], candidates)[0]

    infrared = nm >= NEAR_INFRARED_FROM_NM
    visible = ~infrared & (nm != UNKNOWN_BAND_NM)
    return Curve(cu, band_rank1, pair_rank1, best_of(bands[visible]), best_of(bands[infrared]))
