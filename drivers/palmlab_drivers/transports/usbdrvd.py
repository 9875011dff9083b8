"""Meadowlark's controllers on USB, through its `usbdrvd.dll`. Untested on a real controller.

The calls are those of Meadowlark's sample `usb_ver.cpp` and of the 64-bit `usbdrvd.h`.
"""

import ctypes
import re
import sys
import threading
import time
import uuid
from contextlib import ExitStack, suppress
from ctypes import c_char_p, c_int32, c_uint32, c_void_p
from queue import Empty, SimpleQueue
from typing import Any

from palmlab_drivers.dll import PYTHON_BITS, Dll
from palmlab_drivers.transports.wire import POLL_S

PREFIX = "usbdrvd:"
_PROTOTYPES: dict[str, tuple[Any, ...]] = {  # The result, then the arguments.
    "USBDRVD_GetDevCount": (c_uint32, c_uint32),
    "USBDRVD_OpenDevice": (c_void_p, c_uint32, c_uint32, c_uint32),
    "USBDRVD_CloseDevice": (None, c_void_p),
    "USBDRVD_PipeOpen": (c_void_p, c_uint32, c_uint32, c_uint32, c_char_p),
    "USBDRVD_PipeClose": (None, c_void_p),
    "USBDRVD_BulkWrite": (c_int32, c_void_p, c_uint32, c_char_p, c_uint32),
    "USBDRVD_BulkRead": (c_int32, c_void_p, c_uint32, c_char_p, c_uint32),
}
USBDRVD = Dll(
    "usbdrvd.dll",
    _PROTOTYPES,
    f"Install Meadowlark's USB driver, with its {PYTHON_BITS}-bit usbdrvd.dll.",
    old_name="usbdrvd.dll",
    old_export="USBDRVD_GetDeviceDescriptor",
)
_GUID = uuid.UUID("a22b5b8b-c670-4198-9385-aaba9dfc7d2b")
_FLAGS = 0x40000000
_READ_PIPE, _WRITE_PIPE = 0, 1
_REPLY_BYTES = 64
_NO_HANDLE = (None, c_void_p(-1).value)
_STUCK_S = 5.0


def usb_address(address: str) -> tuple[int, int] | None:
    """Return the product id and the number among such devices, or None if it is no such address.

    >>> usb_address("usbdrvd:139C"), usb_address("usbdrvd:0001:2"), usb_address("COM3")
    ((5020, 1), (1, 2), None)
    """
    found = re.fullmatch(PREFIX + r"(?:0x|PID_)?([0-9A-F]{4})(?::([1-9]))?", address, re.IGNORECASE)
    return (int(found[1], 16), int(found[2] or 1)) if found else None


def known_devices() -> list[str]:
    """Return the addresses of the controllers that Windows has met, plugged in or not. Nothing is opened."""
    names: list[str] = []
    if sys.platform == "win32":
        import winreg

        path = rf"SYSTEM\CurrentControlSet\Control\DeviceClasses\{{{_GUID}}}"
        with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as key:
            names = [winreg.EnumKey(key, index) for index in range(winreg.QueryInfoKey(key)[0])]
    return sorted({PREFIX + found for found in re.findall(r"PID_([0-9A-F]{4})", " ".join(names).upper())})


class UsbPort:
    """Every write is followed by one read, as in each public use of the DLL.

    A read has no timeout of its own, so the calls run on a thread that can be given up on.
    """

    def __init__(self, library: object, product_id: int, number: int) -> None:
        self._library = library  # Its code must outlive the bare addresses below.
        self._dll = {
            name.removeprefix("USBDRVD_"): ctypes.CFUNCTYPE(*types)(
                ctypes.cast(getattr(library, name), c_void_p).value or 0
            )
            for name, types in _PROTOTYPES.items()
        }
        if self._dll["GetDevCount"](product_id) < number:  # The DLL needs this call before any other.
            raise OSError(f"Meadowlark's driver finds no device {number} with product id {product_id:04X}")
        self._device = self._dll["OpenDevice"](number, _FLAGS, product_id)
        if self._device in _NO_HANDLE:
            raise OSError("Meadowlark's driver refused")
        self._handles = ExitStack()
        self._handles.callback(self._dll["CloseDevice"], self._device)
        for pipe in (_READ_PIPE, _WRITE_PIPE):
            self._handles.callback(
                self._dll["PipeClose"], self._dll["PipeOpen"](number, pipe, _FLAGS, _GUID.bytes_le)
            )
        self._commands: SimpleQueue[bytes | None] = SimpleQueue()
        self._replies: SimpleQueue[bytes] = SimpleQueue()
        self._fault = ""
        self._busy_since_s: float | None = None
        self._thread = threading.Thread(target=self._serve, name="palmlab-usb", daemon=True)
        self._thread.start()

    def write(self, data: bytes) -> None:
        self._check()
        self._commands.put(data)

    def read(self) -> bytes:
        self._check()
        try:
            return self._replies.get(timeout=POLL_S)
        except Empty:
            return b""

    def close(self) -> None:
        self._fault = self._fault or "the port is closed"
        self._commands.put(None)
        self._thread.join(1)

    def _check(self) -> None:
        if (since_s := self._busy_since_s) and time.monotonic() - since_s > _STUCK_S:
            self._fault = "a USB transfer never ended"
        if self._fault:
            raise OSError(self._fault)

    def _serve(self) -> None:
        with self._handles:
            # A command that waited behind a stuck one must not move the filter later.
            while (command := self._commands.get()) is not None and not self._fault:
                self._busy_since_s, reply = time.monotonic(), ctypes.create_string_buffer(_REPLY_BYTES)
                if self._dll["BulkWrite"](self._device, _WRITE_PIPE, command, len(command)) == -1:
                    self._fault = "a USB transfer failed"
                    return
                self._dll["BulkRead"](self._device, _READ_PIPE, reply, _REPLY_BYTES)
                self._busy_since_s = None
                # The header says that some results mean nothing, so the first CR ends a reply, not a count.
                self._replies.put(b"".join(reply.value.partition(b"\r")[:2]))
