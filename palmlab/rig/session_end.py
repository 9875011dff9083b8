"""A last action when Windows closes the console, logs off or shuts down.

Python then runs neither `atexit` nor a signal handler. A console handler hears of the closing. Logging off
and shutting down reach a process that has loaded user32.dll, as this one has, only through a window.
"""

import ctypes
import logging
import os
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

_CONSOLE_ENDS = (2, 5, 6)  # CTRL_CLOSE_EVENT, CTRL_LOGOFF_EVENT, CTRL_SHUTDOWN_EVENT
_WM_ENDSESSION = 0x16
_GWLP_WNDPROC = -4
_actions: set[Callable[[], object]] = set()


def at_session_end(action: Callable[[], object]) -> None:
    """Have `action` called, on some other thread, before Windows ends this process. It has about 5 s."""
    _actions.add(action)
    _listen()


def not_at_session_end(action: Callable[[], object]) -> None:
    """Undo `at_session_end`. Safe to repeat."""
    _actions.discard(action)


def _end() -> None:
    for action in _actions.copy():
        try:
            action()
        except Exception:
            logging.getLogger(__name__).exception("The lamps may have been left on")


def _on_console_event(event: int) -> bool:
    if event in _CONSOLE_ENDS:
        _end()
    return False  # The next handler ends the process, or takes Ctrl-C to Python.


@cache
def _listen() -> object:
    """Return the console handler, which the cache then keeps alive."""
    handler = None
    if sys.platform == "win32":
        handler = ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint)(_on_console_event)
        ctypes.WinDLL("kernel32").SetConsoleCtrlHandler(handler, True)
        made, user32 = threading.Event(), ctypes.WinDLL("user32")
        arguments = (user32, ctypes.WINFUNCTYPE, made)
        threading.Thread(target=_keep_window, args=arguments, name="palmlab-session", daemon=True).start()
        made.wait(5)
    return handler


def _keep_window(user32: Any, stdcall: Any, made: threading.Event) -> None:
    from ctypes.wintypes import DWORD, HWND, LPARAM, LPCWSTR, LPVOID, MSG, UINT, WPARAM

    def on_message(window: int, message: int, word: int, long: int) -> int:
        if message == _WM_ENDSESSION and word:  # With 0, somebody has called it off.
            _end()
        return int(user32.DefWindowProcW(window, message, word, long))

    procedure = stdcall(LPARAM, HWND, UINT, WPARAM, LPARAM)(on_message)
    user32.DefWindowProcW.argtypes, user32.DefWindowProcW.restype = (HWND, UINT, WPARAM, LPARAM), LPARAM
    create = user32.CreateWindowExW
    create.argtypes, create.restype = (DWORD, LPCWSTR, LPCWSTR, *[DWORD] * 5, *[LPVOID] * 4), HWND
    # Never shown, but top-level: a message-only window is not told.
    window = create(0, "STATIC", f"palmlab lamps {os.getpid()}", *[0] * 5, *[None] * 4)
    user32.SetWindowLongPtrW(HWND(window), _GWLP_WNDPROC, procedure)
    made.set()
    message = MSG()
    while user32.GetMessageW(ctypes.byref(message), None, 0, 0) > 0:
        user32.DispatchMessageW(ctypes.byref(message))
