"""Windows' own ways of ending a program, and the launcher that has no console."""

import ctypes
import os
import subprocess
import sys
import sysconfig
import time
from contextlib import closing
from pathlib import Path

import pytest

from palmlab.core.clock import RealClock
from palmlab.study.rig_file import create_study
from palmlab_drivers.transports import usbdrvd
from palmlab_simulators.firmware.cable import Cable
from palmlab_simulators.firmware.servers import SocketServer
from palmlab_simulators.firmware.supply import SupplyFirmware
from tests.rig.samples import SMALL, SUPPLY

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="It needs Windows")
WM_CLOSE, WM_ENDSESSION = 0x10, 0x16
# The console calls CtrlRoutine on a new thread, and no other process can send these events.
LIT = """
import ctypes, os, pathlib, sys
from palmlab.rig import config, opening
opening.open_rig(config.load_rig_file(pathlib.Path(sys.argv[1]))).devices.lamp.switch(True)
print(os.getpid(), flush=True)
ctypes.WinDLL("kernelbase").CtrlRoutine(ctypes.c_void_p(int(input())))
os._exit(0)
"""


def window_titled(title):
    find = ctypes.WinDLL("user32").FindWindowW
    find.restype, deadline_s = ctypes.c_void_p, time.monotonic() + 120
    while not (window := find(None, title)):
        assert time.monotonic() < deadline_s, f"No window is called {title}"
        time.sleep(0.2)
    return ctypes.c_void_p(window)


@pytest.fixture
def lit(tmp_path):
    supply = SupplyFirmware(lambda _: None)
    with closing(SocketServer(Cable(supply, RealClock()))) as server:
        (path := tmp_path / "rig.toml").write_text(
            SMALL + SUPPLY.replace("simulated", server.address), "utf-8"
        )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, "-c", LIT, path], text=True, **pipes) as program:
            try:
                process_id = int(program.stdout.readline())
                assert supply.on
                yield program, process_id, supply
            finally:
                program.kill()


def test_closing_the_console_puts_the_lamps_out(lit):
    program, _, supply = lit
    program.communicate("2\n", timeout=60)  # CTRL_CLOSE_EVENT
    assert not supply.on


def test_logging_off_or_shutting_down_puts_the_lamps_out(lit):
    _, process_id, supply = lit
    window, send = window_titled(f"palmlab lamps {process_id}"), ctypes.WinDLL("user32").SendMessageW
    send(window, WM_ENDSESSION, 0, None)  # Called off.
    assert supply.on
    send(window, WM_ENDSESSION, 1, None)
    assert not supply.on


def test_the_launcher_opens_a_real_window_with_no_console(tmp_path):
    launcher = Path(sysconfig.get_path("scripts")) / "palmlab-window.exe"
    content = launcher.read_bytes()
    assert content[int.from_bytes(content[0x3C:0x40], "little") + 92] == 2  # IMAGE_SUBSYSTEM_WINDOWS_GUI
    study = create_study(tmp_path / f"launched-{os.getpid()}", "sim")
    environment = {name: value for name, value in os.environ.items() if name != "QT_QPA_PLATFORM"}
    with subprocess.Popen([launcher, study.folder], env=environment) as program:
        try:
            window = window_titled(f"{study.folder.name} – palmlab (SIMULATED)")
            ctypes.WinDLL("user32").PostMessageW(window, WM_CLOSE, 0, None)
            assert program.wait(180) == 0
        finally:
            program.kill()


def test_meadowlark_devices_are_listed_from_the_registry(monkeypatch):
    import winreg

    names = [r"##?#USB#VID_0000&PID_139c#5&1#{guid}", "Properties"]
    monkeypatch.setattr(winreg, "OpenKey", lambda *_, real=winreg.OpenKey: real(winreg.HKEY_CURRENT_USER, ""))
    monkeypatch.setattr(winreg, "QueryInfoKey", lambda _: [len(names)])
    monkeypatch.setattr(winreg, "EnumKey", lambda _, index: names[index])
    assert usbdrvd.known_devices() == ["usbdrvd:139C"]
