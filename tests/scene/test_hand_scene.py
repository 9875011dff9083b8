import hashlib
import subprocess
import sys
from itertools import islice

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palmlab.api import Study
from palmlab.core.errors import InputError, RoiError
from palmlab.core.labels import HANDS, subject_key
from palmlab.core.plan import PAPER_FRAME_SHAPE
from palmlab.recognition.roi.locate import locate
from palmlab_simulators.hand.fakes import FAKES, WORN
from palmlab_simulators.hand.optics import skin_spectrum
from palmlab_simulators.hand.placement import usual_tissue
from palmlab_simulators.hand.population import subjects
from palmlab_simulators.hand.scene import HandScene, Panel, Spoil, empty_panel
from tests.scene.capture import SHAPE, code_distances, rois_of

BARE = Panel("none")


def frame(subject="p1", hand="right", session=1, placement=1, *, shape=SHAPE, time_s=0, **options):
    return HandScene(subject, hand, session, placement, **options).reflectance(760, time_s, shape)


def centroid_px(image):
    moments = cv2.moments((image - image[0, 0])[: len(image) * 3 // 4])
    return moments["m10"] / moments["m00"]


def test_a_hand_is_the_same_in_another_process_and_under_another_spelling():
    script = (
        "import hashlib; from palmlab_simulators.hand.scene import HandScene;"
        f"print(hashlib.sha256(HandScene(' P 1', 'right', 1, 1).reflectance(760, 0, {SHAPE})).hexdigest())"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert printed.stdout.strip() == hashlib.sha256(frame()).hexdigest()


@pytest.mark.parametrize("change", [{"subject": "p2"}, {"session": 2}, {"placement": 2}])
def test_each_label_changes_the_picture(change):
    assert np.abs(frame(**change) - frame()).mean() > 0.005


@settings(max_examples=20)
@given(
    placement=st.integers(-(2**64), 2**64),
    nm=st.floats(400, 1100),
    shape=st.tuples(st.integers(32, 120), st.integers(32, 120)),
    material=st.sampled_from(["skin", *FAKES]),
)
def test_any_frame_is_a_reflectance(placement, nm, shape, material):
    image = HandScene("p1", "left", 1, placement, material=material).reflectance(nm, 1, shape)
    assert (image.shape, image.dtype) == (shape, np.float32)
    assert 0 < image.min() < image.max() < 1


@pytest.mark.parametrize("hand", HANDS)
def test_the_thumb_is_on_the_side_of_the_hands_name(hand):
    rows, columns = np.nonzero(frame(hand=hand) > 0.1)
    from_wrist = columns - columns[rows == rows.max()].mean()
    assert (from_wrist.max() > -from_wrist.min()) == (hand == "right")


@pytest.mark.parametrize("shape", [PAPER_FRAME_SHAPE, (256, 256), (288, 352)])
@pytest.mark.parametrize("hand", HANDS)
def test_the_locator_finds_the_hand_at_any_size(hand, shape):
    placement = locate(frame(hand=hand, shape=shape))
    assert placement.hand == hand
    assert placement.span_px / min(shape) == pytest.approx(0.19, abs=0.03)


def test_the_fingers_stay_in_the_frame():
    for index in range(12):
        image = frame(f"p{index // 3}", placement=index)
        assert max(image[0].max(), image[:, 0].max(), image[:, -1].max()) < 0.03


def test_a_steady_hand_moves_a_little():
    paths = [[HandScene("p1", "left", 1, n).shift_px(time_s) for time_s in range(13)] for n in range(50)]
    furthest_px = np.linalg.norm(paths, axis=2).max(axis=1)
    assert 0.1 < furthest_px.min() < furthest_px.max() < 1.2


def test_a_jerk_has_the_stated_size_and_time():
    scene = HandScene("p1", "right", 1, 1, spoil=Spoil(move_px=12, move_at_s=2))
    first, before, after = (scene.reflectance(760, time_s, PAPER_FRAME_SHAPE) for time_s in (0, 1.9, 2.1))
    assert np.hypot(*cv2.phaseCorrelate(first, before)[0]) < 1
    assert cv2.phaseCorrelate(first, after)[0] == pytest.approx(scene.shift_px(2.1), abs=0.7)
    assert np.hypot(*scene.shift_px(2.1)) == pytest.approx(12, abs=0.6)


def test_blur_has_the_stated_size():
    sharp, blurred = frame(), frame(spoil=Spoil(blur_px=10))
    np.testing.assert_allclose(blurred, cv2.GaussianBlur(sharp, (0, 0), 10 * 400 / 1002), atol=0.005)


def test_brightness_scales_the_frame():
    np.testing.assert_allclose(frame(spoil=Spoil(brightness=3)), 3 * frame(), rtol=1e-4)


@pytest.mark.parametrize("hand", HANDS)
def test_an_offset_moves_either_hand_right(hand):
    before, after = (frame(hand=hand, spoil=Spoil(offset_px=px), panel=BARE) for px in (0, 50))
    moved_px = centroid_px(after) - centroid_px(before)
    assert moved_px == pytest.approx(50 * 400 / 1002, abs=0.5)


@pytest.mark.parametrize("spoil", [Spoil(absent=True), Spoil(offset_px=560)])
def test_some_spoils_leave_no_roi(spoil):
    with pytest.raises(RoiError):
        locate(frame(spoil=spoil))


def test_closed_fingers_hide_the_background_between_them():
    def gaps(image):
        row = image[len(image) * 3 // 10] > 0.1
        return np.count_nonzero(np.diff(row)) // 2 - 1

    assert gaps(frame()) == 3
    assert gaps(frame(spoil=Spoil(fingers_closed=True))) == 0


def test_pads_sever_the_fingers():
    def pieces(image):
        return cv2.connectedComponents((image > 0.15).astype(np.uint8))[0] - 1

    assert pieces(frame()) == 1
    assert pieces(frame(spoil=Spoil(pads=True))) >= 4


def test_every_hand_lies_on_the_empty_panel():
    empty, with_hand = empty_panel().reflectance(900, 0, SHAPE), HandScene("p1", "left", 1, 1)
    assert np.unique(empty.round(2), return_counts=True)[1].argsort()[-2:].tolist() == [
        10,
        0,
    ]  # Pads, ground.
    for time_s in (0, 9):
        assert np.mean(np.abs(with_hand.reflectance(900, time_s, SHAPE) - empty) < 0.005) > 0.65


def test_scale_and_focus_change_with_wavelength():
    def rest(nm):
        row = empty_panel().reflectance(nm, 0, PAPER_FRAME_SHAPE)[242] - 0.02
        return row.sum() / row.max(), np.diff(row).max()

    (blue_px, blue_slope), (_, focused_slope), (infrared_px, infrared_slope) = map(rest, (420, 760, 1100))
    assert infrared_px / blue_px == pytest.approx(1.011, abs=0.001)
    assert max(blue_slope, infrared_slope) < 0.98 * focused_slope


def test_a_hand_turns_and_its_gaps_go_with_it():
    assert 0.02 < max(abs(HandScene("p1", "left", 1, 1).turn_deg(time_s)) for time_s in range(13)) < 0.45
    scene = HandScene("p1", "left", 1, 1, spoil=Spoil(turn_deg=9, move_at_s=1))
    for time_s in (0, 2):
        found = locate(scene.reflectance(900, time_s, SHAPE))
        assert np.abs(scene.gaps_px(900, time_s, SHAPE) - [found.left_gap, found.right_gap]).max() < 2.5
    assert np.abs(scene.gaps_px(900, 2, SHAPE) - scene.gaps_px(900, 0, SHAPE)).max() > 6


def test_a_simulated_study_invites_its_population(tmp_path):
    study = Study.simulate(tmp_path / "dark", 3, 1, roi=True, bands_nm=[700], population="dark")
    assert {cube.subject for cube in study.cubes()} == set(islice(subjects("dark", 0), 2))
    with pytest.raises(InputError, match="all, light, medium, dark"):
        Study.simulate(tmp_path / "green", 3, 1, population="green")
    assert not (tmp_path / "green").exists()


def test_a_population_is_of_one_tone():
    def green(population):
        people = islice(subjects(population, 3), 30)
        return np.log([skin_spectrum(usual_tissue(subject_key(one)), np.array([550.0])) for one in people])

    light, medium, dark, everyone = map(green, ("light", "medium", "dark", "all"))
    assert light.min() > medium.max() > medium.min() > dark.max()
    assert max(light.std(), medium.std(), dark.std()) < everyone.std() / 3
    assert next(subjects("all", 3)) == "S3-0001"


@pytest.mark.parametrize("nm", [550, 900])
def test_fakes_match_the_hand_that_they_copy(nm):
    gallery = [rois_of(HandScene(subject, "left", 1, 1), [nm])[0] for subject in ("p1", "p2", "p3")]
    fakes = [rois_of(HandScene("p1", "left", 2, 5, material=fake), [nm])[0] for fake in FAKES]
    distances = code_distances(fakes, gallery)
    worn = np.isin(FAKES, WORN)
    assert distances[~worn, 0].max() < 0.8 * distances[:, 1:].min()
    # In the infrared, the veins of whoever wears a partial copy can outweigh it.
    closest = distances[worn, 0].max() if nm == 550 else distances[worn, 0].min()
    assert closest < 0.95 * distances[:, 1:].min()
