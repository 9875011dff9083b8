"""Identifying the palm at the rig, from as few bands as will do. Nothing of it is stored."""

from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from palmlab.analysis.answers import Answer, Claim, checked_rate, claimed_cubes
from palmlab.analysis.enrolled import matching_bands, usable_cubes
from palmlab.core.bands import band_keys, describe_bands, find_band
from palmlab.core.cube import Cube
from palmlab.core.errors import InputError
from palmlab.core.monitor import Monitor
from palmlab.core.plan import Frame, Plan
from palmlab.core.records import bands_in
from palmlab.recognition.liveness import liveness_bands_nm
from palmlab.rig.opening import Rig
from palmlab.station.capture import cube_of, describe, hand_sweeper, show_frame
from palmlab.station.station import Station
from palmlab.study.folder import StudyFolder

if TYPE_CHECKING:
    from palmlab.analysis.galleries import BandGallery


def prepare_live(
    station: Station, monitor: Monitor, claim: Claim | None = None, false_match_rate: float | None = None
) -> Plan:
    """Everything that can be done before the hand is placed."""
    study = station.study
    checked_rate(false_match_rate, claim)
    station.wait_until_stored()
    records = claimed_cubes(study, claim) if claim else usable_cubes(study)
    calibrated_nm = [step.wavelength_nm for step in station.prepare(monitor)]
    settings = study.registry.settings()
    bands_nm: set[float] = set()
    for band_set in {record.wavelengths_nm for record in records} or {tuple(calibrated_nm)}:
        shared = [nm for nm in calibrated_nm if find_band(nm, band_set) is not None]
        bands_nm.update(matching_bands(shared, settings))
    if not bands_nm:
        raise InputError(
            f"The bands do not match: the rig is calibrated for {describe_bands(calibrated_nm)} "
            "and the gallery "
            f"has {describe_bands(bands_in(records))}. Calibrate for the gallery's bands."
        )
    if settings.check_fakes:
        bands_nm.update(liveness_bands_nm(bands_nm, calibrated_nm))
    return station.prepare(monitor, sorted(bands_nm))


def recognise_live(
    station: Station, monitor: Monitor, claim: Claim | None = None, false_match_rate: float | None = None
) -> Answer:
    """Identify, or with a claim verify."""
    plan = prepare_live(station, monitor, claim, false_match_rate)
    bands_nm = band_keys(step.wavelength_nm for step in plan)
    # The galleries load during the sweep.
    station.keeper.submit(station.analyst.run, partial(_load_galleries, station.study, bands_nm))
    cube = station.run(partial(_sweep, station, plan, monitor))
    return station.analyst.run(partial(_recognise, station.study, cube, claim, false_match_rate))


def _sweep(station: Station, plan: Plan, monitor: Monitor, rig: Rig) -> Cube:
    frames: list[Frame] = []

    def on_frame(frame: Frame) -> None:
        frames.append(frame)
        show_frame(station, monitor, frame, len(frames), len(plan))

    hand_sweeper(station, rig, plan, station.calibration, monitor)(on_frame)
    return cube_of(frames, *describe(rig, plan, station.calibration, None))


# The rest runs in the analyst, and imports there what loads Numba.
@lru_cache(maxsize=1)
def _kept_galleries(folder: Path, _revision: int, bands_nm: tuple[float, ...]) -> list["BandGallery"]:
    from palmlab.analysis.galleries import load_galleries

    return load_galleries(StudyFolder(folder), bands_nm, Monitor())


def _load_galleries(study: StudyFolder, bands_nm: tuple[float, ...]) -> None:
    _kept_galleries(study.folder, study.registry.revision(), bands_nm)


def _recognise(study: StudyFolder, cube: Cube, claim: Claim | None, false_match_rate: float | None) -> Answer:
    from palmlab.analysis.identification import recognise

    load = partial(_kept_galleries, study.folder, study.registry.revision())
    return recognise(study, cube, claim, false_match_rate, load)
