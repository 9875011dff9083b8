"""The world that the simulated devices share: lamps, scene and filter. Every figure is a placeholder."""

import math
import threading
from collections import deque
from dataclasses import dataclass

import numpy as np

from palmlab.core.arrays import Counts
from palmlab.core.clock import Clock
from palmlab_simulators.scene import Scene, Target

_FILAMENT_K = 3000.0
_PLANCK_NM_K = 1.4388e7
_FILTER_TRANSMISSION = {420: 0.10, 450: 0.17, 500: 0.27, 600: 0.38, 700: 0.42, 1100: 0.45}
_POWER_UP_NM = 550.0
_COLD_LAMP_DEFICIT = 0.1
_ROUNDING_S, _ROUNDING_NM = 1e-9, 0.05
_HISTORY = 64
_RECORDED_EXPOSURES = 1024


@dataclass(frozen=True)
class Light:
    """What reached the sensor during one exposure."""

    shares: dict[float, float]  # The part of the exposure spent at each wavelength.
    lamp_level: float
    scene: Scene
    scene_time_s: float
    exposure_s: float


@dataclass(frozen=True)
class Truth:
    """What a frame really shows."""

    wavelength_nm: float  # Where the filter was for most of the exposure.
    mixed: bool
    exposure_s: float
    corner: bytes


@dataclass(frozen=True)
class LightFaults:
    """Faults that no device reports. docs/rig.md describes each."""

    wavelength_error_nm: float = 0.0
    stuck_from_nm: float | None = None
    light_after_calibration: float = 1.0
    slow_steps: tuple[tuple[float, float], ...] = ()  # A wavelength, and the settling of a move across it.


@dataclass(frozen=True)
class _Move:
    wavelength_nm: float
    start_s: float
    settling_s: float

    def over(self, time_s: float) -> bool:
        return time_s >= self.start_s + self.settling_s - _ROUNDING_S

    def mean_progress(self, start_s: float, end_s: float) -> float:
        """The old passband fades linearly into the new one."""
        if self.over(start_s):
            return 1.0
        if end_s <= self.start_s + _ROUNDING_S:
            return 0.0
        return (self._integral(end_s) - self._integral(start_s)) / (end_s - start_s)

    def _integral(self, time_s: float) -> float:
        elapsed_s = max(time_s - self.start_s, 0.0)
        if elapsed_s >= self.settling_s:
            return elapsed_s - self.settling_s / 2
        return elapsed_s**2 / (2 * self.settling_s)


def photon_flux(wavelength_nm: float) -> float:
    """Halogen light behind the filter, relative to the bare lamp at 700 nm."""

    def planck(nm: float) -> float:
        return nm**-4 / math.expm1(_PLANCK_NM_K / (nm * _FILAMENT_K))

    transmission = np.interp(wavelength_nm, list(_FILTER_TRANSMISSION), list(_FILTER_TRANSMISSION.values()))
    return planck(wavelength_nm) / planck(700) * float(transmission)


