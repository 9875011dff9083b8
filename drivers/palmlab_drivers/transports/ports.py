"""Opening a port by its address: pyserial, PyVISA or Meadowlark's USB library."""

import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

import serial
from serial.tools.list_ports import comports

from palmlab.core.errors import DeviceDisconnected
from palmlab_drivers.transports.usbdrvd import USBDRVD, UsbPort, known_devices, usb_address
from palmlab_drivers.transports.wire import POLL_S, Port

_WRITE_TIMEOUT_S = 1.0
_CONNECT_TIMEOUT_MS = 3000
_ARRIVAL_POLL_S = 0.001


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


def is_serial(address: str) -> bool:
    """Return whether the address is a serial line, which has a baud rate."""
    return not (is_socket(address) or usb_address(address))


def port_name(address: str) -> str:
    """Return one name for a port, whether it is given by a link, as a VISA resource or as Windows prints it.

    >>> port_name("ASRL3::INSTR"), port_name("ASRLCOM3::INSTR"), port_name("USBDRVD:0x00ab")
    ('COM3', 'COM3', 'usbdrvd:00AB:1')
    """
    if usb := usb_address(address):
        return "usbdrvd:{:04X}:{}".format(*usb)
    if visa := re.fullmatch(r"ASRL(.+)::INSTR", address, re.IGNORECASE):
        address = f"COM{visa[1]}" if visa[1].isdigit() else visa[1]
    return os.path.realpath(address) if address.startswith("/") else address.removeprefix("\\\\.\\")


def list_ports() -> dict[str, str]:
    """Return this computer's serial ports and Meadowlark USB devices, described. Nothing is opened."""
    serial_ports = {port.device: port.description for port in sorted(comports())}
    return serial_ports | dict.fromkeys(known_devices(), "Meadowlark USB")


def usb_product_id(address: str) -> int | None:
    """Return the product id of the USB device behind an address, if it is one. Nothing is opened."""
    if usb := usb_address(address):
        return usb[0]
    name = port_name(address).casefold()
    return next((port.pid for port in comports() if port.device.casefold() == name), None)


def open_port(
    address: str, serial_format: SerialFormat, visa_library: str = "@py", usb_dll: Path | None = None
) -> Port:
    """Open a port, or raise `DeviceError`."""
    usb = usb_address(address)
    library = USBDRVD.load(usb_dll) if usb else None
    try:
        if usb:
            return UsbPort(library, *usb)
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
        self._line = resource if isinstance(resource, pyvisa.resources.SerialInstrument) else None
        try:
            if isinstance(resource, pyvisa.resources.SerialInstrument):
                resource.baud_rate = serial_format.baud
                resource.data_bits = serial_format.data_bits
                resource.parity = {"N": Parity.none, "E": Parity.even, "O": Parity.odd}[serial_format.parity]
                resource.stop_bits = {1: StopBits.one, 2: StopBits.two}[serial_format.stop_bits]
            # Set once: on Windows a change reconfigures a serial port, and spoils the bytes on their way out.
            # It serves both directions, and a slow line needs longer than a poll to write.
            resource.timeout = 1000 * (_WRITE_TIMEOUT_S if self._line else POLL_S)
        except BaseException:
            resource.close()
            raise

    def write(self, data: bytes) -> None:
        self._resource.write_raw(data)

    def read(self) -> bytes:
        import pyvisa

        deadline_s = time.monotonic() + POLL_S
        while self._line and not self._line.bytes_in_buffer:
            if time.monotonic() >= deadline_s:
                return b""
            time.sleep(_ARRIVAL_POLL_S)
        try:
            # One byte at a time: a longer read that times out loses what it had.
            return self._resource.read_bytes(1)
        except pyvisa.VisaIOError as error:
            if error.error_code == pyvisa.constants.StatusCode.error_timeout:
                return b""
            raise

    def close(self) -> None:
        self._resource.close()
