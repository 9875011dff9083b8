"""How long the filter takes to settle, and whether it may move during readout."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from palmlab.acquisition.sweep import sweep
from palmlab.core.errors import CalibrationError
from palmlab.core.plan import Step
from palmlab_calibration.bench import Bench, mean_counts
from palmlab_calibration.calibration import Probe

_REPEATS = 12  # With fewer, the noise is too often underestimated.
_MAX_UNSETTLED = 0.002  # The part of a frame that may come from the band before.
_MAX_OVERLAPPED = 0.001
_MAX_UNSEEN = 0.02  # If noise could hide more than this, nothing is proved.
_MAX_UNSEEN_IN_STEP = 0.1  # Of a step of 10 nm, that is an error of 1 nm.
_NOISE_SIGMAS = 6
_RESOLUTION_S = 0.002
_MARGIN = 1.03
_SLOW_S = 1.0
_NEIGHBOURS_NM = 25.0
_PROOF_EXPOSURE_S = 0.001  # The shorter it is, the more of it a late start spoils.


@dataclass(frozen=True)
class _Level:
    """Mean counts at one band, and how far they stray from frame to frame."""

    counts: float
    noise_counts: float

    @classmethod
    def of(cls, levels: list[float]) -> Self:
        """A trend is no noise: a filter that is still moving must not excuse itself."""
        order = np.arange(len(levels))
        misses = levels - np.polyval(np.polyfit(order, levels, 1), order)
        return cls(float(np.mean(levels)), _NOISE_SIGMAS * float(np.std(misses, ddof=2)))

    def matches(self, counts: float, tolerance_counts: float) -> bool:
        return abs(counts - self.counts) <= max(tolerance_counts, self.noise_counts)


def patient_settling_s(rig_settling_s: float) -> float:
    """A wait that is trusted before anything is measured."""
    return max(3.0, 3 * rig_settling_s)


def measure_settling_s(bench: Bench, probe: Probe) -> float:
    """The rig file's figure if it is enough both to the dim band and back. `bench` must be patient."""
    settling_s = bench.devices.filter.settling_s
    for done, move_nm in enumerate([(probe.bright_nm, probe.dim_nm), (probe.dim_nm, probe.bright_nm)]):
        bench.monitor.report("Measuring the filter's settling time", done, 2)
        settling_s = _settling_s(bench, *move_nm, probe.exposure_s, settling_s)
    return settling_s


def _settling_s(bench: Bench, from_nm: float, to_nm: float, exposure_s: float, *guesses_s: float) -> float:
    """The first of the ascending guesses that is enough, or else the time that bisection finds."""

    def settled_after(wait_s: float) -> bool:
        start = bench.level(from_nm, exposure_s)
        early = replace(bench, settling_s=wait_s).level(to_nm, exposure_s)
        # Taken straight afterwards, so that a slow drift of the lamps is not taken for the filter's.
        bench.wait(bench.settling_s)
        final = _Level.of([bench.level(to_nm, exposure_s) for _ in range(_REPEATS)])
        return final.matches(early, _MAX_UNSETTLED * abs(start - final.counts))

    for guess_s in dict.fromkeys(guesses_s):
        if settled_after(guess_s):
            return guess_s
    too_short_s, enough_s = guesses_s[-1], bench.settling_s
    if not settled_after(enough_s):
        raise CalibrationError(
            f"The filter has not settled {enough_s:g} s after a change from {from_nm:g} to {to_nm:g} nm.",
            "Let it warm up, or raise settling_s in the rig file, then calibrate again.",
        )
    while enough_s - too_short_s > max(_RESOLUTION_S, 0.01 * enough_s):
        middle_s = (too_short_s + enough_s) / 2
        too_short_s, enough_s = (too_short_s, middle_s) if settled_after(middle_s) else (middle_s, enough_s)
    return math.ceil((enough_s + exposure_s) * _MARGIN * 1e3) / 1e3


