"""The Cooke (PCO) Sensicam, one exposure at a time. Untested on a real camera."""

import ctypes
import logging
import math
import re
from collections.abc import Mapping
from ctypes import byref, c_int, c_void_p
from typing import Literal

import numpy as np

from palmlab.core.arrays import Counts
from palmlab.core.clock import Clock
from palmlab.core.errors import DeviceDisconnected, DeviceError, DeviceTimeout, InputError
from palmlab_drivers.cameras import pco_codes as codes
from palmlab_drivers.cameras import sen_cam
from palmlab_drivers.cameras.base import POLL_S, CameraDriver, CameraSettings
from palmlab_drivers.settings import Corners, FilePath, Host, Index, Pixels, setting

_CHECK_CABLE = "Check the camera's power and the cable to the PCI board."
_ERRORS = {
    codes.WRONG_VALUE: ("a value was refused", "Check the camera settings in the rig file."),
    codes.BAD_HANDLE: ("the board is not open", "Reconnect the rig."),
    codes.TIMEOUT: ("it timed out", _CHECK_CABLE),
    codes.NO_CAMERA: ("no camera is connected", _CHECK_CABLE),
    codes.NO_DRIVER: ("the board's driver cannot be opened", "Install PCO's driver."),
    codes.IN_USE: ("another program holds the camera", "Close it, then reconnect."),
    codes.HEAD_LOST: ("the camera head was lost", _CHECK_CABLE),
    codes.HEAD_POWERED_DOWN: ("the camera head is powered down", "Switch it on, and check its power supply."),
    codes.NO_FRAME: ("the frame was dropped", "Retry."),
    codes.TABLE_TOO_SHORT: ("the exposure table did not fit", "Report this as a bug."),
}
_UNWRITTEN = 0xFFFF  # No 12-bit count, however it is aligned.
_TABLE_BYTES = 256
_FAST_STEP_US = 75


