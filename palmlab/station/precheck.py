"""Judging one frame before a sweep, so that none is spent on the wrong person or in bad light."""

from functools import partial

from palmlab.acquisition.preview import preview_frame
from palmlab.analysis.enrolled import matching_bands
from palmlab.analysis.kept_galleries import first_look, load_ahead
from palmlab.core.bands import band_keys, find_band
from palmlab.core.cube import Cube
from palmlab.core.labels import Label
from palmlab.core.monitor import Monitor
from palmlab.core.plan import Frame, Plan
from palmlab.recognition.roi.placement import Placement
from palmlab.rig.opening import Rig
from palmlab.station.cubes import cube_of, describe
from palmlab.station.preview import default_band_nm
from palmlab.station.station import Station
from palmlab_calibration.calibration import Calibration


def look_before_sweep(
    station: Station, label: Label, calibration: Calibration, seen: Frame | None, monitor: Monitor
) -> tuple[str, Placement | None]:
    """Judge one frame of the hand, and store nothing. Return its fault, or "" and where the palm lies.

    `seen` saves taking a frame, if it is in the right band. One frame now and then fails to match its own
    palm, so a palm that seems to be the wrong one is looked at again, in the bands that a verdict matches.
    """

    def take(plan: Plan, ready: Frame | None, rig: Rig) -> Cube:
        frames = [
            ready
            or preview_frame(step, rig.devices, step.settling_s or calibration.settling_s, monitor.cancel)
            for step in plan
        ]
        return cube_of(frames, *describe(rig, plan, calibration, label))

    def look(plan: Plan, ready: Frame | None = None) -> tuple[str, Placement | None]:
        cube = station.run(partial(take, plan, ready))
        found = station.keeper.analyst().run(partial(first_look, station.study, cube))
        monitor.check()
        return found

    monitor.report("Checking the hand", 0, 1)
    plan = _plan(calibration)
    usable = seen and find_band(seen.wavelength_nm, [plan[0].wavelength_nm]) == 0
    fault, placement = look(plan, seen if usable else None)
    if fault and placement:
        bands_nm = matching_bands(calibration.wavelengths_nm, station.study.registry.settings())
        if not look(calibration.plan(bands_nm))[0]:
            fault = ""
    return fault, None if fault else placement


def get_ready(station: Station) -> None:
    """Have the gallery's templates made in the background, so that the first hand need not wait for them."""
    if calibration := station.calibration:
        bands_nm = band_keys([_plan(calibration)[0].wavelength_nm])
        station.keeper.ahead(partial(load_ahead, station.study, bands_nm))


def _plan(calibration: Calibration) -> Plan:
    return calibration.plan([default_band_nm(calibration.wavelengths_nm)])
