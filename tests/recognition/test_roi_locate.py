from contextlib import suppress

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palmlab.core.errors import RoiError
from palmlab.recognition.roi.locate import NO_HAND, OFF_CENTRE, SPREAD_FINGERS, locate
from palmlab.recognition.roi.resample import resized
from palmlab.recognition.roi.silhouette import silhouettes
from palmlab_simulators.hand.scene import HandScene, Spoil
from tests.recognition.drawn_hands import SCENES, draw_hand

DRAWN = draw_hand(4)


def blotches(rows, columns, cells, seed):
    return cv2.resize(np.random.default_rng(seed).random((cells, cells)), (columns, rows))


def gaps(placement):
    return np.array([placement.left_gap, placement.right_gap])


@pytest.mark.parametrize("scene", [scene for scene in SCENES if scene != "clutter"])
def test_finds_the_outer_gaps(scene):
    for person in range(100, 104):
        drawn = draw_hand(person, scene=scene)
        placement = locate(drawn.image)
        assert drawn.error_spans(placement) < 0.07
        assert placement.hand in (drawn.hand, None)


@pytest.mark.parametrize(
    ("scene", "people"), [("hot spot", (122, 149, 169, 184)), ("middle fingers hidden", (104, 136, 150, 187))]
)
def test_hands_that_a_plain_outline_misleads_are_found_without_doubt(scene, people):
    for person in people:
        drawn = draw_hand(person, scene=scene)
        placement = locate(drawn.image)
        assert drawn.error_spans(placement) < 0.1
        assert not placement.doubtful


def test_finds_most_hands_on_a_ground_both_brighter_and_darker():
    hands = [draw_hand(person, scene="clutter") for person in range(10)]
    assert sum(drawn.error_spans(locate(drawn.image)) < 0.1 for drawn in hands) >= 7


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(0, 360), st.floats(0.7, 3), st.booleans())
def test_the_placement_moves_with_the_image(degrees, scale, mirrored):
    middle, side_px = np.array(DRAWN.image.shape[::-1]) / 2, round(640 * scale)
    matrix = cv2.getRotationMatrix2D(middle.tolist(), degrees, scale)
    matrix[:, 2] += side_px / 2 - middle
    if mirrored:
        matrix[0] = [0, 0, side_px] - matrix[0]
    moved = locate(
        cv2.warpAffine(DRAWN.image, matrix, (side_px, side_px), borderValue=int(DRAWN.image[0, 0]))
    )
    expected = gaps(locate(DRAWN.image)) @ matrix[:, :2].T + matrix[:, 2]
    assert np.abs(gaps(moved) - expected[:: -1 if mirrored else 1]).max() < 0.012 * moved.span_px
    assert moved.hand == ("left" if mirrored else "right")


@pytest.mark.parametrize("shift_px", [(0.25, 0), (0.5, -0.3), (-0.4, 0.7)])
def test_gaps_are_found_to_a_fraction_of_a_pixel(shift_px):
    matrix = np.column_stack([np.eye(2), shift_px])
    shifted = cv2.warpAffine(DRAWN.image, matrix, DRAWN.image.shape[::-1], flags=cv2.INTER_CUBIC)
    assert np.abs(gaps(locate(shifted)) - gaps(locate(DRAWN.image)) - shift_px).max() < 0.2


@pytest.mark.parametrize("dtype", [np.uint16, ">u2", np.int32, np.float16, np.float64])
@pytest.mark.parametrize("zoom", [1, 2])
def test_the_type_of_the_values_does_not_matter(dtype, zoom):
    image = cv2.resize(DRAWN.image, None, fx=zoom, fy=zoom)
    assert np.abs(gaps(locate(image.astype(dtype))) - gaps(locate(image))).max() < 0.3


def test_missing_values_and_hot_pixels_are_passed_over():
    image = DRAWN.image / 1e4
    image[:20], image[30, 30], image[40, 40] = np.nan, np.inf, 50
    assert DRAWN.error_spans(locate(image)) < 0.05


@pytest.mark.parametrize("hand", ["left", "right"])
def test_a_right_palm_has_its_thumb_on_the_right(hand):
    placement = locate(HandScene("A", hand, 1, 1).reflectance(760, 0, (256, 256)))
    top_left, top_right, _, bottom_left = placement.corners
    assert placement.hand == hand
    assert top_right[0] - top_left[0] > 0.9 * placement.span_px < bottom_left[1] - top_left[1]


def test_with_no_thumb_in_view_the_hand_is_not_guessed():
    image = HandScene("A", "right", 1, 1).reflectance(760, 0, (256, 256))
    assert locate(image[:, : round(locate(image).right_gap[0]) + 22]).hand is None


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (Spoil(absent=True), NO_HAND),
        (Spoil(fingers_closed=True), SPREAD_FINGERS),
        (Spoil(offset_px=490), OFF_CENTRE),
    ],
)
def test_a_failure_says_what_to_do(spoil, reason):
    image = HandScene("A", "right", 1, 1, spoil=spoil).reflectance(760, 0, (256, 256))
    with pytest.raises(RoiError, match=reason):
        locate(image + np.random.default_rng(0).normal(0, 0.004, image.shape))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 300), st.integers(1, 300), st.integers(1, 40), st.integers(0, 2**16))
def test_any_image_gives_a_reason_or_a_placement_inside_it(rows, columns, cells, seed):
    image = blotches(rows, columns, cells, seed)
    with suppress(RoiError):
        assert locate(image).share_in_view(image.shape) >= 0.7


def test_blotches_are_seldom_taken_for_a_hand():
    taken = 0
    for seed in range(40):
        with suppress(RoiError):
            taken += not locate(blotches(200, 200, 4 + seed % 20, seed)).doubtful
    assert taken <= 4


def test_a_glare_far_brighter_than_the_hand_does_not_hide_it():
    y, x = np.indices(DRAWN.image.shape)
    palm_x, palm_y = locate(DRAWN.image).to_image([0, 0.6])
    image = DRAWN.image + 2000 * np.exp(-((x - palm_x) ** 2 + (y - palm_y) ** 2) / 2 / 120**2)
    assert next(silhouettes(resized(image.astype(np.float32), 256, 256)), None) is not None
