"""The simulators that a rig file asks for, sharing one light path."""

from dataclasses import dataclass
from typing import Literal

from palmlab.core.clock import Clock
from palmlab.core.plan import PAPER_BANDS_NM
from palmlab.rig.config import RigConfig
from palmlab_calibration.standards import Standard
from palmlab_drivers.filters.d30x0 import CHANNELS
from palmlab_drivers.filters.voltage_table import VoltageTable
from palmlab_drivers.settings import WiredSettings
from palmlab_simulators.firmware.base import Firmware
from palmlab_simulators.firmware.cable import Cable
from palmlab_simulators.firmware.d30x0 import Cells, D30x0Firmware
from palmlab_simulators.firmware.kurios import KuriosFirmware
from palmlab_simulators.firmware.practice import PracticeFirmware
from palmlab_simulators.firmware.supply import SupplyFirmware
from palmlab_simulators.firmware.varispec import VariSpecFirmware
from palmlab_simulators.flaws import Flaws
from palmlab_simulators.light_path import LightFaults, LightPath
from palmlab_simulators.scene import Scene, Target
from palmlab_simulators.sensicam_sdk import SensicamSdk
from palmlab_simulators.sensor import ImageSource, Sensor
from palmlab_simulators.standards import FluorescentLamp, Tile

CalibrationTarget = Literal["white", "panel", "dark"] | Standard


@dataclass(frozen=True)
class Simulators:
    """None stands for a device that is real, or absent."""

    light_path: LightPath
    filter_cable: Cable | None
    lamp_cable: Cable | None
    camera_sdk: SensicamSdk | None
    # It exists only in memory, so no rig file can name it, and the driver refuses it on real hardware.
    voltage_table: VoltageTable


def simulate(
    config: RigConfig,
    clock: Clock,
    sensor: ImageSource | None = None,
    wavelengths_nm: tuple[float, ...] = PAPER_BANDS_NM,
) -> Simulators:
    """Return the simulators that `config` asks for. `wavelengths_nm` are the rows of the D30x0's table."""
    options = config.simulator
    light = LightPath(
        clock,
        config.filter.settling_s if options.settling_s is None else options.settling_s,
        options.seed,
        warm_up_s=options.lamp_warm_up_s,
        drift_per_min=options.lamp_drift_per_min,
        faults=LightFaults(
            options.wavelength_error_nm,
            options.stuck_from_nm,
            options.light_after_calibration,
            tuple((step.at_nm, step.settling_s) for step in options.slow_steps),
        ),
    )
    cells = Cells(wavelengths_nm)
    filter_cable = lamp_cable = sdk = None
    if config.filter.simulated and isinstance(config.filter, WiredSettings):
        filter_cable = Cable(
            _filter_firmware(config, light, cells), clock, options.filter_faults, options.seed
        )
    if config.lamp.simulated:
        supply = SupplyFirmware(light.switch_lamp, options.scpi)
        lamp_cable = Cable(supply, clock, options.lamp_faults, options.seed + 1)
    if config.camera.simulated:
        flaws = Flaws(options.fixed_pattern, options.dust_specks, options.fringes)
        sdk = SensicamSdk(
            light,
            sensor or Sensor(options.sensor_shape, options.seed, flaws),
            readout_s=config.camera.readout_s if options.readout_s is None else options.readout_s,
            late_start_s=options.late_start_s,
            quirks=options.sensicam,
        )
        for fault in options.camera_faults:
            sdk.inject(fault.fault, fault.after_frames)
    table = VoltageTable(cells.wavelengths_nm, CHANNELS, cells.volts(), interpolate=True, simulated=True)
    return Simulators(light, filter_cable, lamp_cable, sdk, table)


def target_scene(config: RigConfig, target: CalibrationTarget) -> Scene:
    """Return what a simulated camera sees in a step of a calibration."""
    if isinstance(target, Standard):
        return FluorescentLamp() if target.luminous else Tile(target.at)
    if target == "panel" and config.camera.simulated:
        from palmlab_simulators.hand.scene import empty_panel

        return empty_panel()
    return Target(config.calibration.white_reflectance if target == "white" else 0.0)


def _filter_firmware(config: RigConfig, light: LightPath, cells: Cells) -> Firmware:
    options = config.simulator
    match config.filter.driver:
        case "d30x0":
            return D30x0Firmware(light.move_filter, cells, options.d30x0)
        case "varispec":
            return VariSpecFirmware(light.move_filter, options.varispec)
        case "kurios":
            return KuriosFirmware(light.move_filter, options.kurios)
        case "text":
            return PracticeFirmware(light.move_filter, options.text)
    firmware: Firmware = config.filter.firmware(light.move_filter)
    return firmware
