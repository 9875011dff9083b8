"""Any monochrome camera that Micro-Manager drives, through pymmcore-plus. Tested on its demo camera only."""

import logging
import os
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import PrivateAttr, model_validator

from palmlab.core.arrays import Array
from palmlab.core.clock import Clock
from palmlab.core.errors import DeviceDisconnected, DeviceError, InputError, SettingError
from palmlab.devices import Exposure
from palmlab_drivers.cameras.base import POLL_S, CameraDriver, CameraSettings
from palmlab_drivers.settings import FilePath, Host, setting

T = TypeVar("T")
_LABEL = "Camera"
_OPENING_S = 60.0
_USUAL_EXPOSURES_S = (1e-4, 10.0)  # For an adapter that states no limits.
_PRETEND_ADAPTERS = {"democamera", "fakecamera", "sequencetester", "simulatedcamera"}
_MAX_CONFIG_BYTES = 2**20


class MicroManagerSettings(CameraSettings):
    """Any camera of Micro-Manager's. Name either a configuration file, or an adapter and its device."""

    config_file: FilePath | None = setting(None, "A configuration with a default camera.")
    adapter: str = setting("", "The device adapter, such as DemoCamera.")
    device: str = setting("", "The adapter's camera, such as DCam.")
    adapter_folder: FilePath | None = setting(None, "Where Micro-Manager is installed.")
    properties: dict[str, str | int | float] = setting({}, "Properties to set, in this order.")
    _config_text: str = PrivateAttr("")

    @property
    def config_text(self) -> str:
        """The configuration file, as it was when the rig file was read."""
        return self._config_text

    @property
    def is_real(self) -> bool:
        """Micro-Manager has adapters that only pretend to be a camera."""
        labels = re.findall(r"^Property,Core,Camera,(.*)$", self._config_text, re.MULTILINE)
        libraries = dict(re.findall(r"^Device,([^,]*),([^,]*),", self._config_text, re.MULTILINE))
        adapters = [self.adapter, *(libraries.get(label.strip(), "") for label in labels)]
        return _PRETEND_ADAPTERS.isdisjoint(map(str.lower, adapters))

    def open(self, host: Host) -> "MicroManagerCamera":
        return MicroManagerCamera(host.clock, self)

    @model_validator(mode="after")
    def _read_config(self) -> Self:
        if bool(self.config_file) == bool(self.adapter and self.device):
            raise SettingError("No one camera is named.", "Give either config_file, or adapter and device.")
        if path := self.config_file:
            try:
                with path.open(encoding="utf-8-sig", errors="replace") as file:
                    self._config_text = file.read(_MAX_CONFIG_BYTES)
            except OSError as error:
                raise SettingError(f"Cannot read {path} ({error.strerror}).", "Check its name.") from None
        return self


