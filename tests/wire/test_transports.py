"""pyserial and PyVISA, over a real pty and a real loopback socket."""

import socket
import sys
import tomllib
from contextlib import ExitStack, closing

import pytest
import serial

from palmlab.core.clock import RealClock
from palmlab.core.errors import DeviceDisconnected, DeviceError, InputError
from palmlab_drivers.settings import WiredSettings
from palmlab_drivers.transports.ports import SerialFormat, open_port
from palmlab_drivers.transports.wire import Wire
from palmlab_simulators.firmware.base import Firmware
from palmlab_simulators.firmware.cable import Cable
from palmlab_simulators.firmware.servers import PtyServer, SocketServer
from tests.wire.benches import DRIVERS, Bench

needs_pty = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no pty")
PATIENCE_S = 10
LINKS = {
    "pyserial": (PtyServer, "{}"),
    "visa-pty": (PtyServer, "ASRL{}::INSTR"),
    "visa-socket": (SocketServer, "{}"),
}


class Mirror(Firmware):
    echoes = True

    def execute(self, command):
        return ""


@pytest.fixture(params=[pytest.param(link, marks=[] if "socket" in link else needs_pty) for link in LINKS])
def connect(request):
    kind, address = LINKS[request.param]
    with ExitStack() as stack:

        def connect(cable):
            server = stack.enter_context(closing(kind(cable)))
            port = open_port(address.format(server.address), SerialFormat(38400))
            stack.callback(Wire(port, "The device", RealClock()).close)
            return port, server

        yield connect


@pytest.fixture
def mirror(connect):
    port, server = connect(Cable(Mirror(), RealClock()))
    return Wire(port, "The device", RealClock()), server


def read(wire, end, timeout_s=PATIENCE_S):
    return wire.read_line(end, wire.clock.now_s() + timeout_s)


@pytest.mark.parametrize("driver", DRIVERS)
def test_each_filter_tunes(connect, driver):
    bench = Bench(driver, clock=RealClock())
    tunable = bench.open(connect(bench.cable)[0], timeout_s=PATIENCE_S)
    assert tunable.start_tuning(700).wavelength_nm == bench.moves[-1] == 700


def test_part_of_a_reply_is_neither_returned_nor_lost(mirror):
    wire, _ = mirror
    wire.send(b"first\r\nW 55")
    assert read(wire, b"\r\n") == b"first"
    assert read(wire, b"\r\n", 0.1) is None
    wire.send(b"0\r\n")
    assert read(wire, b"\r\n") == b"W 550"


def test_every_byte_passes_and_only_the_whole_terminator_ends_a_line(mirror):
    wire, _ = mirror
    wire.send(bytes(range(256)) + b"\r>")
    assert read(wire, b"\r>") == bytes(range(256))


def test_draining_takes_what_is_waiting(mirror):
    wire, _ = mirror
    wire.send(b"first\rold\rolder")
    assert read(wire, b"\r") == b"first"
    wire.drain()
    wire.send(b"new\r")
    assert read(wire, b"\r") == b"new"


def test_a_far_end_that_vanishes_is_a_disconnection(mirror):
    wire, server = mirror
    wire.send(b"there\r")
    assert read(wire, b"\r") == b"there"
    server.close()
    with pytest.raises(DeviceDisconnected):
        for _ in range(20):  # A socket takes one write after its peer has gone.
            wire.send(b"gone\r")
            read(wire, b"\r", 0.05)


def test_an_endless_line_is_refused(mirror):
    wire, _ = mirror
    wire.send(b"x" * 600)
    with pytest.raises(DeviceError, match="no end of line"):
        read(wire, b"\r")


def test_a_socket_that_nobody_listens_on_is_a_disconnection():
    with socket.socket() as held, ExitStack() as stack, pytest.raises(DeviceDisconnected):
        held.bind(("127.0.0.1", 0))
        port = open_port(f"TCPIP::127.0.0.1::{held.getsockname()[1]}::SOCKET", SerialFormat())
        stack.enter_context(closing(Wire(port, "The device", RealClock()))).send(b"hello\r")


@pytest.mark.parametrize("address", ["{}", "ASRL{}::INSTR"])
def test_a_missing_port_is_named(tmp_path, address):
    with pytest.raises(DeviceDisconnected, match=r"absent.* cannot be opened"):
        open_port(address.format(tmp_path / "absent"), SerialFormat())


@needs_pty
def test_a_serial_port_is_not_opened_twice():
    with (
        closing(PtyServer(Cable(Mirror(), RealClock()))) as server,
        closing(open_port(server.address, SerialFormat())),
        pytest.raises(DeviceDisconnected, match="other program"),
    ):
        open_port(server.address, SerialFormat())


@needs_pty
def test_a_visa_port_is_never_reconfigured_once_it_is_open(monkeypatch):
    # On Windows that spoils the bytes in flight: pyserial's issues 394, 504 and 720.
    with closing(PtyServer(Cable(Mirror(), RealClock()))) as server:
        port = open_port(f"ASRL{server.address}::INSTR", SerialFormat())
        with closing(Wire(port, "The supply", RealClock())) as wire:
            changes = []
            monkeypatch.setattr(serial.Serial, "_reconfigure_port", lambda *_: changes.append(1))
            wire.send(b"OUTP OFF\n")
            assert read(wire, b"\n") == b"OUTP OFF" and read(wire, b"\n", 0.05) is None
            assert not changes and port._resource.timeout >= 1000


def test_windows_is_told_a_port_that_it_has(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(InputError) as refusal:
        PtyServer(Cable(Mirror(), RealClock()))
    monkeypatch.undo()
    setting = tomllib.loads(refusal.value.remedy.removeprefix("Set ").removesuffix(" in the rig file."))
    assert WiredSettings(**setting).port == "simulated-socket"


def test_byte_time():
    assert SerialFormat(9600).byte_s == 10 / 9600
    assert SerialFormat(1200, 7, "E", 2).byte_s == 11 / 1200
