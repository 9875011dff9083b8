"""The exports of PCO's `sen_cam.dll`, as its headers give them."""

import ctypes
from ctypes import POINTER, c_char_p, c_int, c_uint16, c_void_p
from typing import Any

from palmlab_drivers.cameras.pco_codes import plain
from palmlab_drivers.dll import PYTHON_BITS, Dll

_INT = POINTER(c_int)
EXPORTS: dict[str, tuple[Any, ...]] = {
    "INITBOARD": (c_int, POINTER(c_void_p)),
    "SETUP_CAMERA": (c_void_p,),
    "CLOSEBOARD": (POINTER(c_void_p),),
    "TEST_COC": (c_void_p, *[_INT] * 8, c_char_p, _INT),
    "SET_COC": (c_void_p, *[c_int] * 8, c_char_p),
    "GETSIZES": (c_void_p, *[_INT] * 5),
    "RUN_COC": (c_void_p, c_int),
    "STOP_COC": (c_void_p, c_int),
    "WAIT_FOR_IMAGE": (c_void_p, c_int),
    "READ_IMAGE_12BIT": (c_void_p, c_int, c_int, c_int, POINTER(c_uint16)),
    "GET_STATUS": (c_void_p, *[_INT] * 3),
}

SEN_CAM = Dll(
    "sen_cam.dll",
    EXPORTS,
    f"Install PCO's {PYTHON_BITS}-bit driver for the PCI board, which brings sen_cam.dll.",
    old_name="senntcam.dll",
    old_export="SET_INIT",
)

FREE_RUNNING, SINGLE_EXPOSURE = 0, 4
EM_FAST = 0x14
BLOCK_PX = 32


class SenCam:
    """Calls into the DLL, or anything else whose attributes are C function pointers."""

    def __init__(self, library: object) -> None:
        self._library = library  # Its code must outlive the bare addresses below.
        stdcall = getattr(ctypes, "WINFUNCTYPE", ctypes.CFUNCTYPE)
        self._functions = {
            name: stdcall(c_int, *types)(ctypes.cast(getattr(library, name), c_void_p).value or 0)
            for name, types in EXPORTS.items()
        }

    def call(self, name: str, *arguments: object) -> int:
        """Call an export, and return its code as `pco_codes` lists it."""
        return plain(self._functions[name](*arguments))
