"""Opening each device of a rig file. Only the rig file decides whether a device is simulated."""

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import TypeVar

from palmlab.core.clock import Clock
from palmlab.core.errors import DeviceDisconnected
from palmlab.devices import Camera, Device, Lamp, TunableFilter
from palmlab.rig.config import RigConfig
from palmlab.rig.simulation import Simulators
from palmlab.rig.wired_config import IN_PROCESS, WiredConfig
from palmlab_drivers.cameras.dll import load_sen_cam
from palmlab_drivers.cameras.micromanager import MicroManagerCamera
from palmlab_drivers.cameras.pco_camera import PcoCamera
from palmlab_drivers.cameras.sensicam import Sensicam
from palmlab_drivers.filters.d30x0 import D30x0Filter
from palmlab_drivers.filters.text import TextFilter
from palmlab_drivers.lamps.scpi import ScpiLamp
from palmlab_drivers.transports.ports import is_socket, open_port
from palmlab_drivers.transports.wire import Port, Record, Wire, WireTiming
from palmlab_simulators.firmware.cable import Cable, InProcessPort
from palmlab_simulators.firmware.servers import PtyServer, SocketServer

D = TypeVar("D", bound=Device)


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
        config = self.config.filter
        wire = self._open_wire("filter", config, self.simulators.filter_cable, stack)
        tunable: TunableFilter
        if config.driver == "d30x0":
            table = self.simulators.voltage_table if config.simulated else config.table
            assert table
            tunable = D30x0Filter(wire, table, config.settling_s, config.reads_temperature)
        else:
            tunable = TextFilter(
                wire, config.profile, config.settling_s, config.range_nm, config.reads_temperature
            )
        return _adopt(tunable, config.simulated, stack)

    def open_lamp(self, stack: ExitStack) -> Lamp | None:
        config = self.config.lamp
        if not config.controlled:
            return None
        wire = self._open_wire("lamp supply", config, self.simulators.lamp_cable, stack)
        return _adopt(ScpiLamp(wire, config.commands), config.simulated, stack)

    def open_camera(self, stack: ExitStack) -> Camera:
        config = self.config.camera
        settings = replace(config.settings(), noiseless=self.noiseless)
        camera: Camera
        if config.driver == "sensicam":
            camera = Sensicam(self.simulators.camera_sdk or load_sen_cam(config.dll), self.clock, settings)
        elif config.driver == "pco":
            camera = PcoCamera(self.clock, settings)
        else:
            camera = MicroManagerCamera(self.clock, settings)
        return _adopt(camera, not config.is_real, stack)

    def _open_wire(self, device: str, config: WiredConfig, cable: Cable | None, stack: ExitStack) -> Wire:
        if cable:
            name, port = f"The simulated {device}", _simulated_port(config, cable, stack)
        else:
            name = f"The {device} on {config.port}"
            port = open_port(config.port, config.serial_format, config.visa_library)
        byte_s = 0.0 if cable or is_socket(config.port) else config.serial_format.byte_s
        timing = WireTiming(config.timeout_s, config.command_gap_s, byte_s)
        wire = Wire(port, name, self.clock, timing, self.record)
        wire.unanswered = self._wires.get(device, wire).unanswered
        self._wires[device] = wire
        stack.callback(wire.close)
        return wire


def _adopt(device: D, simulated: bool, stack: ExitStack) -> D:
    stack.callback(device.close)
    if simulated:
        device.identity = f"Simulated: {device.identity}"
    return device


def _simulated_port(config: WiredConfig, cable: Cable, stack: ExitStack) -> Port:
    if not cable.plugged:
        raise DeviceDisconnected("The simulated cable is unplugged. Plug it in, then reconnect the rig.")
    if config.port == IN_PROCESS:
        return InProcessPort(cable)
    server = SocketServer(cable) if config.port.endswith("socket") else PtyServer(cable)
    stack.callback(server.close)
    address = f"ASRL{server.address}::INSTR" if "visa" in config.port else server.address
    return open_port(address, config.serial_format)