class MicroManagerCamera(CameraDriver):
    """The core's calls block and have no timeout, so they run on a thread that can be given up on."""

    def __init__(self, clock: Clock, settings: MicroManagerSettings) -> None:
        super().__init__(clock, settings)
        self._worker = ThreadPoolExecutor(1, "palmlab-micromanager")
        self._closed = False
        self._core: Any = None
        self._snapped: Future[Any] = Future()
        self._image: Future[Array] = Future()
        try:
            self._call(lambda: self._open(settings), _OPENING_S)
        except BaseException:
            self.close()
            raise

    def wait_for_exposure(self, exposure: Exposure, cancel: threading.Event | None = None) -> None:
        """Micro-Manager does not say when an exposure began, but its snap returns once that is over."""
        self._await(lambda: self._result(self._snapped), exposure, cancel)

    def close(self) -> None:
        if not self._closed:
            with suppress(DeviceError):
                self._call(lambda: self._core and self._core.unloadAllDevices(), self._common.timeout_s)
            self._closed = True
            self._worker.shutdown(wait=False)

    def _open(self, settings: MicroManagerSettings) -> None:
        self._core = core = _new_core(settings.adapter_folder)
        if settings.config_file:
            core.loadSystemConfiguration(str(settings.config_file))
        else:
            core.loadDevice(_LABEL, settings.adapter, settings.device)
            core.initializeDevice(_LABEL)
            core.setCameraDevice(_LABEL)
        label = core.getCameraDevice()
        if not label:
            raise InputError(f"{settings.config_file} has no default camera.", "Choose one in Micro-Manager.")
        for name, value in settings.properties.items():
            core.setProperty(label, name, value)
        if core.getNumberOfComponents() != 1 or core.getBytesPerPixel() > 2:
            raise InputError(
                "The camera is not set to monochrome frames of 8 to 16 bits.", "Set its PixelType."
            )
        self._set_frame_shape(core.getImageHeight(), core.getImageWidth())
        self.full_scale_counts = 2 ** min(core.getImageBitDepth(), 8 * core.getBytesPerPixel()) - 1
        self.exposure_range_s = _exposure_range_s(core, label)
        adapter = core.getDeviceLibrary(label)
        self.identity = f"Micro-Manager {adapter} {core.getDeviceName(label)}"
        self.noiseless = adapter == "DemoCamera"  # It draws a test pattern.

    def _set_exposure(self, exposure_s: float) -> float:
        def set_and_read_ms() -> float:
            self._core.setExposure(exposure_s * 1e3)
            return float(self._core.getExposure())

        return round(self._call(set_and_read_ms, self._exposure_s + self._common.timeout_s) / 1e3, 9)

    def _trigger(self) -> None:
        # A cancelled snap must end first.
        self._call(lambda: None, self._exposure_s + self._common.timeout_s)
        snapped = self._snapped = self._submit(lambda: self._core.snapImage() or True)
        # After a failed snap, getImage would give the frame before.
        self._image = self._submit(lambda: snapped.result() and self._core.getImage())

    def _poll(self) -> Array | None:
        return self._result(self._image)

    def _submit(self, work: Callable[[], T]) -> Future[T]:
        if self._closed:
            raise DeviceDisconnected("The Micro-Manager camera is closed.", "Reconnect the rig.")
        return self._worker.submit(work)

    def _call(self, work: Callable[[], T], timeout_s: float) -> T:
        future = self._submit(work)
        if not wait([future], timeout_s).done:
            raise DeviceDisconnected(
                f"Micro-Manager did not answer within {timeout_s:g} s.",
                "Switch the camera off and on, then reconnect the rig.",
            )
        return _outcome(future)

    def _result(self, future: Future[T]) -> T | None:
        return _outcome(future) if wait([future], POLL_S).done else None


def _outcome(future: Future[T]) -> T:
    try:
        return future.result()
    except (RuntimeError, ValueError, OSError) as error:
        raise DeviceError(
            f"Micro-Manager reports: {str(error).strip()[:400]}",
            "Check that the camera works in Micro-Manager itself, and its settings in the rig file.",
        ) from error


def _new_core(adapter_folder: Path | None) -> Any:
    os.environ.setdefault("PYMM_SIGNALS_BACKEND", "psygnal")  # Not Qt's, which belong to the window's thread.
    root_level = logging.getLogger().level
    try:
        from pymmcore_plus import CMMCorePlus
    except ImportError as error:
        raise DeviceError(
            f"pymmcore-plus cannot be loaded ({error}).",
            "Install it with `pip install palmlab[micromanager]`.",
        ) from error
    finally:
        logging.getLogger().setLevel(root_level)  # Importing it turns on every library's debug messages.
    return CMMCorePlus(str(adapter_folder) if adapter_folder else None)


def _exposure_range_s(core: Any, label: str) -> tuple[float, float]:
    if not (core.hasProperty(label, "Exposure") and core.hasPropertyLimits(label, "Exposure")):
        return _USUAL_EXPOSURES_S
    shortest_s = core.getPropertyLowerLimit(label, "Exposure") / 1e3
    return shortest_s or _USUAL_EXPOSURES_S[0], core.getPropertyUpperLimit(label, "Exposure") / 1e3