class LightPath:
    """Remembers what moved when, so that a frame can be drawn after its exposure is over.

    The lamps start on and warm. Switched on again, they start 10 % dim and recover with the time
    constant `warm_up_s`. `drift_per_min` is the part of their light that they gain each minute.
    """

    def __init__(
        self,
        clock: Clock,
        settling_s: float = 0.1,
        seed: int = 0,
        *,
        warm_up_s: float = 0.0,
        drift_per_min: float = 0.0,
        faults: LightFaults = LightFaults(),
    ) -> None:
        self.clock = clock
        self.settling_s = settling_s
        self.seed = seed
        self.warm_up_s = warm_up_s
        self.drift_per_min = drift_per_min
        self.faults = faults
        self.calibrating = False  # Two of the faults wait until that is over.
        self.sensor_shape: tuple[int, int] | None = None  # Set by the camera that looks.
        self.exposures: deque[Truth] = deque(maxlen=_RECORDED_EXPOSURES)
        self._lock = threading.Lock()  # Firmware behind a pty or a socket has its own thread.
        self._created_s = clock.now_s()
        self._moves = deque([_Move(_POWER_UP_NM, -math.inf, 0.0)], maxlen=_HISTORY)
        self._switches = deque([(-math.inf, True)], maxlen=_HISTORY)
        self._shown: tuple[Scene, float] = (Target(0.0), self._created_s)

    @property
    def wavelength_nm(self) -> float:
        """Where the filter is, or is going."""
        return self._moves[-1].wavelength_nm

    @property
    def scene(self) -> Scene:
        return self._shown[0]

    @property
    def lamp_on(self) -> bool:
        return self._switches[-1][1]

    def move_filter(self, wavelength_nm: float) -> None:
        """Do what the filter really does when its controller is set to this wavelength."""
        faults = self.faults
        stuck = wavelength_nm >= (faults.stuck_from_nm or math.inf) - _ROUNDING_NM and not self.calibrating
        wavelength_nm += faults.wavelength_error_nm
        with self._lock:
            if stuck:  # A controller that sets one cell at a time has begun the move already.
                while len(self._moves) > 1 and not self._moves[-1].over(self.clock.now_s()):
                    self._moves.pop()
            elif wavelength_nm != self.wavelength_nm:
                low_nm, high_nm = sorted((self.wavelength_nm, wavelength_nm))
                slow_s = [settling_s for nm, settling_s in faults.slow_steps if low_nm < nm <= high_nm]
                now_s, last = self.clock.now_s(), self._moves[-1]
                if faults.slow_steps:  # A slow cell is not hurried by the next one's command.
                    slow_s.append(last.start_s + last.settling_s - now_s)
                self._moves.append(_Move(wavelength_nm, now_s, max([self.settling_s, *slow_s])))

    def switch_lamp(self, on: bool) -> None:
        with self._lock:
            if on != self.lamp_on:
                self._switches.append((self.clock.now_s(), on))

    def show(self, scene: Scene) -> None:
        """The scene's time starts now."""
        if self.sensor_shape:  # A scene may be slow to draw at first, which must not count as readout.
            scene.reflectance(self.wavelength_nm, 0.0, self.sensor_shape)
        self._shown = (scene, self.clock.now_s())

    def light_during(self, start_s: float, exposure_s: float) -> Light:
        middle_s = start_s + exposure_s / 2
        scene, shown_s = self._shown
        with self._lock:
            shares, lamp_level = self._shares(start_s, start_s + exposure_s), self._lamp_level(middle_s)
        if getattr(scene, "luminous", False):
            lamp_level = 1.0
        return Light(shares, lamp_level, scene, max(middle_s - shown_s, 0.0), exposure_s)

    def record(self, light: Light, counts: Counts) -> None:
        wavelength_nm = max(light.shares, key=light.shares.__getitem__)
        self.exposures.append(Truth(wavelength_nm, len(light.shares) > 1, light.exposure_s, _corner(counts)))

    def truth_of(self, counts: Counts) -> Truth:
        """Find a recent frame by the noise in its top left corner, which must not be cropped or saturated."""
        corner = _corner(counts)
        return next(truth for truth in reversed(self.exposures) if truth.corner == corner)

    def _shares(self, start_s: float, end_s: float) -> dict[float, float]:
        shares: dict[float, float] = {}
        taken = 0.0
        for move in reversed(self._moves):
            progress = 1.0 if move is self._moves[0] else move.mean_progress(start_s, end_s)
            if progress > taken:
                shares[move.wavelength_nm] = shares.get(move.wavelength_nm, 0.0) + progress - taken
                taken = progress
            if taken >= 1:
                break
        return shares

    def _lamp_level(self, time_s: float) -> float:
        since_s, on = next((s for s in reversed(self._switches) if s[0] <= time_s), self._switches[0])
        if not on:
            return 0.0
        cold = math.exp(-max(time_s - since_s, 0.0) / self.warm_up_s) if self.warm_up_s else 0.0
        drift = self.drift_per_min * (time_s - self._created_s) / 60
        aged = 1.0 if self.calibrating else self.faults.light_after_calibration
        return max((1 - _COLD_LAMP_DEFICIT * cold) * (1 + drift) * aged, 0.0)


def _corner(counts: Counts) -> bytes:
    return counts[:4, :8].tobytes()
