"""Finding the faults for which a capture must be retaken."""

from collections.abc import Set

import numpy as np

from palmlab.analysis.galleries import load_galleries
from palmlab.analysis.identification import check_against_enrolled, compare
from palmlab.analysis.inspection import expected_hand, own_fault
from palmlab.analysis.rois import load_rois
from palmlab.core.bands import band_keys
from palmlab.core.cube import Cube
from palmlab.core.errors import StorageError
from palmlab.core.labels import Label, subject_key
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord, Fault, FaultKind
from palmlab.recognition.liveness import tells_wet_copies
from palmlab.recognition.living_skin import LivingSkin, living_skin_of
from palmlab.recognition.matchers.orientation.camera import Views
from palmlab.recognition.quality import assess
from palmlab.recognition.roi.extract import Extraction
from palmlab.study.folder import StudyFolder

# Each way of being wrong is held to about one capture in a thousand, or fewer.
_WRONG_PERSON_PASSES = 1e-3
_FALSELY_FLAGGED = 1e-4


def find_fault(study: StudyFolder, cube: Cube) -> tuple[Fault, Extraction | None]:
    """Return why a complete capture must be retaken (empty if it passes), and its ROIs if worth caching."""
    label = cube.info.label if cube.info.origin == "captured" else None  # A replay claims nothing.
    assessment = assess(cube, expected_hand(cube))
    if assessment.extraction is None or label is None:
        return own_fault(assessment, None), None
    skin = living_skin_of(cube, assessment.extraction, shape=study.registry.settings().check_fakes)
    if (fault := own_fault(assessment, skin)).reason:
        return fault, None
    cut, bands_nm = assessment.extraction, band_keys(cube.wavelengths_nm)
    view = Views(cut.rois[None], cut.places[None])
    unproven = None if tells_wet_copies(bands_nm) else skin
    try:
        return _identity_problem(study, label, view, bands_nm, unproven), cut
    except (StorageError, OSError):  # The cache only saves time: the cubes themselves give the same answer.
        return _identity_problem(study, label, view, bands_nm, unproven, in_memory=True), cut


def stored_identity_problem(study: StudyFolder, record: CubeRecord, label: Label, without: Set[int]) -> Fault:
    """Return why a stored palm is not the one that `label` names, if so. The slots `without` are ignored."""
    rois = load_rois(study, [record], record.wavelengths_nm, Monitor())
    if rois.failures:
        return Fault(rois.failures[0][1])
    view = rois.views(record.wavelengths_nm, np.zeros(1, int))
    return _identity_problem(study, label, view, record.wavelengths_nm, without=without)


def _identity_problem(
    study: StudyFolder,
    label: Label,
    view: Views,
    bands_nm: tuple[float, ...],
    skin: LivingSkin | None = None,
    *,
    in_memory: bool = False,
    without: Set[int] = frozenset(),
) -> Fault:
    """Given the `skin`, a palm that matches must also have the spectrum of its earlier sample."""
    galleries = load_galleries(study, bands_nm, Monitor(), in_memory=in_memory, whole=False)
    own = {
        r.slot: r
        for r in study.registry.cubes(label.subject)
        if r.hand == label.hand and r.slot not in without
    }
    claimed = compare(galleries, view, bands_nm, _WRONG_PERSON_PASSES, own.__contains__, verify=True)
    if claimed.decision == "match":
        nearest = claimed.candidates[0]
        held = skin and check_against_enrolled(study, nearest, skin, bands_nm, in_memory=in_memory)
        return Fault(held.reason, kind=FaultKind.NOT_SKIN) if held and held.unusable else Fault()
    among = (lambda slot: slot not in own and slot not in without) if claimed.candidates or without else None
    other = compare(galleries, view, bands_nm, _FALSELY_FLAGGED, among)
    others = tuple(s for s in other.matching_subjects if subject_key(s) != subject_key(label.subject))
    if other.matching_subjects and not others:
        reason = f"Wrong hand: this palm is enrolled as their {other.hand or 'other'} hand."
        return Fault(reason, kind=FaultKind.IDENTITY)
    names = " and ".join(f'already enrolled as "{name}"' for name in others)
    enrolled = names and f"This palm is {names}. "
    if claimed.candidates:
        revisit = any(record.usable and record.session < label.session for record in own.values())
        earlier = "first visit" if revisit else "earlier samples"
        reason = f"The palm does not match this volunteer's {earlier}. {enrolled}Check who is seated."
        return Fault(reason, others, FaultKind.IDENTITY)
    return Fault(f"{enrolled}Check the volunteer's ID.", others, FaultKind.IDENTITY) if enrolled else Fault()
