"""A simulated camera, which looks at palmlab's simulated scene."""

from palmlab.core.errors import DeviceDisconnected
from palmlab_drivers.cameras.base import CameraDriver, CameraSettings
from palmlab_drivers.settings import Pixels, setting
from palmlab_simulators.sensor import Sensor


class LabCameraSettings(CameraSettings):
    simulated: bool = setting(True, "There is no real one.")
    side_px: Pixels = setting(320, "The rows and columns of the sensor.")

    def open(self, host):
        if not self.simulated:
            raise DeviceDisconnected("There is no real lab camera.", "Set simulated = true.")
        return LabCamera(host.clock, self, host.simulators.light_path)


class LabCamera(CameraDriver):
    identity = "Lab camera"
    full_scale_counts = 4095
    exposure_range_s = (0.0001, 1.0)

    def __init__(self, clock, settings, light_path):
        super().__init__(clock, settings)
        self.light_path, self.sensor = light_path, Sensor((settings.side_px, settings.side_px))
        self._set_frame_shape(*self.sensor.shape)

    def _set_exposure(self, exposure_s):
        self.exposure_s = round(exposure_s, 4)
        return self.exposure_s

    def _trigger(self):
        if self.sensor is None:
            raise DeviceDisconnected("The lab camera is closed.", "Reconnect the rig.")
        self.started_s = self._clock.now_s()

    def _poll(self):
        return self.sensor.expose(self.light_path.light_during(self.started_s, self.exposure_s))

    def close(self):
        self.sensor = None
