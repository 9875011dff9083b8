import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from palmlab.recognition import skin_model
from palmlab.recognition.liveness import (
    LIVENESS_BANDS_NM,
    check_liveness,
    liveness_bands_nm,
    missing_bands,
)
from palmlab_simulators.hand.fakes import FAKES, WET, WORN
from palmlab_simulators.hand.scene import HandScene
from tests.scene.capture import rois_of
from tests.scene.copies import LIVE_NM, wet_copies
from tests.scene.measured import (
    NM,
    TRIPLES_NM,
    at,
    darkened,
    people_by_tone,
    read_spectra,
    simulated_spectra,
    with_noise,
)
from tests.scene.skin_fitting import fitted_model

SKIN = np.array([0.59, 0.50, 0.54])


def verdicts(spectra, bands_nm):
    return {check_liveness(bands_nm, spectrum).verdict for spectrum in at(spectra, bands_nm)}


@pytest.fixture(scope="module")
def skin(shared):
    return read_spectra(shared / "optics/skin_reflectance.csv")


@pytest.fixture(scope="module")
def materials(shared):
    return read_spectra(shared / "optics/material_reflectance.csv")


@pytest.mark.parametrize("melanin", [0, 3, 10])
def test_measured_skin_is_live_in_any_bands_that_can_tell(skin, melanin):
    spectra = with_noise(darkened(skin, melanin), 0.003, 2)
    for bands_nm in TRIPLES_NM:
        assert verdicts(spectra[:50], bands_nm) == {"live"}, bands_nm
    assert verdicts(spectra[50::2], LIVE_NM) == verdicts(spectra[51::2], NM) == {"live"}


def test_the_darkest_skins_pass_a_model_that_has_not_seen_them(skin, monkeypatch):
    by_tone = skin[np.argsort(at(skin, 650))]
    model = fitted_model(by_tone[5:])
    monkeypatch.setattr(skin_model, "skin_model", lambda: model)
    dimmed = by_tone[:5] * np.exp(-3 * (NM / 500) ** -3.33)
    for spectra in (by_tone[:5], darkened(by_tone[:5], 3), darkened(by_tone[:5], 10), dimmed):
        assert verdicts(with_noise(spectra, 0.01, 1), NM) == {"live"}


def test_the_shipped_model_is_the_one_that_the_measurements_give(skin):
    assert np.allclose(abs(skin_model.skin_model().curves), abs(fitted_model(skin).curves), atol=1e-3)


def test_wet_copies_are_refused_on_a_full_sweep(skin, materials):
    copies = wet_copies(skin[[0, 5, 43]], materials[:2])
    for name in (*WET, "a soaked print", "soaked measured materials"):
        assert verdicts(copies[name], NM) == {"spoof"}, name
    assert verdicts(copies["soaked measured materials"], LIVE_NM) == {"spoof"}
    assert verdicts(100 * copies["soaked measured materials"][:3], LIVE_NM) == {"spoof"}
    assert verdicts(100 * skin[:3], NM) == {"live"}
    assert check_liveness(NM, copies["gelatine"][0], shape=False).verdict == "live"


@pytest.mark.parametrize("error_nm", [-50, -30, -14, 14, 30, 50])
def test_skin_under_wrong_wavelengths_is_never_called_a_fake(skin, error_nm):
    found = [check_liveness(NM, np.interp(NM + error_nm, NM, spectrum)) for spectrum in skin[[0, 5]]]
    assert all(one.verdict == "live" or (abs(error_nm) > 15 and one.unusable) for one in found)


def test_skin_twice_as_far_from_the_median_as_the_darkest_is_live(skin):
    darkest = skin[np.argsort(at(skin, 650))[:3]].mean(axis=0)
    assert verdicts(skin * darkest / np.median(skin, axis=0), LIVENESS_BANDS_NM) == {"live"}


def test_measured_materials_are_refused_in_any_bands_that_can_tell(materials):
    for bands_nm in TRIPLES_NM:
        assert verdicts(with_noise(materials, 0.003, 5), bands_nm) == {"spoof"}, bands_nm
    assert verdicts(materials, NM) == {"spoof"}


