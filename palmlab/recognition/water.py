"""The dip that skin's water makes near 970 nm, in a spectrum or at each pixel.

It is measured in log reflectance, where brightness is an offset, against a baseline that has melanin's
shape. So neither the lamps nor the skin's tone move it.
"""

from typing import NamedTuple

import cv2
import numpy as np

from palmlab.core.arrays import Floats, Mask
from palmlab.recognition.skin_model import MELANIN_POWER

_SLACK_NM = 4.0


class BandRange(NamedTuple):
    """Wavelengths that serve one purpose, and the one that serves it best."""

    first_nm: float
    last_nm: float
    best_nm: float

    def holds(self, wavelengths_nm: Floats) -> Mask:
        return (wavelengths_nm >= self.first_nm - _SLACK_NM) & (wavelengths_nm <= self.last_nm + _SLACK_NM)

    def __str__(self) -> str:
        return f"{self.first_nm:g}-{self.last_nm:g} nm"


# The dip and its shoulders. A shoulder below 800 nm costs dark skin much of its margin, and one past
# 1040 nm needs a far longer exposure.
WATER_BANDS = (BandRange(800, 910, 880), BandRange(960, 990, 970), BandRange(1030, 1100, 1040))
# As shares of the typical dip: measured skin has 0.54 to 1.42, measured dry materials at most 0.04.
LEAST_DIP, MOST_DIP = 0.3, 3.0
UNDILUTED_DIP = 0.75  # A shallower one may be skin blended with a copy, so it gets no benefit of any doubt.

# ln(R / R970), the median of 50 forearms (NIST: Cooksey, Allen and Tsai 2017).
_TYPICAL_SKIN = {
    800: 0.218, 850: 0.194, 880: 0.163, 910: 0.120, 950: 0.042, 960: 0.010, 970: 0.0, 980: -0.001,
    990: 0.007, 1000: 0.022, 1030: 0.074, 1060: 0.129, 1080: 0.148, 1100: 0.137,
}  # fmt: skip
_FINE_BLURS_PX, _COARSE_BLURS_PX = (0.0, 0.6, 0.9, 1.4, 2.2), (3.5, 5.5, 9.0)
_MOST_NOISE = 0.14  # Of the dip in the wettest part, so that half of that dip is far from both skin and dry.
_WETTEST_QUANTILE, _WETTEST_DEVIATIONS = 0.9, 1.28


def in_water_bands(wavelengths_nm: Floats) -> Mask:
    """Tell which wavelengths lie in any of `WATER_BANDS`."""
    return np.asarray(np.any([window.holds(wavelengths_nm) for window in WATER_BANDS], axis=0))


def window_means(wavelengths_nm: Floats, reflectance: Floats) -> Floats:
    """Return the mean of the bands in each of `WATER_BANDS`, from (band, ...) values."""
    return np.stack([reflectance[window.holds(wavelengths_nm)].mean(axis=0) for window in WATER_BANDS])


def water_dip(wavelengths_nm: Floats, reflectance: Floats) -> float:
    """Return the depth of a spectrum's dip, as a share of what typical skin shows in the same bands."""
    return float(_dip_weights(wavelengths_nm) @ np.log(window_means(wavelengths_nm, reflectance)))


def dip_gain(wavelengths_nm: Floats) -> float:
    """Return how much `water_dip` magnifies an error in these bands' log reflectance."""
    return float(np.linalg.norm(_dip_weights(wavelengths_nm)))


def dry_pixels(wavelengths_nm: Floats, windows: Floats, lit: Mask) -> Mask | None:
    """Tell which of the `lit` pixels of the `window_means` lack the dip. None if noise hides it.

    The pixels are blurred no more than their noise demands, or a fine mesh would blend with the skin
    behind it.
    """
    weights, cover = _dip_weights(wavelengths_nm), lit.astype(np.float32)
    whole = weights @ np.log(np.maximum(windows[:, lit].mean(axis=1), 1e-9))
    for blur_px in _FINE_BLURS_PX + (_COARSE_BLURS_PX if whole >= UNDILUTED_DIP else ()):
        layers = [*(windows * cover), cover]
        *sums, area = (cv2.GaussianBlur(layer, (0, 0), blur_px) if blur_px else layer for layer in layers)
        logs = np.log(np.maximum(np.stack(sums)[:, lit] / area[lit], 1e-9))
        dips, noise = weights @ logs, float(np.sqrt(weights**2 @ _noise_variances(logs)))
        wettest = float(np.quantile(dips, _WETTEST_QUANTILE)) - _WETTEST_DEVIATIONS * noise
        if noise <= _MOST_NOISE * max(wettest, LEAST_DIP):
            dry = np.zeros_like(lit)
            dry[lit] = (dips < max(wettest, LEAST_DIP) / 2) | (dips > MOST_DIP + 3 * noise)
            return dry
    return None


def _dip_weights(wavelengths_nm: Floats) -> Floats:
    left, dip, right = window_means(wavelengths_nm, np.abs(wavelengths_nm) ** MELANIN_POWER)
    lean = (dip - right) / (left - right)
    weights = np.array([lean, -1, 1 - lean])
    typical = np.interp(wavelengths_nm, list(_TYPICAL_SKIN), list(_TYPICAL_SKIN.values()))
    return np.asarray(weights / (weights @ np.log(window_means(wavelengths_nm, np.exp(typical)))))


def _noise_variances(logs: Floats) -> Floats:
    """What the other two windows cannot explain of each. Shading and a second material can be explained."""
    variances: Floats = 1 / np.diag(np.linalg.inv(np.cov(logs) + 1e-9 * np.eye(3)))
    # A copy may differ from skin in the dip alone. The camera is no noisier there than at the shoulders.
    variances[1] = min(variances[1], variances[[0, 2]].mean())
    return variances
