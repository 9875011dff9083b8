"""Calibration in two steps, between which the operator changes what is in view."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from palmlab.core.clock import FastClock
from palmlab.core.errors import CalibrationError
from palmlab.core.monitor import Monitor
from palmlab.rig.opening import Rig, open_rig
from palmlab.station.station import Station
from palmlab.storage.atomic import disk_errors
from palmlab.study.rig_file import calibration_files
from palmlab_calibration.calibration import Calibration, WhiteStep
from palmlab_calibration.files import load_white, save_calibration, save_white
from palmlab_calibration.steps import measure_dark, measure_white
from palmlab_simulators.scene import Target

Result = TypeVar("Result")

INSTRUCTIONS = {
    "white": "Put the white target where the palm goes, filling the view, with the lens uncovered "
    "and the lamps on.",
    "dark": "Cover the lens so that no light gets in.",
}


def calibrate_white(station: Station, monitor: Monitor, bands_nm: Sequence[float] | None = None) -> None:
    """Warm-up, settling time, the proof for overlap, exposures and the white reference."""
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

    white = _on_target(station, Target(settings.white_reflectance), measure, monitor)
    with disk_errors(station.study.cache_folder):
        station.study.cache_folder.mkdir(exist_ok=True)
    monitor.report("Saving the white reference", 0, 1)
    save_white(_white_path(station), white)


def calibrate_dark(station: Station, monitor: Monitor) -> tuple[Calibration, Path]:
    """The dark reference and bad pixels. Returns the new calibration and its signal-to-noise plot."""
    from palmlab.reports.signal_to_noise import plot_signal_to_noise

    study, path = station.study, _white_path(station)
    if not path.exists():
        raise CalibrationError("The white reference comes first. Run `palmlab calibrate --step white`.")
    white = load_white(path)

    def measure(rig: Rig) -> Calibration:
        return measure_dark(
            rig.devices,
            white,
            fingerprint=station.config.fingerprint,
            identities=rig.identities,
            simulated=rig.simulated,
            monitor=monitor,
        )

    calibration = _on_target(station, Target(0.0), measure, monitor)
    serials = [int(file.name[:5]) for file in calibration_files(study)]
    calibration = replace(calibration, id=f"{max(serials, default=0) + 1:05d}-{calibration.id}")
    monitor.report("Saving the calibration", 0, 1)
    save_calibration(study.calibration_path(calibration.id), calibration)
    station.calibration = calibration = replace(calibration, full_references=None)
    with disk_errors(path):
        path.unlink()
    study.registry.note("calibration", calibration.id)
    plot = study.calibration_path(calibration.id).with_suffix(".png")
    plot_signal_to_noise(calibration, plot)
    return calibration, plot


def _white_path(station: Station) -> Path:
    return station.study.cache_folder / "white-step.h5"


def _on_target(
    station: Station, target: Target, measure: Callable[[Rig], Result], monitor: Monitor
) -> Result:
    def job(rig: Rig) -> Result:
        if rig.light_path:
            rig.light_path.show(target)
        try:
            return measure(rig)
        finally:
            station.restart_scene(rig)

    def hurried() -> Result:
        with open_rig(station.config, clock=FastClock()) as rig:
            if rig.devices.lamp:
                rig.devices.lamp.switch(True)
            return job(rig)

    if station.config.in_process:  # Nobody need wait for simulated lamps to warm up.
        return station.run_without_rig(hurried)
    if target.level:
        station.switch_lamps(True, monitor)
    return station.run(job)
