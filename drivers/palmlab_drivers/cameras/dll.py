"""Finding `sen_cam.dll`, and saying what is wrong with one that cannot be used."""

import ctypes
import os
import struct
import sys
from pathlib import Path

from palmlab.core.errors import DeviceError
from palmlab_drivers.cameras.sen_cam import EXPORTS

DLL_NAME = "sen_cam.dll"
_OLD_DLL_NAME = "senntcam.dll"
_OLD_EXPORT = b"SET_INIT\0"
_PYTHON_BITS = 8 * struct.calcsize("P")
_BITS_BY_MAGIC = {0x10B: 32, 0x20B: 64}
_MAX_DLL_BYTES = 64 * 2**20
_INSTALL = f"Install PCO's {_PYTHON_BITS}-bit driver for the PCI board, which brings {DLL_NAME}."


def load_sen_cam(path: Path | str | None = None) -> object:
    """Check and load the DLL. Raise `DeviceError` if it is unusable, or this is not Windows."""
    found = check_dll(path)
    if sys.platform != "win32":
        raise DeviceError(
            f"{found} runs on Windows only.", "Capture on the Windows computer with the PCI board."
        )
    try:
        return ctypes.WinDLL(str(found.resolve()))
    except OSError as error:
        raise DeviceError(f"Windows cannot load {found} ({error}).", _INSTALL) from error


def check_dll(path: Path | str | None = None) -> Path:
    """Read the file without running it, on any system. A bare name is sought in Windows' folders and PATH."""
    found = _find(Path(path or DLL_NAME))
    try:
        with found.open("rb") as file:
            content = file.read(_MAX_DLL_BYTES)
    except OSError as error:
        raise DeviceError(f"Cannot read {found} ({error.strerror}).", "Check its permissions.") from error
    bits = _bits(content)
    if bits is None:
        raise DeviceError(f"{found} is not a Windows DLL.", _INSTALL)
    missing = [name for name in EXPORTS if name.encode() + b"\0" not in content]
    if found.name.lower() == _OLD_DLL_NAME or (missing and _OLD_EXPORT in content):
        raise DeviceError(
            f"{found} is the older {_OLD_DLL_NAME}, whose functions take other arguments than {DLL_NAME}'s, "
            f"so palmlab will not load it.",
            _INSTALL,
        )
    if bits != _PYTHON_BITS:
        raise DeviceError(f"{found} is a {bits}-bit DLL, and this Python is {_PYTHON_BITS}-bit.", _INSTALL)
    if missing:
        raise DeviceError(f"{found} lacks {', '.join(missing)}, so it is not the Sensicam SDK.", _INSTALL)
    return found


def _find(path: Path) -> Path:
    """Falls back on the older DLL and on the 32-bit folder, only so that `check_dll` can name the fault."""
    candidates = [path]
    if path.parent == Path():
        windows = Path(os.environ.get("SYSTEMROOT", r"C:\Windows"))
        folders = [windows / "System32", *map(Path, filter(None, os.get_exec_path())), windows / "SysWOW64"]
        candidates = [folder / name for name in (path.name, _OLD_DLL_NAME) for folder in folders]
    for candidate in candidates:
        if os.path.isfile(candidate):  # noqa: PTH113 - Path.is_file raises on a folder that is closed to us.
            return candidate
    raise DeviceError(f"{path} was not found.", f"{_INSTALL} Or give its full path in the rig file.")


def _bits(content: bytes) -> int | None:
    """From the magic number of the PE format's optional header."""
    at = int.from_bytes(content[0x3C:0x40], "little")
    if not content.startswith(b"MZ") or content[at : at + 4] != b"PE\0\0":
        return None
    return _BITS_BY_MAGIC.get(int.from_bytes(content[at + 24 : at + 26], "little"))
