"""PCO's newer cameras, through its `pco` package. Untested on a real camera."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import numpy as np

from palmlab.core.arrays import Array
from palmlab.core.clock import Clock
from palmlab.core.errors import DeviceDisconnected, DeviceError
from palmlab_drivers.cameras import pco_codes
from palmlab_drivers.cameras.base import POLL_S, CameraDriver, CameraSettings
from palmlab_drivers.settings import Corners, Host, Pixels, setting

# A missing sensor reads 0x8000, which the package passes on as -3276.8 or -32768 °C.
_ABSOLUTE_ZERO_C = -273.15
_UNDO_TRUNCATION = 1 + 1e-9  # The package would cut 0.029 s down to 28999 us.


class PcoSettings(CameraSettings):
    """A newer PCO camera. `interface` is never blank: with none, the package probes the network too."""

    interface: str = setting("USB 3.0", "As PCO's package names it.", pattern=r"\S")
    serial: int | None = setting(None, "The serial number, to choose among cameras.", ge=0)
    roi: Corners | None = setting(None, "x0, y0, x1, y1: binned pixels from 1, ends included.")
    binning: tuple[Pixels, Pixels] = setting((1, 1), "Rows and columns.")

    @property
    def address(self) -> str:
        return f"pco {self.serial or 0}"

    def open(self, host: Host) -> "PcoCamera":
        return PcoCamera(host.clock, self)


class PcoCamera(CameraDriver):
    """Takes each frame in a recording of its own, on a software trigger."""

    def __init__(self, clock: Clock, settings: PcoSettings | None = None) -> None:
        settings = settings or PcoSettings()
        super().__init__(clock, settings)
        try:
            import pco
        except (ImportError, OSError) as error:
            raise DeviceError(
                f"PCO's package cannot be loaded ({error}).",
                "Install it with `pip install palmlab[pco]`; it needs Python 3.12 or older, on Windows or "
                "Linux.",
            ) from error
        self._armed = False
        with _pco_errors(f"be opened on {settings.interface}"):
            self._camera = pco.Camera(interface=settings.interface, serial=settings.serial)
        try:
            self._configure(settings)
        except BaseException:
            self.close()
            raise

    def prepare(self, exposure_s: float, cancel: threading.Event | None = None) -> None:
        super().prepare(exposure_s, cancel)
        self._arm()

    def temperatures_c(self) -> Mapping[str, float]:
        with _pco_errors("give its temperatures"):
            found = self._camera.sdk.get_temperature()
        names = {"sensor temperature": "camera_ccd", "camera temperature": "camera_electronics"}
        return {
            name: float(found[key])
            for key, name in names.items()
            if found.get(key, -np.inf) > _ABSOLUTE_ZERO_C
        }

    def close(self) -> None:
        with suppress(ValueError):
            self._camera.close()

    def _configure(self, settings: PcoSettings) -> None:
        with _pco_errors("take the rig file's ROI and binning"):
            limits = self._camera.description
            v_bin, h_bin = settings.binning
            self._camera.configuration = {
                "trigger": "software trigger",
                "binning": (h_bin, v_bin),
                "roi": settings.roi or (1, 1, limits["max width"] // h_bin, limits["max height"] // v_bin),
            }
            x0, y0, x1, y1 = self._camera.configuration["roi"]
        self._set_frame_shape(y1 - y0 + 1, x1 - x0 + 1)
        self.full_scale_counts = 2 ** limits["bit resolution"] - 1
        self.exposure_range_s = (limits["min exposure time"], limits["max exposure time"])
        self.identity = f"{self._camera.camera_name}, serial number {self._camera.camera_serial}"

    def _set_exposure(self, exposure_s: float) -> float:
        self._armed = False
        with _pco_errors("take the exposure"):
            self._camera.stop()
            self._camera.exposure_time = min(exposure_s * _UNDO_TRUNCATION, self.exposure_range_s[1])
            return round(float(self._camera.exposure_time), 9)

    def _arm(self) -> None:
        """A new recording for each frame, so that none can be left over from the last."""
        if not self._armed:
            with _pco_errors("start recording"):
                self._camera.stop()
                self._camera.record(1, mode="sequence non blocking")
            self._armed = True

    def _trigger(self) -> None:
        self._arm()
        self._armed = False
        with _pco_errors("be triggered"):
            answer = self._camera.sdk.force_trigger()
        if answer.get("triggered") != "successful":
            raise DeviceError("The camera was busy and refused the trigger.", "Retry.")

    def _poll(self) -> Array | None:
        with _pco_errors("deliver the frame"):
            try:
                self._camera.wait_for_first_image(timeout=POLL_S)
            except TimeoutError:
                self._check_transfer()
                return None
            self._check_transfer()
            return np.array(self._camera.image()[0])

    def _check_transfer(self) -> None:
        """The package's wait counts frames, and never looks at the recorder's error."""
        code = self._camera.rec.get_status().get("dwLastError", 0)
        if code and not pco_codes.is_warning(code):
            raise _failure("transfer the frame", f"error 0x{code:08X}", code)


@contextmanager
def _pco_errors(action: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:  # The package's CameraException is one.
        raise _failure(action, str(error), getattr(error, "error_code", None) or 0) from error


def _failure(action: str, said: str, code: int) -> DeviceError:
    return (DeviceDisconnected if pco_codes.plain(code) in pco_codes.GONE else DeviceError)(
        f"The PCO camera could not {action} ({said}).",
        "Check its power and cable, close other camera programs, and check its settings in the rig file.",
    )
