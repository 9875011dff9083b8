"""What a spectrum of skin says of the wavelengths that it is labelled with.

Haemoglobin gives skin an edge at 590 nm, and water a dip at 970 nm, whatever its tone. Log reflectance is
modelled as a Gaussian process: the mean and principal components of measured skin, any brightness, slope
and melanin, and smooth errors. The shift of the wavelengths under which a spectrum is likeliest is the
estimate, and the spread of that likelihood says whether it can be told. docs/calibration.md has the figures.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np

from palmlab.core.arrays import Floats
from palmlab.recognition.skin_model import MELANIN_POWER, SkinModel, skin_prior

WRONG_NM = 10.0  # Midway between the 5 nm that the estimate may miss by and the 15 nm that must be refused.

_SHIFTS_NM = np.arange(-150.0, 151.0, 2.0)
_LEAST_BANDS = 5
_GROUP_NM = 8.0  # Bands closer than this are averaged: the model has no finer detail.
_CLOSE_NM, _LEAST_ROUGH_BANDS = 25.0, 12  # Over a wider three bands, skin's own features look rough.
_MOST_DOUBT_NM = 3.0
_SOUND_NM, _MOST_CHANCE_OF_SOUND = 5.0, 1e-3
_FAR_NM, _MOST_DOUBT_WHEN_FAR_NM = 60.0, 1.8  # Some plastics look a little like skin 100 nm away.
_MOST_MISFIT = 2.5  # Mean square of the whitened errors.
_LEAST_EVIDENCE = 9.0  # Log likelihood over that of any surface with no features of skin.

# Standard deviations in log reflectance. The components are widened, as palms are not forearms.
_WIDENING, _SLOPE, _BEND, _MELANIN, _CONTRAST = 1.5, 0.15, 0.04, 0.4, 0.15
_SMOOTH_ERROR, _SMOOTH_NM, _BAND_ERROR = 0.012, 30.0, 0.004
_ERROR_AT_NM, _ERROR_SCALE = (420, 470, 510, 600, 650, 880, 930, 960), (4, 3, 1.5, 1.5, 0.7, 0.7, 1.5, 1)
_VARIANCE_PER_NM_OUTSIDE = 1e-5
# Other surfaces: each mix of a size of feature, its width in nm, and noise.
_OTHER_SURFACES = tuple(product((0.02, 0.1, 0.5), (15, 40, 120), (0.002, 0.01)))


@dataclass(frozen=True)
class Shift:
    """The true wavelengths less the stated ones, from a spectrum that does show skin's features."""

    best_nm: float
    doubt_nm: float  # Its standard error.
    chance_of_sound: float  # That the shift is within 5 nm of none.

    @property
    def error_nm(self) -> float | None:
        """The estimate, or None if it is too rough to quote."""
        return round(self.best_nm, 1) + 0.0 if self.doubt_nm <= _MOST_DOUBT_NM else None

    @property
    def wrong(self) -> bool:
        """Whether the wavelengths are surely wrong."""
        return abs(self.best_nm) >= WRONG_NM and self.chance_of_sound < _MOST_CHANCE_OF_SOUND


def estimate_shift(
    wavelengths_nm: Floats, reflectance: Floats, prior: SkinModel | None = None, *, surely_skin: bool = False
) -> Shift | None:
    """Estimate how far a spectrum's wavelengths are out. Its scale does not matter, nor its bands' order.

    Return None if there are too few bands, or they do not show the features of skin. With `surely_skin`,
    which other bands have shown, it is enough that they fit skin's.

    >>> nm, log_skin = skin_prior().wavelengths_nm, skin_prior().curves[0]
    >>> round(estimate_shift(nm[2:] - 20, np.exp(log_skin[2:])).error_nm)
    20
    >>> estimate_shift(nm, np.full(len(nm), 0.5)) is None
    True
    """
    prior = prior or skin_prior()
    usable = np.isfinite(reflectance) & (reflectance > 0)
    usable &= (wavelengths_nm >= prior.wavelengths_nm[0] - 30) & (
        wavelengths_nm <= prior.wavelengths_nm[-1] + 30
    )
    nm, logs = _grouped(wavelengths_nm[usable], np.log(reflectance[usable], dtype=np.float64))
    if len(nm) < _LEAST_BANDS:
        return None
    if logs.mean() > 0.5:  # Scaled reflectance, such as per cent.
        logs -= logs.mean() + 0.8
    skins, others = _hypotheses(prior, tuple(nm.tolist()), _extra_noise(nm, logs))
    likelihoods, misfits = skins.score(logs)
    best = int(likelihoods.argmax())
    evidence = likelihoods[best] - others.score(logs)[0].max()
    if (
        misfits[best] > _MOST_MISFIT
        or (evidence < _LEAST_EVIDENCE and not surely_skin)
        or best in (0, len(_SHIFTS_NM) - 1)
    ):
        return None
    fine_nm = np.arange(_SHIFTS_NM[0], _SHIFTS_NM[-1], 0.25)
    chances = np.exp(np.interp(fine_nm, _SHIFTS_NM, likelihoods) - likelihoods[best])
    chances /= chances.sum()
    before, peak, after = likelihoods[best - 1 : best + 2]
    best_nm = float(_SHIFTS_NM[best] + (after - before) / max(2 * peak - before - after, 1e-9))
    doubt_nm = math.sqrt(chances @ (fine_nm - best_nm) ** 2)
    if abs(best_nm) > _FAR_NM and doubt_nm > _MOST_DOUBT_WHEN_FAR_NM:
        return None
    return Shift(best_nm, doubt_nm, float(chances[np.abs(fine_nm) <= _SOUND_NM].sum()))


