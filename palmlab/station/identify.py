"""Identifying the palm at the rig, from as few bands as will do. Nothing of it is stored."""

from collections.abc import Sequence
from functools import partial

from palmlab.analysis.answers import Answer, Claim, checked_rate, claimed_cubes
from palmlab.analysis.enrolled import matching_bands, usable_cubes
from palmlab.analysis.kept_galleries import load_ahead, recognise_sweep
from palmlab.core.bands import band_keys, describe_bands, find_band
from palmlab.core.errors import CalibrationError, InputError, Remedy
from palmlab.core.monitor import Monitor
from palmlab.core.plan import Plan
from palmlab.core.records import Settings, bands_in
from palmlab.recognition.liveness import liveness_bands_nm, missing_bands
from palmlab.station.capture import sweep_to_cube
from palmlab.station.operator import Operator
from palmlab.station.station import Station


def recognise_live(
    station: Station,
    operator: Operator,
    monitor: Monitor,
    claim: Claim | None = None,
    false_match_rate: float | None = None,
) -> Answer:
    """Sweep the hand at the rig and identify it, or with a claim verify it. Raise as `capture` does."""
    checked_rate(false_match_rate, claim)
    plan, study, keeper = _plan(station, monitor, claim), station.study, station.keeper
    bands_nm = band_keys(step.wavelength_nm for step in plan)
    keeper.ahead(partial(load_ahead, study, bands_nm))
    whose = (claim.subject, claim.hand, None) if claim else (None, None, None)
    cube = sweep_to_cube(station, operator, whose, plan, station.calibration, monitor)
    return keeper.analyst().run(partial(recognise_sweep, study, cube, claim, false_match_rate), monitor)


def require_check_for_fakes(settings: Settings, calibrated_nm: Sequence[float]) -> None:
    """Raise `CalibrationError` if fakes are to be checked for, and the rig lacks the bands."""
    if settings.check_fakes and (missing := missing_bands(calibrated_nm)):
        raise CalibrationError(
            f"The check for fakes needs a band in {' and in '.join(map(str, missing))}, "
            "and the rig is calibrated for none.",
            Remedy.ADD_FAKE_BANDS,
        )


def _plan(station: Station, monitor: Monitor, claim: Claim | None) -> Plan:
    study = station.study
    station.keeper.wait_until_stored()
    records = claimed_cubes(study, claim) if claim else usable_cubes(study)
    calibrated_nm = [step.wavelength_nm for step in station.prepare(monitor)]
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
    return station.prepare(monitor, sorted(bands_nm))
