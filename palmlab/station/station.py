"""A study with its rig at work: the devices' thread, the live picture, the lamps and the analyst."""

import math
import random
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Self, TypeVar

from palmlab.acquisition.device_thread import DeviceThread
from palmlab.acquisition.preview import LatestFrame, preview_frame
from palmlab.core.bands import find_band
from palmlab.core.clock import Clock, FastClock, RealClock
from palmlab.core.errors import CalibrationError, Cancelled, DeviceError, InputError, PalmlabError
from palmlab.core.labels import Hand
from palmlab.core.monitor import Monitor
from palmlab.core.plan import Plan, Step
from palmlab.jobs.analyst import Analyst
from palmlab.jobs.pools import result_of
from palmlab.rig.config import RigConfig
from palmlab.rig.opening import Rig, open_rig
from palmlab.station.lamp_guard import HandTimer
from palmlab.study.folder import StudyFolder
from palmlab.study.lock import holding
from palmlab.study.rig_file import newest_calibration, rig_config
from palmlab_calibration.calibration import Calibration
from palmlab_simulators.hand.scene import HandScene, Material, Spoil
from palmlab_simulators.scene import Scene

Result = TypeVar("Result")
UNCALIBRATED_EXPOSURE_S = 0.01
_RETRY_S = 1.0


