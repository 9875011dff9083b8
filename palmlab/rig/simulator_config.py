"""The [simulator] table of a rig file: how simulated devices really behave, whatever the rest claims."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from palmlab.core.errors import SettingError
from palmlab.core.plan import PAPER_FRAME_SHAPE
from palmlab_drivers.settings import Number, Seconds, Section, Wavelength
from palmlab_simulators.firmware.cable import WireFaults
from palmlab_simulators.firmware.d30x0 import D30x0Quirks
from palmlab_simulators.firmware.kurios import KuriosQuirks
from palmlab_simulators.firmware.practice import PracticeQuirks
from palmlab_simulators.firmware.supply import SupplyQuirks
from palmlab_simulators.firmware.varispec import VariSpecQuirks
from palmlab_simulators.sensicam_sdk import SdkFault, SdkQuirks

Count = Annotated[int, Field(ge=0)]
SensorPixels = Annotated[int, Field(ge=8, le=4096)]


class CameraFault(Section):
    """A fault that the simulated SDK has once, after so many frames."""

    fault: SdkFault
    after_frames: Count = 0


class SlowStep(Section):
    """A wavelength that the simulated filter is slow to cross, as where a cell changes its order."""

    at_nm: Wavelength
    settling_s: Seconds


class SimulatorConfig(Section):
    """The [simulator] table. docs/rig.md describes each key."""

    seed: Count = 0
    sensor_shape: tuple[SensorPixels, SensorPixels] = PAPER_FRAME_SHAPE
    settling_s: Seconds | None = None  # None is what [filter] says.
    readout_s: Seconds | None = None  # None is what [camera] says.
    late_start_s: Seconds = 0.0
    lamp_warm_up_s: Annotated[Number, Field(ge=0, le=3600)] = 0.0
    lamp_drift_per_min: Annotated[Number, Field(ge=-10, le=10)] = 0.0
    fixed_pattern: Annotated[Number, Field(ge=0, le=0.2)] = 0.01
    dust_specks: Annotated[int, Field(ge=0, le=1000)] = 20
    fringes: Annotated[Number, Field(ge=0, le=0.5)] = 0.03
    wavelength_error_nm: Annotated[Number, Field(ge=-200, le=200)] = 0.0
    stuck_from_nm: Wavelength | None = None
    light_after_calibration: Annotated[Number, Field(ge=0, le=100)] = 1.0
    slow_steps: tuple[SlowStep, ...] = ()
    filter_faults: WireFaults = WireFaults()
    lamp_faults: WireFaults = WireFaults()
    camera_faults: tuple[CameraFault, ...] = ()
    d30x0: D30x0Quirks = D30x0Quirks()
    varispec: VariSpecQuirks = VariSpecQuirks()
    kurios: KuriosQuirks = KuriosQuirks()
    text: PracticeQuirks = PracticeQuirks()
    scpi: SupplyQuirks = SupplyQuirks()
    sensicam: SdkQuirks = SdkQuirks()

    @model_validator(mode="after")
    def _chances(self) -> Self:
        for faults in (self.filter_faults, self.lamp_faults):
            for name, value in vars(faults).items():
                if not 0 <= value <= (60 if name == "late_s" else 1):
                    raise SettingError(
                        f"{name} is {value:g}.", "Give chances from 0 to 1, and late_s up to 60."
                    )
        return self
