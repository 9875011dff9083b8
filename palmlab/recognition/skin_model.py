"""How far a reflectance spectrum, in any bands, lies from that of living skin.

Skin is modelled as gain x tilt x (surface + body). The body is a mean and a few principal components in
log reflectance, under any amount of melanin. The surface's own reflection is what hides blood in dark
skin, and the model hides it in the same way, so dark skin is not asked for features that it cannot show.
`benchmarks/skin_model.py` makes the table, and docs/fakes.md gives its sources.
"""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from palmlab.core.arrays import Floats, Mask

MELANIN_POWER = -3.33  # Jacques's formula for melanosomes.
SURFACE_REFLECTANCE = 0.045
TABLE_FILE = Path(__file__).with_suffix(".csv")
BODY_COMPONENTS = 7

# Standard deviations of the parameters. The components are widened, as palms are not forearms.
_COMPONENT_SD, _MELANIN_SD, _LOG_SURFACE_SD, _LOG_GAIN_SD = 1.5, 4.0, 0.2, 10.0
_POWER_SD, _LAMP_TILT_SD = 0.2, 0.05
# The darkest measured skins leave melanin's power law: flatter up to 770 nm, and steeper past it.
_BEND_SD, _BEND_PIVOT = 0.7, math.log(770 / 500)
_PASSBAND_SD_NM2 = 20.0  # Half the variance of a passband 15 nm wide.
_SHIFT_SD_NM = 6.0
# Blood makes the body's spectrum turn upwards at 580 nm: by 0.22 to 0.70 in the measured people.
_EDGE_NM, _LEAST_EDGE, _EDGE_SD = (540, 580, 620), 0.25, 0.02
# Melanin that hides blood also makes skin dark. Without this, a bright copy passes for black skin, well lit.
_MOST_LOG_GAIN, _EXCESS_SD = 0.5, 0.15
_LEAST_MELANIN = -1.0  # Against the mean skin's optical depth: none at all.
_BRIGHTEST_SKIN = 0.7

# Errors in a band's reflectance. Neighbours are averaged, since a rig's and the model's errors are smooth.
_GROUP_NM = 20.0
_MODEL_ERROR = 0.007
_DARK_ERROR = 0.001  # Absolute.
_UNKNOWN_NOISE, _MOST_NOISE = 0.01, 0.04
_LEAST_NOISE_SAMPLES = 10
_RED_NM = 640.0
_MOST_STEPS = 40
_SLACK_NM = 4.0


@dataclass(frozen=True, eq=False)
class SkinModel:
    """The mean and the principal components of log spectra, as (1 + component, wavelength)."""

    wavelengths_nm: Floats
    curves: Floats

    def covers(self, wavelengths_nm: Floats) -> Mask:
        first_nm, last_nm = self.wavelengths_nm[[0, -1]]
        return np.asarray((wavelengths_nm >= first_nm - _SLACK_NM) & (wavelengths_nm <= last_nm + _SLACK_NM))


def skin_model() -> SkinModel:
    """Return the model of the body, log(reflectance - surface), which leaves out brightness and melanin."""
    return _table()[0]


def skin_prior() -> SkinModel:
    """Return the model of measured skin's whole log reflectance, by which wavelengths are proved."""
    return _table()[1]


@cache
def _table() -> tuple[SkinModel, SkinModel]:
    nm, body, whole = np.split(
        np.loadtxt(TABLE_FILE, delimiter=",", encoding="utf-8").T, [1, 2 + BODY_COMPONENTS]
    )
    return SkinModel(nm[0], body), SkinModel(nm[0], whole)


@dataclass(frozen=True, eq=False)
class SkinFit:
    """The skin that is nearest to a spectrum. A `misfit` over 1 is too far to be skin."""

    misfit: float
    # Turns a change of the log spectrum into errors, which are small if skin's own variety explains it.
    whitening: Floats


def fit_skin(wavelengths_nm: Floats, reflectance: Floats, near_shift_nm: float = 0.0) -> SkinFit:
    """Fit a positive spectrum whose bands ascend, within the model's range.

    The wavelengths may be out by `near_shift_nm`, and by a few nm more.
    """
    # A file may hold per cent. But one wild band must not make all the others too dark to count.
    reflectance = reflectance * min(1, _BRIGHTEST_SKIN / min(reflectance.max(), 10 * np.median(reflectance)))
    curve, observed = _Curve(wavelengths_nm, near_shift_nm), np.log(reflectance)
    weights = _weights(wavelengths_nm, reflectance, np.full(len(observed), _UNKNOWN_NOISE))
    fits = []
    for start in curve.starts():
        fits.append(_descend(curve, observed, weights, start))
        if fits[-1][0] < _limit(len(weights)) / 3:  # No better fit could change the verdict.
            break
    _, parameters = min(fits, key=lambda fit: fit[0])
    noise = _noise(wavelengths_nm, observed - curve.at(parameters)[0])
    weights = _weights(wavelengths_nm, reflectance, noise)
    cost, parameters = _descend(curve, observed, weights, parameters)
    slopes = weights @ curve.at(parameters)[1]
    whitening = np.linalg.solve(np.linalg.cholesky(slopes @ slopes.T + np.eye(len(slopes))), weights)
    return SkinFit(cost / _limit(len(weights)), whitening)


def _limit(groups: int) -> float:
    """Skin stays far under it even when its noise is underestimated: see docs/fakes.md."""
    return 7 + groups + 1.8 * math.sqrt(2 * groups)


