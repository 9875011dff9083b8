"""What a driver's settings model is built from. docs/plugins.md shows how to write one."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from palmlab.core.clock import Clock
from palmlab.core.errors import InputError, SettingError
from palmlab.devices import TunableFilter
from palmlab_drivers.transports.ports import SerialFormat, is_socket, is_visa
from palmlab_drivers.transports.usbdrvd import PREFIX, usb_address
from palmlab_drivers.transports.wire import Wire

IN_PROCESS = "simulated"
SIMULATED_PORTS = (IN_PROCESS, "simulated-pty", "simulated-visa-pty", "simulated-socket")


class Section(BaseModel):
    """A table of a rig file: immutable, and with no unknown key."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, str_max_length=1000, defer_build=True
    )


def setting(default: Any, description: str, **limits: Any) -> Any:
    """Return a pydantic field with a description, for forms to show. A default of `...` makes it required."""
    return Field(default, description=description, **limits)


def described(default: Any, description: str) -> Any:
    """As `setting`, for the field of a dataclass."""
    return field(default=default, metadata={"description": description})


def _beside_rig_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return (folder / str(path).replace("\\", "/")).absolute()


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise SettingError("It is not a number.", "Write a number, not true or false.")
    return value


def _no_simulator(simulated: bool) -> bool:
    if simulated:
        raise SettingError("This driver cannot be simulated that way.", "Remove that.")
    return simulated


_NoSimulator = AfterValidator(_no_simulator)
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
FilePath = Annotated[Path, AfterValidator(_beside_rig_file)]
Number = Annotated[float, BeforeValidator(_not_a_flag)]
Seconds = Annotated[Number, Field(ge=0, le=60)]
Timeout = Annotated[Number, Field(gt=0, le=120)]
Wavelength = Annotated[Number, Field(ge=100, le=3000)]
Pixels = Annotated[int, Field(ge=1, le=10_000)]
Index = Annotated[int, Field(ge=0, le=10_000)]
Corners = tuple[Pixels, Pixels, Pixels, Pixels]
Baud = Annotated[int, Field(ge=50, le=12_000_000, description="The serial port's speed.")]
Framing = Literal["8n1", "8n2", "8e1", "8o1", "7n1", "7n2", "7e1", "7e2", "7o1", "7o2"]


@dataclass(frozen=True)
class Host:
    """What palmlab lends a driver as it opens. A driver tells the time and waits by `clock` alone."""

    clock: Clock
    open_wire: Callable[[], Wire]  # For `WiredSettings`. palmlab closes it.
    simulators: Any  # `palmlab.rig.simulation.Simulators` for a simulated device, else None.


class DriverSettings(Section):
    """A device's table. A driver that can be simulated declares `simulated` again, as a plain field."""

    driver: str = setting("", "The name under which the driver is registered.")
    simulated: Annotated[bool, SkipJsonSchema(), _NoSimulator] = Field(default=False, exclude=True)

    @property
    def is_real(self) -> bool:
        """Whether this is hardware, which is locked against a second palmlab. All else is labelled."""
        return not self.simulated

    @property
    def address(self) -> str:
        """What tells this device from others on the computer, for its lock."""
        return f"{self.driver} 0"


class WiredSettings(DriverSettings):
    """A device on a serial port or a socket. A simulated port makes it `simulated`."""

    port: str = setting(..., "A serial port such as COM3, a VISA resource, or usbdrvd:PRODUCT_ID.")
    baud: Baud = SerialFormat.baud
    framing: Annotated[Framing, AnyCase] = setting("8n1", "Data bits, parity and stop bits.")
    visa_library: str = setting("@py", "@ivi uses an installed VISA.")
    usb_dll: FilePath | None = setting(None, "usbdrvd.dll, if it is not in Windows' folders or PATH.")
    timeout_s: Timeout = setting(1.0, "How long to wait for a reply.")
    command_gap_s: Seconds = setting(0.0, "A pause after each command.")

    @property
    def serial_format(self) -> SerialFormat:
        """`baud` and `framing`, as a port takes them."""
        return SerialFormat(self.baud, int(self.framing[0]), self.framing[1].upper(), int(self.framing[2]))

    @field_validator("port")
    @classmethod
    def _usable_port(cls, port: str) -> str:
        if not (port := port.strip()):
            raise SettingError("The port is blank.", "Name one, such as COM3 or /dev/ttyUSB0.")
        if port.lower() in SIMULATED_PORTS:
            return port.lower()
        if port.lower().startswith("sim"):
            raise SettingError(f"{port} is not a port.", f"Did you mean one of {', '.join(SIMULATED_PORTS)}?")
        if port.lower().startswith("usb") and not (usb_address(port) or is_visa(port)):
            raise SettingError(
                f"{port} is not a port.",
                f"For a Meadowlark controller on USB, write {PREFIX} and then the four characters that "
                "follow PID_ in Device Manager.",
            )
        # A message-based instrument logs an error whenever it is read unasked, so it cannot be drained.
        if is_visa(port) and not (is_socket(port) or port.upper().startswith("ASRL")):
            raise SettingError(
                f"{port} is not a serial port or a raw socket.",
                "Use its serial port (COM3 or ASRL3::INSTR) or its socket (TCPIP::<host>::<port>::SOCKET).",
            )
        return port

    @model_validator(mode="after")
    def _simulated_by_port(self) -> Self:
        vars(self)["simulated"] = self.port in SIMULATED_PORTS  # The model is frozen.
        return self


class FilterSettings(DriverSettings):
    """What an entry of the group `palmlab.filters` subclasses, with `WiredSettings` if it has a port."""

    settling_s: Seconds = setting(0.1, "From a confirmed setting to a settled passband.")

    @abstractmethod
    def open(self, host: Host) -> TunableFilter:
        """Open the filter, or raise `DeviceError`."""

    def firmware(self, move: Callable[[float], None]) -> Any:
        """Return the `Firmware` behind a simulated port. It calls `move` with each wavelength in nm."""
        raise InputError(f"The {self.driver} driver has no simulator.", "Name a real port.")