def skin_change(first_nm: float, last_nm: float) -> tuple[float, float]:
    """Return the mean and standard deviation of skin's change in log reflectance between two bands."""
    prior, nm = skin_prior(), np.array([first_nm, last_nm])
    mean, *components = (
        float(np.diff(np.interp(nm, prior.wavelengths_nm, curve))[0]) for curve in prior.curves
    )
    melanin = _MELANIN * float(np.diff((nm / 500) ** MELANIN_POWER)[0])
    errors = _BAND_ERROR * np.interp(nm, _ERROR_AT_NM, _ERROR_SCALE)
    return mean, math.hypot(_WIDENING * math.hypot(*components), melanin, *errors)


@dataclass(frozen=True, eq=False)
class _Gaussians:
    """Several normal distributions of one log spectrum, ready to be compared."""

    means: Floats
    whitening: Floats

    def score(self, logs: Floats) -> tuple[Floats, Floats]:
        """Log likelihoods, and mean squared errors. Errors that are larger than the model's widen it."""
        misfits = (np.einsum("sij,sj->si", self.whitening, logs - self.means) ** 2).mean(axis=1)
        cost = np.minimum(misfits, 1) + np.log(np.maximum(misfits, 1))
        return np.log(np.einsum("sii->si", self.whitening)).sum(axis=1) - len(logs) * cost / 2, misfits


@lru_cache(maxsize=8)
def _hypotheses(
    prior: SkinModel, bands_nm: tuple[float, ...], extra_noise: float
) -> tuple[_Gaussians, _Gaussians]:
    """Skin at each shift, and the other surfaces."""
    from scipy.linalg.lapack import dtrtri

    def whitening(covariances: Floats) -> Floats:
        roots = np.linalg.cholesky(covariances + extra_noise**2 * np.eye(len(bands_nm)))
        return np.array([dtrtri(root, lower=True)[0] for root in roots])

    nm = np.array(bands_nm)
    means, covariances = _moments(prior, nm + _SHIFTS_NM[:, None])
    level_and_slope = 4 + np.outer(nm - 760, nm - 760) * (2 * _SLOPE / 340) ** 2
    others = [
        level_and_slope + size**2 * _likeness(nm, width_nm) + noise**2 * np.eye(len(nm))
        for size, width_nm, noise in _OTHER_SURFACES
    ]
    return _Gaussians(means, whitening(covariances)), _Gaussians(
        np.array([[-1.0]]), whitening(np.array(others))
    )


def _moments(prior: SkinModel, true_nm: Floats) -> tuple[Floats, Floats]:
    """Return the mean and covariance at these wavelengths, which may have leading axes."""
    inside = np.clip(true_nm, prior.wavelengths_nm[0], prior.wavelengths_nm[-1])
    mean, *components = (np.interp(inside, prior.wavelengths_nm, curve) for curve in prior.curves)
    along = (true_nm - 760) / 340
    shapes = np.stack(
        [
            *(_WIDENING * component for component in components),
            np.ones_like(mean),
            _SLOPE * along,
            _BEND * along**2,
            _MELANIN * (inside / 500) ** MELANIN_POWER,
            _CONTRAST * (mean - mean.mean(axis=-1, keepdims=True)),
        ],
        axis=-1,
    )
    scale, outside = np.interp(true_nm, _ERROR_AT_NM, _ERROR_SCALE), np.abs(true_nm - inside)
    errors = _SMOOTH_ERROR**2 * _likeness(true_nm, _SMOOTH_NM) + _BAND_ERROR**2 * np.eye(mean.shape[-1])
    errors += _VARIANCE_PER_NM_OUTSIDE * np.minimum(outside[..., :, None], outside[..., None, :])
    return mean, shapes @ shapes.swapaxes(-1, -2) + errors * scale[..., :, None] * scale[..., None, :]


def _extra_noise(nm: Floats, logs: Floats) -> float:
    """How rough the spectrum is from band to band, in doublings, if that is more than the model allows."""
    close = nm[2:] - nm[:-2] <= _CLOSE_NM
    if close.sum() < _LEAST_ROUGH_BANDS:
        return 0.0
    noise = 1.4826 * float(np.median(np.abs(np.diff(logs, 2)[close]))) / math.sqrt(6)
    return _BAND_ERROR * 2.0 ** round(math.log2(noise / _BAND_ERROR)) if noise > _BAND_ERROR else 0.0


def _likeness(nm: Floats, width_nm: float) -> Floats:
    first = nm.reshape(-1, nm.shape[-1])[0]  # Shifts do not change the distances between bands.
    return np.tile(np.exp(-0.5 * ((first[:, None] - first) / width_nm) ** 2), (*nm.shape[:-1], 1, 1))


def _grouped(nm: Floats, logs: Floats) -> tuple[Floats, Floats]:
    groups = np.unique(nm // _GROUP_NM, return_inverse=True)[1]
    sizes = np.bincount(groups)
    return np.bincount(groups, nm) / sizes, np.bincount(groups, logs) / sizes