class _Curve:
    """Log reflectance, from parameters that are in units of their standard deviations."""

    def __init__(self, wavelengths_nm: Floats, shift_nm: float) -> None:
        model = skin_model()
        self._nm, self._table_nm, self._mean = (
            wavelengths_nm + shift_nm,
            model.wavelengths_nm,
            model.curves[0],
        )
        bend = np.gradient(np.gradient(self._mean, self._table_nm), self._table_nm)
        self._shapes = np.vstack([_COMPONENT_SD * model.curves[1:], _PASSBAND_SD_NM2 * bend])
        green, yellow, red = np.vstack([self._mean, self._shapes]).T[
            np.searchsorted(self._table_nm, _EDGE_NM)
        ]
        self._edges = green - 2 * yellow + red

    def starts(self) -> Floats:
        """Fair skin, and skin that is very dark under its surface or in it."""
        starts = np.zeros((3, 7 + len(self._shapes)))
        starts[1, 0] = starts[2, 1] = 1.0
        return starts

    def excesses(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Return the errors, and their derivatives, of too little blood or melanin, or too much light."""
        slopes = np.zeros((3, len(parameters)))
        slopes[0, 6:-1], slopes[1, 0], slopes[2, 5] = self._edges[1:], _MELANIN_SD, -_LOG_GAIN_SD
        lacks = (
            np.array([_LEAST_EDGE - self._edges[0], _LEAST_MELANIN, -_MOST_LOG_GAIN]) - slopes @ parameters
        )
        weights = (lacks > 0) / np.array([_EDGE_SD, _EXCESS_SD, _EXCESS_SD])
        return weights * lacks, weights[:, None] * slopes

    def at(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Return the log spectrum, and its (band, parameter) derivatives."""
        melanin, tilt, power, bend, surface, gain, *amounts, shift = parameters
        shifted_nm, log_nm = self._nm + _SHIFT_SD_NM * shift, np.log(self._nm / 500)
        log_body = self._mean + np.array(amounts) @ self._shapes
        shapes = [log_body, np.gradient(log_body, self._table_nm) * _SHIFT_SD_NM, *self._shapes]
        log_body, by_shift, *by_amount = (np.interp(shifted_nm, self._table_nm, shape) for shape in shapes)
        bending = _BEND_SD * (1 - log_nm / _BEND_PIVOT)
        pigment = np.exp((MELANIN_POWER + _POWER_SD * power + bending * bend) * log_nm)
        log_body -= _MELANIN_SD * melanin * pigment
        total = np.logaddexp(log_body, math.log(SURFACE_REFLECTANCE) + _LOG_SURFACE_SD * surface)
        seen = np.exp(log_body - total)
        # Pigment may dim the surface too, but cannot brighten it: white paper would then pass for skin.
        depth = _LAMP_TILT_SD * tilt + _MELANIN_SD * max(tilt, 0) ** 2
        by_power = -(_MELANIN_SD * melanin * seen + depth) * pigment * log_nm
        slopes = [
            -_MELANIN_SD * pigment * seen,
            -(_LAMP_TILT_SD + 2 * _MELANIN_SD * max(tilt, 0)) * pigment,
            _POWER_SD * by_power,
            bending * by_power,
            _LOG_SURFACE_SD * (1 - seen),
            np.full(len(seen), _LOG_GAIN_SD),
            *(seen * by_amount),
            seen * by_shift,
        ]
        return total - depth * pigment + _LOG_GAIN_SD * gain, np.column_stack(slopes)


def _descend(curve: _Curve, observed: Floats, weights: Floats, start: Floats) -> tuple[float, Floats]:
    """Levenberg-Marquardt, on the squared errors plus the squared parameters."""
    best, parameters, trial, damping = math.inf, start, start, 1.0
    for _ in range(_MOST_STEPS):
        fitted, slopes = curve.at(trial)
        excesses, excess_slopes = curve.excesses(trial)
        errors = np.append(weights @ (observed - fitted), excesses)
        cost = float(errors @ errors + trial @ trial)
        if cost < best:
            if best - cost < 0.02 and damping < 1:
                return cost, trial
            best, parameters, damping = cost, trial, damping / 4
            slopes = np.vstack([weights @ slopes, excess_slopes])
            curvature, gradient = slopes.T @ slopes, slopes.T @ errors - parameters
        else:
            damping = 1 + 6 * damping
        trial = parameters + np.linalg.solve(curvature + (1 + damping) * np.eye(len(start)), gradient)
    return best, parameters


def _weights(wavelengths_nm: Floats, reflectance: Floats, noise: Floats) -> Floats:
    """(group, band): the mean of each group of bands, in units of its error."""
    groups = np.unique(wavelengths_nm // _GROUP_NM, return_inverse=True)[1]
    means = (groups == np.arange(groups.max() + 1)[:, None]) / np.bincount(groups)[:, None]
    variance = _MODEL_ERROR**2 + (means @ (_DARK_ERROR / reflectance)) ** 2 + means**2 @ noise**2
    return np.asarray(means / np.sqrt(variance)[:, None])


def _noise(wavelengths_nm: Floats, residuals: Floats) -> Floats:
    """Each band's noise, from the roughness of a fit's residuals. The dim visible end may have more."""
    close = wavelengths_nm[2:] - wavelengths_nm[:-2] <= _GROUP_NM + 5
    if close.sum() < _LEAST_NOISE_SAMPLES:
        return np.full(len(wavelengths_nm), _UNKNOWN_NOISE)
    roughness = np.abs(np.diff(residuals, 2)) * math.sqrt(math.pi / 12)
    noise = np.full(len(wavelengths_nm), roughness[close].mean())
    for part in (wavelengths_nm < _RED_NM, wavelengths_nm >= _RED_NM):
        if (close & part[1:-1]).sum() >= _LEAST_NOISE_SAMPLES:
            noise[part] = max(noise[part][0], roughness[close & part[1:-1]].mean())
    return np.asarray(np.minimum(noise, _MOST_NOISE))
