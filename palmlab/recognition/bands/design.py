"""What a device's designer asks of a set of light sources, beyond its accuracy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from palmlab.core.arrays import Floats, Integers
from palmlab.recognition.bands.candidates import Candidates
from palmlab.recognition.bands.enrolment import Enrolment
from palmlab.recognition.bands.experiment import Experiment, hardest_mean
from palmlab.recognition.bands.recommendation import Contender
from palmlab.recognition.bands.result import Combination, Design, FakeCheck, SourceSet
from palmlab.recognition.bands.sources import LitRois, Source
from palmlab.recognition.bands.ties import Ties, frontier
from palmlab.recognition.liveness import check_liveness, missing_bands, shows_shape
from palmlab.recognition.metrics import Scores
from palmlab.recognition.skin_model import SURFACE_REFLECTANCE, skin_model

_WEAKEST_DIP = 0.54  # Of typical skin's, among 50 measured people (NIST: Cooksey, Allen and Tsai 2017).
_DRY_REFLECTANCE = 0.6


@dataclass(frozen=True, eq=False)
class Device:
    """The sources that a device could have, and the cube's bands from which their images are formed."""

    sources: Sequence[Source]  # By ascending centre.
    named: bool  # Whether they are parts.
    bands_nm: Floats
    budget: float | None
    tolerance_nm: float


def design_of(
    device: Device,
    band_rois: Callable[[int], Floats],
    ties: Ties,
    sizes: Sequence[Contender],
    buys: Sequence[Combination],
) -> Design:
    """Return the best set of each size and for each budget, from one Cu's winners and its `good_buys`."""
    shortlisted = [choice for contender in sizes for choice in ties.shortlist(contender)]
    measured = ties.measured([*buys, *shortlisted])
    picks = [ties.widest_first(contender)[0] for contender in sizes]
    chosen = [ties.candidates.indices(pick) for pick in picks]
    losses = _tolerance_losses(ties.experiment, device, band_rois, ties.cu, chosen)
    sets = tuple(
        SourceSet(
            **vars(pick),
            held_out_rank1=contender.best.held_out_rank1,
            tolerance_rank1_loss=rank1_loss,
            tolerance_margin_loss=margin_loss,
            fakes=check_fakes([device.sources[index] for index in indices], ties.candidates),
        )
        for pick, contender, indices, (rank1_loss, margin_loss) in zip(
            picks, sizes, chosen, losses, strict=True
        )
    )
    return Design(device.tolerance_nm, sets, tuple(frontier(measured)) if buys else ())


def _tolerance_losses(
    experiment: Experiment,
    device: Device,
    band_rois: Callable[[int], Floats],
    cu: float | None,
    sets: Sequence[Integers],
) -> list[tuple[float, float]]:
    """Return the most accuracy and margin that each set loses with each source up or down by the tolerance.

    The gallery stays nominal, as when a palm is enrolled on one unit and shown to another.
    """
    used, shifts_nm = np.unique(np.concatenate(sets)).tolist(), (0, -device.tolerance_nm, device.tolerance_nm)
    lit = LitRois(
        band_rois, device.bands_nm, [device.sources[i].shifted(nm) for i in used for nm in shifts_nm]
    )
    folds, monitor, palm = experiment.folds, experiment.monitor, experiment.samples.palm
    tables: dict[tuple[int, int], list[Floats]] = {}
    for place, source in enumerate(used):
        monitor.report("Shifting the sources", place, len(used))
        (enrolled,) = experiment.enrolled(lit(3 * place), [cu])
        for shift in range(3):
            rois = lit(3 * place + shift) if shift else None
            tables[source, shift] = [
                _table(one, fold.probes, rois, experiment) for one, fold in zip(enrolled, folds, strict=True)
            ]

    def score(chosen: Integers, shifts: Sequence[int]) -> tuple[float, float]:
        monitor.check()
        by_fold = zip(*(tables[key] for key in zip(chosen.tolist(), shifts, strict=True)), strict=True)
        scores = [
            Scores.of(np.mean(bands, axis=0), palm[fold.probes], palm[fold.gallery])
            for bands, fold in zip(by_fold, folds, strict=True)
        ]
        leads = np.concatenate([one.impostor.min(axis=1) - one.genuine for one in scores])
        return float(np.mean([np.mean(one.rank == 1) for one in scores])), float(hardest_mean(leads[None])[0])

    losses = []
    for chosen in sets:
        worst = np.min([score(chosen, corner) for corner in product((1, 2), repeat=len(chosen))], axis=0)
        rank1, margin = np.maximum(score(chosen, [0] * len(chosen)) - worst, 0).tolist()
        losses.append((rank1, margin))
    return losses


def _table(enrolled: Enrolment, probes: Integers, rois: Floats | None, experiment: Experiment) -> Floats:
    """The probes' distances, from other ROIs than were enrolled if there are any."""
    if rois is not None:
        templates = enrolled.templates.copy()
        templates[probes] = enrolled.model.encode(rois[probes])
        enrolled = replace(enrolled, templates=templates)
    table = experiment.store.empty((len(probes), len(enrolled.gallery)), np.float32)
    table[:] = enrolled.table(probes)
    return table


def check_fakes(chosen: Sequence[Source], candidates: Candidates) -> FakeCheck:
    """Say whether the check for fakes works by these sources, or which of the candidates it needs too."""
    if _tells_dry_from_skin(chosen):
        wet = shows_shape(np.array([source.centre_nm for source in chosen]))
        return FakeCheck(
            True, (), "Refuses dry copies" + (", and tests the spectrum's shape." if wet else " only.")
        )
    if not (windows := missing_bands(source.centre_nm for source in chosen)):
        return FakeCheck(False, (), "No: its sources are too broad to show the dip of water.")
    options = [
        [
            candidates.sources[index]
            for index in np.argsort(np.abs(candidates.nm - window.best_nm), kind="stable")
            if window.holds(candidates.nm)[index]
        ]
        for window in windows
    ]
    for added in sorted(product(*options), key=_price):
        if _tells_dry_from_skin([*chosen, *added]):
            names = tuple(source.name for source in added)
            cost = f", for {_price(added):g} more" if candidates.prices is not None else ""
            return FakeCheck(False, names, f"No: add {' + '.join(names)}{cost}.")
    return FakeCheck(False, (), f"No: it needs narrow sources in {' and '.join(map(str, windows))}.")


def _price(sources: Sequence[Source]) -> float:
    return sum(source.price or 0 for source in sources)


def _tells_dry_from_skin(sources: Sequence[Source]) -> bool:
    """The check must pass the skin with the weakest dip, as these sources show it, and refuse a grey copy."""
    model, centres_nm = skin_model(), [source.centre_nm for source in sources]
    skin = (np.exp(model.curves[0]) + SURFACE_REFLECTANCE) ** _WEAKEST_DIP
    seen = [
        float(source.shares @ np.interp(source.lines_nm, model.wavelengths_nm, skin)) for source in sources
    ]
    spectra = seen, [_DRY_REFLECTANCE] * len(seen)
    return [check_liveness(centres_nm, one, shape=False).verdict for one in spectra] == ["live", "spoof"]
