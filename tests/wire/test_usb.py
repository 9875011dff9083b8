"""Meadowlark's USB library, as C callbacks with the prototypes of its 64-bit `usbdrvd.h`."""

import ctypes
import struct
import threading
from contextlib import ExitStack
from ctypes import CFUNCTYPE, c_uint32, c_void_p
from types import SimpleNamespace

import pytest

from palmlab.core.clock import RealClock
from palmlab.core.errors import DeviceDisconnected, DeviceError, InputError
from palmlab.rig.config import load_rig_file
from palmlab.rig.connecting import Connector
from palmlab.rig.simulation import simulate
from palmlab_drivers.dll import Dll
from palmlab_drivers.transports import ports, usbdrvd
from palmlab_simulators.firmware.d30x0 import D30x0Firmware
from tests.cameras.test_dll import write_dll
from tests.wire.benches import CELLS

# As usb_ver.cpp fills it in.
GUID = struct.pack("<IHH8B", 0xA22B5B8B, 0xC670, 0x4198, 0x93, 0x85, 0xAA, 0xBA, 0x9D, 0xFC, 0x7D, 0x2B)
HANDLE = 0x1234_0000_0001  # Lost if it is kept in a C int.
D30X0 = 'driver = "d30x0"\nvoltage_table = "volts.csv"'
TEXT = """driver = "text"
range_nm = [100, 3000]
[filter.profile]
command_end = "\\r"
reply_end = "\\r"
tune = "ld:1,{nm}"
decimals = 0
wavelength_query = "ld:1,?"
wavelength_replies = ["ld:1,{nm}"]
identity_query = "ver:?"
identity_reply = "ver:{any}"
"""


class Library:
    def __init__(self):
        self.calls, self.plugged, self.answering = [], True, threading.Event()
        self.answering.set()
        self._firmware, self._reply = D30x0Firmware(lambda _: None, CELLS), b""
        number, transfer = c_uint32, (c_uint32, c_void_p, c_uint32, c_void_p, c_uint32)
        self._export("GetDevCount", lambda _: int(self.plugged), number, number)
        self._export("OpenDevice", lambda *_: HANDLE, c_void_p, number, number, number)
        self._export("PipeOpen", self._open_pipe, c_void_p, number, number, number, c_void_p)
        self._export("BulkWrite", self._write, *transfer)
        self._export("BulkRead", self._read, *transfer)
        for name in ("PipeClose", "CloseDevice"):
            self._export(name, lambda _: None, None, c_void_p)

    def _export(self, name, function, *types):
        def call(*arguments):
            self.calls.append((name, *arguments))
            return function(*arguments)

        setattr(self, f"USBDRVD_{name}", CFUNCTYPE(*types)(call))

    def _open_pipe(self, number, pipe, flags, guid):
        self.calls[-1] = ("PipeOpen", number, pipe, flags, ctypes.string_at(guid, 16))
        return 10 + pipe

    def _write(self, device, pipe, data, count):
        self.calls[-1] = ("BulkWrite", device, pipe, ctypes.string_at(data, count))
        self._reply = self._firmware.receive(ctypes.string_at(data, count))
        return count if self.plugged else 0xFFFFFFFF

    def _read(self, device, pipe, buffer, count):
        self.calls[-1] = ("BulkRead", device, pipe, count)
        self.answering.wait()
        ctypes.memmove(buffer, self._reply.rstrip(b"\n").ljust(count, b"7"), count)  # Junk follows the CR.
        return count


@pytest.fixture
def library(monkeypatch):
    library = Library()
    monkeypatch.setattr(Dll, "load", lambda *_: library)
    yield library
    library.answering.set()


@pytest.fixture
def open_filter(tmp_path):
    (tmp_path / "volts.csv").write_text("wavelength_nm,v1,v2,v3,v4\n500,1,,,\n600,2,,,\n", "utf-8")
    with ExitStack() as stack:

        def open_filter(port, table=D30X0):
            text = f'[camera]\ndriver = "sensicam"\n[filter]\nport = "{port}"\n{table}'
            (tmp_path / "rig.toml").write_text(text, "utf-8")
            config, clock = load_rig_file(tmp_path / "rig.toml"), RealClock()
            return Connector(config, clock, simulate(config, clock)).open_filter(stack)

        yield open_filter


@pytest.mark.parametrize("table", [D30X0, TEXT], ids=["d30x0", "text"])
def test_the_calls_are_those_of_meadowlarks_sample(library, open_filter, table):
    tunable = open_filter("usbdrvd:00AB", table)
    assert tunable.start_tuning(600).wavelength_nm == 600
    tunable.close()
    assert library.calls[:6] == [
        ("GetDevCount", 0xAB),
        ("OpenDevice", 1, 0x40000000, 0xAB),
        ("PipeOpen", 1, 0, 0x40000000, GUID),
        ("PipeOpen", 1, 1, 0x40000000, GUID),
        ("BulkWrite", HANDLE, 1, b"ver:?\r"),
        ("BulkRead", HANDLE, 0, 64),
    ]
    assert {call[0] for call in library.calls[5:-3:2]} == {"BulkRead"}
    assert library.calls[-3:] == [("PipeClose", 11), ("PipeClose", 10), ("CloseDevice", HANDLE)]


@pytest.mark.parametrize("port", ["usbdrvd:139C", "usbdrvd:0x139c:2", "com7", "ASRL7::INSTR"])
def test_a_d5020_is_refused_by_its_product_id_before_anything_is_sent(
    library, open_filter, monkeypatch, port
):
    monkeypatch.setattr(ports, "comports", lambda: [SimpleNamespace(device="COM7", pid=0x139C)])
    with pytest.raises(DeviceError, match=r"D5020.*6\.55"):
        open_filter(port)
    assert not library.calls


def test_an_unplugged_controller_is_a_disconnection(library, open_filter):
    tunable = open_filter("usbdrvd:00AB")
    library.plugged = False
    with pytest.raises(DeviceDisconnected, match="transfer failed"):
        tunable.start_tuning(500)
    with pytest.raises(DeviceDisconnected, match="no device 1 with product id 00AB"):
        open_filter("usbdrvd:00AB")


def test_a_read_that_never_ends_is_given_up_on(library, open_filter, monkeypatch):
    tunable = open_filter("usbdrvd:00AB")
    monkeypatch.setattr(usbdrvd, "_STUCK_S", 0.1)
    library.answering.clear()
    with pytest.raises(DeviceDisconnected, match="never ended"):
        tunable.start_tuning(500)
    library.calls.clear()
    library.answering.set()
    tunable.close()
    assert [call[0] for call in library.calls] == ["PipeClose", "PipeClose", "CloseDevice"]


def test_a_usb_port_needs_its_product_id(open_filter):
    with pytest.raises(InputError, match="PID_ in Device Manager"):
        open_filter("USB")


def test_the_original_dll_is_refused(tmp_path):
    # It has the same names, and takes a pointer where this one takes a product id.
    exports = [*usbdrvd.USBDRVD.exports]
    assert usbdrvd.USBDRVD.check(write_dll(tmp_path / "usbdrvd.dll", exports=exports))
    with pytest.raises(DeviceError, match=r"older usbdrvd\.dll"):
        usbdrvd.USBDRVD.check(
            write_dll(tmp_path / "usbdrvd.dll", exports=[*exports, "USBDRVD_GetDeviceDescriptor"])
        )
