"""Judging one frame before a sweep, so that none is spent on the wrong person or in bad light."""

from functools import partial

from palmlab.acquisition.preview import preview_frame
from palmlab.analysis.enrolled import matching_bands
from palmlab.analysis.kept_galleries import first_look
from palmlab.core.cube import Cube
from palmlab.core.labels import Label
from palmlab.core.monitor import Monitor
from palmlab.core.plan import Plan
from palmlab.recognition.roi.placement import Placement
from palmlab.rig.opening import Rig
from palmlab.station.cubes import cube_of, describe
from palmlab.station.preview import DEFAULT_BAND_NM
from palmlab.station.station import Station
from palmlab_calibration.calibration import Calibration


def look_before_sweep(
    station: Station, label: Label, plan: Plan, calibration: Calibration, monitor: Monitor
) -> tuple[str, Placement | None]:
    """Judge one frame of the hand, and store nothing. Return its fault, or "" and where the palm lies."""
    # The gallery has templates of these bands already.
    bands_nm = matching_bands([step.wavelength_nm for step in plan], station.study.registry.settings())
    one = calibration.plan([min(bands_nm, key=lambda nm: abs(nm - DEFAULT_BAND_NM))])

    def take(rig: Rig) -> Cube:
        frame = preview_frame(one[0], rig.devices, calibration.settling_s, monitor.cancel)
        return cube_of([frame], *describe(rig, one, calibration, label))

    monitor.report("Checking the hand", 0, 1)
    found = station.keeper.analyst().run(partial(first_look, station.study, station.run(take)))
    monitor.check()
    return found
