"""What a simulated rig's wavelengths are checked against."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from palmlab.core.arrays import Floats
from palmlab_simulators.passband import sigma_nm, through_passband

# Mercury's lines, then those of a tube's terbium and europium: nm, strength and the standard deviation in nm.
# The strengths and widths are placeholders.
_LINES = np.array(
    [
        *(
            (404.7, 0.3, 0),
            (435.8, 1.0, 0),
            (546.1, 1.0, 0),
            (577.0, 0.1, 0),
            (579.1, 0.1, 0),
            (1014.0, 0.3, 0),
        ),
        *((450, 1.0, 25), (487, 0.4, 4), (542.4, 0.5, 2), (587, 0.3, 5), (611.6, 1.2, 1.5), (630, 0.2, 3)),
    ]
)


@dataclass(frozen=True)
class Tile:
    """A flat surface with a reflectance spectrum."""

    spectrum: Callable[[Floats], Floats]

    def reflectance(self, wavelength_nm: float, time_s: float, shape: tuple[int, int]) -> Floats:
        return np.broadcast_to(
            np.float32(through_passband(self.spectrum, np.array([wavelength_nm]))[0]), shape
        )


class FluorescentLamp:
    """The white target under a fluorescent tube, as a share of what it gives under the rig's own lamps."""

    luminous = True  # It shines whether or not they do.

    def reflectance(self, wavelength_nm: float, time_s: float, shape: tuple[int, int]) -> Floats:
        centres_nm, strengths, widths_nm = _LINES.T
        spreads_nm = np.hypot(widths_nm, sigma_nm(wavelength_nm))
        glow = strengths / spreads_nm @ np.exp(-0.5 * ((wavelength_nm - centres_nm) / spreads_nm) ** 2)
        return np.broadcast_to(np.float32(glow), shape)
