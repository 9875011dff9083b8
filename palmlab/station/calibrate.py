"""Calibration in steps, between which the operator changes what is in view."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from palmlab.core.clock import FastClock
from palmlab.core.errors import CalibrationError, InputError, PalmlabError, Remedy
from palmlab.core.monitor import Monitor
from palmlab.rig.opening import Rig, open_rig
from palmlab.rig.simulation import CalibrationTarget
from palmlab.station.operator import INSTRUCTIONS, Operator, TargetStep
from palmlab.station.station import Station
from palmlab.storage.atomic import disk_errors, remove, sha256_of
from palmlab.study.folder import StudyFolder
from palmlab.study.rig_file import calibration_files
from palmlab_calibration.calibration import AxisCheck, Calibration, WhiteStep
from palmlab_calibration.files import load_white, save_axis_check, save_calibration, save_white
from palmlab_calibration.panel import measure_panel
from palmlab_calibration.standards import Standard
from palmlab_calibration.steps import measure_dark, measure_white

Result = TypeVar("Result")


def calibrate(
    station: Station,
    operator: Operator,
    monitor: Monitor,
    step: TargetStep | None = None,
    bands_nm: Sequence[float] | None = None,
) -> Calibration | None:
    """Take the `step` whose target is in view, or with None have the operator place each target in turn.

    Return the new calibration, which the dark step completes, or else None. The panel step may be left out.
    Raise `CalibrationError` if what is in view cannot be measured, or if no white step came first.
    """
    if step is not None and step not in INSTRUCTIONS:
        raise InputError(f"{step!r} is no step of a calibration.", Remedy.CALIBRATE_WHITE)
    white = None
    for target in [step] if step else INSTRUCTIONS:
        if not step:
            operator.place_target(target)
        if target == "white":
            white = _take_white(station, monitor, bands_nm)
        elif target == "panel":
            white = _take_panel(station, monitor, white or _load_white(station))
        else:
            return _take_dark(station, monitor, white or _load_white(station))
        with disk_errors(station.study.cache_folder):  # A later step that is refused can then be repeated.
            station.study.cache_folder.mkdir(exist_ok=True)
        monitor.report("Saving the references", 0, 1)
        save_white(_white_path(station), white)
    return None


def plot_path(study: StudyFolder, calibration: Calibration) -> Path:
    """Return where a calibration's signal-to-noise plot is."""
    return study.calibration_path(calibration.id).with_suffix(".png")


def _take_white(station: Station, monitor: Monitor, bands_nm: Sequence[float] | None) -> WhiteStep:
    config = station.config
    settings = config.calibration

    def measure(rig: Rig) -> WhiteStep:
        return measure_white(
            rig.devices,
            bands_nm or config.bands_nm,
            white_reflectance=settings.white_reflectance,
            frames=settings.frames,
            longest_exposure_s=settings.longest_exposure_s,
            monitor=monitor,
            fingerprint=config.fingerprint,
        )

    return on_target(station, "white", measure, monitor)


def _take_panel(station: Station, monitor: Monitor, white: WhiteStep) -> WhiteStep:
    def measure(rig: Rig) -> WhiteStep:
        return measure_panel(rig.devices, white, fingerprint=station.config.fingerprint, monitor=monitor)

    return on_target(station, "panel", measure, monitor)


def _load_white(station: Station) -> WhiteStep:
    if not _white_path(station).exists():
        raise CalibrationError("The white reference comes first.", Remedy.CALIBRATE_WHITE)
    return load_white(_white_path(station))


def _take_dark(station: Station, monitor: Monitor, white: WhiteStep) -> Calibration:
    from palmlab.reports.calibration_plots import plot_signal_to_noise

    study, path = station.study, _white_path(station)

    def measure(rig: Rig) -> Calibration:
        return measure_dark(
            rig.devices,
            white,
            fingerprint=station.config.fingerprint,
            identities=rig.identities,
            simulated=rig.simulated,
            monitor=monitor,
        )

    calibration = on_target(station, "dark", measure, monitor)
    serials = [int(file.name[:5]) for file in calibration_files(study)]
    calibration = replace(calibration, id=f"{max(serials, default=0) + 1:05d}-{calibration.id}")
    monitor.report("Saving the calibration", 0, 1)
    saved, failed = study.calibration_path(calibration.id), _failed_check(station, calibration)
    files = [save_axis_check(saved, failed), saved] if failed else [saved]
    save_calibration(saved, calibration)
    calibration = replace(calibration, full_references=None, axis=failed)
    station.calibration = calibration
    with disk_errors(path):
        remove(path)
    study.registry.record_files(
        {study.name_of(f): sha256_of(f) for f in files}, "calibration", calibration.id
    )
    plot_signal_to_noise(calibration, plot := plot_path(study, calibration))
    study.registry.record_files({study.name_of(plot): sha256_of(plot)})
    return calibration


def _failed_check(station: Station, new: Calibration) -> AxisCheck | None:
    """New references do not cure wrong wavelengths, so a failed check holds while the rig is the same."""
    with suppress(PalmlabError):  # A damaged calibration must not keep a new one from being made.
        if (old := station.calibration) and old.axis and old.axis.problem:
            return (
                old.axis if (old.fingerprint, old.identities) == (new.fingerprint, new.identities) else None
            )
    return None


def _white_path(station: Station) -> Path:
    return station.study.cache_folder / "white-step.h5"


def on_target(
    station: Station, target: CalibrationTarget, measure: Callable[[Rig], Result], monitor: Monitor
) -> Result:
    """Run `measure` on the device thread, with the lamps as this target needs them."""
    luminous = isinstance(target, Standard) and target.luminous
    lit = target != "dark" and not luminous

    def job(rig: Rig) -> Result:
        with rig.calibrating(target):
            return measure(rig)

    def hurried() -> Result:
        with open_rig(station.config, clock=FastClock()) as rig:
            if rig.devices.lamp:
                rig.devices.lamp.switch(True)
            return job(rig)

    if station.config.in_process:  # Nobody need wait for simulated lamps to warm up.
        return station.run_without_rig(hurried)
    station.lamps.vouch(True)  # The operator has said what is in view.
    try:
        if lit:
            station.switch_lamps_on(monitor)
        elif luminous:
            station.lamps.switch_off()
        result = station.run(job)
        if lit:
            station.lamps.require_on()
        return result
    finally:
        station.lamps.vouch(False)
