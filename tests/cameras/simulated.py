"""Small simulated rigs for the tests of cameras, sweeps and calibration."""

from dataclasses import dataclass

from palmlab.core.clock import FastClock
from palmlab.devices import Devices
from palmlab.rig.config import RigConfig
from palmlab.rig.opening import open_rig
from palmlab_drivers.cameras.sensicam import Sensicam, SensicamSettings
from palmlab_simulators.light_path import LightPath
from palmlab_simulators.scene import Target
from palmlab_simulators.sensicam_sdk import SensicamSdk
from palmlab_simulators.sensor import Sensor

SHAPE = (70, 76)  # Like the real sensor, no whole number of blocks.


def lit_path(clock=None, **options):
    light = LightPath(clock or FastClock(), **options)
    light.show(Target(0.5))
    return light


def sensicam(quirks=None, shape=SHAPE, clock=None, **settings):
    light = lit_path(clock)
    sdk = SensicamSdk(light, Sensor(shape), quirks=quirks)
    return Sensicam(sdk, light.clock, SensicamSettings(**settings)), sdk


def snap(camera, exposure_s=0.01):
    camera.start_exposure(exposure_s)
    return camera.read_frame()


@dataclass
class Bench:
    devices: Devices
    light: LightPath
    sdk: SensicamSdk
    rig: object


def bench(clock=None, tunable=None, camera=None, **simulator):
    """The shipped drivers over their simulators, looking at a white target."""
    config = RigConfig.model_validate(
        {
            "filter": {"driver": "d30x0", "port": "simulated", "settling_s": 0.1, **(tunable or {})},
            "camera": {"driver": "sensicam", "simulated": True, **(camera or {})},
            "simulator": {"sensor_shape": SHAPE, **simulator},
        }
    )
    rig = open_rig(config, clock=clock or FastClock())
    rig.light_path.show(Target(0.99))
    return Bench(rig.devices, rig.light_path, rig.simulators.camera_sdk, rig)
