"""Opening each device of a rig file. Only the rig file decides whether a device is simulated."""

import threading
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast

from palmlab.core.clock import Clock
from palmlab.core.errors import DeviceDisconnected
from palmlab.devices import Camera, Lamp, TunableFilter, Tuning
from palmlab.rig.config import RigConfig
from palmlab.rig.plugin_checks import open_checked
from palmlab.rig.registry import is_built_in
from palmlab.rig.simulation import Simulators
from palmlab_drivers.settings import IN_PROCESS, Host, WiredSettings
from palmlab_drivers.transports.ports import is_serial, open_port
from palmlab_drivers.transports.wire import Port, Record, Wire, WireTiming
from palmlab_simulators.firmware.cable import Cable, InProcessPort
from palmlab_simulators.firmware.servers import PtyServer, SocketServer


@dataclass(frozen=True)
class Connector:
    """Whatever a method opens is closed with the `stack` that it is given, even if the method fails."""

    config: RigConfig
    clock: Clock
    simulators: Simulators
    record: Record | None = None
    noiseless: bool = False
    _wires: dict[str, Wire] = field(default_factory=dict, init=False)

    def open_filter(self, stack: ExitStack) -> TunableFilter:
        """Open the filter, or raise `PalmlabError`."""
        cable = self.simulators.filter_cable
        tunable: TunableFilter = self._open("filter", self.config.filter, cable, stack)
        if self.config.camera.simulated and not self.config.filter.simulated:
            start_tuning = tunable.start_tuning

            def with_scene(wavelength_nm: float, cancel: threading.Event | None = None) -> Tuning:
                """A simulated camera sees the band that a real filter is set to, so that it can rehearse."""
                tunable.check_range([wavelength_nm])
                self.simulators.light_path.move_filter(wavelength_nm)
                return start_tuning(wavelength_nm, cancel)

            vars(tunable)["start_tuning"] = with_scene
        return tunable

    def open_lamp(self, stack: ExitStack) -> Lamp | None:
        """Open the supply, with the lamps off, or raise `PalmlabError`. None if a person switches them."""
        config, cable = self.config.lamp, self.simulators.lamp_cable
        return self._open("lamp supply", config, cable, stack) if config.controlled else None

    def open_camera(self, stack: ExitStack) -> Camera:
        """Open the camera, or raise `PalmlabError`."""
        camera: Camera = self._open("camera", self.config.camera, None, stack)
        camera.noiseless |= self.noiseless
        return camera

    def open_filter_wire(self, stack: ExitStack) -> Wire:
        """Open the filter's port and send nothing, or raise `PalmlabError`."""
        settings = cast(WiredSettings, self.config.filter)
        return self._open_wire("filter", settings, self.simulators.filter_cable, stack)

    def _open(self, name: str, settings: Any, cable: Cable | None, stack: ExitStack) -> Any:
        open_wire = partial(self._open_wire, name, settings, cable, stack)
        host = Host(self.clock, open_wire, self.simulators if settings.simulated else None)
        device = (
            settings.open(host) if is_built_in(type(settings).__module__) else open_checked(settings, host)
        )
        stack.callback(device.close)
        if not settings.is_real:
            device.identity = f"Simulated: {device.identity}"
        return device

    def _open_wire(self, device: str, config: WiredSettings, cable: Cable | None, stack: ExitStack) -> Wire:
        if cable:
            name, port = f"The simulated {device}", _simulated_port(config, cable, stack)
        else:
            name = f"The {device} on {config.port}"
            port = open_port(config.port, config.serial_format, config.visa_library, config.usb_dll)
        byte_s = config.serial_format.byte_s if is_serial(config.port) and not cable else 0.0
        timing = WireTiming(config.timeout_s, config.command_gap_s, byte_s)
        wire = Wire(port, name, self.clock, timing, self.record)
        wire.unanswered = self._wires.get(device, wire).unanswered
        self._wires[device] = wire
        stack.callback(wire.close)
        return wire


def _simulated_port(config: WiredSettings, cable: Cable, stack: ExitStack) -> Port:
    if not cable.plugged:
        raise DeviceDisconnected("The simulated cable is unplugged.", "Plug it in, then reconnect the rig.")
    if config.port == IN_PROCESS:
        return InProcessPort(cable)
    server = SocketServer(cable) if config.port.endswith("socket") else PtyServer(cable)
    stack.callback(server.close)
    address = f"ASRL{server.address}::INSTR" if "visa" in config.port else server.address
    return open_port(address, config.serial_format)
