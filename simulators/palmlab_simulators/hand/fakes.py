"""What a hand is made of: skin, or a copy good enough to fool the matcher.

The copies' spectra are models, not measurements. Each carries the lines and veins of the real hand.
"""

from dataclasses import replace
from functools import lru_cache
from typing import Literal, TypeAlias, get_args

import numpy as np

from palmlab.core.arrays import Floats
from palmlab.core.fakes import Fake
from palmlab_simulators.hand import canvas
from palmlab_simulators.hand.absorption import absorption_per_cm
from palmlab_simulators.hand.optics import Appearance, Tissue, skin_appearance, skin_spectrum
from palmlab_simulators.hand.palm import Palm, palm_of
from palmlab_simulators.hand.surface import Surface, View
from palmlab_simulators.passband import through_passband

Material: TypeAlias = Literal["skin"] | Fake
FAKES: tuple[Fake, ...] = get_args(Fake)
WORN: tuple[Fake, ...] = ("patch", "strips")  # Pieces of a print, on somebody else's hand.
WET: tuple[Fake, ...] = ("gelatine", "wet-paper")

_PHOTOGRAPHED_NM = (450.0, 850.0)  # The forger has the hand in colour and in the near infrared.
_PIGMENT_MATCHES_NM = np.array([450.0, 540.0, 620.0, 700.0])
# Overtones of the C-H bond, as (centre in nm, width in nm, depth in log reflectance).
_OVERTONES = {
    "plastic": ((915, 18, 0.07), (1030, 25, 0.05)),
    "silicone": ((908, 12, 0.10), (1020, 18, 0.06)),
}
_DARK_INK = 0.15  # Of the print's reflectance.
_MIXED_AT_NM = np.arange(420.0, 1101.0, 10.0)

_WEARER = "? the wearer of a copy"  # No volunteer can have this ID.
# In units of the distance between the finger gaps, which is also the ROI's side.
_PALM_CENTRE_BELOW_GAPS = 0.63
_PATCH_RADIUS = 0.42  # It covers 55 % of the ROI, as the strips do.
_STRIP_PERIOD, _STRIP_SHARE = 0.125, 0.55


def appearance(material: Material, tissue: Tissue, wavelengths_nm: Floats) -> Appearance:
    """Return how the material looks through the filter, with a weight for each layer that `wearing` gives."""
    spectrum = through_passband(lambda nm: _in_pure_light(material, tissue, nm).spectrum, wavelengths_nm)
    return Appearance(spectrum, _in_pure_light(material, tissue, wavelengths_nm).weights)


def _in_pure_light(material: Material, tissue: Tissue, wavelengths_nm: Floats) -> Appearance:
    if material == "skin":
        return skin_appearance(tissue, wavelengths_nm)
    photograph = skin_appearance(tissue, np.clip(wavelengths_nm, *_PHOTOGRAPHED_NM))
    spectrum = (_wet_spectrum if material in WET else _dry_spectrum)(material, tissue, wavelengths_nm)
    if material not in WORN:
        return Appearance(spectrum, photograph.weights)
    skin = skin_appearance(tissue, wavelengths_nm)
    weights = np.column_stack([photograph.weights, skin.weights, np.log(spectrum / skin.spectrum)])
    return Appearance(skin.spectrum, weights)


def wearing(material: Material, surface: Surface, palm: Palm, view: View) -> Surface:
    """Return the surface, with another person's skin wherever a partial copy leaves it bare.

    The wearer has the victim's outline and tone, which is the forger's best case.
    """
    if material not in WORN:
        return surface
    gaps_mm, points_mm = palm.anatomy.gaps_mm, view.points_mm()
    across_mm = gaps_mm[1] - gaps_mm[0]
    centre_mm = gaps_mm.mean(axis=0) + _PALM_CENTRE_BELOW_GAPS * np.array([-across_mm[1], across_mm[0]])
    x, y = (points_mm - centre_mm[:, None, None]) / np.hypot(*across_mm)
    if material == "patch":
        covered = np.hypot(x, y) < _PATCH_RADIUS
    else:
        covered = (np.maximum(abs(x), abs(y)) < 0.55) & (y / _STRIP_PERIOD % 1 < _STRIP_SHARE)
    bare = canvas.sample(palm_of(_WEARER, "left").layers, points_mm)
    layers = np.concatenate([surface.layers * covered, bare * ~covered, covered[None]])
    return replace(surface, layers=layers)


def _dry_spectrum(material: Fake, tissue: Tissue, wavelengths_nm: Floats) -> Floats:
    """Pigments match the skin's colour to the eye, and go on level into the infrared."""
    colour = np.interp(wavelengths_nm, _PIGMENT_MATCHES_NM, skin_spectrum(tissue, _PIGMENT_MATCHES_NM))
    absorbance = 1e-4 * np.maximum(wavelengths_nm - _PIGMENT_MATCHES_NM[-1], 0)
    for centre_nm, width_nm, depth in _OVERTONES.get(material, ()):
        absorbance += depth * _bell(wavelengths_nm, centre_nm, width_nm)
    spectrum: Floats = colour * np.exp(-absorbance) * (_DARK_INK if material == "dark-print" else 1)
    return spectrum


def _wet_spectrum(material: Fake, tissue: Tissue, wavelengths_nm: Floats) -> Floats:
    return np.asarray(np.exp(-ingredients(material, wavelengths_nm) @ _recipe(material, tissue)))


@lru_cache(maxsize=4)
def _recipe(material: Fake, tissue: Tissue) -> Floats:
    """The amounts that come nearest to the skin's whole spectrum: the forger owns a spectrometer."""
    absorbances = ingredients(material, _MIXED_AT_NM)
    absorbance = -np.log(skin_spectrum(tissue, _MIXED_AT_NM))
    used = np.ones(absorbances.shape[1], bool)
    while (amounts := np.linalg.lstsq(absorbances * used, absorbance, rcond=None)[0] * used).min() < 0:
        used[amounts.argmin()] = False
    return np.asarray(amounts)


def ingredients(material: Fake, wavelengths_nm: Floats) -> Floats:
    """(band, ingredient) absorbances. Water's is measured, and the colourants' are typical shapes."""
    nm, water = wavelengths_nm, absorption_per_cm(wavelengths_nm).water
    carbon = np.ones_like(nm)
    if material == "wet-paper":  # Yellow, magenta and cyan dyes, and a short straight path through water.
        return np.column_stack([_bell(nm, 430, 42), _bell(nm, 545, 38), _bell(nm, 630, 55), carbon, water])
    # Yellow and red iron oxide and umber, in a gel through which light diffuses.
    yellow, red = (1 / (1 + np.exp((nm - edge_nm) / 16)) for edge_nm in (520, 585))
    return np.column_stack([yellow, red, (nm / 500) ** -2, carbon, np.sqrt(water + 0.05)])


def _bell(wavelengths_nm: Floats, centre_nm: float, width_nm: float) -> Floats:
    return np.asarray(np.exp(-0.5 * ((wavelengths_nm - centre_nm) / width_nm) ** 2))
