import cv2
import numpy as np
import pytest

from palmlab.core.errors import InputError
from palmlab.core.monitor import Monitor
from palmlab.recognition.matchers.orientation import code
from palmlab.recognition.matchers.orientation.camera import Views
from palmlab.recognition.matchers.orientation.decisions import Gallery
from palmlab.recognition.matchers.orientation.search import SKIM_FROM
from palmlab.recognition.matchers.orientation.thresholds import Strangers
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


@pytest.mark.parametrize("palms", [2, 12])
@pytest.mark.parametrize("blur_px", [0.3, 3])
def test_strangers_match_no_more_often_than_stated_however_blurred(palms, blur_px):
    rois = np.array([cv2.GaussianBlur(placed(palm, 0), (0, 0), blur_px) for palm in range(palms + 30)])
    gallery = gallery_of(rois[:palms], range(palms))
    assert gallery.identify(rois[:1]).matched
    assert sum(gallery.identify(roi[None], 0.03).matched for roi in rois[palms:]) <= 1


def camera(grain_px, share, side=128):
    pattern = cv2.GaussianBlur(np.random.default_rng(1).standard_normal((side, side)), (0, 0), grain_px)
    return (1 + share * pattern / pattern.std()).astype(np.float32)


@pytest.mark.parametrize("palms", [1, 3, 6])
@pytest.mark.parametrize("grain_px", [1, 2, 3])
def test_a_cameras_pattern_makes_no_matches_in_any_gallery(palms, grain_px):
    faint = np.array([1 + 0.2 * placed(palm, 0) for palm in range(palms + 6)]) * camera(grain_px, 0.05)
    gallery = gallery_of(faint[:palms], range(palms))
    assert all(gallery.distances(roi[None]).min() > gallery.threshold(1e-3, palms) for roi in faint[palms:])


@pytest.mark.parametrize("palms", [1, 6])
def test_a_pattern_is_known_by_its_place_on_the_sensor_wherever_the_roi_lies(palms):
    gain, corners = camera(1.5, 0.05, 160), np.random.default_rng(0).integers(0, 14, (12, 2))
    shown = [*range(11), 0]
    rois = [placed(shown[n], n) * gain[y : y + 128, x : x + 128] for n, (x, y) in enumerate(corners)]
    views = Views(np.array(rois)[:, None], np.array([[[complex(x, y), 1]] for x, y in corners]))
    gallery = Gallery.of(views.pick(np.arange(palms)), np.arange(palms))
    decisions = [gallery.identify(views.pick([n])) for n in range(6, 12)]
    assert [one.matched or one.ambiguous for one in decisions] == [False] * 5 + [True]
    assert ("was taken out" in decisions[0].basis) == (palms == 6)


def test_a_pattern_that_drowns_the_skin_is_learnt_and_taken_out():
    owners = [*range(8), 3]
    faint = np.array([1 + 0.2 * placed(palm, n) for n, palm in enumerate(owners)]) * camera(0.8, 0.05)
    decision = gallery_of(faint[:8], range(8)).identify(faint[8:])
    assert (decision.matched, decision.candidates[0].palm) == (True, 3)
    assert "was taken out" not in enrolled(8).identify(view(0)[None]).basis


def test_a_hand_that_has_not_moved_is_not_taken_for_a_pattern():
    gallery = gallery_of([view(0, 0)], [0])
    assert gallery.identify(view(0, 0)[None]).matched
    assert gallery.identify(view(0, 1, noise=0.01)[None]).matched


def test_two_palms_show_that_the_camera_is_clean_so_new_light_on_an_unmoved_hand_matters_little():
    relit = view(0, 1) * (1 + 0.2 * np.sin(X / 9) * np.sin(Y / 9))
    assert gallery_of([view(0), view(1)], [0, 1]).identify(relit[None]).candidates[0].distance < 0.15
    assert gallery_of([view(0)], [0]).identify(relit[None]).candidates[0].distance > 0.15


