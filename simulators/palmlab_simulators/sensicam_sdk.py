"""`sen_cam.dll` as C callbacks, so that the driver's ctypes marshalling runs as it would on a rig."""

import _thread
import ctypes
import logging
import math
import re
import threading
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_int, c_void_p
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from palmlab.core.arrays import Counts
from palmlab_simulators.light_path import LightPath
from palmlab_simulators.sensor import ImageSource, Sensor

SdkFault = Literal["timeout", "dropped_frame", "stale_frame", "head_lost", "powered_down"]
SDK_FAULTS: tuple[SdkFault, ...] = get_args(SdkFault)

_WRONG_VALUE, _BAD_HANDLE, _TIMEOUT = 0xA0000001, 0xA0000002, 0xA0000005
_NO_CAMERA, _IN_USE, _HEAD_LOST = 0x80002001, 0x8000200B, 0x80002030
_POWERED_DOWN = 0x80002031
_COMMON = 0x20000000
_NO_FRAME, _VALUES_CHANGED, _TABLE_TOO_SHORT = 0xC0003002, 0xC0003003, 0xC0003004
_HANDLE = 0x5E45 << (8 * ctypes.sizeof(c_void_p) - 24)  # On 64 bits, lost if it is kept in a C int.
_FAST_SUBMODE = 0x14
_BLOCK_PX = 32
_TABLE = re.compile(rb"0,(\d+),-1,-1(?:\r\nmg([1-9]))?")
_LAYOUTS = {
    "same": b"0,%d,-1,-1",
    "spaced": b"     0, %6d, -1, -1",
    "lines": b"0,%d\r\n-1,-1",
    "blanks": b"0 %d -1 -1",
}
_INT = POINTER(c_int)


@dataclass(frozen=True)
class SdkQuirks:
    """A switch for each thing that no source settles. The driver is tested against every one."""

    padded_columns: bool = False  # Frames are whole blocks wide: 1024 columns, not 1004.
    whole_row_blocks: bool = False  # The last, partial block of rows is refused: 992 rows, not 1002.
    sizes_before_setup: bool = True  # GETSIZES answers before the first SET_COC.
    high_aligned: bool = False  # The 12 bits are the top of the 16.
    timeout_code: int = _TIMEOUT
    wait_returns_at_once: bool = False  # WAIT_FOR_IMAGE's timeout is not in milliseconds.
    source_bits: int = 0x0A  # Bits 16-23 of a return code.
    layer_bits: int = 0x3  # Bits 12-15, which a common code gains.
    warning_code: int = 0  # What each call that succeeds returns.
    table_layout: Literal["same", "spaced", "lines", "blanks"] = "same"  # As TEST_COC writes it back.
    mode_0: Literal["oldest", "newest", "refused"] = "oldest"  # Which frame a free run gives to a read.
    mode_4: Literal["single", "refused", "silent", "free"] = "single"
    type_word: int = 0x20
    max_binning: tuple[int, int] = (32, 8)  # Rows, columns.
    takes_em_gain: bool = True  # The table may end in `mgN`.
    lagging_exposure: bool = False  # The first frame after a change has the old exposure.


@dataclass(frozen=True)
class _Setting:
    words: tuple[int, ...]  # Mode, trigger, x min, x max, y min, y max, horizontal and vertical binning.
    exposure_s: float
    gain: float


@dataclass
class _Run:
    setting: _Setting
    start_s: float
    fault: SdkFault | None
    free: bool
    counts: Counts | None = None


