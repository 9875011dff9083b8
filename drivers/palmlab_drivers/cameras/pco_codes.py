"""The return codes that all of PCO's libraries share, as `PCO_err.h` gives them."""

WRONG_VALUE = 0xA0000001
BAD_HANDLE = 0xA0000002
TIMEOUT = 0xA0000005
NO_CAMERA = 0x80002001
NO_DRIVER = 0x80002006
IN_USE = 0x8000200B
HEAD_LOST = 0x80002030
HEAD_POWERED_DOWN = 0x80002031
NO_FRAME = 0xC0003002
VALUES_CHANGED = 0xC0003003
TABLE_TOO_SHORT = 0xC0003004
GONE = frozenset({BAD_HANDLE, NO_CAMERA, NO_DRIVER, IN_USE, HEAD_LOST, HEAD_POWERED_DOWN})

_COMMON = 0x20000000
_WARNING = 0xC0000000


def plain(code: int) -> int:
    """Return a code unsigned, without its source, and without its layer if it is common to all layers.

    >>> plain(0xA00A3005) == TIMEOUT
    True
    """
    return code & (0xF0000FFF if code & _COMMON else 0xF000FFFF)


def is_warning(code: int) -> bool:
    """Return whether the call did its work in spite of this code."""
    return code & _WARNING == _WARNING
