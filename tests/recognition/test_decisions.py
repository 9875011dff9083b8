import cv2
import numpy as np
import pytest

from palmlab.core.errors import InputError
from palmlab.recognition.matchers.orientation import code
from palmlab.recognition.matchers.orientation.camera import Views
from palmlab.recognition.matchers.orientation.decisions import Gallery
from palmlab.recognition.matchers.orientation.search import SKIM_FROM
from tests.recognition.textures import placed, view

Y, X = np.mgrid[:128, :128]
GRAIN = np.random.default_rng(0).standard_normal((128, 128))
SPOT = np.exp(-((X - 50) ** 2 + (Y - 70) ** 2) / 1500)
NOT_PALMS = {
    "black": np.zeros((128, 128)),
    "saturated": np.full((128, 128), 4095),
    "not finite": np.full((128, 128), np.nan),
    "noise": 100 + 10 * GRAIN,
    "dark noise": GRAIN,
    "clipped noise": np.minimum(255 + 5 * GRAIN, 255),
    "ramp": np.round(40 + 0.7 * X + 0.1 * Y),
    "spot of light": SPOT,
    "noisy spot of light": SPOT + 0.004 * GRAIN,
    "edge": 1 + (X > 60) + 0.02 * GRAIN,
}


def gallery_of(rois, palms, bands=1):
    return Gallery.of(np.array(rois).reshape(-1, 1, 128, 128).repeat(bands, axis=1), np.array(palms, int))


def enrolled(palms, samples=1, bands=1):
    owners = np.repeat(np.arange(palms), samples)
    return gallery_of([placed(palm, n) for n, palm in enumerate(owners)], owners, bands)


@pytest.mark.parametrize(("palms", "samples", "bands"), [(1, 1, 1), (1, 5, 4), (3, 2, 2), (12, 3, 1)])
def test_any_gallery_knows_its_palms_and_no_others(palms, samples, bands):
    gallery, last = enrolled(palms, samples, bands), palms - 1
    known, stranger = (np.array([placed(palm, 99)] * bands) for palm in (last, 500))
    decision = gallery.identify(known)
    assert decision.matched
    assert decision.candidates[0].palm == decision.candidates[0].index // samples == last
    assert len({candidate.palm for candidate in decision.candidates}) == min(palms, 5)
    assert list(decision.candidates) == sorted(decision.candidates, key=lambda one: one.distance)
    assert gallery.verify(known, last).matched
    assert gallery.verify(known, 0).matched == (last == 0)
    assert not gallery.identify(stranger).matched
    assert not gallery.verify(stranger, last).matched


@pytest.mark.parametrize("palms", [2, 20])
@pytest.mark.parametrize("blur_px", [0.3, 3])
def test_strangers_match_no_more_often_than_stated_however_blurred(palms, blur_px):
    rois = np.array([cv2.GaussianBlur(placed(palm, 0), (0, 0), blur_px) for palm in range(palms + 100)])
    gallery = gallery_of(rois[:palms], range(palms))
    assert gallery.identify(rois[:1]).matched
    assert sum(gallery.identify(roi[None], 0.02).matched for roi in rois[palms:]) <= 2


def test_a_pattern_that_every_image_shares_makes_no_matches():
    rois = np.array([view(palm) + 1.2 * view(999) for palm in range(40)])
    gallery = gallery_of(rois[:20], range(20))
    assert not any(gallery.identify(roi[None]).matched for roi in rois[20:])


@pytest.mark.parametrize("name", NOT_PALMS)
@pytest.mark.parametrize("palms", [0, 12])
def test_what_is_no_palm_never_matches_even_itself(name, palms):
    gallery = gallery_of([NOT_PALMS[name], *map(view, range(palms))], [77, *range(palms)])
    for decision in (gallery.identify(NOT_PALMS[name][None], 0.5), gallery.verify(view(0)[None], 77, 0.5)):
        assert (decision.matched, decision.candidates) == (False, ())
        assert "skin texture" in decision.basis


def test_a_dead_band_does_not_dilute_the_others():
    probe = np.array([placed(1, 9), NOT_PALMS["noise"]])
    assert enrolled(3, bands=2).identify(probe).candidates == enrolled(3).identify(probe[:1]).candidates


def test_a_palm_under_two_names_is_ambiguous_but_under_two_hands_is_not():
    rois, probe = np.array([placed(0, 0), placed(0, 1), placed(1, 0)])[:, None], placed(0, 2)[None]
    two, one = (Gallery.of(rois, np.arange(3), np.array(person)) for person in ([4, 5, 6], [4, 4, 6]))
    assert (two.identify(probe).matched, two.identify(probe).ambiguous) == (False, True)
    assert {candidate.palm for candidate in two.identify(probe).candidates[:2]} == {0, 1}
    assert (one.identify(probe).matched, one.identify(probe).ambiguous) == (True, False)
    assert two.verify(probe, 1).matched


def test_a_stricter_rate_lowers_the_threshold_and_owns_up_to_extrapolation():
    gallery, probe = enrolled(12), placed(0, 9)[None]
    loose, strict = gallery.identify(probe, 1e-3), gallery.identify(probe, 1e-7)
    assert strict.threshold < loose.threshold < gallery.verify(probe, 0, 1e-3).threshold
    assert "1 false match in 1,000 " in loose.basis
    assert ["extrapolated" in decision.basis for decision in (loose, strict)] == [False, True]


def test_a_large_gallery_finds_its_palms_even_in_a_hard_pose():
    count = SKIM_FROM + 7
    shown = np.random.default_rng(0).integers(9, 49, count)
    places = np.r_[0, 16, 32, 1000, 1023, 1024, -3, -2, -1]
    shown[places] = np.arange(9)
    rois = np.array([*(placed(n // 3, n) for n in range(9)), *map(view, range(100, 140))])[:, None]
    palm = np.where(shown < 9, shown // 3, shown)
    gallery = Gallery([code.encode(rois[:, 0])[shown]], palm, lambda some: Views.cropped(rois[shown[some]]))
    for owner, probe in [*((owner, placed(owner, 50)) for owner in range(3)), (1, view(1, 0, 9, 1, (10, 6)))]:
        decision = gallery.identify(probe[None])
        assert (decision.matched, decision.candidates[0].palm) == (True, owner)
        assert not gallery.identify(probe[None], among=np.flatnonzero(palm != owner)).matched
    assert not gallery.identify(view(7)[None]).matched


def test_an_empty_gallery_knows_nobody():
    assert not gallery_of([], []).identify(view(0)[None]).matched


def test_wrong_requests_are_refused():
    gallery, probe = enrolled(2), view(0)[None]
    with pytest.raises(InputError, match="no sample in the gallery"):
        gallery.verify(probe, 9)
    with pytest.raises(InputError, match="2 bands"):
        gallery.identify(np.tile(probe, (2, 1, 1)))
    for rate in (0, 1, 1000, np.nan):
        with pytest.raises(InputError, match="between 0 and 1"):
            gallery.identify(probe, rate)