class SensicamSdk:
    """Its upper-case attributes are the DLL's exports. `late_start_s` delays every exposure, unseen."""

    def __init__(
        self,
        light: LightPath,
        sensor: ImageSource | None = None,
        *,
        readout_s: float = 0.075,
        late_start_s: float = 0.0,
        quirks: SdkQuirks | None = None,
    ) -> None:
        self.light = light
        self.sensor = sensor or Sensor(seed=light.seed)
        light.sensor_shape = self.sensor.shape
        self.readout_s = readout_s
        self.late_start_s = late_start_s
        self.quirks = quirks or SdkQuirks()
        self.connected = True  # False is a camera that is switched off, until it is set again.
        self._open = False
        self._head_fault = 0
        self._setting: _Setting | None = None
        self._run: _Run | None = None
        self._last_exposure_s: float | None = None
        self._last_read: Counts | None = None
        self._faults: dict[int, SdkFault] = {}
        self._runs = 0

        self.INITBOARD = self._export(self._init_board, c_int, POINTER(c_void_p))
        self.CLOSEBOARD = self._export(self._close_board, POINTER(c_void_p))
        self.SETUP_CAMERA = self._on_board(lambda: 0)
        self.TEST_COC = self._on_board(self._test_coc, *[_INT] * 8, c_void_p, _INT)
        self.SET_COC = self._on_board(self._set_coc, *[c_int] * 8, c_char_p)
        self.GETSIZES = self._on_board(self._get_sizes, *[_INT] * 5)
        self.RUN_COC = self._on_board(self._run_coc, c_int)
        self.STOP_COC = self._on_board(self._stop_coc, c_int)
        self.WAIT_FOR_IMAGE = self._on_board(self._wait_for_image, c_int)
        self.READ_IMAGE_12BIT = self._on_board(self._read_image, *[c_int] * 3, POINTER(ctypes.c_uint16))
        self.GET_STATUS = self._on_board(self._get_status, *[_INT] * 3)

    def inject(self, fault: SdkFault, after_frames: int = 0) -> None:
        """Spoil one exposure, after that many good ones. A lost head is back once the board is reopened."""
        self._faults[self._runs + after_frames] = fault

    def clear_faults(self) -> None:
        self._faults.clear()

    def _export(self, function: Callable[..., int], *argument_types: Any) -> Any:
        def call(*arguments: Any) -> int:
            # No exception can cross a C call, and ctypes would turn one into "success".
            try:
                code = function(*arguments)
            except KeyboardInterrupt:
                threading.Timer(0.001, _thread.interrupt_main).start()
                code = _TIMEOUT
            except Exception:
                logging.getLogger(__name__).exception("The camera simulator failed")
                code = _HEAD_LOST
            code = code or self.quirks.warning_code
            layer = self.quirks.layer_bits << 12 if code & _COMMON else 0
            return c_int(code and code | self.quirks.source_bits << 16 | layer).value

        return getattr(ctypes, "WINFUNCTYPE", ctypes.CFUNCTYPE)(c_int, *argument_types)(call)

    def _on_board(self, function: Callable[..., int], *argument_types: Any) -> Any:
        def call(handle: int, *arguments: Any) -> int:
            if handle != _HANDLE or not self._open:
                return _BAD_HANDLE
            if not self.connected:
                return _NO_CAMERA
            return self._head_fault or function(*arguments)

        return self._export(call, c_void_p, *argument_types)

    def _init_board(self, board: int, handle: Any) -> int:
        if board != 0:
            return _WRONG_VALUE
        if self._open:
            return _IN_USE
        self._open, self._head_fault, self._setting, self._run = True, 0, None, None
        self._last_read = None
        handle[0] = _HANDLE
        return 0

    def _close_board(self, handle: Any) -> int:
        if handle[0] != _HANDLE or not self._open:
            return _BAD_HANDLE
        self._open, handle[0] = False, None
        return 0

    def _corrected(self, words: tuple[int, ...], table: bytes) -> tuple[_Setting, bytes] | None:
        mode, trigger, x_min, x_max, y_min, y_max, h_bin, v_bin = words
        match = _TABLE.fullmatch(table)
        if not match or trigger or mode & ~0x100 not in (0, _FAST_SUBMODE << 16):
            return None
        fast = mode >> 16 == _FAST_SUBMODE
        ticks = _clamp(int(match[1]) // 75 * 75, 75, 15_000) if fast else _clamp(int(match[1]), 1, 10**6)
        em_step = match[2] if self.quirks.takes_em_gain else None
        rows, columns = (size / _BLOCK_PX for size in self.sensor.shape)
        x_max = _clamp(x_max, 1, math.ceil(columns))
        y_max = _clamp(y_max, 1, math.floor(rows) if self.quirks.whole_row_blocks else math.ceil(rows))
        h_bin = 1 << _clamp(h_bin, 1, self.quirks.max_binning[1]).bit_length() - 1
        v_bin = 1 << _clamp(v_bin, 1, self.quirks.max_binning[0]).bit_length() - 1
        words = (mode, 0, _clamp(x_min, 1, x_max), x_max, _clamp(y_min, 1, y_max), y_max, h_bin, v_bin)
        gain = (2.0 if mode & 0x100 else 1.0) * 1.5 ** (int(em_step or 1) - 1)
        table = b"0,%d,-1,-1" % ticks + (b"\r\nmg" + em_step if em_step else b"")
        return _Setting(words, ticks * (1e-6 if fast else 1e-3), gain), table

    def _test_coc(self, *arguments: Any) -> int:
        *pointers, address, length = arguments
        asked = tuple(pointer[0] for pointer in pointers), ctypes.string_at(address)
        if not (corrected := self._corrected(*asked)):
            return _WRONG_VALUE
        setting, table = corrected
        times, end, gain = table.partition(b"\r\n")
        written = _LAYOUTS[self.quirks.table_layout] % int(times.split(b",")[1]) + end + gain
        room, length[0] = length[0], len(written) + 1
        if room <= len(written):
            return _TABLE_TOO_SHORT
        for pointer, word in zip(pointers, setting.words, strict=True):
            pointer[0] = word
        ctypes.memmove(address, written + b"\0", len(written) + 1)
        return 0 if (setting.words, table) == asked else _VALUES_CHANGED

    def _set_coc(self, *arguments: Any) -> int:
        words, table = arguments[:-1], arguments[-1]
        corrected = self._corrected(words, table)
        if self._run or not corrected or (corrected[0].words, corrected[1]) != (words, table):
            return _WRONG_VALUE
        self._setting = corrected[0]
        return 0

    def _sensor_shape(self) -> tuple[int, int]:
        rows, columns = self.sensor.shape
        return rows, columns + (-columns % _BLOCK_PX if self.quirks.padded_columns else 0)

    def _window(self, setting: _Setting) -> tuple[slice, slice]:
        """The ROI, in binned pixels."""
        _, _, x_min, x_max, y_min, y_max, h_bin, v_bin = setting.words
        rows, columns = self._sensor_shape()
        return (
            slice((y_min - 1) * _BLOCK_PX // v_bin, min(y_max * _BLOCK_PX, rows) // v_bin),
            slice((x_min - 1) * _BLOCK_PX // h_bin, min(x_max * _BLOCK_PX, columns) // h_bin),
        )

    def _frame_shape(self) -> tuple[int, ...]:
        if not self._setting:
            return self._sensor_shape()
        return tuple(span.stop - span.start for span in self._window(self._setting))

    def _get_sizes(self, *pointers: Any) -> int:
        if not self._setting and not self.quirks.sizes_before_setup:
            return _WRONG_VALUE
        sizes = (*self._sensor_shape()[::-1], *self._frame_shape()[::-1], self.sensor.bits)
        for pointer, size in zip(pointers, sizes, strict=True):
            pointer[0] = size
        return 0

    def _run_coc(self, mode: int) -> int:
        manner = {0: self.quirks.mode_0, 4: self.quirks.mode_4}.get(mode, "refused")
        if manner == "refused" or self._run or not self._setting:
            return _WRONG_VALUE
        setting, fault = self._setting, self._faults.pop(self._runs, None)
        if self.quirks.lagging_exposure and self._last_exposure_s:
            setting = replace(setting, exposure_s=self._last_exposure_s)
        self._last_exposure_s = self._setting.exposure_s
        self._runs += 1
        self._head_fault = {"head_lost": _HEAD_LOST, "powered_down": _POWERED_DOWN}.get(fault or "", 0)
        start_s, free = self.light.clock.now_s() + self.late_start_s, manner not in ("single", "silent")
        self._run = _Run(setting, start_s, "timeout" if manner == "silent" else fault, free)
        return 0

    def _stop_coc(self, _: int) -> int:
        self._run = None
        return 0

    def _wait_for_image(self, timeout_ms: int) -> int:
        clock, run = self.light.clock, self._run
        deadline_s = clock.now_s() + (0 if self.quirks.wait_returns_at_once else timeout_ms / 1e3)
        if run and run.fault != "timeout":
            period_s = run.setting.exposure_s + self.readout_s
            if run.free and run.counts is None and self.quirks.mode_0 == "newest":
                run.start_s += period_s * max((clock.now_s() - run.start_s) // period_s - 1, 0)
            end_s = run.start_s + run.setting.exposure_s
            if run.counts is None and end_s <= deadline_s:
                clock.wait_until(end_s)
                run.counts = self._draw(run)  # Within the readout time, where it costs the sweep nothing.
            if end_s + self.readout_s <= deadline_s:
                clock.wait_until(end_s + self.readout_s)
                return 0
        clock.wait_until(deadline_s)
        return self.quirks.timeout_code

    def _draw(self, run: _Run) -> Counts:
        *_, h_bin, v_bin = run.setting.words
        light = self.light.light_during(run.start_s, run.setting.exposure_s)
        counts = self.sensor.expose(light, run.setting.gain, (v_bin, h_bin))
        if padding := self._sensor_shape()[1] // h_bin - counts.shape[1]:
            counts = np.pad(counts, ((0, 0), (0, padding)))
        counts = counts[self._window(run.setting)]
        self.light.record(light, counts)
        return (counts << 4).astype(np.uint16) if self.quirks.high_aligned else counts

    def _read_image(self, mode: int, width: int, height: int, pixels: Any) -> int:
        run = self._run
        if mode or (height, width) != self._frame_shape():
            return _WRONG_VALUE
        if not run or run.counts is None or run.fault == "dropped_frame":
            return _NO_FRAME
        if run.fault != "stale_frame" or self._last_read is None:
            self._last_read = run.counts
        np.ctypeslib.as_array(pixels, (height, width))[:] = self._last_read
        following = replace(run, start_s=run.start_s + run.setting.exposure_s + self.readout_s, counts=None)
        self._run = following if run.free else replace(following, fault="timeout")
        return 0

    def _get_status(self, type_word: Any, electronics_c: Any, ccd_c: Any) -> int:
        type_word[0], electronics_c[0], ccd_c[0] = self.quirks.type_word, 35, -12
        return 0


def _clamp(value: int, low: int, high: int) -> int:
    return max(low, min(value, high))
