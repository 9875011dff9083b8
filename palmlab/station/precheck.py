"""Judging one frame before a sweep, so that none is spent on the wrong person or in bad light."""

from functools import partial

from palmlab.acquisition.preview import preview_frame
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

    `seen` saves taking a frame, if it is in the right band.
    """
    plan = _plan(calibration)

    def take(rig: Rig) -> Cube:
        frame = seen
        if not (frame and find_band(frame.wavelength_nm, [plan[0].wavelength_nm]) == 0):
            frame = preview_frame(plan[0], rig.devices, calibration.settling_s, monitor.cancel)
        return cube_of([frame], *describe(rig, plan, calibration, label))

    monitor.report("Checking the hand", 0, 1)
    found = station.keeper.analyst().run(partial(first_look, station.study, station.run(take)))
    monitor.check()
    return found


def get_ready(station: Station) -> None:
    """Have the gallery's templates made in the background, so that the first hand need not wait for them."""
    if calibration := station.calibration:
        bands_nm = band_keys([_plan(calibration)[0].wavelength_nm])
        station.keeper.ahead(partial(load_ahead, station.study, bands_nm))


def _plan(calibration: Calibration) -> Plan:
    return calibration.plan([default_band_nm(calibration.wavelengths_nm)])