class SensicamSettings(CameraSettings):
    """A Cooke (PCO) Sensicam on its PCI board."""

    simulated: bool = setting(False, "Run the driver over a simulator of its SDK.")
    dll: FilePath | None = setting(None, "sen_cam.dll, if it is not in Windows' folders or PATH.")
    board: Index = setting(0, "The PCI board, from 0.")
    roi_blocks: Corners | None = setting(None, "x min, x max, y min, y max: 32 px blocks from 1.")
    binning: tuple[Pixels, Pixels] = setting((1, 1), "Rows and columns.")
    extended_gain: bool = setting(False, "The higher analog gain.")
    em_gain: int | None = setting(None, "The electron-multiplying step.", ge=1, le=9)
    fast: bool = setting(False, "Exposures of 75 µs to 15 ms, not whole milliseconds.")
    high_aligned: bool = setting(False, "The 12 bits arrive as the top of 16.")
    run_mode: Literal[0, 4] | None = setting(
        None, "0, unless the camera's test finds that 4 works, which makes sweeps quicker."
    )

    @property
    def used_run_mode(self) -> int:
        """`run_mode`, or else on hardware the one that every public user of the DLL runs."""
        usual = sen_cam.SINGLE_EXPOSURE if self.simulated else sen_cam.FREE_RUNNING
        return usual if self.run_mode is None else self.run_mode

    @property
    def address(self) -> str:
        return f"sensicam {self.board}"

    def open(self, host: Host) -> "Sensicam":
        library = host.simulators.camera_sdk if self.simulated else sen_cam.SEN_CAM.load(self.dll)
        return Sensicam(library, host.clock, self)

    def frame_shape(self, sensor_shape: tuple[int, int]) -> tuple[int, int]:
        sizes = np.array(sensor_shape)
        if self.roi_blocks:
            x_min, x_max, y_min, y_max = np.array(self.roi_blocks) * sen_cam.BLOCK_PX
            sizes = np.minimum(sizes, (y_max, x_max)) - (y_min, x_min) + sen_cam.BLOCK_PX
        rows, columns = (sizes // self.binning - self.crop_origin).clip(1, self.crop).tolist()
        return rows, columns


class Sensicam(CameraDriver):
    """`library` is `sen_cam.dll` as it was loaded, or its simulator."""

    def __init__(self, library: object, clock: Clock, settings: SensicamSettings | None = None) -> None:
        self._settings = settings or SensicamSettings()
        super().__init__(clock, self._settings)
        self.exposure_range_s = (75e-6, 15e-3) if self._settings.fast else (1e-3, 1000.0)
        self._run_mode = self._settings.used_run_mode
        self.free_running = self._run_mode == sen_cam.FREE_RUNNING
        self._sdk = sen_cam.SenCam(library)
        self._warned: set[tuple[str, int]] = set()
        self._handle = c_void_p()
        self._stopped = False
        self._check("INITBOARD", self._sdk.call("INITBOARD", self._settings.board, byref(self._handle)))
        try:
            self._call("SETUP_CAMERA")
            self._configure()
        except BaseException:
            self.close()
            raise

    def temperatures_c(self) -> Mapping[str, float]:
        _, electronics_c, ccd_c = self._query("GET_STATUS", 3)
        return {"camera_electronics": float(electronics_c), "camera_ccd": float(ccd_c)}

    def run_mode_fault(self, run_mode: int, exposure_s: float) -> DeviceError | None:
        """Take frames in this run mode, and return what went wrong. Raise if the camera is gone."""
        own_mode, self._run_mode = self._run_mode, run_mode
        try:
            for _ in range(2):
                self.start_exposure(exposure_s)
                self.read_frame()
            if run_mode == sen_cam.SINGLE_EXPOSURE and self._runs_on():
                return DeviceError("The camera goes on exposing after its one frame.", "Set run_mode = 0.")
        except DeviceDisconnected:
            raise
        except DeviceError as error:
            return error
        finally:
            self._run_mode = own_mode
        return None

    def close(self) -> None:
        if self._handle:
            self._sdk.call("STOP_COC", self._handle, 0)
            self._sdk.call("CLOSEBOARD", byref(self._handle))
            self._handle = c_void_p()

    def _configure(self) -> None:
        settings, shortest_s = self._settings, self.exposure_range_s[0]
        mode = (settings.extended_gain << 8) + (sen_cam.EM_FAST << 16 if settings.fast else 0)
        # The sensor's size is only known to be valid after a SET_COC, so start with one block.
        self._load(*self._test([mode, 0, 1, 1, 1, 1, 1, 1], shortest_s))
        columns, rows, *_ = self._query("GETSIZES", 5)
        whole = (1, math.ceil(columns / sen_cam.BLOCK_PX), 1, math.ceil(rows / sen_cam.BLOCK_PX))
        asked = [mode, 0, *(settings.roi_blocks or whole), *settings.binning[::-1]]
        self._words, ticks = self._test(asked, shortest_s)
        if not settings.roi_blocks:
            asked[2:6] = self._words[2:6]  # The camera knows best what its whole frame is.
        if self._words != asked:
            raise InputError(
                f"The camera cannot use {_describe(asked)}; the nearest it offers is "
                f"{_describe(self._words)}.",
                "Correct the rig file.",
            )
        self._load(self._words, ticks)
        _, _, width, height, self._bits = self._query("GETSIZES", 5)
        self._set_frame_shape(height, width)
        self.full_scale_counts = 2**self._bits - 1
        self.identity = f"Sensicam on board {settings.board}, {columns}x{rows} pixels, {self._bits} bits"

    def _table(self, ticks: int) -> bytes:
        em_gain = self._settings.em_gain
        return b"0,%d,-1,-1" % ticks + (b"" if em_gain is None else b"\r\nmg%d" % em_gain)

    def _test(self, words: list[int], exposure_s: float) -> tuple[list[int], int]:
        """The settings, and the exposure in the table's units, as the camera corrects them."""
        fast, em_gain = self._settings.fast, self._settings.em_gain
        ticks = round(exposure_s * 1e6 / _FAST_STEP_US) * _FAST_STEP_US if fast else round(exposure_s * 1e3)
        table = ctypes.create_string_buffer(self._table(ticks), _TABLE_BYTES)
        values, length = [c_int(word) for word in words], c_int(_TABLE_BYTES)
        code = self._sdk.call("TEST_COC", self._handle, *map(byref, values), table, byref(length))
        self._check("TEST_COC", code)
        # The DLL writes the table afresh, in a layout that no source gives. Only its order is known.
        times, _, gain = table.value.lower().partition(b"mg")
        numbers, gains = (re.findall(rb"-?\d+(?:\.\d+)?", part) for part in (times, gain))
        if em_gain and (gains or code) and [float(number) for number in gains[:1]] != [em_gain]:
            raise InputError(
                f"The camera did not take EM gain {em_gain}.", "Remove em_gain from the rig file."
            )
        if len(numbers) >= 2:
            ticks = round(float(numbers[1]))
        if ticks <= 0 or (code and len(numbers) < 2):
            raise DeviceError(
                f"The camera changed an exposure of {exposure_s * 1e3:g} ms to the table {table.value!r}.",
                "Check the camera settings in the rig file.",
            )
        return [value.value for value in values], ticks

    def _load(self, words: list[int], ticks: int) -> None:
        self._stop()
        self._call("SET_COC", *words, self._table(ticks))

    def _set_exposure(self, exposure_s: float) -> float:
        self._stop()
        words, ticks = self._test(self._words, exposure_s)
        self._load(words, ticks)
        _, _, width, height, _ = self._query("GETSIZES", 5)
        if words != self._words or (height, width) != self._frame_shape:
            raise DeviceError(
                f"For an exposure of {exposure_s * 1e3:g} ms the camera chose {_describe(words)}.",
                "Check the camera settings in the rig file.",
            )
        return ticks / (1e6 if self._settings.fast else 1e3)

    def _stop(self) -> None:
        """Also empties the board's two buffers."""
        if not self._stopped:
            code = self._sdk.call("STOP_COC", self._handle, 0)
            self._check("STOP_COC", 0 if code == codes.NO_FRAME else code)
            self._stopped = True

    def _trigger(self) -> None:
        self._stop()
        self._stopped = False
        self._call("RUN_COC", self._run_mode)

    def _runs_on(self) -> bool:
        self._await(self._read_board, self._start(), None)
        self._clock.wait_until(self._clock.now_s() + 2 * (self._exposure_s + self.readout_s))
        try:
            return self._read_board() is not None
        except DeviceError:
            return False
        finally:
            self._stop()

    def _read_board(self) -> Counts | None:
        waited = self._sdk.call("WAIT_FOR_IMAGE", self._handle, round(POLL_S * 1e3))
        # No source says which code means "not yet", so for one that is not listed the deadline decides.
        unlisted_error = waited and waited not in _ERRORS and not codes.is_warning(waited)
        if waited in (codes.TIMEOUT, codes.NO_FRAME) or unlisted_error:
            return None
        self._check("WAIT_FOR_IMAGE", waited)
        frame = np.empty(self._frame_shape, np.uint16)
        frame[-1] = _UNWRITTEN
        pixels = frame.ctypes.data_as(ctypes.POINTER(ctypes.c_uint16))
        read = self._sdk.call("READ_IMAGE_12BIT", self._handle, 0, frame.shape[1], frame.shape[0], pixels)
        if codes.is_warning(read) and (frame[-1] == _UNWRITTEN).all():
            read = codes.NO_FRAME
        if waited and read == codes.NO_FRAME:
            return None
        self._check("READ_IMAGE_12BIT", read)
        return frame

    def _poll(self) -> Counts | None:
        if (frame := self._read_board()) is None:
            return None
        self._stop()
        if self._settings.high_aligned:
            frame >>= 16 - self._bits
        elif frame[self._window].max() > self.full_scale_counts:
            raise DeviceError(
                f"The camera sent counts above {self.full_scale_counts}.",
                "If it does so every time, set high_aligned = true in the rig file; otherwise check its "
                "cable.",
            )
        return frame

    def _query(self, name: str, count: int) -> list[int]:
        values = [c_int() for _ in range(count)]
        self._call(name, *map(byref, values))
        return [value.value for value in values]

    def _call(self, name: str, *arguments: object) -> None:
        self._check(name, self._sdk.call(name, self._handle, *arguments))

    def _check(self, name: str, code: int) -> None:
        """A warning is no failure, unless it says that the call left its work undone."""
        if code in _ERRORS or (code and not codes.is_warning(code)):
            cause, remedy = _ERRORS.get(code, ("see PCO's list of errors", _CHECK_CABLE))
            timed_out = DeviceTimeout if code == codes.TIMEOUT else DeviceError
            error = DeviceDisconnected if code in codes.GONE else timed_out
            raise error(f"The camera's {name} failed with code 0x{code:08X}: {cause}.", remedy)
        if code not in (0, codes.VALUES_CHANGED) and (name, code) not in self._warned:
            self._warned.add((name, code))
            logging.getLogger(__name__).warning("The camera's %s warned with code 0x%08X", name, code)


def _describe(words: list[int]) -> str:
    mode, _, *roi_blocks, h_bin, v_bin = words
    return f"roi_blocks {roi_blocks}, binning [{v_bin}, {h_bin}] and mode 0x{mode:X}"
