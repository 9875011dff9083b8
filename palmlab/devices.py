"""What palmlab needs from a filter, a camera and a lamp. One thread owns a device."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from palmlab.core.arrays import Counts
from palmlab.core.clock import Clock
from palmlab.core.errors import InputError


class Device(ABC):
    """Constructing a driver opens its device. Every wait in it has a deadline."""

    identity: str

    def temperatures_c(self) -> Mapping[str, float]:
        """Return each thermometer's reading by name, or raise `DeviceError`."""
        return {}

    @abstractmethod
    def close(self) -> None:
        """Safe to repeat, and on a device that is gone."""


@dataclass(frozen=True)
class Tuning:
    """A setting that the filter confirmed."""

    wavelength_nm: float  # As the filter confirmed it.
    moving_since_s: float  # Settling counts from this time on the rig's clock.


class TunableFilter(Device):
    """Passes one band at a time."""

    range_nm: tuple[float, float]
    settling_s: float  # The rig file's figure, which calibration may lengthen.
    wire_s: float = 0.0  # What the wire adds to a tune before settling starts, at the least.
    tuning: Tuning | None = None  # The last that `tune` confirmed; None if it failed.

    def check_range(self, wavelengths_nm: Iterable[float]) -> None:
        """Refuse a plan before anything moves."""
        low_nm, high_nm = self.range_nm
        outside = [f"{nm:g}" for nm in wavelengths_nm if not low_nm <= nm <= high_nm]
        if outside:
            listed = ", ".join(outside if len(outside) < 5 else [*outside[:2], "...", outside[-1]])
            raise InputError(
                f"The filter tunes from {low_nm:g} to {high_nm:g} nm, so it cannot reach {listed} nm.",
                "Choose bands within its range.",
            )

    def tune(self, wavelength_nm: float, cancel: threading.Event | None = None) -> Tuning:
        """`start_tuning`, remembered, so that the preview knows where other work left the filter."""
        self.tuning = None
        self.tuning = self.start_tuning(wavelength_nm, cancel)
        return self.tuning

    @abstractmethod
    def start_tuning(self, wavelength_nm: float, cancel: threading.Event | None = None) -> Tuning:
        """Send the setting and read it back; raise `DeviceError` unless it is confirmed.

        The caller waits for the passband to settle, so that it can read the camera out meanwhile.
        """


@dataclass(frozen=True)
class Exposure:
    """An exposure that the camera started."""

    exposure_s: float  # As the camera rounded it.
    started_s: float  # On the rig's clock, no earlier than the camera accepted the start.


class Camera(Device):
    """Takes one monochrome frame at a time."""

    shape: tuple[int, int]  # Rows and columns of a delivered frame.
    full_scale_counts: int
    exposure_range_s: tuple[float, float]
    readout_s: float
    discard_frames: int = 0  # Frames thrown away after each change of exposure.
    free_running: bool = False  # It exposes again until it is read, so the filter must wait for the frame.
    noiseless: bool = False  # Identical frames are to be expected, as from a replay.

    def check_exposures(self, exposures_s: Iterable[float]) -> None:
        """Refuse a plan before anything moves."""
        shortest_s, longest_s = self.exposure_range_s
        for exposure_s in exposures_s:
            if not shortest_s * 0.999 <= exposure_s <= longest_s * 1.001:
                raise InputError(
                    f"The camera exposes for {shortest_s * 1e3:g} ms to {longest_s:g} s, not "
                    f"{exposure_s * 1e3:g} ms.",
                    "Choose an exposure in that range, or calibrate again.",
                )

    def prepare(self, exposure_s: float, cancel: threading.Event | None = None) -> None:
        """Do now, while the filter settles, whatever `start_exposure` would have to do first."""

    @abstractmethod
    def start_exposure(self, exposure_s: float) -> Exposure:
        """Start one exposure and return at once. No earlier frame can be read after this."""

    @abstractmethod
    def wait_for_exposure(self, exposure: Exposure, cancel: threading.Event | None = None) -> None:
        """Return once the exposure is over, as far as the camera tells, and before its readout is."""

    @abstractmethod
    def read_frame(self, cancel: threading.Event | None = None) -> Counts:
        """Wait for the exposure that was last started. The frame belongs to the caller."""


class Lamp(Device):
    """A supply that switches the lamps."""

    @abstractmethod
    def switch(self, on: bool) -> None:
        """Switch, and raise `DeviceError` unless the supply confirms it. `close` switches off."""


@dataclass(frozen=True)
class Devices:
    """An opened rig's devices, and the clock that they share."""

    filter: TunableFilter
    camera: Camera
    lamp: Lamp | None  # None where the operator switches the lamps.
    clock: Clock
