"""The empty panel, taken between the white and dark steps and under the same light."""

import math
from dataclasses import replace

import numpy as np

from palmlab.core.errors import CalibrationError, RoiError
from palmlab.core.low_rank import LowRankStack
from palmlab.core.monitor import Monitor
from palmlab.core.references import References
from palmlab.devices import Devices
from palmlab_calibration.bench import Bench, bin_px
from palmlab_calibration.calibration import WhiteStep
from palmlab_calibration.pattern import covering_means, panel_stack
from palmlab_calibration.warm_up import require_same_light, steady_level, wait_for_stable_light

_BLOCKS = 250  # Across the frame's shorter side, at least. That is about what the locator works at.
_MOST_OF_WHITE = 0.9
_LEAST_OF_WHITE = 0.001


def measure_panel(
    devices: Devices, white: WhiteStep, *, fingerprint: str = "", monitor: Monitor | None = None
) -> WhiteStep:
    """Return the white step with the empty panel. Raise `CalibrationError` if something else is in view."""
    white.require_same_rig(devices, fingerprint)
    devices.filter.tuning = None
    bench = Bench(devices, monitor or Monitor(), white.settling_s)
    _require_empty_panel(bench, white)
    wait_for_stable_light(bench, white.probe)
    level_before, side = steady_level(bench, white.probe), _bin_px(devices.camera.shape)
    means, noises = [], []
    for band, step in enumerate(zip(white.wavelengths_nm, white.exposures_s, strict=True)):
        bench.monitor.report("Taking the empty panel", band, len(white.wavelengths_nm))
        mean, noise_counts = bench.average(*step, frames=2)
        means.append(covering_means(mean, side))
        noises.append(noise_counts / math.sqrt(2) / side)
    require_same_light(level_before, steady_level(bench, white.probe))
    return replace(white, panel_counts=np.array(means), panel_noise_counts=tuple(noises))


def panel_reflectance(white: WhiteStep, full: References) -> LowRankStack | None:
    """Return the panel that a white step holds as reflectance, or None if it holds none."""
    if white.panel_counts is None:
        return None
    side = _bin_px(full.white.shape[1:])
    dark, lit = (
        np.array([covering_means(image, side) for image in stack]) for stack in (full.dark, full.white)
    )
    response = np.maximum(lit - dark, 1)
    reflectance = np.clip((white.panel_counts - dark) / response, -1, 2)
    noise = np.maximum(white.panel_noise_counts, 0.01) / np.median(response, axis=(1, 2))
    # The white reference's noise is in the ratio too, which tells on a bright panel.
    of_white = (
        np.divide(white.noise_counts, np.median(response, axis=(1, 2))) / math.sqrt(white.frames) / side
    )
    return panel_stack(reflectance, np.hypot(noise, of_white * reflectance.mean(axis=(1, 2))), side)


def _bin_px(shape: tuple[int, ...]) -> int:
    """It divides the coarse references' block."""
    block = bin_px(shape)
    return max(
        side for side in range(1, block + 1) if block % side == 0 and side <= max(min(shape) / _BLOCKS, 1)
    )


def _require_empty_panel(bench: Bench, white: WhiteStep) -> None:
    from palmlab.recognition.roi.locate import locate

    band = int(np.argmin(white.exposures_s))
    frame = bench.frame(white.wavelengths_nm[band], white.exposures_s[band])
    if np.median(frame.counts[::4, ::4]) > _MOST_OF_WHITE * np.median(white.counts[band, ::4, ::4]):
        raise CalibrationError("The white target seems to be still in view.", "Take it off the panel.")
    probe = white.probe
    bright, dim = (bench.level(nm, probe.exposure_s) for nm in (probe.bright_nm, probe.dim_nm))
    if bright - dim < _LEAST_OF_WHITE * bench.devices.camera.full_scale_counts / 2:
        raise CalibrationError(
            "No light comes from the panel.",
            "Switch the lamps on and uncover the lens. If the panel is that black, leave this step out.",
        )
    try:
        placement = locate(frame.counts, thorough=False, strict=True)
    except RoiError:
        return
    if placement.hand and not placement.doubtful:  # Pads can pass for fingers, but not for a thumb as well.
        raise CalibrationError("A hand seems to be on the panel.", "Lift it clear.")
