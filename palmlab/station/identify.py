"""Identifying the palm at the rig, from as few bands as will do. Nothing of it is stored."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from palmlab.analysis.answers import Answer, Claim, checked_rate, claimed_cubes
from palmlab.analysis.enrolled import matching_bands, usable_cubes
from palmlab.analysis.kept_galleries import load_ahead, recognise_sweep
from palmlab.core.bands import band_keys, describe_bands, find_band
from palmlab.core.errors import CalibrationError, InputError, PalmlabError, Remedy
from palmlab.core.monitor import Monitor
from palmlab.core.plan import Plan
from palmlab.core.records import CubeRecord, Settings, bands_in
from palmlab.recognition.liveness import Liveness, liveness_bands_nm, missing_bands, tells_wet_copies
from palmlab.station.capture import expected_sweep_s, sweep_to_cube
from palmlab.station.lamp_guard import SPARE_S
from palmlab.station.operator import Operator
from palmlab.station.station import Station
from palmlab.study.folder import StudyFolder

_DOUBT = "A few bands cannot rule out a copy. All bands must be swept."
_UNSETTLED = "A wet copy is not ruled out: the rig lacks the bands for that, or the time under the lamps."


def recognise_live(
    station: Station,
    operator: Operator,
    monitor: Monitor,
    claim: Claim | None = None,
    false_match_rate: float | None = None,
    *,
    all_bands: bool = False,
) -> Answer:
    """Sweep the hand at the rig and identify it, or with a claim verify it. Raise as `capture` does.

    If a few bands leave a doubt that it is living skin, the hand is swept again in `all_bands`. Where the
    operator cannot be asked for that, the answer is unusable, and its liveness `wants_more_bands`.
    """
    checked_rate(false_match_rate, claim)
    study, keeper = station.study, station.keeper
    keeper.wait_until_stored()
    records = claimed_cubes(study, claim) if claim else usable_cubes(study)
    calibrated = station.plan()
    telling_nm = _telling_bands_nm(station, calibrated) if all_bands else None
    plan = station.prepare(monitor, telling_nm or _bands_nm(study, records, calibrated))
    _load_ahead(station, plan)
    whose = (claim.subject, claim.hand, None) if claim else (None, None, None)
    cube = sweep_to_cube(station, operator, whose, plan, station.calibration, monitor, for_analyst=True)
    answer = keeper.analyst().run(partial(recognise_sweep, study, cube, claim, false_match_rate), monitor)
    if not answer.liveness.wants_more_bands:
        return answer
    if all_bands or not _telling_bands_nm(station, calibrated):
        reason = answer.liveness.reason if answer.liveness.unusable else _UNSETTLED
        return replace(answer, liveness=Liveness("not_checked", reason, answer.liveness.unusable))
    if not operator.will_place_again(_DOUBT):
        doubt = Liveness("not_checked", _DOUBT, unusable=True, wants_more_bands=True)
        return Answer("unusable", _DOUBT, answer.simulated, doubt, roi=answer.roi)
    return recognise_live(station, operator, monitor, claim, false_match_rate, all_bands=True)


def get_ready_to_identify(station: Station) -> None:
    """Have the gallery loaded in the background, so that the first hand need not wait for it."""
    with suppress(PalmlabError):  # `recognise_live` will say what is wrong.
        if calibration := station.calibration:
            bands_nm = _bands_nm(station.study, usable_cubes(station.study), calibration.plan())
            _load_ahead(station, calibration.plan(bands_nm))


def require_check_for_fakes(settings: Settings, calibrated_nm: Sequence[float]) -> None:
    """Raise `CalibrationError` if fakes are to be checked for, and the rig lacks the bands."""
    if settings.check_fakes and (missing := missing_bands(calibrated_nm)):
        raise CalibrationError(
            f"The check for fakes needs a band in {' and in '.join(map(str, missing))}, "
            "and the rig is calibrated for none.",
            Remedy.ADD_FAKE_BANDS,
        )


def _load_ahead(station: Station, plan: Plan) -> None:
    station.keeper.ahead(partial(load_ahead, station.study, band_keys(step.wavelength_nm for step in plan)))


def _telling_bands_nm(station: Station, calibrated: Plan) -> list[float] | None:
    """All bands or else every second one, if they tell a wet copy in the time that this hand has left."""
    left_s = station.lamps.config.limit_s - station.lamps.status().hand_s - SPARE_S
    all_nm = [step.wavelength_nm for step in calibrated]
    for bands_nm in (all_nm, all_nm[::2]):
        if station.calibration and tells_wet_copies(bands_nm):
            plan = station.calibration.plan(bands_nm)
            if expected_sweep_s(station.rig, plan, station.calibration) <= left_s:
                return bands_nm
    return None


def _bands_nm(study: StudyFolder, records: Sequence[CubeRecord], calibrated: Plan) -> list[float]:
    calibrated_nm = [step.wavelength_nm for step in calibrated]
    settings = study.registry.settings()
    require_check_for_fakes(settings, calibrated_nm)
    bands_nm: set[float] = set()
    for band_set in {record.wavelengths_nm for record in records} or {tuple(calibrated_nm)}:
        shared = [nm for nm in calibrated_nm if find_band(nm, band_set) is not None]
        bands_nm.update(matching_bands(shared, settings))
    if not bands_nm:
        raise InputError(
            f"The bands do not match: the rig is calibrated for {describe_bands(calibrated_nm)} "
            f"and the gallery has {describe_bands(bands_in(records))}.",
            "Calibrate for the gallery's bands.",
        )
    if settings.check_fakes:
        bands_nm.update(liveness_bands_nm(bands_nm, calibrated_nm))
    return sorted(bands_nm)
