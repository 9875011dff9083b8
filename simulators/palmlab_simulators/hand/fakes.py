"""What a hand is made of: skin, or a copy good enough to fool the matcher.

The copies' spectra are models, not measurements. Each carries the lines and veins of the real hand.
"""

from typing import Literal, TypeAlias

import numpy as np

from palmlab.core.arrays import Floats
from palmlab_simulators.hand.optics import Appearance, Tissue, skin_appearance, skin_spectrum

Material: TypeAlias = Literal["skin", "print", "plastic", "silicone"]
FAKES: tuple[Material, ...] = ("print", "plastic", "silicone")

_PHOTOGRAPHED_NM = (450.0, 850.0)  # The forger has the hand in colour and in the near infrared.
_PIGMENT_MATCHES_NM = np.array([450.0, 540.0, 620.0, 700.0])
# Overtones of the C-H bond, as (centre in nm, width in nm, depth in log reflectance).
_OVERTONES = {
    "print": (),
    "plastic": ((915, 18, 0.07), (1030, 25, 0.05)),
    "silicone": ((908, 12, 0.10), (1020, 18, 0.06)),
}


def appearance(material: Material, tissue: Tissue, wavelengths_nm: Floats) -> Appearance:
    if material == "skin":
        return skin_appearance(tissue, wavelengths_nm)
    photograph = skin_appearance(tissue, np.clip(wavelengths_nm, *_PHOTOGRAPHED_NM))
    # Pigments match the skin's colour to the eye, and go on level into the infrared.
    colour = np.interp(wavelengths_nm, _PIGMENT_MATCHES_NM, skin_spectrum(tissue, _PIGMENT_MATCHES_NM))
    absorbance = 1e-4 * np.maximum(wavelengths_nm - _PIGMENT_MATCHES_NM[-1], 0)
    for centre_nm, width_nm, depth in _OVERTONES[material]:
        absorbance += depth * np.exp(-0.5 * ((wavelengths_nm - centre_nm) / width_nm) ** 2)
    return Appearance(colour * np.exp(-absorbance), photograph.weights)
