"""The [camera] table of a rig file."""

import re
from dataclasses import fields
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from palmlab.core.plan import PAPER_FRAME_SHAPE
from palmlab.rig.settings import AnyCase, FilePath, Pixels, Seconds, Section, Timeout
from palmlab_drivers.cameras.base import CameraSettings
from palmlab_drivers.cameras.micromanager import MicroManagerSettings
from palmlab_drivers.cameras.pco_camera import PcoSettings
from palmlab_drivers.cameras.sensicam import SensicamSettings

_SETTINGS: dict[str, type[CameraSettings]] = {
    "sensicam": SensicamSettings,
    "pco": PcoSettings,
    "micromanager": MicroManagerSettings,
}
_PRETEND_ADAPTERS = {"democamera", "fakecamera", "sequencetester", "simulatedcamera"}
_MAX_CONFIG_BYTES = 2**20
Index = Annotated[int, Field(ge=0, le=10_000)]
Corners = tuple[Pixels, Pixels, Pixels, Pixels]


class CameraConfig(Section):
    """A setting that is None is left to the driver."""

    driver: Annotated[Literal["sensicam", "pco", "micromanager"], AnyCase]
    crop: tuple[Pixels, Pixels] = PAPER_FRAME_SHAPE
    crop_origin: tuple[Index, Index] | None = None
    readout_s: Seconds = CameraSettings.readout_s
    timeout_s: Timeout | None = None
    discard_frames: Annotated[int, Field(ge=0, le=10)] | None = None
    binning: tuple[Pixels, Pixels] | None = None

    simulated: bool = False  # The Sensicam driver, over a simulator of its SDK.
    dll: FilePath | None = None
    board: Index | None = None
    roi_blocks: Corners | None = None
    extended_gain: bool | None = None
    em_gain: Annotated[int, Field(ge=1, le=9)] | None = None
    fast: bool | None = None
    high_aligned: bool | None = None

    interface: Annotated[str, Field(pattern=r"\S")] | None = None
    serial: Annotated[int, Field(ge=0)] | None = None
    roi: Corners | None = None

    config_file: FilePath | None = None
    adapter: str | None = None
    device: str | None = None
    adapter_folder: FilePath | None = None
    properties: dict[str, str | int | float] | None = None
    _config_text: str = PrivateAttr("")

    @property
    def config_text(self) -> str:
        """Micro-Manager's configuration file, as it was when the rig file was read."""
        return self._config_text

    @property
    def is_real(self) -> bool:
        """Micro-Manager has adapters that only pretend to be a camera."""
        labels = re.findall(r"^Property,Core,Camera,(.*)$", self._config_text, re.MULTILINE)
        libraries = dict(re.findall(r"^Device,([^,]*),([^,]*),", self._config_text, re.MULTILINE))
        adapters = [self.adapter or "", *(libraries.get(label.strip(), "") for label in labels)]
        return not self.simulated and _PRETEND_ADAPTERS.isdisjoint(map(str.lower, adapters))

    @property
    def address(self) -> str:
        return f"{self.driver} {self.board or self.serial or 0}"

    def settings(self) -> Any:
        """The driver's own kind of `CameraSettings`."""
        return _SETTINGS[self.driver](**self.model_dump(include=self._driver_keys(), exclude_none=True))

    def _driver_keys(self) -> set[str]:
        return {field.name for field in fields(_SETTINGS[self.driver])}

    @model_validator(mode="after")
    def _fits_driver(self) -> Self:
        allowed = (
            self._driver_keys() | {"driver"} | ({"simulated", "dll"} if self.driver == "sensicam" else set())
        )
        if unused := self.model_fields_set - allowed:
            raise ValueError(f"The {self.driver} driver has no {' or '.join(sorted(unused))}. Remove that.")
        if self.driver == "micromanager" and bool(self.config_file) == bool(self.adapter and self.device):
            raise ValueError("The camera is not named once. Give either config_file, or adapter and device.")
        if self.config_file:
            try:
                with self.config_file.open(encoding="utf-8-sig", errors="replace") as file:
                    self._config_text = file.read(_MAX_CONFIG_BYTES)
            except OSError as error:
                raise ValueError(
                    f"Cannot read {self.config_file} ({error.strerror}). Check its name."
                ) from None
        return self
