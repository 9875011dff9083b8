"""A rig file: which devices a lab has, and how to reach them. docs/rig.md describes every setting."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, ValidationError, model_validator

from palmlab.core.errors import InputError
from palmlab.core.limits import MAX_BANDS
from palmlab.core.plan import PAPER_BANDS_NM, PAPER_FRAME_SHAPE
from palmlab.rig.camera_config import CameraConfig
from palmlab.rig.config_errors import explain
from palmlab.rig.settings import PATH_KEYS, Number, Section, Wavelength
from palmlab.rig.simulator_config import SimulatorConfig
from palmlab.rig.typed_toml import TypedToml, read_toml
from palmlab.rig.wired_config import IN_PROCESS, FilterConfig, LampConfig
from palmlab_drivers.cameras.sen_cam import BLOCK_PX

RIG_VERSION = 1
# Everything else about a device is taken to change its frames.
_WIRE_KEYS = {"port", "baud", "framing", "visa_library", "timeout_s", "command_gap_s"}
_KEEP_A_CALIBRATION: dict[str, Any] = {
    "sweep": True,
    "filter": _WIRE_KEYS | {"voltage_table", "reads_temperature"},
    "camera": {"timeout_s", "dll", "config_file", "adapter_folder"},
    "lamp": _WIRE_KEYS | {"limit_s", "rest_s", "warm_up_s"},
    "calibration": {"max_age_h"},
    "simulator": {"filter_faults", "lamp_faults", "camera_faults"},
}


class SweepConfig(Section):
    first_nm: Wavelength = PAPER_BANDS_NM[0]
    last_nm: Wavelength = PAPER_BANDS_NM[-1]
    step_nm: Annotated[Number, Field(ge=0.001)] = PAPER_BANDS_NM[1] - PAPER_BANDS_NM[0]
    bands_nm: Annotated[tuple[Wavelength, ...], Field(max_length=MAX_BANDS)] = ()

    @property
    def steps(self) -> int:
        return int((self.last_nm - self.first_nm) / self.step_nm + 1e-6)

    @model_validator(mode="after")
    def _gives_bands(self) -> Self:
        if "bands_nm" in self.model_fields_set:
            if len(self.model_fields_set) > 1:
                raise ValueError("Give either bands_nm, or first_nm, last_nm and step_nm.")
            if not self.bands_nm or len(set(self.bands_nm)) < len(self.bands_nm):
                raise ValueError("bands_nm is empty or repeats a band. List each band once.")
        if self.last_nm < self.first_nm or self.steps >= MAX_BANDS:
            raise ValueError(f"first_nm, last_nm and step_nm must give 1 to {MAX_BANDS} bands. Correct them.")
        return self


class CalibrationConfig(Section):
    max_age_h: Annotated[Number, Field(gt=0, le=100_000)] = 8.0
    white_reflectance: Annotated[Number, Field(ge=0.1, le=1)] = 0.99
    frames: Annotated[int, Field(ge=2, le=256)] = 8
    longest_exposure_s: Annotated[Number, Field(gt=0, le=60)] = 0.25


class RigConfig(Section):
    version: Annotated[int, Field(ge=1, le=RIG_VERSION)] = RIG_VERSION
    filter: FilterConfig
    camera: CameraConfig
    lamp: LampConfig = LampConfig()
    sweep: SweepConfig = SweepConfig()
    calibration: CalibrationConfig = CalibrationConfig()
    simulator: SimulatorConfig = SimulatorConfig()

    @property
    def simulated(self) -> bool:
        """Whether any device is not real."""
        return self.filter.simulated or self.lamp.simulated or not self.camera.is_real

    @property
    def in_process(self) -> bool:
        """Whether every device is simulated with no pty or socket, so that time can be simulated too."""
        return self.camera.simulated and {self.filter.port, self.lamp.port} <= {IN_PROCESS, ""}

    @property
    def bands_nm(self) -> tuple[float, ...]:
        sweep = self.sweep
        stepped = (round(sweep.first_nm + index * sweep.step_nm, 6) for index in range(sweep.steps + 1))
        return tuple(sorted(sweep.bands_nm or stepped))

    @property
    def frame_shape(self) -> tuple[int, int]:
        """The rows and columns to expect. Only the opened camera knows for certain."""
        camera = self.camera
        sensor = self.simulator.sensor_shape if camera.simulated else PAPER_FRAME_SHAPE
        if camera.driver != "sensicam":
            return camera.crop
        if camera.roi_blocks:
            spans = camera.roi_blocks[2:], camera.roi_blocks[:2]
            height, width = (
                min(size, last * BLOCK_PX) - (first - 1) * BLOCK_PX
                for size, (first, last) in zip(sensor, spans, strict=True)
            )
            sensor = height, width
        axes = zip(sensor, camera.binning or (1, 1), camera.crop_origin or (0, 0), camera.crop, strict=True)
        rows, columns = (max(min(size // binned - origin, most), 1) for size, binned, origin, most in axes)
        return rows, columns

    @property
    def fingerprint(self) -> str:
        """Changes with every setting that makes a calibration stale."""
        settings = self.model_dump(mode="json", exclude=_KEEP_A_CALIBRATION)
        if not self.simulated:
            del settings["simulator"]
        table = self.filter.table
        settings["voltages"] = table and vars(table)
        settings["micromanager"] = self.camera.config_text
        settings["simulated"] = [self.filter.simulated, self.lamp.simulated]
        return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]


def load_rig_file(path: Path) -> RigConfig:
    """Raises one `InputError` with a line for each mistake."""
    return parse_rig(read_rig_text(path), path)


def read_rig_text(path: Path) -> TypedToml:
    return read_toml(path, path_keys=(*PATH_KEYS, "port", "visa_library"), verbatim_table="properties")


def parse_rig(toml: TypedToml, path: Path) -> RigConfig:
    version = toml.values.get("version")
    if isinstance(version, int) and version > RIG_VERSION:
        raise InputError(
            f"{path} is a version {version} rig file, and this palmlab reads up to {RIG_VERSION}. "
            "Upgrade palmlab."
        )
    try:
        return RigConfig.model_validate(toml.values, context={"folder": path.parent})
    except ValidationError as error:
        raise InputError(explain(error, RigConfig, path, toml.lines)) from None
