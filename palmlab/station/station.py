"""A study with its rig at work."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Self, TypeVar

from palmlab.acquisition.device_thread import DeviceThread
from palmlab.acquisition.preview import LatestFrame
from palmlab.analysis.opening import recovered
from palmlab.core.clock import Clock, FastClock, RealClock
from palmlab.core.errors import (
    BusyError,
    CalibrationError,
    DeviceDisconnected,
    DeviceError,
    HandError,
    PalmlabError,
    Remedy,
)
from palmlab.core.monitor import Monitor
from palmlab.core.plan import Plan, Step
from palmlab.devices import Camera
from palmlab.rig.config import LampConfig, RigConfig
from palmlab.rig.opening import Rig, hold_rig
from palmlab.station.keeper import Keeper
from palmlab.station.lamp_guard import LampGuard
from palmlab.station.lamp_log import LampLog
from palmlab.study.folder import StudyFolder
from palmlab.study.kept_files import record_rig
from palmlab.study.rig_file import newest_calibration, rig_config
from palmlab_calibration.calibration import FIX_FILTER, Calibration

Result = TypeVar("Result")
_UNCALIBRATED_EXPOSURE_S = 0.01


class Station:
    """Holds the study until it is closed, and runs jobs on its rig. Its methods block.

    The devices open at first use, and again after any fault. With `real_time` false, a wholly simulated
    rig runs as fast as it can. With `rig_lent`, it leaves the devices to somebody else.
    """

    def __init__(self, study: StudyFolder, *, real_time: bool = True, rig_lent: bool = False) -> None:
        self.study, self.real_time, self.rig_lent = study, real_time, rig_lent
        self.frames = LatestFrame()
        self.held_rig: Rig | None = None
        self.connected, self._lock = False, threading.Lock()
        with ExitStack() as stack:  # It closes last to first: the lamps, the devices, then the study.
            self.recovery = stack.enter_context(recovered(study))
            self.keeper, self.devices = Keeper(study), DeviceThread()
            stack.callback(self.keeper.close)
            stack.callback(self._close_rig)
            lamp_config, self._lamp_log = LampConfig(), LampLog(study.registry, self.keeper.later)
            with suppress(PalmlabError):  # Whatever needs the rig will say what is wrong with its file.
                lamp_config = self.config.lamp
                changes = record_rig(study)
                self.recovery = replace(self.recovery, problems=(*self.recovery.problems, *changes))
            self.lamps = LampGuard(lamp_config, lambda on: self.rig.lamp.switch(on), self._lamp_log)
            stack.callback(self.lamps.close)
            self._open = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Put the lamps out, store every capture and free the study. Then raise if the lamps may be on."""
        self._open.close()

    @cached_property
    def config(self) -> RigConfig:
        if self.rig_lent:
            raise BusyError("The rig is being set up.", "Finish that first.")
        return rig_config(self.study)

    @cached_property
    def calibration(self) -> Calibration | None:
        """The newest, fresh or not."""
        return newest_calibration(self.study)

    @property
    def rig(self) -> Rig:
        """The rig, held from first use. Its filter and camera belong to the jobs that `run` is given."""
        with self._lock:
            self.held_rig = self.held_rig or hold_rig(self.config, clock=self.new_clock())
            return self.held_rig

    def new_clock(self) -> Clock:
        return RealClock() if self.real_time else FastClock()

    def run(self, job: Callable[[Rig], Result]) -> Result:
        """Run `job` on the device thread. If it is cancelled or fails, controlled lamps go off."""
        return self.run_without_rig(partial(self.run_here, job))

    def run_without_rig(self, job: Callable[[], Result]) -> Result:
        future = self.devices.submit(job)
        while not wait([future], 0.1).done:  # On Windows, an endless wait keeps Ctrl-C from being seen.
            pass
        return future.result()

    def run_here(self, job: Callable[[Rig], Result]) -> Result:
        """`run`, for a caller that is on the device thread."""
        rig = self.rig
        try:
            if not self.connected:
                self._lamp_log.limit(self.config.lamp)
                self.connected = True
                rig.reconnect(self.lamps.switch_off)
            return job(rig)
        except HandError:  # The guard goes on timing the hand, and the lamps need not warm up again.
            raise
        except BaseException as error:
            self.connected &= not isinstance(error, DeviceError)
            try:
                if rig.is_open:
                    self.lamps.switch_off()
            except DeviceError as lamp_error:
                raise DeviceError(f"{error} {lamp_error}") from error
            raise

    def prepare(
        self, monitor: Monitor, bands_nm: Sequence[float] | None = None, *, uncalibrated: bool = False
    ) -> Plan:
        """Do all that can fail or take time before the lamps are lit, and return the plan."""
        analyst = self.keeper.analyst()
        plan = self.plan(bands_nm, uncalibrated=uncalibrated)
        analyst.wait_until_ready(monitor)
        self.confirm_devices(plan[0].wavelength_nm)
        return plan

    def plan(self, bands_nm: Sequence[float] | None = None, *, uncalibrated: bool = False) -> Plan:
        """Return the steps of a sweep. Raise if the filter cannot reach them, or a calibration is needed."""
        return self.run(partial(self._plan, bands_nm, uncalibrated))

    def confirm_devices(self, wavelength_nm: float) -> None:
        """Have the filter and the camera answer, opening them again if one was unplugged."""

        def confirm(rig: Rig) -> None:
            rig.devices.filter.tune(wavelength_nm)
            try:
                rig.devices.camera.temperatures_c()
            except DeviceDisconnected:
                raise
            except DeviceError:  # A thermometer's own fault stops no sweep.
                pass

        try:
            self.run(confirm)
        except DeviceError:
            self.run(confirm)

    def switch_lamps_on(self, monitor: Monitor) -> None:
        """Light controlled lamps, and wait until they are warm."""
        if self.lamps.status().state != "on":
            self.lamps.switch_on(self.run(lambda rig: rig.devices.clock), monitor)

    def fresh_calibration(self, rig: Rig, *, even_if_wrong: bool = False) -> Calibration:
        """Return the newest calibration. Raise `CalibrationError` if it is missing, stale or found wrong."""
        if self.calibration is None:
            raise CalibrationError("This study has no calibration.", Remedy.CALIBRATE)
        self.calibration.require_fresh(
            self.config.fingerprint, rig.identities, self.config.calibration.max_age_h
        )
        if (axis := self.calibration.axis) and axis.problem and not even_if_wrong:
            raise CalibrationError(axis.problem, FIX_FILTER)
        return self.calibration

    def _plan(self, bands_nm: Sequence[float] | None, uncalibrated: bool, rig: Rig) -> Plan:
        rig.devices.filter.check_range(bands_nm or (self.config.bands_nm if uncalibrated else ()))
        if uncalibrated:
            return tuple(
                uncalibrated_step(nm, rig.devices.camera) for nm in sorted(bands_nm or self.config.bands_nm)
            )
        return self.fresh_calibration(rig).plan(bands_nm and sorted(bands_nm))

    def _close_rig(self) -> None:
        closing = self.devices.submit(lambda: self.held_rig.close() if self.held_rig else None)
        self.devices.close()
        closing.result()


def uncalibrated_step(wavelength_nm: float, camera: Camera) -> Step:
    shortest_s, longest_s = camera.exposure_range_s
    return Step(wavelength_nm, min(max(_UNCALIBRATED_EXPOSURE_S, shortest_s), longest_s))
