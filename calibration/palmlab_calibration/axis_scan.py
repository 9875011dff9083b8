"""Scanning the filter finely across a standard's features, to see where they really lie."""

from contextlib import suppress

import numpy as np

from palmlab.core.arrays import Floats
from palmlab.core.errors import CalibrationError, InputError
from palmlab.core.monitor import Monitor
from palmlab.core.records import utc_now
from palmlab.devices import Devices
from palmlab_calibration.bench import Bench
from palmlab_calibration.calibration import AxisCheck, Calibration
from palmlab_calibration.standards import Standard

MOST_ERROR_NM = 5.0  # Half a step of the paper's sweep.
_STEP_NM, _WINDOW_NM, _REACH_NM = 2.0, 24.0, 40.0
_SHIFTS_NM = np.arange(-_REACH_NM, _REACH_NM + 0.1, 0.25)
_PASSBAND_SIGMAS_NM = (2.0, 4.0, 8.0)
_LEAST_POINTS = 5
_LEAST_EXPLAINED = 0.6  # Of what a straight line leaves unexplained about a feature.
_SURELY_EXPLAINED = 0.9
_LEAST_CONTRAST = 0.03  # Less may be a kink in the response of the lamps, filter and camera.
_AGREE_NM = 5.0
_CENTRE = 8  # The standard need fill only the middle eighth of the frame's width and height.
_EXPOSURE_TRIES = 6


def check_against(
    standard: Standard, devices: Devices, calibration: Calibration, monitor: Monitor | None = None
) -> AxisCheck:
    """Measure the error at each of a standard's features. Raise `CalibrationError` if too few are seen."""
    nm = _scan_nm(standard, devices, calibration)
    devices.filter.tuning = None
    rates = _scan(Bench(devices, monitor or Monitor(), calibration.settling_s), nm, calibration)
    # Lamps and filter shape the light by a factor, and a line stands on whatever glow is under it.
    signal = rates / max(rates.max(), 1e-9) if standard.luminous else np.log(np.maximum(rates, 1e-9))
    fits = {feature: _explained(standard, feature, nm, signal) for feature in standard.features_nm}
    fits = {feature: fit for feature, fit in fits.items() if fit.any()}
    errors = _errors(fits)
    within = [feature for feature in standard.features_nm if nm[0] < feature < nm[-1]]
    if not errors or 2 * len(errors) < len(within):
        raise CalibrationError(
            f"Only {len(errors)} of the {len(within)} features of {standard.name} were seen.",
            f"Put it in the middle of the view. If it is there, the filter may be over {_REACH_NM:g} nm out.",
        )
    at_nm, worst_nm = max(errors, key=lambda error: abs(error[1]))
    problem = ""
    if abs(worst_nm) > MOST_ERROR_NM:
        problem = (
            f"The wavelengths are wrong: near {at_nm:g} nm the filter passes {abs(worst_nm):.1f} nm "
            f"{'more' if worst_nm > 0 else 'less'} than it confirms."
        )
    shown = rates if standard.luminous else rates / _white_rates(nm, calibration)
    expected = standard.at(nm, _PASSBAND_SIGMAS_NM[0])
    return AxisCheck.of(
        standard.name, utc_now(), problem, errors, nm, shown / shown.max(), expected / expected.max()
    )


def _errors(fits: dict[float, Floats]) -> list[tuple[float, float]]:
    """Each feature takes the shift that most agree on, and another only if it fits there beyond doubt."""
    common_nm = _SHIFTS_NM[sum(fits.values(), np.zeros(len(_SHIFTS_NM))).argmax()]
    errors = []
    for feature_nm, fit in fits.items():
        summits = np.flatnonzero((fit[1:-1] >= fit[:-2]) & (fit[1:-1] >= fit[2:])) + 1
        agreeing, apart = [], []
        for explained, shift_nm in zip(fit[summits].tolist(), _SHIFTS_NM[summits].tolist(), strict=True):
            if abs(shift_nm - common_nm) > _WINDOW_NM:
                continue
            if abs(shift_nm - common_nm) <= _AGREE_NM and explained >= _LEAST_EXPLAINED:
                agreeing.append((explained, shift_nm))
            elif explained >= _SURELY_EXPLAINED and not any(  # It may have been taken for its neighbour.
                abs(feature_nm - shift_nm + common_nm - other_nm) <= _WINDOW_NM
                for other_nm in fits.keys() - {feature_nm}
            ):
                apart.append((explained, shift_nm))
        if agreeing or apart:
            errors.append((feature_nm, max(agreeing or apart)[1]))
    return errors


