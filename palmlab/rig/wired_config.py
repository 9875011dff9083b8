"""The [filter] and [lamp] tables of a rig file: the devices on a serial port or a socket."""

from dataclasses import asdict
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PrivateAttr, field_validator, model_validator

from palmlab.core.errors import PalmlabError
from palmlab.rig.settings import AnyCase, FilePath, Number, Seconds, Section, Timeout, Wavelength
from palmlab.rig.voltages import read_voltage_table
from palmlab_drivers.filters import d30x0
from palmlab_drivers.filters.profiles import KURIOS, VARISPEC, Profile
from palmlab_drivers.filters.voltage_table import VoltageTable
from palmlab_drivers.lamps.scpi import ScpiCommands
from palmlab_drivers.transports.ports import SerialFormat, is_socket, is_visa

IN_PROCESS = "simulated"
SIMULATED_PORTS = (IN_PROCESS, "simulated-pty", "simulated-visa-pty", "simulated-socket")
_PROFILES = {"varispec": VARISPEC, "kurios": KURIOS, "text": Profile()}
_BAUDS = {"d30x0": d30x0.BAUD, "varispec": 9600, "kurios": 115200}


class WiredConfig(Section):
    driver: str
    port: str = ""
    baud: Annotated[int, Field(ge=50, le=12_000_000)] | None = None
    framing: Annotated[
        Literal["8n1", "8n2", "8e1", "8o1", "7n1", "7n2", "7e1", "7e2", "7o1", "7o2"], AnyCase
    ] = "8n1"
    visa_library: str = "@py"
    timeout_s: Timeout = 1.0
    command_gap_s: Seconds = 0.0

    @property
    def simulated(self) -> bool:
        return self.port in SIMULATED_PORTS

    @property
    def serial_format(self) -> SerialFormat:
        baud = self.baud or _BAUDS.get(self.driver, SerialFormat.baud)
        return SerialFormat(baud, int(self.framing[0]), self.framing[1].upper(), int(self.framing[2]))

    @field_validator("port")
    @classmethod
    def _usable_port(cls, port: str) -> str:
        port = port.strip()
        if port.lower().startswith("sim"):
            if port.lower() not in SIMULATED_PORTS:
                raise ValueError(f"{port} is not a port. Did you mean one of {', '.join(SIMULATED_PORTS)}?")
            return port.lower()
        # A message-based instrument logs an error whenever it is read unasked, so it cannot be drained.
        if is_visa(port) and not (is_socket(port) or port.upper().startswith("ASRL")):
            raise ValueError(
                f"{port} is not a serial port or a raw socket. Use the instrument's serial port "
                "(COM3 or ASRL3::INSTR) or its socket (TCPIP::<host>::<port>::SOCKET)."
            )
        return port

    def _port_problems(self) -> list[str]:
        if self.port:
            return []
        return ["port is blank. Name the serial port (such as COM3 or /dev/ttyUSB0) or VISA resource."]

    def _refuse(self, problems: list[str]) -> Self:
        if problems:
            raise ValueError(" ".join(problems))
        return self


class FilterConfig(WiredConfig):
    driver: Annotated[Literal["d30x0", "varispec", "kurios", "text"], AnyCase]
    settling_s: Seconds = 0.1
    reads_temperature: bool = False
    voltage_table: FilePath | None = None
    interpolate: bool = False
    range_nm: tuple[Wavelength, Wavelength] | None = None
    profile: Profile = Profile()
    _table: VoltageTable | None = PrivateAttr(None)

    @property
    def table(self) -> VoltageTable | None:
        """The owner's voltages, as they were when the rig file was read."""
        return self._table

    @model_validator(mode="before")
    @classmethod
    def _start_from_makers_profile(cls, values: Any) -> Any:
        if isinstance(values, dict) and isinstance(changes := values.get("profile", {}), dict):
            base = _PROFILES.get(str(values.get("driver")).strip().lower())
            if base:
                return {**values, "profile": asdict(base) | changes}
        return values

    @model_validator(mode="after")
    def _complete(self) -> Self:
        is_d30x0 = self.driver == "d30x0"
        others = {"profile", "range_nm"} if is_d30x0 else {"voltage_table", "interpolate"}
        problems = self._port_problems()
        problems += [
            f"{key} means nothing to the {self.driver} driver. Remove it."
            for key in sorted(others & self.model_fields_set)
        ]
        try:
            problems += self._load_table() if is_d30x0 else self._profile_problems()
        except PalmlabError as error:
            problems.append(str(error))
        return self._refuse(problems)

    def _load_table(self) -> list[str]:
        if self.simulated and self.voltage_table:
            return ["A simulated controller has its own voltages. Remove voltage_table."]
        if self.voltage_table:
            self._table = read_voltage_table(self.voltage_table, self.interpolate)
        elif not self.simulated:
            return ["voltage_table is missing. Name a CSV file of this filter's own calibration."]
        return []

    def _profile_problems(self) -> list[str]:
        problems = []
        if self.driver == "text" and not self.baud and not self.simulated and not is_socket(self.port):
            problems.append("baud is missing. Take it from the filter's manual.")
        if not self.range_nm and not self.profile.range_query:
            problems.append("range_nm is missing. Give the filter's lowest and highest wavelength.")
        if self.range_nm and self.range_nm[0] > self.range_nm[1]:
            problems.append("range_nm runs backwards. Give the lowest wavelength first.")
        if self.reads_temperature and not self.profile.temperature_query:
            problems.append("reads_temperature needs a temperature_query. Add it to [filter.profile].")
        if problem := self.profile.problem():
            problems.append(f"In [filter.profile]: {problem}")
        return problems


class LampConfig(WiredConfig):
    driver: Annotated[Literal["operator", "scpi"], AnyCase] = "operator"
    # Room for one full sweep and its aiming. It is the lab's to set, and no claim of safety.
    limit_s: Annotated[Number, Field(gt=0, le=3600)] = 30.0
    rest_s: Annotated[Number, Field(ge=0, le=3600)] = 60.0  # After a cut-off. A guess, as the limit is.
    warm_up_s: Annotated[Number, Field(ge=0, le=3600)] | None = None
    commands: ScpiCommands = ScpiCommands()

    @property
    def controlled(self) -> bool:
        return self.driver == "scpi"

    @property
    def wait_after_switching_on_s(self) -> float:
        if self.warm_up_s is not None:
            return self.warm_up_s
        return 0.0 if self.simulated else 60.0  # A cautious guess, not a measurement.

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.controlled:
            return self._refuse(self._port_problems() + list(filter(None, [self.commands.problem()])))
        unused = sorted(self.model_fields_set - {"driver", "limit_s"})
        return self._refuse([f'{key} is for a supply. Set driver = "scpi", or remove it.' for key in unused])
