import cv2
import numpy as np
import pytest

from palmlab.recognition.living_skin import find_living_skin
from palmlab_simulators.hand.fakes import WET, appearance
from palmlab_simulators.hand.placement import Posture
from tests.scene.capture import code_distances
from tests.scene.copies import LIVE_NM, covered, palm, shapes
from tests.scene.measured import NM, people_by_tone

PRINT = np.array([0.36, 0.6, 0.59, 0.58, 0.58])


@pytest.fixture(scope="module")
def victim():
    return palm("victim", LIVE_NM)


@pytest.fixture(scope="module")
def wearer():
    return palm("wearer", LIVE_NM)


@pytest.fixture(scope="module")
def orders(victim):
    return shapes(victim, np.random.default_rng(0))


def distance(rois, enrolled):
    return np.mean([code_distances([rois[band]], [enrolled[band]])[0, 0] for band in (0, 2)])


def test_hands_of_every_tone_are_kept_whole():
    for person in people_by_tone(3):
        rois = palm(person, NM)
        for nm in (NM.astype(float), LIVE_NM):
            skin = find_living_skin(nm, own := rois[np.searchsorted(NM, nm)])
            assert (skin.liveness.verdict, skin.covered) == ("live", 0)
            assert skin.rois is own


@pytest.mark.parametrize("brightness", [0.1, 0.5, 1.3])
def test_a_copy_over_half_of_the_palm_is_a_fake_whatever_its_shape(wearer, victim, orders, brightness):
    for name, order in orders.items():
        rois = covered(wearer, victim, brightness * PRINT, order, 0.5)
        assert find_living_skin(LIVE_NM, rois).liveness.verdict == "spoof", name


def test_a_small_copy_is_wiped_and_the_wearer_still_matches(wearer, victim, orders):
    rois = covered(wearer, victim, 0.6 * PRINT, orders["its lines"], 0.12, contrast=3)
    skin = find_living_skin(LIVE_NM, rois)
    assert skin.liveness.verdict == "live"
    assert skin.covered == pytest.approx(0.12, abs=0.02)
    stranger = distance(wearer, victim)
    assert distance(rois, victim) < 0.9 * stranger < 0.95 * stranger < distance(skin.rois, victim)
    assert distance(skin.rois, wearer) < 0.7 * stranger


def test_nothing_of_a_wiped_copy_is_left(wearer, victim, orders):
    first, second = (covered(wearer, who, PRINT, orders["disc"], 0.2) for who in (victim, wearer))
    assert np.array_equal(find_living_skin(LIVE_NM, first).rois, find_living_skin(LIVE_NM, second).rois)


@pytest.mark.parametrize("level", [0, 0.005])
def test_a_black_part_cannot_be_judged(wearer, orders, level):
    rois = np.where(orders["disc"] < 45, np.float32(level), wearer)
    assert find_living_skin(LIVE_NM, rois).liveness.unusable


@pytest.mark.parametrize("material", WET)
def test_a_wet_copy_is_found_in_part_of_a_full_sweep(orders, material):
    wearer, victim = palm("wearer", NM), palm("victim", NM)
    spectrum = appearance(material, Posture.of("wearer", "left", 2, 9).tissue, NM.astype(float)).spectrum
    for shape, share, verdict in [("disc", 0.15, "live"), ("strips of 8 px", 0.5, "spoof")]:
        skin = find_living_skin(NM.astype(float), covered(wearer, victim, spectrum, orders[shape], share))
        assert skin.liveness.verdict == verdict
        assert skin.covered == pytest.approx(share, abs=0.05)


@pytest.mark.parametrize(("noise", "blur_px"), [(0.05, 0.1), (0.02, 3)])
def test_noise_and_fringes_are_no_copy(wearer, noise, blur_px):
    pattern = np.random.default_rng(0).normal(size=wearer.shape)
    pattern = np.stack([cv2.GaussianBlur(band, (0, 0), blur_px) for band in pattern])
    skin = find_living_skin(LIVE_NM, (wearer * (1 + noise * pattern / pattern.std())).astype(np.float32))
    assert skin.liveness.verdict == "live"
    assert skin.covered < 0.01


def test_a_copy_cannot_hide_in_the_noise_of_misplaced_bands(wearer, victim, orders):
    rois = covered(wearer, victim, 0.7 * PRINT, orders["strips of 8 px"], 0.5)
    rois[3], rois[4] = np.roll(rois[3], 1, axis=0), np.roll(rois[4], 3, axis=0)
    found = find_living_skin(LIVE_NM, rois).liveness
    assert found.verdict == "spoof" or found.unusable


def test_too_much_noise_cannot_be_judged(wearer):
    blocks = np.random.default_rng(0).normal(1, 0.1, (5, 8, 8)).astype(np.float32)
    blocks /= blocks.mean(axis=(1, 2), keepdims=True)
    assert find_living_skin(LIVE_NM, wearer * blocks.repeat(16, 1).repeat(16, 2)).liveness.unusable
