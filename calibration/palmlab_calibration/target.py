"""Checks on what the camera sees, before minutes are spent on measuring it."""

from contextlib import suppress
from functools import partial

import cv2
import numpy as np

from palmlab.core.errors import CalibrationError, InputError
from palmlab.core.plan import PAPER_BANDS_NM, Frame
from palmlab_calibration.bench import Bench, block_means, mean_counts
from palmlab_calibration.calibration import Probe
from palmlab_calibration.exposure import ExposureSearch

_PROBE_BANDS = 5
_FIRST_GUESS_S = 0.01
_MIN_EVENNESS = 0.35  # Dimmest over brightest. Lamps and lenses do better; a hand on its backdrop, worse.
_MIN_CONTRAST = 0.05
_MAX_EXPOSURE_LAG = 0.05
_MAX_LEAK = 0.002  # Of full scale.
_SHOW_WHITE = "Fill the view with the white target, switch the lamps on and take the lens cap off"


def find_probe(bench: Bench, search: ExposureSearch, bands_nm: tuple[float, ...]) -> Probe:
    """Look at a few bands across the filter's range, and refuse unless they show a white target."""
    probed_nm = _spread_bands(bench, bands_nm)
    frames = {}
    for done, wavelength_nm in enumerate(probed_nm):
        bench.monitor.report("Looking for the white target", done, len(probed_nm))
        frames[wavelength_nm] = search.find(partial(_second_frame, bench, wavelength_nm), _FIRST_GUESS_S)
    bright_nm = min(frames, key=lambda nm: (frames[nm].exposure_s, -mean_counts(frames[nm])))
    dim_nm = max(frames, key=lambda nm: (frames[nm].exposure_s, -mean_counts(frames[nm])))
    if frames[bright_nm].exposure_s > search.longest_s / 2:
        raise CalibrationError(
            "No white target seems to be in view: every band is dark.",
            f"{_SHOW_WHITE}; if that is so already, open the lens's aperture.",
        )
    require_even(frames[bright_nm])
    # Half, so that lamps which are still warming up cannot saturate it.
    probe = Probe(bright_nm, dim_nm, bench.offered_exposure_s(frames[bright_nm].exposure_s / 2))
    _require_prompt_exposure(bench, probe)
    bright, dim = (bench.level(nm, probe.exposure_s) for nm in (bright_nm, dim_nm))
    if bright - dim < _MIN_CONTRAST * bright:
        raise CalibrationError(
            "The picture does not change with the wavelength, so it cannot be calibrated.",
            "Check that the camera looks through the filter, and that the filter has power.",
        )
    return probe


def require_even(frame: Frame) -> None:
    """Raise `CalibrationError` if the frame is too uneven to show a white target."""
    dimmest, brightest = np.percentile(cv2.medianBlur(frame.counts, 3)[::2, ::2], [2, 98])
    if dimmest < _MIN_EVENNESS * brightest:
        raise CalibrationError(
            f"No white target seems to be in view: part of the picture is only {dimmest / brightest:.0%} as "
            "bright as the rest.",
            f"{_SHOW_WHITE}; crop in the rig file what the target cannot cover.",
        )


def require_darkness(bench: Bench, probe: Probe) -> None:
    """In the dark, the bright band looks like the dim one. Leaves the filter at the dim one."""
    bright, dim = (
        block_means(bench.frame(nm, probe.exposure_s).counts) for nm in (probe.bright_nm, probe.dim_nm)
    )
    if (leak_counts := (bright - dim).max()) > _MAX_LEAK * bench.devices.camera.full_scale_counts:
        raise CalibrationError(
            f"Light is getting in: {leak_counts:.0f} counts at {probe.bright_nm:g} nm.",
            "Put the lens cap on, then take the dark reference again.",
        )


def _spread_bands(bench: Bench, bands_nm: tuple[float, ...]) -> list[float]:
    reachable_nm = []
    for wavelength_nm in sorted({*bands_nm, *PAPER_BANDS_NM}):
        with suppress(InputError):
            bench.devices.filter.check_range([wavelength_nm])
            reachable_nm.append(wavelength_nm)
    picks = np.linspace(0, len(reachable_nm) - 1, _PROBE_BANDS).round()
    return sorted({reachable_nm[int(pick)] for pick in picks})


def _second_frame(bench: Bench, wavelength_nm: float, exposure_s: float) -> Frame:
    """It is not yet known that the first frame after a change has the new exposure."""
    bench.frame(wavelength_nm, exposure_s)
    return bench.frame(wavelength_nm, exposure_s)


def _require_prompt_exposure(bench: Bench, probe: Probe) -> None:
    _second_frame(bench, probe.bright_nm, bench.offered_exposure_s(2 * probe.exposure_s))
    first, second = (bench.level(probe.bright_nm, probe.exposure_s) for _ in range(2))
    if abs(first - second) > _MAX_EXPOSURE_LAG * second:
        raise CalibrationError(
            "The first frame after a change of exposure differs from the next.",
            f"Set discard_frames = {bench.devices.camera.discard_frames + 1} for the camera in the rig "
            "file, or cure the lamps' flicker, then calibrate again.",
        )
