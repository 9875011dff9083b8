"""Opening each device of a rig file. Only the rig file decides whether a device is simulated."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from palmlab.core.clock import Clock
from palmlab.core.errors import DeviceDisconnected
from palmlab.devices import Camera, Lamp, TunableFilter
from palmlab.rig.config import RigConfig
from palmlab.rig.simulation import Simulators
from palmlab.rig.wired_config import IN_PROCESS, WiredConfig
from palmlab_drivers.cameras.sensicam import Sensicam
from palmlab_drivers.filters.d30x0 import D30x0Filter
from palmlab_drivers.filters.text import TextFilter
from palmlab_drivers.lamps.scpi import ScpiLamp
from palmlab_drivers.transports.ports import is_socket, open_port
from palmlab_drivers.transports.wire import Port, Wire, WireTiming
from palmlab_simulators.firmware.cable import Cable, InProcessPort
from palmlab_simulators.firmware.servers import PtyServer, SocketServer


@dataclass(frozen=True)
class Connector:
    """Whatever a method opens is closed with the `stack` that it is given, even if the method fails."""

    config: RigConfig
    clock: Clock
    simulators: Simulators
    record: Callable[[str], None] | None = None
    noiseless: bool = False

    def open_filter(self, stack: ExitStack) -> TunableFilter:
        config = self.config.filter
        wire = self._open_wire("filter", config, self.simulators.filter_cable, stack)
        if config.driver != "d30x0":
            return TextFilter(
                wire, config.profile, config.settling_s, config.range_nm, config.reads_temperature
            )
        table = self.simulators.voltage_table if config.simulated else config.table
        assert table
        return D30x0Filter(wire, table, config.settling_s, config.reads_temperature)

    def open_lamp(self, stack: ExitStack) -> Lamp | None:
        config = self.config.lamp
        if not config.controlled:
            return None
        wire = self._open_wire("lamp supply", config, self.simulators.lamp_cable, stack)
        lamp = ScpiLamp(wire, config.commands)
        stack.callback(lamp.close)
        return lamp

    def open_camera(self, stack: ExitStack) -> Camera:
        config = self.config.camera
        settings = replace(config.settings(), noiseless=self.noiseless)
        camera = Sensicam(self.simulators.camera_sdk or _load_dll(config.dll), self.clock, settings)
        stack.callback(camera.close)
        return camera

    def _open_wire(self, device: str, config: WiredConfig, cable: Cable | None, stack: ExitStack) -> Wire:
        if cable:
            name, port = f"The simulated {device}", _simulated_port(config, cable, stack)
        else:
            name = f"The {device} on {config.port}"
            port = open_port(config.port, config.serial_format, config.visa_library)
        byte_s = 0.0 if cable or is_socket(config.port) else config.serial_format.byte_s
        timing = WireTiming(config.timeout_s, config.command_gap_s, byte_s)
        wire = Wire(port, name, self.clock, timing, self.record)
        stack.callback(wire.close)
        return wire


def _simulated_port(config: WiredConfig, cable: Cable, stack: ExitStack) -> Port:
    if not cable.plugged:
        raise DeviceDisconnected("The simulated cable is unplugged. Plug it in, then reconnect the rig.")
    if config.port == IN_PROCESS:
        return InProcessPort(cable)
    server = SocketServer(cable) if config.port.endswith("socket") else PtyServer(cable)
    stack.callback(server.close)
    address = f"ASRL{server.address}::INSTR" if "visa" in config.port else server.address
    return open_port(address, config.serial_format)


def _load_dll(path: Path | None) -> object:
    from palmlab_drivers.cameras.dll import load_sen_cam

    return load_sen_cam(path)