def test_the_default_bands_bear_more_noise(skin, materials):
    assert verdicts(with_noise(darkened(skin, 3), 0.007, 20), LIVENESS_BANDS_NM) == {"live"}
    assert verdicts(with_noise(materials, 0.007, 20), LIVENESS_BANDS_NM) == {"spoof"}


@pytest.mark.parametrize("error_nm", [-4, 4])
def test_a_filter_may_be_a_few_nm_off(skin, materials, error_nm):
    for spectra, verdict in ((skin, "live"), (materials, "spoof")):
        shifted = np.array([np.interp(NM + error_nm, NM, spectrum) for spectrum in spectra])
        assert verdicts(shifted, LIVENESS_BANDS_NM) == {verdict}


def test_simulated_hands_of_every_tone_are_live():
    spectra = simulated_spectra(people_by_tone(8))
    for bands_nm in [*TRIPLES_NM, NM]:
        assert verdicts(spectra, bands_nm) == {"live"}


@pytest.mark.parametrize("material", ["skin", *(fake for fake in FAKES if fake not in WET + WORN)])
def test_only_the_real_hand_passes_in_whole_frames(material):
    for person in people_by_tone(3):
        rois = rois_of(HandScene(person, "left", 1, 1, material=material), LIVENESS_BANDS_NM)
        verdict = check_liveness(LIVENESS_BANDS_NM, rois.mean(axis=(1, 2))).verdict
        assert verdict == ("live" if material == "skin" else "spoof")


@given(st.permutations(range(3)), st.floats(0.1, 10), st.floats(0, 8))
def test_order_brightness_and_melanin_change_nothing(order, brightness, melanin):
    nm = np.array(LIVENESS_BANDS_NM)
    absorbance = melanin * (nm / 500) ** -3.33
    changed = SKIN * brightness * np.exp(absorbance.mean() - absorbance)
    assert check_liveness(nm[order], changed[order]) == check_liveness(nm, SKIN)


@given(st.lists(st.tuples(st.floats(), st.floats(max_value=1e6) | st.just(np.nan))))
def test_no_input_is_live_without_a_band_in_the_dip(bands):
    bands = [(nm, value) for nm, value in bands if not 950 < nm < 1000] + [(880, 0.59), (1040, 0.54)]
    assert check_liveness(*zip(*bands, strict=True)).verdict != "live"


@pytest.mark.parametrize("value", [np.nan, np.inf, 0, -0.1])
def test_a_band_with_no_light_makes_the_spectrum_unusable(value):
    result = check_liveness(LIVENESS_BANDS_NM, [0.59, value, 0.54])
    assert (result.verdict, result.unusable) == ("not_checked", True)


@pytest.mark.parametrize("bands_nm", [[], [np.nan], [880], [700, 960], [700, 920, 960]])
def test_too_few_bands_are_not_checked(bands_nm):
    assert check_liveness(bands_nm, [0.5] * len(bands_nm)).verdict == "not_checked"


def test_a_dip_in_the_dark_is_not_trusted():
    assert check_liveness(LIVENESS_BANDS_NM, SKIN / 30).verdict == "not_checked"
    assert check_liveness(LIVENESS_BANDS_NM, SKIN / 30).unusable


def test_a_dip_far_deeper_than_skins_is_refused():
    assert check_liveness(LIVENESS_BANDS_NM, [0.6, 0.2, 0.5]).verdict == "spoof"


@pytest.mark.parametrize(
    ("have_nm", "extra_nm"),
    [
        ([700, 960], (580, 880, 1040)),
        ([700, 920], (880, 970, 1040)),
        ([560, 850, 961.5], (1040,)),
        (NM, ()),
    ],
)
def test_adopted_bands_serve_the_check_where_they_can(have_nm, extra_nm):
    assert liveness_bands_nm(have_nm, NM) == extra_nm


@given(st.sets(st.sampled_from(NM.tolist()), max_size=5))
def test_three_extra_bands_are_always_enough(have_nm):
    extra_nm = liveness_bands_nm(have_nm, NM)
    assert len(extra_nm) <= 3
    assert not missing_bands([*have_nm, *extra_nm])
