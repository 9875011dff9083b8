"""A rig whose camera sees a stored cube."""

import numpy as np

from palmlab.core.clock import Clock, RealClock
from palmlab.core.cube import Cube
from palmlab.core.plan import Plan, Step
from palmlab.rig.config import RigConfig
from palmlab.rig.connecting import Connector
from palmlab.rig.filter_settings import D30x0Settings
from palmlab.rig.opening import Rig
from palmlab.rig.simulation import simulate
from palmlab_drivers.cameras.sensicam import SensicamSettings
from palmlab_drivers.settings import IN_PROCESS
from palmlab_simulators.replay import ReplaySensor

_UNKNOWN_EXPOSURE_S = 0.01


def open_replay_rig(cube: Cube, clock: Clock | None = None) -> tuple[Rig, Plan]:
    """Sweeping the plan gives the cube's counts exactly, in its own order. Close the rig afterwards."""
    clock = clock or RealClock()
    sensor = ReplaySensor(cube)
    wavelengths_nm = tuple(map(float, cube.wavelengths_nm))
    camera = SensicamSettings(driver="sensicam", simulated=True).model_copy(update={"crop": sensor.shape})
    config = RigConfig(filter=D30x0Settings(driver="d30x0", port=IN_PROCESS), camera=camera)
    rig = Rig(Connector(config, clock, simulate(config, clock, sensor, wavelengths_nm), noiseless=True))
    rig.reconnect()
    known_s = np.full(len(wavelengths_nm), np.nan) if cube.exposures_s is None else cube.exposures_s
    exposures_s = np.nan_to_num(known_s, nan=_UNKNOWN_EXPOSURE_S).clip(*rig.devices.camera.exposure_range_s)
    return rig, tuple(map(Step, wavelengths_nm, exposures_s.tolist()))
