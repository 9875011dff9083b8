"""An opened rig."""

import atexit
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Self, TypeVar

from palmlab.core.clock import Clock, RealClock
from palmlab.core.errors import DeviceDisconnected, PalmlabError
from palmlab.devices import Devices
from palmlab.rig.config import RigConfig
from palmlab.rig.connecting import Connector
from palmlab.rig.device_locks import hold_devices
from palmlab.rig.simulation import simulate
from palmlab.rig.transcript import transcribing
from palmlab_simulators.light_path import LightPath

T = TypeVar("T")


class Rig:
    """Read `devices` again after `reconnect`. `simulators` has the cables and the SDK, to inject faults."""

    devices: Devices

    def __init__(self, connector: Connector, held: ExitStack | None = None) -> None:
        """`held` is what to release after the devices: their locks and the transcript."""
        self.config = connector.config
        self.simulated = connector.config.simulated
        self.simulators = connector.simulators
        self._connector = connector
        self._held = held or ExitStack()
        self._opened = ExitStack()
        self._closed = False
        self.reconnect()
        atexit.register(self.close)

    @property
    def light_path(self) -> LightPath | None:
        """What to show a scene to, if the camera is looking at one."""
        return self.simulators.light_path if self.simulators.camera_sdk else None

    @property
    def identities(self) -> dict[str, str]:
        named = {"filter": self.devices.filter, "camera": self.devices.camera, "lamp": self.devices.lamp}
        return {name: device.identity for name, device in named.items() if device}

    def reconnect(self) -> None:
        """Close every device and open it again, which leaves a controlled lamp off. It may be retried."""
        if self._closed:
            raise DeviceDisconnected("The rig was closed. Open it again.")
        self._opened.close()
        connector, problems = self._connector, []
        with ExitStack() as stack:

            def attempt(name: str, open_device: Callable[[ExitStack], T]) -> T | None:
                try:
                    return open_device(stack)
                except PalmlabError as error:
                    problems.append(f"{name}: {error}")
                    return None

            # The lamps first, to put them out. They are also switched off first, by `close`.
            lamp = attempt("Lamp", connector.open_lamp)
            tunable = attempt("Filter", connector.open_filter)
            camera = attempt("Camera", connector.open_camera)
            if problems or not (tunable and camera):
                raise DeviceDisconnected("\n".join(["The rig could not be opened.", *problems]))
            self.devices = Devices(tunable, camera, lamp, connector.clock)
            if lamp:
                stack.callback(lamp.close)
            self._opened = stack.pop_all()

    def close(self) -> None:
        """Safe to repeat. If a supply does not confirm that the lamps are off, that is logged as an error."""
        self._closed = True
        atexit.unregister(self.close)
        with self._held:
            self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_rig(config: RigConfig, *, clock: Clock | None = None, transcript: Path | None = None) -> Rig:
    """Open every device, or raise one error that names each that failed.

    `clock` is used only if the whole rig is simulated in this process: hardware, a pty and a socket take
    real time. Use `rig.devices.clock` afterwards.
    """
    clock = clock if clock and config.in_process else RealClock()
    held = ExitStack()
    try:
        hold_devices(config, held)
        record = held.enter_context(transcribing(transcript))
        return Rig(Connector(config, clock, simulate(config, clock), record), held)
    except BaseException:
        held.close()
        raise