def test_a_noisy_band_is_judged_on_its_coarser_texture():
    rois = np.array([cv2.GaussianBlur(placed(palm, n), (0, 0), 2) for n, palm in enumerate([0, 1, 0])])
    rois += 0.012 * np.random.default_rng(0).standard_normal(rois.shape, np.float32)
    assert gallery_of(rois[:2], [0, 1]).identify(rois[2:]).matched


@pytest.mark.parametrize(
    ("turn_deg", "scale", "shift_px"), [(18, 1, 0), (0, 1.3, 0), (0, 0.77, 0), (0, 1, 25)]
)
def test_a_palm_in_a_hard_pose_is_found_at_the_second_look(turn_deg, scale, shift_px):
    decision = enrolled(12).identify(view(5, 9, turn_deg, scale, (shift_px, -shift_px))[None])
    assert (decision.matched, decision.candidates[0].palm) == (True, 5)


@pytest.mark.parametrize("clipped", [0.5, 0.7])
def test_a_palm_that_is_mostly_glare_is_known_by_the_rest(clipped):
    def glared(palm):
        return np.where(128 * clipped > X, np.float32(2), placed(palm, 9))[None]

    decision = enrolled(12).identify(glared(5))
    assert (decision.matched, decision.candidates[0].palm) == (True, 5)
    assert not gallery_of([glared(palm) for palm in range(3)], range(3)).identify(glared(7)).matched


def test_a_cupped_palm_is_bent_into_place():
    x, y = np.float32([X + 5 * np.sin(Y / 24), Y + 5 * np.cos(X / 24)])
    cupped = cv2.remap(view(5, 9), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    decision = enrolled(12).identify(cupped[None])
    assert decision.candidates[0].palm == 5
    assert decision.candidates[0].distance < decision.threshold / 2


def test_a_band_counts_for_what_it_adds():
    def distance(*palms):
        rois = np.array([[view(palm, n, 0, 1, (6 * n, 0), noise=0.015) for palm in palms] for n in (0, 1)])
        return Gallery.of(rois[:1], np.zeros(1, int)).distances(rois[1])[0]

    assert distance(0, 0, 0) == pytest.approx(distance(0), rel=0.01)
    assert distance(0, 1, 2) < 0.8 * min(distance(0), distance(1), distance(2))


def test_a_study_of_enough_palms_sets_its_own_threshold_despite_wrong_labels():
    rois = [placed(palm, n) for n, palm in enumerate([*range(14), 0, 1])]
    few, clean, muddled = (gallery_of(rois[:count], range(count)) for count in (5, 14, 16))
    assert "calibrated on 14 of this study's palms" in clean.identify(view(0)[None]).basis
    assert "too few to calibrate" in few.identify(view(0)[None]).basis
    assert few.threshold(1e-3, 5) < clean.threshold(1e-3, 5)
    assert muddled.threshold(1e-3, 5) == pytest.approx(clean.threshold(1e-3, 5), abs=0.02)


def test_the_threshold_follows_strangers_that_are_more_alike():
    evidence = np.random.default_rng(0).normal(9, 2, 160).tolist()
    assert Strangers.measured(evidence, 20).least_evidence(1e-3, 1) > 9 + 3.1 * 2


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


@pytest.mark.parametrize("count", [6, SKIM_FROM])
def test_a_table_of_probes_holds_what_each_search_finds_alone(count):
    rois = np.array([[placed(palm, palm), placed(palm + 20, palm)] for palm in range(6)])
    shown = np.arange(count) % len(rois)
    templates = [code.encode(band)[shown] for band in rois.swapaxes(0, 1)]
    gallery = Gallery(templates, shown, lambda some: Views.cropped(rois[shown[some]]))
    probes = np.array([[placed(n % 6, 50 + n), placed(n % 6 + 20, 50 + n)] for n in range(18)])
    probes[1, 0] = probes[2] = 1
    probes[3] = view(77)
    table = gallery.table(Views.cropped(probes).pick, np.arange(len(probes)), Monitor(), "")
    assert np.array_equal(table, [gallery.distances(probe) for probe in probes])
    assert np.isinf(table[2]).all()
    assert (shown[table[4:].argmin(axis=1)] == np.arange(4, 18) % 6).all()
