"""An opened rig."""

import atexit
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self, TypeVar

from palmlab.core.clock import Clock, RealClock
from palmlab.core.errors import DeviceDisconnected, DeviceError, PalmlabError
from palmlab.devices import Camera, Devices, Lamp
from palmlab.rig.config import RigConfig
from palmlab.rig.connecting import Connector
from palmlab.rig.device_locks import hold_devices
from palmlab.rig.session_end import at_session_end, not_at_session_end
from palmlab.rig.simulation import CalibrationTarget, simulate, target_scene
from palmlab.rig.transcript import transcribing
from palmlab_simulators.light_path import LightPath
from palmlab_simulators.scene import Scene

T = TypeVar("T")


class SupplyLine(Lamp):
    """The lamps' supply, for any thread, whatever the other devices are doing. A fault reopens it."""

    def __init__(self, connector: Connector) -> None:
        self._connector, self._opened, self._lock = connector, ExitStack(), threading.Lock()
        self._lamp: Lamp | None = None
        self._closed = False

    def switch(self, on: bool) -> None:
        with self._lock:
            if self._closed:
                raise DeviceDisconnected("The rig was closed.", "Open it again.")
            lamp, self._lamp = self._lamp, None  # It is kept only while it works.
            try:
                (lamp := lamp or self._open()).switch(on)
            except DeviceDisconnected:  # A loose plug may be back.
                (lamp := self._open()).switch(on)
            self._lamp = lamp

    def _open(self) -> Lamp:
        self._opened.close()
        try:
            lamp = self._connector.open_lamp(self._opened)
        except DeviceError as error:
            raise type(error)(str(error), "If the lamps are on, switch them off by hand.") from error
        assert lamp
        at_session_end(self.close)
        self.identity = lamp.identity
        return lamp

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._opened.close()
        not_at_session_end(self.close)


class Rig:
    """Read `devices` again after `reconnect`. `simulators` has the cables and the SDK, to inject faults."""

    devices: Devices

    def __init__(self, connector: Connector, held: ExitStack | None = None) -> None:
        """No device is opened yet. `held` is what to release after them: their locks and the transcript."""
        self.config = connector.config
        self.simulated = connector.config.simulated
        self.simulators = connector.simulators
        self.lamp = SupplyLine(connector)
        self.is_open = self._closed = False
        self.camera: Camera | None = None  # It stays open while only another device is down.
        self.answered: dict[str, str] = {}  # The identities of the "Filter" and "Camera" that last opened.
        self.clock, self._connector, self._held = connector.clock, connector, held or ExitStack()
        self._filter_opened, self._camera_opened = ExitStack(), ExitStack()

    @property
    def light_path(self) -> LightPath | None:
        """What to show a scene to, if the camera is looking at one."""
        return self.simulators.light_path if self.simulators.camera_sdk else None

    @property
    def identities(self) -> dict[str, str]:
        named = {"filter": self.devices.filter, "camera": self.devices.camera, "lamp": self.devices.lamp}
        return {name: device.identity for name, device in named.items() if device}

    def show(self, scene: Scene) -> None:
        """Put something in front of a simulated camera. Its time starts now."""
        self.simulators.light_path.show(scene)

    def restart_scene(self) -> None:
        if self.light_path:
            self.show(self.light_path.scene)

    @contextmanager
    def calibrating(self, target: CalibrationTarget | None) -> Iterator[None]:
        """Show a simulated camera a calibration's target for a while, or with None what it sees already."""
        light = self.simulators.light_path
        before, light.calibrating = light.scene, True
        self.show(target_scene(self.config, target) if target else before)
        try:
            yield
        finally:
            light.calibrating = False
            self.show(before)

    def reconnect(self, lamps_off: Callable[[], None] | None = None) -> None:
        """Put controlled lamps out, through `lamps_off` if they have an owner, and open every device afresh.

        Raise one `DeviceDisconnected` that names each device that failed. It may be retried.
        """
        if self._closed:
            raise DeviceDisconnected("The rig was closed.", "Open it again.")
        was_open, self.is_open = self.is_open, False
        connector, problems = self._connector, []

        def attempt(name: str, open_device: Callable[[ExitStack], T], opened: ExitStack) -> T | None:
            opened.close()
            try:
                with ExitStack() as stack:
                    device = open_device(stack)
                    opened.push(stack.pop_all())
                return device
            except PalmlabError as error:
                problems.append(f"{name}: {error}")
                return None

        lamp = self.lamp if self.config.lamp.controlled else None
        if lamp:
            attempt("Lamp", lambda _: lamps_off() if lamps_off else lamp.switch(False), ExitStack())
        tunable = attempt("Filter", connector.open_filter, self._filter_opened)
        if was_open or not self.camera or not problems:
            self.camera = None
            self.camera = attempt("Camera", connector.open_camera, self._camera_opened)
        opened = {"Filter": tunable, "Camera": self.camera}
        self.answered = {name: device.identity for name, device in opened.items() if device}
        # Exit handlers run last to first, and this must come before the one in which PyVISA drops its ports.
        atexit.unregister(self.close)
        atexit.register(self.close)
        if problems or not (tunable and self.camera):
            self._filter_opened.close()
            raise DeviceDisconnected("\n".join(["The rig could not be opened.", *problems]))
        self.devices, self.is_open = Devices(tunable, self.camera, lamp, self.clock), True

    def close(self) -> None:
        """Safe to repeat. If a supply does not confirm that the lamps are off, that is logged as an error."""
        self._closed = True
        atexit.unregister(self.close)
        with self._held, self._filter_opened, self._camera_opened:
            self.lamp.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def hold_rig(config: RigConfig, *, clock: Clock | None = None, transcript: Path | None = None) -> Rig:
    """Keep other palmlabs from the rig's devices, and open none yet. Raise `BusyError` if one has them.

    `clock` is used only if the whole rig is simulated in this process: hardware, a pty and a socket take
    real time. Use `rig.devices.clock` afterwards.
    """
    clock = clock if clock and config.in_process else RealClock()
    with ExitStack() as held:
        hold_devices(config, held)
        record = held.enter_context(transcribing(transcript))
        return Rig(Connector(config, clock, simulate(config, clock), record), held.pop_all())


def open_rig(config: RigConfig, *, clock: Clock | None = None, transcript: Path | None = None) -> Rig:
    """`hold_rig`, with every device opened. Raise one error that names each device that failed."""
    with ExitStack() as stack:
        rig = stack.enter_context(hold_rig(config, clock=clock, transcript=transcript))
        rig.reconnect()
        stack.pop_all()
    return rig
