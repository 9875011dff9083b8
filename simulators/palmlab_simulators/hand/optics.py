"""The spectrum of skin, and how much each of its features shows at a wavelength.

Light crosses a pigmented epidermis twice and diffuses in the dermis between. The constants and the
ranges of `Tissue.draw` were fitted to 50 measured forearms (NIST: Cooksey, Allen and Tsai 2017).
They are effective values for this two-layer model, not tissue measurements.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np

from palmlab.core.arrays import Floats
from palmlab_simulators.hand.absorption import absorption_per_cm

MELANIN_RANGE = (0.5, 2.4)  # About the lightest and the darkest of the measured people.
_SURFACE_REFLECTANCE = 0.06
_CAPILLARY_DIAMETER_CM = 0.0034
_LIPID_SHARE = 0.19
_BLOODLESS_SHARE = 0.27


class Layer(IntEnum):
    """The maps of a hand. Each adds to log reflectance, with a weight that depends on the wavelength."""

    CREASES = 0
    WRINKLES = 1
    SHALLOW_VEINS = 2
    DEEP_VEINS = 3
    BLOOD = 4
    MELANIN = 5
    WATER = 6


@dataclass(frozen=True)
class Tissue:
    melanin: float  # The epidermis's optical depth at 500 nm, there and back.
    blood: float  # Share of the dermis's volume.
    oxygenation: float
    water: float
    scattering_per_cm: float  # Reduced, at 500 nm.

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        """Tones span the measured range. Light ones are commoner, as palms are paler than forearms."""
        lightest, darkest = MELANIN_RANGE
        darkness = rng.uniform() ** 2
        # The darkest measured skin fits only with more of everything: its melanin reaches the dermis.
        deep = darkness**4
        return cls(
            melanin=lightest * (darkest / lightest) ** darkness,
            blood=rng.uniform(0.004, 0.007) + 0.012 * deep,
            oxygenation=rng.uniform(0.55, 0.8) - 0.4 * darkness,
            water=rng.uniform(0.23, 0.29) + 0.2 * deep,
            scattering_per_cm=rng.uniform(42, 54) + 48 * deep,
        )


@dataclass(frozen=True, eq=False)
class Appearance:
    """Reflectance is `spectrum * exp(weights @ layers)`, with shapes (band,) and (band, layer)."""

    spectrum: Floats
    weights: Floats


def skin_spectrum(tissue: Tissue, wavelengths_nm: Floats) -> Floats:
    absorption, scattering = _dermis_per_cm(tissue, wavelengths_nm)
    epidermis = tissue.melanin * (wavelengths_nm / 500) ** -3.66
    dermis = 7.8 * np.sqrt(absorption / (3 * (absorption + scattering)))
    spectrum: Floats = _SURFACE_REFLECTANCE + (1 - _SURFACE_REFLECTANCE) * np.exp(-epidermis - dermis)
    return spectrum


def skin_appearance(tissue: Tissue, wavelengths_nm: Floats) -> Appearance:
    spectrum = skin_spectrum(tissue, wavelengths_nm)
    absorption, scattering = _dermis_per_cm(tissue, wavelengths_nm)
    penetration_mm = 10 / np.sqrt(3 * absorption * (absorption + scattering))
    venous_blood_per_mm = _blood_per_cm(tissue.oxygenation - 0.1, wavelengths_nm) / 10

    def response(part: str) -> Floats:
        """The change of log reflectance for a relative change in one part of the tissue."""
        more = replace(tissue, **{part: getattr(tissue, part) * 1.05})
        change: Floats = np.log(skin_spectrum(more, wavelengths_nm) / spectrum) / 0.05
        return change

    def furrow(width_mm: float) -> Floats:
        """Light that spreads under the surface fills a furrow's shadow."""
        return -width_mm / (width_mm + penetration_mm)

    def vein(depth_mm: float, diameter_mm: float) -> Floats:
        """Light must reach the vein, be absorbed there, and have been going to come back."""
        reaching = np.exp(-2 * depth_mm / penetration_mm) * (1 - _SURFACE_REFLECTANCE / spectrum)
        contrast: Floats = reaching * np.expm1(-venous_blood_per_mm * diameter_mm)
        return contrast

    blood, melanin = response("blood"), response("melanin")
    weights = {
        # A crease is also redder, and in dark skin more pigmented, than the skin beside it.
        Layer.CREASES: 0.46 * furrow(1.0) + 0.2 * blood + 0.08 * melanin,
        Layer.WRINKLES: 0.21 * furrow(1.0) + 0.1 * blood,
        Layer.SHALLOW_VEINS: 0.5 * vein(1.5, 1.2),
        Layer.DEEP_VEINS: 0.5 * vein(2.6, 2.6),
        Layer.BLOOD: blood,
        Layer.MELANIN: melanin,
        Layer.WATER: response("water"),
    }
    return Appearance(spectrum, np.stack([weights[layer] for layer in Layer], axis=1))


def _blood_per_cm(oxygenation: float, wavelengths_nm: Floats) -> Floats:
    table = absorption_per_cm(wavelengths_nm)
    return oxygenation * table.oxygenated_blood + (1 - oxygenation) * table.deoxygenated_blood


def _dermis_per_cm(tissue: Tissue, wavelengths_nm: Floats) -> tuple[Floats, Floats]:
    """Absorption and reduced scattering."""
    table = absorption_per_cm(wavelengths_nm)
    # Blood is packed in vessels, whose cores the most strongly absorbed colours never reach.
    whole_blood = _blood_per_cm(tissue.oxygenation, wavelengths_nm)
    packed_blood = -np.expm1(-whole_blood * _CAPILLARY_DIAMETER_CM) / _CAPILLARY_DIAMETER_CM
    absorption = (
        tissue.blood * packed_blood
        + tissue.water * table.water
        + _LIPID_SHARE * table.lipid
        + _BLOODLESS_SHARE * table.bloodless_skin
    )
    return absorption, tissue.scattering_per_cm * (0.875 * (wavelengths_nm / 500) ** -4 + 0.125)
