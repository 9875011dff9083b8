"""The two main steps of a calibration: first with the white target in view, then with the lens capped."""

import uuid
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from palmlab.core.arrays import Floats
from palmlab.core.errors import InputError
from palmlab.core.monitor import Monitor
from palmlab.core.records import utc_now
from palmlab.core.references import References
from palmlab.devices import Devices
from palmlab_calibration.bad_pixels import find_bad_pixels, patched
from palmlab_calibration.bench import Bench, bin_px, block_means
from palmlab_calibration.calibration import Calibration, WhiteStep, setup_of
from palmlab_calibration.exposure import ExposureSearch
from palmlab_calibration.panel import panel_reflectance
from palmlab_calibration.pattern import with_pattern
from palmlab_calibration.target import find_probe, require_darkness
from palmlab_calibration.timing import StepProof, measure_settling_s, overlap_is_safe, patient_settling_s
from palmlab_calibration.warm_up import require_same_light, steady_level, wait_for_stable_light

_ROUNDING_NOISE_COUNTS = 12**-0.5
# Half precision rounds by 0.05 % at most, well under the noise, and halves the memory and the file.
_COMPACT = np.float16


def measure_white(
    devices: Devices,
    bands_nm: Iterable[float],
    *,
    white_reflectance: float = 0.99,
    frames: int = 8,
    monitor: Monitor | None = None,
    longest_exposure_s: float = 0.25,
    fingerprint: str = "",
) -> WhiteStep:
    """Measure the timing, exposures and white reference, with the lamps on; or raise `CalibrationError`.

    The options are the rig file's, which has checked them. The dark step refuses another `fingerprint`.
    """
    monitor = monitor or Monitor()
    wavelengths_nm = tuple(sorted({float(nm) for nm in bands_nm}))
    if not wavelengths_nm:
        raise InputError("There are no bands to calibrate.", "Choose at least one.")
    devices.filter.check_range(wavelengths_nm)
    devices.filter.tuning = None  # It may have been switched off since it was last tuned.

    bench = Bench(devices, monitor, patient_settling_s(devices.filter.settling_s))
    search = ExposureSearch(devices.camera, white_reflectance, longest_exposure_s)
    probe = find_probe(bench, search, wavelengths_nm)
    wait_for_stable_light(bench, probe)
    level_before = steady_level(bench, probe)
    bench = replace(bench, settling_s=measure_settling_s(bench, probe))
    overlap = overlap_is_safe(bench, probe)

    counts = np.empty((len(wavelengths_nm), *devices.camera.shape), _COMPACT)
    exposures_s, noise_counts = [], []
    exposure_s, proof = probe.exposure_s, StepProof(bench, probe, wavelengths_nm)
    for band, wavelength_nm in enumerate(wavelengths_nm):
        monitor.report("Taking the white reference", band, len(wavelengths_nm))
        proof.move_to(band, exposure_s)
        exposure_s = search.find(partial(bench.frame, wavelength_nm), exposure_s).exposure_s
        mean, noise = bench.average(wavelength_nm, exposure_s, frames)
        counts[band] = _within_range(mean)
        exposures_s.append(exposure_s)
        noise_counts.append(noise)
    require_same_light(level_before, steady_level(replace(bench, settling_s=proof.slow_s), probe))
    step_settling_s = proof.settling_s()
    return WhiteStep(
        created_utc=utc_now(),
        setup=setup_of(devices),
        fingerprint=fingerprint,
        wavelengths_nm=wavelengths_nm,
        exposures_s=tuple(exposures_s),
        noise_counts=tuple(noise_counts),
        white_reflectance=white_reflectance,
        frames=frames,
        settling_s=max(bench.settling_s, *step_settling_s),
        step_settling_s=step_settling_s,
        overlap=overlap,
        probe=probe,
        counts=counts,
    )


def measure_dark(
    devices: Devices,
    white: WhiteStep,
    *,
    fingerprint: str,
    identities: Mapping[str, str],
    simulated: bool,
    monitor: Monitor | None = None,
) -> Calibration:
    """Finish a calibration, with the lens capped. Raise `CalibrationError` if light gets in."""
    white.require_same_rig(devices, fingerprint)
    devices.filter.tuning = None
    dark = _take_darks(Bench(devices, monitor or Monitor(), white.settling_s), white)
    full = _full_references(white, dark, devices.camera.full_scale_counts)
    coarse_dark, coarse_white = (
        np.stack([block_means(patched(image, full.bad_pixels)) for image in stack])
        for stack in (full.dark, full.white)
    )
    signal_counts = np.median(coarse_white - coarse_dark, axis=(1, 2)).clip(0) * white.white_reflectance
    signal_to_noise = (signal_counts / np.maximum(white.noise_counts, _ROUNDING_NOISE_COUNTS)).tolist()
    coarse = References(coarse_dark, coarse_white, bin_px(devices.camera.shape), full.bad_pixels)
    references = with_pattern(coarse, full, white.exposures_s, signal_to_noise)
    return Calibration(
        id=uuid.uuid4().hex[:12],
        created_utc=white.created_utc,
        simulated=simulated,
        fingerprint=fingerprint,
        identities=dict(identities),
        wavelengths_nm=white.wavelengths_nm,
        exposures_s=white.exposures_s,
        references=replace(references, panel=panel_reflectance(white, full)),
        settling_s=white.settling_s,
        step_settling_s=white.step_settling_s,
        overlap=white.overlap,
        signal_to_noise=tuple(signal_to_noise),
        full_references=full,
    )


def _take_darks(bench: Bench, white: WhiteStep) -> Floats:
    """Bands with the same exposure share one measurement."""
    require_darkness(bench, white.probe)
    dark = np.empty_like(white.counts)
    exposures_s = sorted(set(white.exposures_s))
    for done, exposure_s in enumerate(exposures_s):
        bench.monitor.report("Taking the dark reference", done, len(exposures_s))
        mean, _ = bench.average(white.probe.dim_nm, exposure_s, white.frames)
        dark[np.equal(white.exposures_s, exposure_s)] = _within_range(mean).astype(_COMPACT)
    require_darkness(bench, white.probe)
    return dark


def _full_references(white: WhiteStep, dark: Floats, full_scale_counts: int) -> References:
    scaled = np.empty_like(dark)
    for band, counts in enumerate(white.counts):
        floor = dark[band].astype(np.float32)
        scaled[band] = _within_range(floor + (counts - floor) / np.float32(white.white_reflectance))
    brightest, longest = np.argmin(white.exposures_s), np.argmax(white.exposures_s)
    response = scaled[brightest].astype(np.float32) - dark[brightest]
    return References(dark, scaled, 1, find_bad_pixels(dark[longest], response, full_scale_counts))


def _within_range(image: Floats) -> Floats:
    clipped: Floats = np.clip(image, 0, float(np.finfo(_COMPACT).max), out=image)
    return clipped
