from dataclasses import replace

import numpy as np
import pytest

from palmlab_simulators.hand.absorption import absorption_per_cm
from palmlab_simulators.hand.optics import Layer, Tissue, skin_appearance, skin_spectrum
from tests.scene.measured import NM, at, people_by_tone, read_spectra, share_within, simulated_spectra

TISSUE = Tissue(melanin=0.7, blood=0.005, oxygenation=0.7, water=0.26, scattering_per_cm=48)


@pytest.fixture(scope="module")
def simulated():
    return simulated_spectra(people_by_tone(40))


@pytest.fixture(scope="module")
def measured(shared):
    return read_spectra(shared / "optics/skin_reflectance.csv")


def test_the_absorption_table_is_the_published_one(shared):
    oxygenated, deoxygenated, water, lipid, _, bloodless = read_spectra(
        shared / "optics/absorption_per_cm.csv"
    )
    published = [oxygenated, deoxygenated, water, lipid, bloodless]
    np.testing.assert_allclose(absorption_per_cm(NM), published, rtol=1e-3)


def test_skin_of_each_measured_tone_lies_within_the_measured_range(simulated, measured):
    visible = NM <= 700
    tones, wanted = (np.log(spectra[:, visible]).mean(axis=1) for spectra in (simulated, measured))
    matching = simulated[np.abs(tones - wanted[:, None]).argmin(axis=1)]
    assert share_within(matching, measured).min() >= 0.9
    assert np.abs(matching - measured).mean() < 0.03


def test_tones_span_the_measured_range(simulated, measured):
    green, wanted = at(simulated, 560), at(measured, 560)
    assert green.min() < 1.2 * wanted.min()
    assert green.max() > 0.9 * wanted.max()


def test_creases_dominate_the_visible_and_veins_emerge_in_the_infrared():
    green, infrared = -skin_appearance(TISSUE, np.array([550.0, 850.0])).weights
    assert green[Layer.CREASES] > 10 * max(green[Layer.SHALLOW_VEINS], green[Layer.DEEP_VEINS])
    assert infrared[Layer.SHALLOW_VEINS] > infrared[Layer.CREASES]
    assert infrared[Layer.DEEP_VEINS] > 10 * green[Layer.DEEP_VEINS]


@pytest.mark.parametrize(
    ("part", "first_nm", "last_nm"), [("melanin", 420, 520), ("blood", 420, 580), ("water", 960, 990)]
)
def test_each_absorber_darkens_its_own_bands_most(part, first_nm, last_nm):
    more = replace(TISSUE, **{part: 1.5 * getattr(TISSUE, part)})
    ratio = skin_spectrum(more, NM) / skin_spectrum(TISSUE, NM)
    assert ratio.max() < 1
    assert first_nm <= NM[ratio.argmin()] <= last_nm
