"""The [camera] table of a rig file."""

from dataclasses import fields
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from palmlab.core.plan import PAPER_FRAME_SHAPE
from palmlab.rig.settings import AnyCase, FilePath, Pixels, Seconds, Section, Timeout
from palmlab_drivers.cameras.base import CameraSettings
from palmlab_drivers.cameras.sensicam import SensicamSettings

_SETTINGS: dict[str, type[CameraSettings]] = {"sensicam": SensicamSettings}
_OPENING_KEYS = {"sensicam": {"driver", "simulated", "dll"}}
Index = Annotated[int, Field(ge=0, le=10_000)]


class CameraConfig(Section):
    """A setting that is None is left to the driver."""

    driver: Annotated[Literal["sensicam"], AnyCase]
    simulated: bool = False
    crop: tuple[Pixels, Pixels] = PAPER_FRAME_SHAPE
    crop_origin: tuple[Index, Index] | None = None
    readout_s: Seconds = CameraSettings.readout_s
    timeout_s: Timeout | None = None
    discard_frames: Annotated[int, Field(ge=0, le=10)] | None = None
    binning: tuple[Pixels, Pixels] | None = None

    dll: FilePath | None = None
    board: Index | None = None
    roi_blocks: tuple[Pixels, Pixels, Pixels, Pixels] | None = None
    extended_gain: bool | None = None
    em_gain: Annotated[int, Field(ge=1, le=9)] | None = None
    fast: bool | None = None
    high_aligned: bool | None = None

    @property
    def is_real(self) -> bool:
        return not self.simulated

    @property
    def address(self) -> str:
        return f"{self.driver} {self.board or 0}"

    def settings(self) -> Any:
        """The driver's own kind of `CameraSettings`."""
        return _SETTINGS[self.driver](
            **self.model_dump(
                exclude=_OPENING_KEYS[self.driver], exclude_none=True, include=self._driver_keys()
            )
        )

    def _driver_keys(self) -> set[str]:
        return {field.name for field in fields(_SETTINGS[self.driver])}

    @model_validator(mode="after")
    def _fits_driver(self) -> Self:
        if unused := self.model_fields_set - self._driver_keys() - _OPENING_KEYS[self.driver]:
            raise ValueError(f"The {self.driver} driver has no {' or '.join(sorted(unused))}. Remove that.")
        return self
