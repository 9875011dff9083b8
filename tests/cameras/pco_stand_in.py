"""The part of PCO's `pco` package that the driver uses. The real one probes the network when it opens."""

from types import SimpleNamespace

from palmlab_simulators.sensor import Sensor


class CameraException(ValueError):
    def __init__(self, code):
        super().__init__(f"error 0x{code:08X}")
        self.error_code = code


class StandIn:
    camera_name, camera_serial = "pco.stand-in", 7
    readout_s = 0.075

    def __init__(self, light, shape):
        self.light, self.sensor = light, Sensor(shape)
        self.description = {
            "min exposure time": 1e-5,
            "max exposure time": 5.0,
            "max width": shape[1],
            "max height": shape[0],
            "bit resolution": 12,
        }
        self.sdk = SimpleNamespace(force_trigger=self._force_trigger, get_temperature=self._get_temperature)
        self.busy = self.silent = self.is_recording = self.is_open = False
        self.error_code = self.transfer_error = 0
        self.rec = SimpleNamespace(get_status=lambda: {"dwLastError": self.transfer_error})
        self._configuration = {"trigger": "auto sequence"}
        self._exposure_s, self._started_s = 0.01, None

    def Camera(self, interface=None, serial=None):
        assert interface, "with no interface, the package would probe the network"
        self._check()
        self.is_open = True
        return self

    @property
    def configuration(self):
        return dict(self._configuration)

    @configuration.setter
    def configuration(self, values):
        if unknown := set(values) - {"exposure time", "roi", "binning", "trigger"}:
            raise KeyError(unknown)
        if self.is_recording or values["roi"][2] * values["binning"][0] > self.description["max width"]:
            raise ValueError
        self._configuration |= values

    @property
    def exposure_time(self):
        return self._exposure_s

    @exposure_time.setter
    def exposure_time(self, seconds):
        self._check()
        self._exposure_s = int(seconds * 1e6) * 1e-6

    def record(self, number_of_images=1, mode="sequence"):
        assert (number_of_images, mode) == (1, "sequence non blocking"), "the default blocks with no timeout"
        assert self._configuration["trigger"] == "software trigger"
        self._check(opened=True)
        self.is_recording, self._started_s = True, None

    def wait_for_first_image(self, delay=True, timeout=None):
        self._check()
        clock = self.light.clock
        ready_s, deadline_s = self._started_s + self._exposure_s + self.readout_s, clock.now_s() + timeout
        clock.wait_until(deadline_s if self.silent else min(ready_s, deadline_s))
        if self.silent or self.transfer_error or ready_s > deadline_s:
            raise TimeoutError

    def image(self):
        x0, y0, x1, y1 = self._configuration["roi"]
        light = self.light.light_during(self._started_s, self._exposure_s)
        counts = self.sensor.expose(light, binning=self._configuration["binning"][::-1])
        return counts[y0 - 1 : y1, x0 - 1 : x1], {}

    def stop(self):
        self.is_recording = False

    def close(self):
        self.is_open = False

    def _force_trigger(self):
        self._check()
        if self.busy or not self.is_recording or self._started_s is not None:
            return {"triggered": "unsuccessful"}
        self._started_s = self.light.clock.now_s()
        return {"triggered": "successful"}

    def _get_temperature(self):
        # sdk.py compares a signed short with 0x8000, so it never drops a missing sensor.
        return {"sensor temperature": -3276.8, "camera temperature": 31.0, "power temperature": -32768.0}

    def _check(self, opened=False):
        if self.error_code or (opened and not self.is_open):
            raise CameraException(self.error_code or 0xA00A3002)