class Station:
    """Holds the study until it is closed. Its methods block, so a window calls them from a worker thread.

    The rig opens at first use, and again after any device fault. With `real_time` false, a wholly
    simulated rig runs as fast as it can. `seed` fixes the simulated hand's placements.
    """

    def __init__(self, study: StudyFolder, *, real_time: bool = True, seed: int | None = None) -> None:
        self.study = study
        self.real_time = real_time
        self.frames = LatestFrame()
        self.hand_timer = HandTimer()
        self.fault = ""  # Why the preview has stopped.
        self.lamps_lit = False  # Of lamps that palmlab controls.
        self.scene: Scene | None = None  # What a simulated camera sees.
        self.rig: Rig | None = None  # Its devices belong to the device thread.
        self.last_samples: dict[object, int] = {}  # Numbers given to cubes that may not be registered yet.
        self._needs_reconnect = False
        self._placements = random.Random(seed)
        self._open = ExitStack()
        self.recovery = self._open.enter_context(holding(study))
        self.keeper = ThreadPoolExecutor(1, "palmlab-keeper")  # Judges and stores captures, in order.
        self._devices = DeviceThread()
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """The lamps go off first, and every capture is stored. Raises, last of all, if they may be on."""
        if self._closed:
            return
        self._closed = True
        with self._open:
            closing = self._devices.submit(self._close_rig)
            self._devices.close()
            self.keeper.shutdown()
        closing.result()

    def wait_until_stored(self) -> None:
        self.keeper.submit(lambda: None).result()

    @cached_property
    def config(self) -> RigConfig:
        return rig_config(self.study)

    @cached_property
    def calibration(self) -> Calibration | None:
        """The newest, fresh or not."""
        return newest_calibration(self.study)

    @cached_property
    def analyst(self) -> Analyst:
        analyst = Analyst(_warm_up)
        self._open.callback(analyst.close)
        return analyst

    @property
    def needs_operator(self) -> bool:
        """Whether somebody must put things in front of the camera."""
        return self.study.rig_file.exists() and not self.config.camera.simulated

    @property
    def controls_lamps(self) -> bool:
        return self.config.lamp.controlled

    def new_clock(self) -> Clock:
        return RealClock() if self.real_time else FastClock()

    def run(self, job: Callable[[Rig], Result]) -> Result:
        """Run `job` on the device thread. If it is cancelled or fails, controlled lamps go off."""
        return self.run_without_rig(partial(self._guarded, job))

    def run_without_rig(self, job: Callable[[], Result]) -> Result:
        return _interruptibly(self._devices.submit(job))

    def prepare(
        self, monitor: Monitor, bands_nm: Sequence[float] | None = None, *, uncalibrated: bool = False
    ) -> Plan:
        """Do all that can fail or take time before a hand goes under the lamps, and return the plan."""
        ready = self.analyst.ready
        plan = self.run(partial(self._plan, bands_nm, uncalibrated))
        if not ready.done():
            monitor.report("Starting the analysis (the first time, it is compiled)", 0, 1)
        result_of(ready, monitor)
        self.switch_lamps(True, monitor)
        return plan

    def fresh_calibration(self, rig: Rig) -> Calibration:
        if self.calibration is None:
            raise CalibrationError("This study has no calibration. Calibrate first (`palmlab calibrate`).")
        self.calibration.require_fresh(
            self.config.fingerprint, rig.identities, self.config.calibration.max_age_h
        )
        return self.calibration

    def switch_lamps(self, on: bool, monitor: Monitor | None = None) -> None:
        """Switching on includes the warm-up. Does nothing where the operator switches them."""
        if self.controls_lamps and (on != self.lamps_lit or self._needs_reconnect):
            self.run(partial(self._switch_lamps, on, monitor or Monitor()))

    def preview(self, wavelength_nm: float | None) -> None:
        """Keep putting frames of this band in `frames` whenever the rig is idle. None stops."""
        self._devices.set_idle_job(None if wavelength_nm is None else partial(self._preview, wavelength_nm))

    def show_hand(
        self,
        subject: str,
        hand: Hand | None = None,
        session: int | None = None,
        *,
        material: Material = "skin",
        spoil: Spoil | None = None,
    ) -> None:
        """Place a simulated hand, in a new pose: by default one that is enrolled, on a later visit."""
        theirs = [record for record in self.study.registry.cubes(subject) if record.usable]
        hand = hand or next((record.hand for record in theirs if record.hand), "left")
        session = session or max((record.session for record in theirs), default=0) + 1
        placement = self._placements.getrandbits(48)
        self.show(HandScene(subject, hand, session, placement, material=material, spoil=spoil or Spoil()))
        self.hand_timer.place()

    def show(self, scene: Scene) -> None:
        """Put something else in front of a simulated camera."""
        if self.needs_operator:
            raise InputError("Only a simulated camera can be shown a scene.")
        scene.reflectance(self.config.bands_nm[0], 0.0, self.config.simulator.sensor_shape)  # Drawn ahead.
        self.hand_timer.lift()
        self.scene = scene
        if self.rig:
            self.restart_scene(self.rig)

    def restart_scene(self, rig: Rig) -> None:
        if rig.light_path and self.scene:
            rig.light_path.show(self.scene)

    def _connected(self) -> Rig:
        if self.rig is None:
            self.rig = open_rig(self.config, clock=self.new_clock())
            self.restart_scene(self.rig)
        elif self._needs_reconnect:
            self.lamps_lit = False
            self.rig.reconnect()
        self._needs_reconnect = False
        return self.rig

    def _guarded(self, job: Callable[[Rig], Result]) -> Result:
        rig = self._connected()
        try:
            return job(rig)
        except BaseException as error:
            self._needs_reconnect = isinstance(error, DeviceError)
            try:
                self._switch_lamps(False, Monitor(), rig)
            except DeviceError as lamp_error:
                self._needs_reconnect = True
                raise DeviceError(f"{error} {lamp_error}") from error
            raise

    def _switch_lamps(self, on: bool, monitor: Monitor, rig: Rig) -> None:
        lamp, clock = rig.devices.lamp, rig.devices.clock
        if lamp is None:
            return
        self.lamps_lit = False
        lamp.switch(on)
        if on:
            start_s, seconds = clock.now_s(), math.ceil(self.config.lamp.wait_after_switching_on_s)
            for second in range(seconds):
                monitor.report("The lamps are warming up: keep hands clear", second, seconds)
                clock.wait_until(start_s + second + 1, monitor.cancel)
            self.lamps_lit = True

    def _plan(self, bands_nm: Sequence[float] | None, uncalibrated: bool, rig: Rig) -> Plan:
        rig.devices.filter.check_range(bands_nm or (self.config.bands_nm if uncalibrated else ()))
        if uncalibrated:
            return tuple(
                Step(nm, _uncalibrated_exposure_s(rig)) for nm in sorted(bands_nm or self.config.bands_nm)
            )
        return self.fresh_calibration(rig).plan(bands_nm and sorted(bands_nm))

    def _preview(self, wavelength_nm: float, interrupt: threading.Event) -> None:
        def take(rig: Rig) -> None:
            calibration, step = self.calibration, Step(wavelength_nm, _uncalibrated_exposure_s(rig))
            if calibration and (band := find_band(wavelength_nm, calibration.wavelengths_nm)) is not None:
                step = Step(wavelength_nm, calibration.exposures_s[band])
            try:
                frame = preview_frame(
                    step, rig.devices, calibration.settling_s if calibration else None, interrupt
                )
            except Cancelled:  # Giving way to a sweep is no reason to put the lamps out.
                return
            self.frames.put(frame)
            self.fault = ""
            if not self.real_time:
                interrupt.wait(rig.devices.camera.readout_s)

        try:
            self._guarded(take)
        except PalmlabError as error:
            self.fault = str(error)
            interrupt.wait(_RETRY_S)

    def _close_rig(self) -> None:
        if self.rig:
            with self.rig:
                if self.lamps_lit:
                    self._switch_lamps(False, Monitor(), self.rig)


def _uncalibrated_exposure_s(rig: Rig) -> float:
    shortest_s, longest_s = rig.devices.camera.exposure_range_s
    return min(max(UNCALIBRATED_EXPOSURE_S, shortest_s), longest_s)


def _interruptibly(future: "Future[Result]") -> Result:
    while not wait([future], 0.1).done:  # On Windows, an endless wait keeps Ctrl-C from being seen.
        pass
    return future.result()


def _warm_up() -> None:
    from palmlab.analysis import verdicts  # noqa: F401
    from palmlab.recognition.matchers.orientation.code import warm_up
    from palmlab.station import identify as live  # noqa: F401
    from palmlab.study import commit as keeping  # noqa: F401

    warm_up()
