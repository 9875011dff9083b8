"""A rig file: which devices a lab has, and how to reach them. docs/rig.md describes every setting."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, ValidationError, model_validator

from palmlab.core.errors import InputError, SettingError
from palmlab.core.limits import MAX_BANDS
from palmlab.core.plan import PAPER_BANDS_NM, PAPER_FRAME_SHAPE
from palmlab.rig.config_errors import explain
from palmlab.rig.registry import CAMERAS, FILTERS
from palmlab.rig.simulator_config import SimulatorConfig
from palmlab.rig.typed_toml import TypedToml, read_toml
from palmlab_drivers.cameras.base import CameraSettings
from palmlab_drivers.filters.profiles import Profile
from palmlab_drivers.filters.voltage_table import VoltageTable
from palmlab_drivers.lamps.scpi import ScpiCommands, ScpiLamp
from palmlab_drivers.settings import (
    IN_PROCESS,
    AnyCase,
    FilterSettings,
    Host,
    Number,
    Section,
    Wavelength,
    WiredSettings,
    setting,
)

RIG_VERSION = 1
# Everything else about a device is taken to change its frames.
_WIRE_KEYS = {"port", "baud", "framing", "visa_library", "usb_dll", "timeout_s", "command_gap_s"}
_KEEP_A_CALIBRATION: dict[str, Any] = {
    "sweep": True,
    "filter": _WIRE_KEYS | {"voltage_table", "reads_temperature"},
    "camera": {"timeout_s", "dll", "config_file", "adapter_folder"},
    "lamp": _WIRE_KEYS | {"limit_s", "rest_s", "warm_up_s"},
    "calibration": {"max_age_h"},
    "simulator": {
        **dict.fromkeys(("filter_faults", "lamp_faults", "camera_faults", "slow_steps"), True),
        **dict.fromkeys(("wavelength_error_nm", "stuck_from_nm", "light_after_calibration"), True),
        "d30x0": {"external_input"},
        "scpi": {"needs_remote"},
        "sensicam": {"layer_bits", "warning_code", "table_layout", "mode_0", "mode_4"},
    },
}
_FLAWS = {"fixed_pattern", "dust_specks", "fringes"}  # Stored fingerprints lack them unless they were set.
# Stored calibrations hold fingerprints of one table for all drivers, with these values where none was set.
_UNSET_FILTER = {"interpolate": False, "range_nm": None, "profile": asdict(Profile())}
_UNSET_CAMERA = {"crop_origin", "discard_frames", "binning", "board", "roi_blocks", "extended_gain"}
_UNSET_CAMERA |= {"em_gain", "fast", "high_aligned", "interface", "serial", "roi"}
_UNSET_CAMERA |= {"adapter", "device", "properties"}


class LampConfig(WiredSettings):
    """The [lamp] table."""

    driver: Annotated[Literal["operator", "scpi"], AnyCase] = "operator"
    port: str = setting("", "The supply's serial port, or its VISA serial or socket resource.")
    # Room for one full sweep and its aiming. It is the lab's to set, and no claim of safety.
    limit_s: Annotated[Number, Field(gt=0, le=3600)] = setting(
        30.0, "The longest that a hand stays under the lamps. Take it from your own risk assessment."
    )
    rest_s: Annotated[Number, Field(ge=0, le=3600)] = setting(
        60.0, "How long the lamps stay off after they were cut at the limit."
    )
    warm_up_s: Annotated[Number, Field(ge=0, le=3600)] | None = setting(
        None, "From switching on to a capture: 60 if left blank."
    )
    commands: ScpiCommands = ScpiCommands()

    @property
    def controlled(self) -> bool:
        """Whether palmlab switches the lamps."""
        return self.driver == "scpi"

    @property
    def wait_after_switching_on_s(self) -> float:
        """`warm_up_s`, or else a cautious guess for real lamps."""
        if self.warm_up_s is not None:
            return self.warm_up_s
        return 0.0 if self.simulated else 60.0

    def open(self, host: Host) -> ScpiLamp:
        """Open the supply, and switch the lamps off."""
        return ScpiLamp(host.open_wire(), self.commands)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.controlled and not self.port:
            raise SettingError("The port is blank.", "Name the supply's serial port or VISA resource.")
        if not self.controlled and (unused := self.model_fields_set - {"driver", "limit_s"}):
            raise SettingError(f"{min(unused)} is for a supply.", 'Set driver = "scpi", or remove it.')
        return self


class SweepConfig(Section):
    """The [sweep] table."""

    first_nm: Wavelength = setting(PAPER_BANDS_NM[0], "The shortest wavelength.")
    last_nm: Wavelength = setting(PAPER_BANDS_NM[-1], "The longest.")
    step_nm: Annotated[Number, Field(ge=0.001)] = setting(
        PAPER_BANDS_NM[1] - PAPER_BANDS_NM[0], "From one band to the next."
    )
    bands_nm: Annotated[tuple[Wavelength, ...], Field(max_length=MAX_BANDS)] = setting(
        (), "A list, in place of those three."
    )

    @property
    def steps(self) -> int:
        """How many steps lead from the first band to the last."""
        return int((self.last_nm - self.first_nm) / self.step_nm + 1e-6)

    @model_validator(mode="after")
    def _gives_bands(self) -> Self:
        if "bands_nm" in self.model_fields_set:
            if len(self.model_fields_set) > 1:
                raise SettingError(
                    "The bands are given twice.", "Give either bands_nm, or first_nm, last_nm and step_nm."
                )
            if not self.bands_nm or len(set(self.bands_nm)) < len(self.bands_nm):
                raise SettingError("bands_nm is empty or repeats a band.", "List each band once.")
        if self.last_nm < self.first_nm or self.steps >= MAX_BANDS:
            raise SettingError(
                f"first_nm, last_nm and step_nm must give 1 to {MAX_BANDS} bands.", "Correct them."
            )
        return self


class CalibrationConfig(Section):
    """The [calibration] table."""

    max_age_h: Annotated[Number, Field(gt=0, le=100_000)] = setting(8.0, "When a calibration expires.")
    white_reflectance: Annotated[Number, Field(ge=0.1, le=1)] = setting(
        0.99, "From the white target's certificate."
    )
    frames: Annotated[int, Field(ge=2, le=256)] = setting(8, "How many are averaged for each reference.")
    longest_exposure_s: Annotated[Number, Field(gt=0, le=60)] = setting(0.25, "For the dimmest bands.")


class RigConfig(Section):
    """A whole rig file. `filter` and `camera` are of the models that their drivers bring."""

    version: Annotated[int, Field(ge=1, le=RIG_VERSION)] = RIG_VERSION
    filter: Annotated[SerializeAsAny[FilterSettings], BeforeValidator(FILTERS.validate)]
    camera: Annotated[SerializeAsAny[CameraSettings], BeforeValidator(CAMERAS.validate)]
    lamp: LampConfig = LampConfig()
    sweep: SweepConfig = SweepConfig()
    calibration: CalibrationConfig = CalibrationConfig()
    simulator: SimulatorConfig = SimulatorConfig()

    @property
    def simulated(self) -> bool:
        """Whether any device is not real."""
        return not (self.filter.is_real and self.lamp.is_real and self.camera.is_real)

    @property
    def in_process(self) -> bool:
        """Whether every device is simulated with no pty or socket, so that time can be simulated too."""
        ports = {getattr(device, "port", "") for device in (self.filter, self.camera, self.lamp)}
        return self.camera.simulated and self.filter.simulated and ports <= {IN_PROCESS, ""}

    @property
    def bands_nm(self) -> tuple[float, ...]:
        """The default sweep, ascending."""
        sweep = self.sweep
        stepped = (round(sweep.first_nm + index * sweep.step_nm, 6) for index in range(sweep.steps + 1))
        return tuple(sorted(sweep.bands_nm or stepped))

    @property
    def frame_shape(self) -> tuple[int, int]:
        """The rows and columns to expect. Only the opened camera knows for certain."""
        sensor_shape = self.simulator.sensor_shape if self.camera.simulated else PAPER_FRAME_SHAPE
        return self.camera.frame_shape(sensor_shape)

    @property
    def fingerprint(self) -> str:
        """Changes with every setting that makes a calibration stale."""
        settings = self.model_dump(mode="json", exclude=_KEEP_A_CALIBRATION)
        for name in _FLAWS - self.simulator.model_fields_set:
            del settings["simulator"][name]
        if not self.simulated:
            del settings["simulator"]
        settings["filter"] = _UNSET_FILTER | settings["filter"]
        settings["camera"] |= dict.fromkeys(_UNSET_CAMERA - self.camera.model_fields_set)
        if settings["camera"].get("run_mode", 0) is None:
            del settings["camera"]["run_mode"]
        settings["camera"]["simulated"] = self.camera.simulated
        table = getattr(self.filter, "table", None)
        settings["voltages"] = vars(table) if isinstance(table, VoltageTable) else None
        settings["micromanager"] = getattr(self.camera, "config_text", "")
        settings["simulated"] = [self.filter.simulated, self.lamp.simulated]
        return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]


def load_rig_file(path: Path) -> RigConfig:
    """Read and check a rig file. Raise one `InputError`, with a line for each mistake."""
    return parse_rig(read_toml(path), path)


def parse_rig(toml: TypedToml, path: Path) -> RigConfig:
    """Check what `read_toml` read from `path`. Raise as `load_rig_file` does."""
    version = toml.values.get("version")
    if isinstance(version, int) and version > RIG_VERSION:
        raise InputError(
            f"{path} is a version {version} rig file, and this palmlab reads up to {RIG_VERSION}.",
            "Upgrade palmlab.",
        )
    try:
        return RigConfig.model_validate(toml.values, context={"folder": path.parent})
    except ValidationError as error:
        raise explain(error, RigConfig, path, toml) from None
