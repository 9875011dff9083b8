"""Identifying and verifying a palm, from a file or a live capture."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from palmlab.analysis.answers import NOT_CHECKED, Answer, Candidate, Claim, checked_rate, claimed_cubes
from palmlab.analysis.enrolled import give_wavelengths, usable_cubes
from palmlab.analysis.galleries import BandGallery, load_galleries
from palmlab.analysis.pixel_references import with_pixel_references
from palmlab.analysis.rois import hold_rois, load_rois, minding_withdrawals
from palmlab.analysis.screening import Units
from palmlab.core.arrays import Array
from palmlab.core.bands import band_keys, describe_bands, find_band
from palmlab.core.cube import Cube
from palmlab.core.errors import InputError, RoiError
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord, bands_in
from palmlab.recognition.enrolled_skin import Bands, bands_to_compare, held_to_enrolled
from palmlab.recognition.liveness import Liveness
from palmlab.recognition.living_skin import LivingSkin, living_skin_of
from palmlab.recognition.matchers.orientation.camera import Views
from palmlab.recognition.matchers.orientation.decisions import CANDIDATES
from palmlab.recognition.rig_checks import check_rig
from palmlab.recognition.roi.extract import extract
from palmlab.storage.formats.opening import open_cube
from palmlab.study.folder import StudyFolder


def recognise_file(
    study: StudyFolder,
    path: Path,
    claim: Claim | None = None,
    *,
    cropped: bool = False,
    wavelength_nm: float | None = None,
    false_match_rate: float | None = None,
    monitor: Monitor | None = None,
) -> Answer:
    """Identify the palm in a file, or with a claim verify it.

    `cropped` says that it is an ROI, and `wavelength_nm` is for a lone image, which states none.
    Raise `PalmlabError` if the file cannot be read, and as `recognise` does.
    """
    with open_cube(path) as cube:
        cube.info = replace(cube.info, cropped=cropped or cube.info.cropped)
        give_wavelengths(study, cube, path, wavelength_nm)
        load = partial(load_galleries, study, monitor=monitor or Monitor())
        return recognise(study, with_pixel_references(cube, path, study), claim, false_match_rate, load)


def recognise(
    study: StudyFolder,
    cube: Cube,
    claim: Claim | None,
    false_match_rate: float | None,
    load: Callable[[tuple[float, ...]], list[BandGallery]],
) -> Answer:
    """Identify a cube's palm, or with a claim verify it. `load` gives the galleries for the probe's bands.

    Raise `InputError` for a bad claim or rate, or if the cube shares no band with the gallery.
    """
    rate = checked_rate(false_match_rate, claim)
    simulated = cube.info.simulated
    if not cube.info.complete or cube.info.uncalibrated:
        fault = "uncalibrated" if cube.info.complete else "incomplete"
        return Answer("unusable", f"The cube is {fault}, and is never used for recognition.", simulated)
    probe_bands_nm = band_keys(cube.wavelengths_nm)
    claimed = claimed_cubes(study, claim) if claim else None
    galleries = load(probe_bands_nm)
    _require_shared_bands(claimed or usable_cubes(study), probe_bands_nm)
    try:
        extraction = extract(cube)
    except RoiError as error:
        return Answer("unusable", check_rig(cube, None).problem or str(error), simulated)
    if cube.references and (problem := check_rig(cube, extraction).problem):
        return Answer("unusable", problem, simulated, roi=extraction.rois[0])
    skin = living_skin_of(cube, extraction, shape=study.registry.settings().check_fakes)
    among = {record.slot for record in claimed}.__contains__ if claimed else None
    answer = decide(galleries, skin, extraction.places, probe_bands_nm, rate, among)
    return replace(answer, simulated=simulated or answer.simulated)


def decide(
    galleries: Sequence[BandGallery],
    skin: LivingSkin,
    places: Array,
    probe_bands_nm: Sequence[float],
    false_match_rate: float,
    claimed: Callable[[int], bool] | None = None,
) -> Answer:
    """Refuse what is not living skin, or else identify it, or verify it against the `claimed` slots."""
    if skin.liveness.verdict == "spoof" or skin.liveness.unusable:
        refusal: Literal["spoof", "unusable"] = "unusable" if skin.liveness.unusable else "spoof"
        return Answer(refusal, skin.liveness.reason, False, skin.liveness, roi=skin.rois[0])
    view = Views(skin.rois[None], places[None])
    answer = compare(galleries, view, probe_bands_nm, false_match_rate, claimed, verify=bool(claimed))
    liveness = skin.liveness
    if answer.decision == "match":
        liveness = check_against_enrolled(galleries[0].rois.study, answer.candidates[0], skin, probe_bands_nm)
    if liveness.unusable:
        return Answer("unusable", liveness.reason, answer.simulated, liveness, roi=answer.roi)
    return replace(answer, liveness=liveness)


def check_against_enrolled(
    study: StudyFolder,
    match: Candidate,
    skin: LivingSkin,
    probe_bands_nm: Sequence[float],
    *,
    in_memory: bool = False,
) -> Liveness:
    """Return the verdict on `skin`, once its spectrum is compared with that of the sample that it matches."""
    if skin.liveness.verdict != "live" or not study.registry.settings().check_fakes:
        return skin.liveness
    shown, enrolled = Bands(np.array(probe_bands_nm), skin.rois), None
    if len(own_nm := bands_to_compare(shown.wavelengths_nm, np.array(match.cube.wavelengths_nm))):
        with minding_withdrawals(study, [match.cube]):
            rois = (hold_rois if in_memory else load_rois)(study, [match.cube], own_nm.tolist(), Monitor())
            rois.require_readable()
            if rois.screenings([match.cube])[0].units == Units.REFLECTANCE:
                enrolled = Bands(own_nm, rois.cubes([0], own_nm.tolist())[0])
    return held_to_enrolled(skin.liveness, shown, enrolled, match.distance)


def compare(
    galleries: Sequence[BandGallery],
    view: Views,
    probe_bands_nm: Sequence[float],
    false_match_rate: float,
    among: Callable[[int], bool] | None = None,
    *,
    verify: bool = False,
) -> Answer:
    """Return the answer for one view of a palm, among the slots that `among` accepts.

    To verify, those slots are one palm's. The galleries share the false-match rate.
    """
    searches = []
    for gallery in galleries:
        chosen = np.flatnonzero([among(record.slot) for record in gallery.rois.records]) if among else None
        if chosen is None or len(chosen):
            searches.append((gallery, chosen))
    rejected: Literal["no_match", "unknown"] = "no_match" if verify else "unknown"
    if not searches:
        return Answer(rejected, "There is no palm to compare it with.", False, roi=view.rois[0, 0])

    answers = []
    for gallery, chosen in searches:
        probe = view.in_bands(np.array([find_band(nm, probe_bands_nm) for nm in gallery.bands_nm]))
        decision = gallery.whole.identify(probe, false_match_rate / len(searches), chosen)
        found = [candidate.index for candidate in decision.candidates]
        shown = gallery.rois.cubes(found, gallery.bands_nm[:1])[:, 0]
        candidates = tuple(
            Candidate(gallery.rois.records[candidate.index], candidate.distance, decision.threshold, roi)
            for candidate, roi in zip(decision.candidates, shown, strict=True)
        )
        simulated = any(candidate.cube.simulated for candidate in candidates)
        outcome = rejected if candidates else "unusable"
        roi = probe.rois[0, 0]
        answers.append(
            Answer(outcome, decision.basis, simulated, NOT_CHECKED, candidates, gallery.bands_nm, roi)
        )
    return _decided(answers)


def _decided(answers: list[Answer]) -> Answer:
    """The answer of the gallery with the nearest palm, decided on the candidates of them all."""

    def margin(candidate: Candidate) -> float:
        return candidate.distance / candidate.threshold

    best = min(answers, key=lambda answer: margin(answer.candidates[0]) if answer.candidates else np.inf)
    by_palm: dict[object, Candidate] = {}
    for candidate in sorted((c for answer in answers for c in answer.candidates), key=margin):
        by_palm.setdefault((candidate.cube.subject, candidate.cube.hand), candidate)
    best = replace(best, candidates=tuple(by_palm.values())[:CANDIDATES])
    if len(best.matching_subjects) > 1:
        both = "They may be one person under two IDs, or a sample may have the wrong label."
        return replace(best, decision="ambiguous", reason=f"{both} {best.reason}")
    return replace(best, decision="match") if best.matching_subjects else best


def _require_shared_bands(records: Sequence[CubeRecord], probe_bands_nm: Sequence[float]) -> None:
    bands_nm = bands_in(records)
    if bands_nm and all(find_band(nm, bands_nm) is None for nm in probe_bands_nm):
        raise InputError(
            f"The bands do not match: the cube has {describe_bands(probe_bands_nm)} and the gallery has "
            f"{describe_bands(bands_nm)}. Use a cube with at least one of the gallery's bands."
        )
