"""Waiting until the lamps' light holds still."""

import numpy as np

from palmlab.core.errors import CalibrationError
from palmlab_calibration.bench import Bench
from palmlab_calibration.calibration import Probe

_WINDOW_S = 30.0
_SAMPLES = 13
_MAX_DRIFT_PER_MIN = 0.003
_PATIENCE_S = 900.0
_MAX_CHANGE = 0.01


def wait_for_stable_light(bench: Bench, probe: Probe) -> None:
    """Return once the light has stopped drifting. Raise `CalibrationError` after 15 minutes."""
    clock = bench.devices.clock
    times_s: list[float] = []
    levels: list[float] = []
    while True:
        bench.monitor.report("Waiting for the lamps to warm up", min(len(levels), _SAMPLES - 1), _SAMPLES)
        levels.append(bench.level(probe.bright_nm, probe.exposure_s))
        times_s.append(clock.now_s())
        if len(levels) >= _SAMPLES:
            minutes = (np.array(times_s[-_SAMPLES:]) - times_s[-1]) / 60
            drift_per_min = np.polyfit(minutes, levels[-_SAMPLES:], 1)[0] / max(levels)
            if abs(drift_per_min) <= _MAX_DRIFT_PER_MIN:
                return
            if times_s[-1] - times_s[0] > _PATIENCE_S:
                raise CalibrationError(
                    f"After {_PATIENCE_S / 60:g} minutes the light still drifts by {drift_per_min:+.1%} a "
                    "minute.",
                    "Check the lamps and their supply, keep daylight out, and calibrate again.",
                )
        bench.wait(_WINDOW_S / (_SAMPLES - 1))


def steady_level(bench: Bench, probe: Probe) -> float:
    """Return the bright band's mean counts over four frames."""
    return float(np.mean([bench.level(probe.bright_nm, probe.exposure_s) for _ in range(4)]))


def require_same_light(before: float, after: float) -> None:
    """Raise `CalibrationError` if the two levels differ by over 1 %."""
    if abs(after - before) > _MAX_CHANGE * before:
        raise CalibrationError(
            f"The light changed by {after / before - 1:+.1%} while the reference was taken.",
            "Leave what is in view still, check the lamps and their supply, and calibrate again.",
        )
