"""Serial ports through pyserial, and VISA byte streams through PyVISA."""

from dataclasses import dataclass

import serial
from serial.tools.list_ports import comports

from palmlab.core.errors import DeviceDisconnected
from palmlab_drivers.transports.wire import POLL_S, Port

_WRITE_TIMEOUT_S = 1.0
_CONNECT_TIMEOUT_MS = 3000


@dataclass(frozen=True)
class SerialFormat:
    """A serial line's speed and framing."""

    baud: int = 9600
    data_bits: int = 8
    parity: str = "N"
    stop_bits: int = 1

    @property
    def byte_s(self) -> float:
        """How long one byte takes on the line."""
        return (1 + self.data_bits + (self.parity != "N") + self.stop_bits) / self.baud


def is_visa(address: str) -> bool:
    """Return whether the address is a VISA resource."""
    return "::" in address


def is_socket(address: str) -> bool:
    """Return whether the address is a VISA raw socket."""
    return address.upper().endswith("::SOCKET")


def serial_ports() -> dict[str, str]:
    """This computer's serial ports and their descriptions. Nothing is opened."""
    return {port.device: port.description for port in sorted(comports())}


def open_port(address: str, serial_format: SerialFormat, visa_library: str = "@py") -> Port:
    """Open a serial port or a VISA resource, or raise `DeviceDisconnected`."""
    try:
        if is_visa(address):
            return _VisaPort(address, serial_format, visa_library)
        return _SerialPort(address, serial_format)
    # PyVISA-py reports a failed connection as a bare Exception.
    except Exception as error:
        raise DeviceDisconnected(
            f"{address} cannot be opened ({error}).",
            "Check the cable, the power and the port's name, and close any other program that uses it. "
            "After replugging, a port takes some seconds to come back.",
        ) from error


class _SerialPort:
    def __init__(self, address: str, serial_format: SerialFormat) -> None:
        self._serial = serial.Serial(
            address,
            serial_format.baud,
            bytesize=serial_format.data_bits,
            parity=serial_format.parity,
            stopbits=serial_format.stop_bits,
            timeout=POLL_S,
            write_timeout=_WRITE_TIMEOUT_S,
            exclusive=True,  # Linux would let a second reader steal our replies.
        )

    def write(self, data: bytes) -> None:
        self._serial.write(data)

    def read(self) -> bytes:
        return bytes(self._serial.read(self._serial.in_waiting or 1))

    def close(self) -> None:
        self._serial.close()


class _VisaPort:
    def __init__(self, address: str, serial_format: SerialFormat, library: str) -> None:
        import pyvisa
        from pyvisa.constants import Parity, StopBits

        # The manager is shared by the whole process: closing it would close the other devices too.
        resource = pyvisa.ResourceManager(library).open_resource(address, open_timeout=_CONNECT_TIMEOUT_MS)
        assert isinstance(resource, pyvisa.resources.MessageBasedResource)
        self._resource = resource
        try:
            if isinstance(resource, pyvisa.resources.SerialInstrument):
                resource.baud_rate = serial_format.baud
                resource.data_bits = serial_format.data_bits
                resource.parity = {"N": Parity.none, "E": Parity.even, "O": Parity.odd}[serial_format.parity]
                resource.stop_bits = {1: StopBits.one, 2: StopBits.two}[serial_format.stop_bits]
            resource.timeout = POLL_S * 1000
        except BaseException:
            resource.close()
            raise

    def write(self, data: bytes) -> None:
        # VISA has one timeout for both directions, and a slow line needs longer than a poll to write.
        self._resource.timeout = _WRITE_TIMEOUT_S * 1000
        self._resource.write_raw(data)
        self._resource.timeout = POLL_S * 1000

    def read(self) -> bytes:
        import pyvisa

        try:
            # One byte at a time: a longer read that times out loses what it had.
            return self._resource.read_bytes(1)
        except pyvisa.VisaIOError as error:
            if error.error_code == pyvisa.constants.StatusCode.error_timeout:
                return b""
            raise

    def close(self) -> None:
        self._resource.close()
