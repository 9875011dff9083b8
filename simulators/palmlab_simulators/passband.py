"""The width of the filter's passband.

It is 5 nm at 550 nm (full width at half maximum, as in the paper). A Lyot filter's width goes as the square
of the wavelength, so it is 20 nm at 1100 nm. Its Gaussian shape is a placeholder.
"""

from collections.abc import Callable

import numpy as np

from palmlab.core.arrays import Floats

_FWHM_NM, _AT_NM = 5.0, 550.0
_SIGMAS = np.linspace(-2.5, 2.5, 11)
_WEIGHTS = np.exp(-(_SIGMAS**2) / 2) / np.exp(-(_SIGMAS**2) / 2).sum()


def sigma_nm(wavelength_nm: Floats | float) -> Floats:
    """Return the passband's standard deviation."""
    return np.asarray(_FWHM_NM / 2.355 * (np.asarray(wavelength_nm) / _AT_NM) ** 2)


def through_passband(spectrum: Callable[[Floats], Floats], centres_nm: Floats) -> Floats:
    """Return the means of a spectrum over the passbands at these wavelengths."""
    nodes_nm = centres_nm[:, None] + sigma_nm(centres_nm)[:, None] * _SIGMAS
    return np.asarray(spectrum(nodes_nm.ravel()).reshape(nodes_nm.shape) @ _WEIGHTS)
