"""Finding a maker's Windows DLL, and saying what is wrong with one that cannot be used."""

import ctypes
import os
import struct
import sys
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from palmlab.core.errors import DeviceError

PYTHON_BITS = 8 * struct.calcsize("P")
_BITS_BY_MAGIC = {0x10B: 32, 0x20B: 64}
_MAX_DLL_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Dll:
    """A DLL that a driver needs. An older one, with the same functions but other arguments, is refused."""

    name: str
    exports: Collection[str]
    install: str  # The remedy for any fault.
    old_name: str
    old_export: str  # Only the older DLL has it.

    def load(self, path: Path | None = None) -> object:
        """Check and load it. Raise `DeviceError` if it is unusable, or this is not Windows."""
        found = self.check(path)
        if sys.platform != "win32":
            raise DeviceError(f"{found} runs on Windows only.", "Capture on the rig's Windows computer.")
        try:
            return ctypes.WinDLL(str(found.resolve()))
        except OSError as error:
            raise DeviceError(f"Windows cannot load {found} ({error}).", self.install) from error

    def check(self, path: Path | None = None) -> Path:
        """Read the file without running it, on any system. By default, look in Windows' folders and PATH."""
        found = self._find(path or Path(self.name))
        try:
            with found.open("rb") as file:
                content = file.read(_MAX_DLL_BYTES)
        except OSError as error:
            raise DeviceError(f"Cannot read {found} ({error.strerror}).", "Check its permissions.") from error
        bits = _bits(content)
        if bits is None:
            raise DeviceError(f"{found} is not a Windows DLL.", self.install)
        missing = [name for name in self.exports if name.encode() + b"\0" not in content]
        same_name = self.old_name == self.name
        if (self.old_export.encode() + b"\0" in content and (missing or same_name)) or (
            found.name.lower() == self.old_name and not same_name
        ):
            raise DeviceError(
                f"{found} is the older {self.old_name}, whose functions take other arguments, so palmlab "
                "will not load it.",
                self.install,
            )
        if bits != PYTHON_BITS:
            cause = f"{found} is a {bits}-bit DLL, and this Python is {PYTHON_BITS}-bit."
            raise DeviceError(cause, self.install)
        if missing:
            raise DeviceError(f"{found} lacks {', '.join(missing)}, so it is not {self.name}.", self.install)
        return found

    def _find(self, path: Path) -> Path:
        """Falls back on the older DLL and on the 32-bit folder, only so that `check` can name the fault."""
        candidates = [path]
        if path.parent == Path():
            windows = Path(os.environ.get("SYSTEMROOT", r"C:\Windows"))
            on_path = map(Path, filter(None, os.get_exec_path()))
            folders = [windows / "System32", *on_path, windows / "SysWOW64"]
            candidates = [folder / name for name in (path.name, self.old_name) for folder in folders]
        for candidate in candidates:
            if os.path.isfile(candidate):  # noqa: PTH113 - Path.is_file raises on a folder closed to us.
                return candidate
        raise DeviceError(f"{path} was not found.", f"{self.install} Or give its full path in the rig file.")


def _bits(content: bytes) -> int | None:
    """From the magic number of the PE format's optional header."""
    at = int.from_bytes(content[0x3C:0x40], "little")
    if not content.startswith(b"MZ") or content[at : at + 4] != b"PE\0\0":
        return None
    return _BITS_BY_MAGIC.get(int.from_bytes(content[at + 24 : at + 26], "little"))