def _scan_nm(standard: Standard, devices: Devices, calibration: Calibration) -> Floats:
    """Every 2 nm about the features, or with a table of voltages whichever of those it has."""
    first_nm, last_nm = min(standard.features_nm), max(standard.features_nm)
    reach_nm = _WINDOW_NM + _REACH_NM
    steps = np.arange((first_nm - reach_nm) // _STEP_NM, (last_nm + reach_nm) // _STEP_NM + 1)
    reachable = []
    for nm in sorted({*(steps * _STEP_NM).tolist(), *calibration.wavelengths_nm}):
        if np.abs(np.subtract(standard.features_nm, nm)).min() <= reach_nm:
            with suppress(InputError):
                devices.filter.check_range([nm])
                reachable.append(nm)
    if len(reachable) < _LEAST_POINTS:
        raise CalibrationError(
            f"The filter cannot be set to enough wavelengths near the features of {standard.name}.",
            "Check against something with features in its range.",
        )
    return np.array(reachable)


def _scan(bench: Bench, wavelengths_nm: Floats, calibration: Calibration) -> Floats:
    """Counts a second in the middle of the frame, each from an exposure that is neither dim nor saturated."""
    camera, order = bench.devices.camera, np.argsort(calibration.exposures_s)
    darks = np.array(calibration.exposures_s)[order], calibration.references.dark.mean(axis=(1, 2))[order]
    rows, columns = (
        slice(n // 2 - n // _CENTRE // 2 - 1, n // 2 + n // _CENTRE // 2 + 1) for n in camera.shape
    )
    longest_s = max(*calibration.exposures_s, 0.25)
    exposure_s, rates = min(calibration.exposures_s), []
    for done, nm in enumerate(wavelengths_nm.tolist()):
        bench.monitor.report("Scanning the standard", done, len(wavelengths_nm))
        for _ in range(_EXPOSURE_TRIES):
            frame = bench.frame(nm, bench.offered_exposure_s(exposure_s))
            middle = frame.counts[rows, columns]
            counts = float(np.median(middle) - np.interp(frame.exposure_s, *darks))
            if np.percentile(middle, 90) >= 0.9 * camera.full_scale_counts:
                exposure_s /= 4
            elif counts < 0.15 * camera.full_scale_counts and exposure_s < longest_s:
                exposure_s = min(exposure_s * 3, longest_s)
            else:
                break
        rates.append(counts / frame.exposure_s)
    return np.array(rates)


def _explained(standard: Standard, feature_nm: float, nm: Floats, signal: Floats) -> Floats:
    """For each shift, the share of the scan's shape about a feature that the standard's explains."""
    best = np.zeros(len(_SHIFTS_NM))
    for sigma_nm in _PASSBAND_SIGMAS_NM:
        true_nm = nm + _SHIFTS_NM[:, None]
        shapes = standard.at(true_nm, sigma_nm)
        for index, shape in enumerate(shapes if standard.luminous else np.log(shapes)):
            near = np.abs(true_nm[index] - feature_nm) <= _WINDOW_NM
            if near.sum() < _LEAST_POINTS or not true_nm[index, 0] < feature_nm < true_nm[index, -1]:
                continue
            along = nm[near] - nm[near].mean()
            seen, meant = (
                y - y.mean() - along * (along @ y) / (along @ along) for y in (signal[near], shape[near])
            )
            if seen @ meant > 0 and np.ptp(seen) >= _LEAST_CONTRAST:
                best[index] = max(best[index], (seen @ meant) ** 2 / (seen @ seen) / (meant @ meant))
    return best


def _white_rates(nm: Floats, calibration: Calibration) -> Floats:
    references = calibration.references
    counts = np.maximum((references.white - references.dark).mean(axis=(1, 2)), 1)
    return np.asarray(
        np.exp(np.interp(nm, calibration.wavelengths_nm, np.log(counts / calibration.exposures_s)))
    )