class StepProof:
    """Makes each move of the plan at the sweep's pace, and compares the frame with one taken much later."""

    def __init__(self, bench: Bench, probe: Probe, wavelengths_nm: tuple[float, ...]) -> None:
        """`bench` has the settling time of the jumps between the probe's bands."""
        self.slow_s = max(_SLOW_S, 3 * bench.settling_s)
        self._jump_s, self._slow = bench.settling_s, replace(bench, settling_s=self.slow_s)
        self._probe, self._wavelengths_nm = probe, wavelengths_nm
        self._proved_s: list[float | None] = []  # None where noise would have hidden an unsettled filter.
        self._scatters: list[float] = []  # Of two settled frames' difference, as a share of their level.
        self._longest_s = bench.settling_s

    def move_to(self, band: int, last_exposure_s: float) -> None:
        """Come to a band from the one before it, or to the first from the last, and leave it settled."""
        from_nm, to_nm = self._wavelengths_nm[band - 1], self._wavelengths_nm[band]
        bench, wait_s = self._slow, self._slow.devices.filter.settling_s
        near = band and to_nm - from_nm <= _NEIGHBOURS_NM  # Otherwise the next band may be far brighter.
        exposure_s = bench.offered_exposure_s(last_exposure_s / 2 if near else self._probe.exposure_s)
        start = bench.level(from_nm, exposure_s)
        early = replace(bench, settling_s=wait_s).level(to_nm, exposure_s)
        first, second = (bench.frame(to_nm, exposure_s) for _ in range(2))
        final = (mean_counts(first) + mean_counts(second)) / 2
        # Two frames cannot tell their own flicker, so it is pooled over the bands so far.
        self._scatters.append(abs(mean_counts(first) - mean_counts(second)) / max(final, 1))
        shot = (first.counts[::4, ::4] - second.counts[::4, ::4].astype(np.float32)).std() / math.sqrt(
            2 * first.counts.size
        )
        noise_counts = _NOISE_SIGMAS * max(float(shot), float(np.median(self._scatters)) * final)
        contrast = abs(start - final)
        if not _Level(final, noise_counts).matches(early, _MAX_UNSETTLED * contrast):
            wait_s = _settling_s(bench, from_nm, to_nm, exposure_s, wait_s, self._jump_s)
        self._longest_s = max(self._longest_s, wait_s)
        self._proved_s.append(wait_s if noise_counts < _MAX_UNSEEN_IN_STEP * contrast else None)

    def settling_s(self) -> tuple[float, ...]:
        """Return each band's wait. A step that looks the same at both ends gets the longest of all."""
        return tuple(self._longest_s if wait_s is None else wait_s for wait_s in self._proved_s)


def overlap_is_safe(bench: Bench, probe: Probe) -> bool:
    """Whether sweeps between two very different bands give the same frames with and without overlap."""
    if bench.devices.camera.free_running:
        return False
    exposure_s = bench.offered_exposure_s(min(_PROOF_EXPOSURE_S, probe.exposure_s))
    plan = (Step(probe.dim_nm, exposure_s), Step(probe.bright_nm, exposure_s)) * _REPEATS

    def levels(overlap: bool) -> list[float]:
        bench.monitor.report("Testing whether the filter may move during readout", int(overlap), 2)
        found: list[float] = []
        sweep(
            plan,
            bench.devices,
            lambda frame: found.append(mean_counts(frame)),
            overlap=overlap,
            settling_s=bench.settling_s,
            cancel=bench.monitor.cancel,
        )
        return found

    one_at_a_time, overlapped = levels(False), levels(True)
    contrast = float(np.mean(one_at_a_time[1::2]) - np.mean(one_at_a_time[::2]))
    return all(_same_frames(one_at_a_time[band::2], overlapped[band::2], contrast) for band in (0, 1))


def _same_frames(expected: list[float], found: list[float], contrast: float) -> bool:
    """The means show a start that is always a little late; single frames, one that is now and then."""
    level, tolerance_counts = _Level.of(expected), _MAX_OVERLAPPED * contrast
    mean_level = replace(level, noise_counts=level.noise_counts * math.sqrt(2 / _REPEATS))
    return (
        mean_level.noise_counts < _MAX_UNSEEN * contrast
        and mean_level.matches(float(np.mean(found)), tolerance_counts)
        and all(level.matches(counts, tolerance_counts) for counts in found)
    )
