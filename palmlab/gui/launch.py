"""Opening the window, or saying why it cannot open. Qt is not imported until it is needed."""

import ctypes
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from palmlab.core.errors import PalmlabError

_PROBE_TIMEOUT_S = 30
_ERROR_ICON = 0x10
# Qt aborts a process whose display it cannot use, so another process tries first.
_PROBE = """
import os, sys
from PySide6 import QtCore, QtWidgets

def tell(kind, context, message):
    print(message, file=sys.stderr, flush=True)
    # On Windows, Qt would next show a box, and wait for somebody to close it.
    if kind == QtCore.QtMsgType.QtFatalMsg or (sys.platform == "win32" and "platform plugin" in message):
        os._exit(1)

QtCore.qInstallMessageHandler(tell)
QtWidgets.QApplication([])
os._exit(0)
"""
_PACKAGES = (
    "libegl1 libgl1 libglib2.0-0 libfontconfig1 libdbus-1-3 fonts-dejavu-core libxkbcommon-x11-0 "
    "libxcb-cursor0 libxcb-shape0 libxcb-icccm4 libxcb-keysyms1"
)
_INSTEAD = (
    "Run palmlab from a desktop or through `ssh -X`, or use the commands that `palmlab --help` lists, "
    "which need no display."
)


def window_problem() -> str:
    """Empty if a window can open; otherwise the cause, and what to do."""
    display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    platform = os.environ.get("QT_QPA_PLATFORM")
    if sys.platform == "linux" and not display and platform in (None, "", "xcb", "wayland"):
        return f"There is no display. {_INSTEAD}"
    try:
        probe = subprocess.run(
            [sys.executable, "-P", "-c", _PROBE],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_PROBE_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        return f"The display did not answer within {_PROBE_TIMEOUT_S} s. {_INSTEAD}"
    return _diagnose(probe.stderr, display, platform) if probe.returncode else ""


def _diagnose(said: str, display: str | None, platform: str | None) -> str:
    last_line = next((line for line in reversed(said.splitlines()) if line.strip()), "")
    if "could not connect to display" in said or "wl_display" in said:
        return f"The display {display} cannot be reached. {_INSTEAD}"
    if "ModuleNotFoundError" in said:
        return f"Qt is not installed ({last_line}). Install palmlab again."
    if platform and "Could not find the Qt platform plugin" in said:
        return f"Qt has no platform called {platform!r}. Unset QT_QPA_PLATFORM."
    if sys.platform != "linux":
        return f"Qt could not start ({last_line}). {_INSTEAD}"
    # When the X11 plugin fails to load, Qt names one library whichever is missing.
    detail = f" ({last_line})" if "ImportError" in last_line else ""
    return f"Qt's system libraries are missing{detail}. On Debian or Ubuntu: sudo apt install {_PACKAGES}"


def launch(folder: Path | None) -> None:
    """Run the window until it is closed, with the study in `folder` open if one is given."""
    with ThreadPoolExecutor(1) as pool:
        problem = pool.submit(window_problem)
        with suppress(ImportError):  # Loaded meanwhile. If it cannot be, the probe says why.
            import_module("palmlab.gui.application")
    if problem.result():
        raise PalmlabError(problem.result())
    from palmlab.gui.application import run

    run(folder)


def main() -> None:
    """`palmlab-window [STUDY]`, for a shortcut. On Windows it has no console, so a box shows any error."""
    from palmlab.gui.app.wording import REMEDIES
    from palmlab.jobs.log import explain, start_log

    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # Libraries write to these without looking.
            setattr(sys, name, Path(os.devnull).open("w", encoding="utf-8"))  # noqa: SIM115
    start_log()
    try:
        launch(Path(sys.argv[1]) if sys.argv[1:] else None)
    except Exception as error:
        message = explain(error, REMEDIES)
        if sys.platform == "win32":
            ctypes.WinDLL("user32").MessageBoxW(None, message, "palmlab", _ERROR_ICON)
        sys.exit(message)
