"""The exports and return codes of PCO's `sen_cam.dll`, as its headers give them."""

import ctypes
from ctypes import POINTER, c_char_p, c_int, c_uint16, c_void_p
from typing import Any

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

WRONG_VALUE = 0xA0000001
BAD_HANDLE = 0xA0000002
TIMEOUT = 0xA0000005
NO_CAMERA = 0x80002001
NO_DRIVER = 0x80002006
IN_USE = 0x8000200B
HEAD_LOST = 0x80002030
NO_FRAME = 0xC0003002
VALUES_CHANGED = 0xC0003003
TABLE_TOO_SHORT = 0xC0003004

SINGLE_EXPOSURE = 4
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
        """The return code, unsigned and without the bits that name its source."""
        code: int = self._functions[name](*arguments)
        return code & 0xF000FFFF
