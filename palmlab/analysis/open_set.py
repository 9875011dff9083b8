"""Open-set identification: what `identify` answers for enrolled palms, and for strangers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from palmlab.analysis.answers import Answer, checked_rate
from palmlab.analysis.enrolled import palm_numbers
from palmlab.analysis.galleries import BandGallery
from palmlab.analysis.identification import decide
from palmlab.analysis.screening import Units
from palmlab.analysis.selection import Selection
from palmlab.core.arrays import Integers
from palmlab.core.errors import InputError
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord
from palmlab.recognition.liveness import liveness_bands_nm
from palmlab.recognition.living_skin import NO_REFLECTANCE, LivingSkin, find_living_skin
from palmlab.recognition.matchers.orientation import code
from palmlab.recognition.protocol import Fold

Result = Literal["named", "turned_away", "misnamed", "stranger_refused", "stranger_named"]

_PEOPLE_A_STRANGER = 5


@dataclass(frozen=True)
class Miss:
    """A search that went wrong, with the probe's own enrolled sample and the nearest of another palm."""

    result: Result
    finding: str
    probe: CubeRecord
    own: CubeRecord | None
    rival: CubeRecord | None


@dataclass(frozen=True)
class OpenSet:
    """The searches of all folds, counted by their result and by `identify`'s decision."""

    false_match_rate: float
    results: Counter[Result]
    decisions: Counter[str]
    misses: tuple[Miss, ...]  # Wrong names first.

    def summary(self) -> dict[str, Any]:
        """Return the counts, and the usual rates: FNIR of the enrolled, and FPIR of the strangers."""
        counts = {result: self.results[result] for result in get_args(Result)}
        strangers = counts["stranger_refused"] + counts["stranger_named"]
        enrolled = self.results.total() - strangers
        return {
            "false_match_rate": self.false_match_rate,
            "enrolled_probes": enrolled,
            "strangers": strangers,
            **counts,
            "fnir": 1 - counts["named"] / enrolled,
            "fpir": counts["stranger_named"] / strangers,
            "decisions": dict(self.decisions),
        }

    def rows(self) -> list[tuple[str, str, str]]:
        """Return each figure's name, rate and count, for people."""
        found = self.summary()
        return [
            (name, f"{found[part] / found[whole]:.3%}", f"({found[part]:,} of {found[whole]:,})")
            for name, part, whole in [
                ("Enrolled, and named", "named", "enrolled_probes"),
                ("Enrolled, but turned away", "turned_away", "enrolled_probes"),
                ("Enrolled, but misnamed", "misnamed", "enrolled_probes"),
                ("Strangers who were named", "stranger_named", "strangers"),
            ]
        ]


def search_open_set(
    selection: Selection, folds: Sequence[Fold], false_match_rate: float | None, monitor: Monitor
) -> OpenSet:
    """Leave another fifth of the people out of each fold's gallery, and identify every sample not in it.

    Raise `InputError` if that leaves no stranger or no enrolled probe.
    """
    rate, samples, records = checked_rate(false_match_rate, None), selection.samples, selection.rois.records
    turn = np.random.default_rng(0).permutation(samples.person.max() + 1)[samples.person] % _PEOPLE_A_STRANGER
    results, decisions, misses = Counter[Result](), Counter[str](), []
    for number, fold in enumerate(folds):
        enrolled = fold.gallery[turn[fold.gallery] != number]
        probes = np.setdiff1d(np.arange(len(samples)), enrolled)
        own = {(records[index].subject, records[index].hand): records[index] for index in enrolled[::-1]}
        for done, (probe, answer) in enumerate(_answers(selection, enrolled, probes, rate) if own else ()):
            monitor.report(f"Identifying in fold {number + 1}", done, len(probes))
            miss = _judged(probe, answer, own.get((probe.subject, probe.hand)))
            results[miss.result] += 1
            decisions[answer.decision] += 1
            if miss.result not in ("named", "stranger_refused"):
                misses.append(miss)
    if not 0 < results["stranger_refused"] + results["stranger_named"] < results.total():
        raise InputError("An open set needs at least two people, one to enrol and one to be a stranger.")
    return OpenSet(
        rate, results, decisions, tuple(sorted(misses, key=lambda miss: miss.result == "turned_away"))
    )


def _answers(
    selection: Selection, enrolled: Integers, probes: Integers, rate: float
) -> Iterator[tuple[CubeRecord, Answer]]:
    """Each probe is shown in the bands that a live identification would sweep."""
    study, rois, bands_nm = selection.study, selection.rois, selection.bands_nm
    kept = replace(rois, records=[rois.records[index] for index in enrolled])
    gallery = BandGallery(
        bands_nm, kept, palm_numbers(kept.records), [code.encode(kept.band(nm)) for nm in bands_nm]
    )
    screenings, check_fakes = rois.screenings(rois.records), study.registry.settings().check_fakes
    for index in probes.tolist():
        record, reflectance = rois.records[index], screenings[index].units == Units.REFLECTANCE
        added_nm = liveness_bands_nm(bands_nm, record.wavelengths_nm) if check_fakes and reflectance else ()
        swept_nm = sorted({*bands_nm, *added_nm})
        view = rois.views(swept_nm, np.array([index]))
        skin = LivingSkin(NO_REFLECTANCE, view.rois[0])
        if reflectance:
            skin = find_living_skin(np.array(swept_nm), view.rois[0], shape=check_fakes)
        yield record, decide([gallery], skin, view.places[0], swept_nm, rate)


def _judged(probe: CubeRecord, answer: Answer, own: CubeRecord | None) -> Miss:
    palm = probe.subject, probe.hand
    near = [candidate.cube for candidate in answer.candidates]
    rival = next((cube for cube in near if (cube.subject, cube.hand) != palm), None)
    own = next((cube for cube in near if (cube.subject, cube.hand) == palm), own)
    result: Result
    if own is None:
        result = "stranger_named" if answer.subject else "stranger_refused"
    else:
        result = (
            "named"
            if (answer.subject, answer.hand) == palm
            else "misnamed"
            if answer.subject
            else "turned_away"
        )
    return Miss(
        result, f"{'Enrolled' if own else 'A stranger'}, and told: {answer.headline}.", probe, own, rival
    )
