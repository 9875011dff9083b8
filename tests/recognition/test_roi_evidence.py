from dataclasses import replace

import cv2
import numpy as np
import pytest

from palmlab.core.cube import ArrayCube
from palmlab.recognition.quality import assess, inspect_frame
from palmlab.recognition.roi import find
from palmlab.recognition.roi.find import find_palm
from palmlab.recognition.roi.locate import NO_HAND, locate
from palmlab.recognition.roi.placement import Placement
from palmlab.recognition.roi.refine import refine
from palmlab.recognition.roi.side import BACK_OF_HAND
from palmlab_simulators.hand.panel import SKIN_GREY, USUAL_PANEL, Panel
from palmlab_simulators.hand.scene import HandScene, Spoil, empty_panel
from palmlab_simulators.scene import Target
from tests.scene.capture import SHAPE, exposed

BANDS_NM = (550, 660, 760, 970)
PADDED, PEGGED = Panel("to the gaps", 0.5), Panel("pegs", 0.5)
CLUTTERED = [PADDED, PEGGED, SKIN_GREY, replace(SKIN_GREY, pads="to the gaps")]


def error_spans(found, scene):
    return found.apart(found.with_gaps(scene.gaps_px(760, 0, SHAPE)))


def prompt(scene, panel, **options):
    cube = exposed(scene, (760,), panel, **options)
    return inspect_frame(cube.band(0), 4095, None, cube.references).prompt


@pytest.mark.parametrize("panel", CLUTTERED)
@pytest.mark.parametrize("evidence", ["spectrum", "raw spectrum", "panel", "both"])
def test_either_kind_of_evidence_finds_the_gaps_among_clutter(panel, evidence):
    scene = HandScene("A", "left", 1, 1, panel=panel)
    cube = exposed(
        scene, (760,) if evidence == "panel" else BANDS_NM, None if "spectrum" in evidence else panel
    )
    if evidence == "raw spectrum":
        cube = ArrayCube(64 + (cube.array() - 64.0) * [[[0.9]], [[1.2]], [[1]], [[0.6]]], BANDS_NM)
    found, _ = find_palm(cube)
    assert (found.doubt, found.hand) == ("", "left")
    assert error_spans(found, scene) < 0.05


def test_a_placement_that_is_far_out_does_not_confirm_itself(monkeypatch):
    scene = HandScene("A", "left", 1, 1, panel=SKIN_GREY)
    cube = exposed(scene, BANDS_NM)
    on_fingers = Placement(*map(tuple, scene.gaps_px(760, 0, SHAPE) - [0, 75]))
    guesses = [on_fingers]
    monkeypatch.setattr(
        find, "locate", lambda image, **how: guesses.pop() if guesses else locate(image, **how)
    )
    monkeypatch.setattr(find, "_SAME", 0.5)
    assert error_spans(find_palm(cube)[0], scene) < 0.05


def test_one_band_alone_is_misled_by_those_pads():
    scene = HandScene("A", "left", 1, 1, panel=PADDED)
    assert error_spans(locate(scene.reflectance(760, 0, SHAPE)), scene) > 0.1


@pytest.mark.parametrize("person", ["R13", "R21"])
def test_a_scrap_of_pad_below_a_ring_is_ground_in_one_band(person):
    bright = Panel("to the gaps", 0.8, 0.4)
    scene = HandScene(person, "left", 1, 1, spoil=Spoil(rings=True), panel=bright)
    assert error_spans(find_palm(exposed(scene, (760,), bright))[0], scene) < 0.07


def test_a_plain_ground_is_located_in_the_papers_band_alone():
    cube = exposed(HandScene("A", "left", 1, 1), BANDS_NM, USUAL_PANEL)
    assert find_palm(cube) == (locate(cube.corrected(2)), 2)


@pytest.mark.parametrize(("spoil", "most"), [(Spoil(rings=True), 0.06), (Spoil(fingers_touching=True), 0.12)])
def test_a_gap_is_followed_past_a_ring_and_with_a_doubt_between_touching_fingers(spoil, most):
    for person in "ABC":
        scene = HandScene(person, "left", 1, 1, spoil=spoil)
        for bands_nm in (BANDS_NM, (760,)):
            found, _ = find_palm(exposed(scene, bands_nm))
            assert error_spans(found, scene) < most
            assert ("Spread your fingers" in found.doubt) == spoil.fingers_touching


def test_a_vein_below_a_wide_gap_is_not_fingers_that_touch():
    assert not locate(HandScene("s368", "left", 1, 10).reflectance(760, 0, (400, 400))).doubt


def test_a_gap_between_two_rings_stays_where_it_is():
    image = np.ones((250, 300), np.float32)
    image[:100, 196:205] = image[:100, 92:105] = image[70:83, 104:150] = 0
    cv2.fillPoly(image, [np.array([(96, 88), (55, 106), (55, 94), (96, 76)])], (0,))
    found = refine(image, Placement((100, 99), (200, 99)), bright_ground=False)
    assert found.left_gap == pytest.approx((98, 99), abs=5)


def test_a_palm_under_something_else_is_not_blacked_out():
    scene = HandScene("A", "left", 1, 1, material="patch")
    found, _ = find_palm(exposed(scene, BANDS_NM, USUAL_PANEL))
    assert not found.doubt
    assert error_spans(found, scene) < 0.05


def test_gaps_that_do_not_stand_out_are_doubted():
    hand = HandScene("A", "left", 1, 1, panel=Panel("none")).reflectance(760, 0, SHAPE)
    assert not locate(hand).doubt
    assert "do not stand out" in locate(hand + 6).doubt


def test_a_hand_that_moved_among_clutter_is_still_placed_and_said_to_have_moved():
    scene = HandScene("A", "left", 1, 1, spoil=Spoil(move_px=12, move_at_s=2.5), panel=PADDED)
    assessment = assess(exposed(scene, BANDS_NM, PADDED), "left")
    assert error_spans(assessment.extraction.placement, scene) < 0.05
    assert "moved" in assessment.problems[0]


def test_the_back_of_a_hand_is_a_retake_and_its_palm_is_not():
    for back in (False, True):
        cube = exposed(HandScene("A", "left", 1, 1, spoil=Spoil(back=back)), BANDS_NM, shape=(502, 502))
        assert (BACK_OF_HAND in assess(cube, None).problems) == back


@pytest.mark.parametrize("panel", [USUAL_PANEL, PADDED, PEGGED])
def test_empty_pads_are_no_hand_even_without_their_reference(panel):
    assert prompt(empty_panel(panel), None) == NO_HAND


@pytest.mark.parametrize("panel", [USUAL_PANEL, *CLUTTERED])
@pytest.mark.parametrize("light", [0.7, 1, 1.2])
def test_with_the_reference_only_a_hand_is_a_hand(panel, light):
    assert prompt(empty_panel(panel), panel, light=light) == NO_HAND
    assert prompt(Target(0), panel, light=light) == prompt(Target(0.99), panel, light=light) == NO_HAND
    for spoil in (Spoil(), Spoil(fingers_closed=True)):
        assert prompt(HandScene("A", "left", 1, 1, spoil=spoil, panel=panel), panel, light=light) != NO_HAND


def test_a_picture_of_a_hand_on_the_panel_is_no_hand_and_a_fist_is_one():
    cube = exposed(HandScene("A", "left", 1, 1), (760,), USUAL_PANEL)
    panel = cube.references.panel
    painted = np.rint(cube.corrected(0).reshape(200, 2, 200, 2).mean(axis=(1, 3)) * 1e4).astype(np.int16)
    references = replace(cube.references, panel=replace(panel, images=painted[None]))
    assert inspect_frame(cube.band(0), 4095, None, references).prompt == NO_HAND

    frame, (y, x) = exposed(empty_panel(), (760,)).band(0), np.indices(SHAPE) - 200
    frame[np.hypot(x, y) < 60] = 1500
    assert inspect_frame(frame, 4095, None).prompt == NO_HAND
    assert inspect_frame(frame, 4095, None, cube.references).prompt == "Spread your fingers."


def test_references_of_another_frame_size_are_passed_over():
    references = exposed(empty_panel(), (760,), USUAL_PANEL, (100, 100)).references
    frame = exposed(HandScene("A", "left", 1, 1), (760,)).band(0)
    assert inspect_frame(frame, 4095, "left", references).prompt == ""


@pytest.mark.parametrize("ring", [True, False])
def test_a_ring_beside_a_gap_is_not_its_end_but_a_wide_web_is(ring):
    image = np.ones((250, 300), np.float32)
    image[:100, 196:205] = image[:100, 96:105] = 0
    lower_edge = [(104, 99), (74, 105), (60, 98)] if not ring else [(104, 98), (55, 112)]
    upper_edge = [(55, 102), (104, 88)] if ring else [(40, 0), (104, 0)]
    cv2.fillPoly(image, [np.array(lower_edge + upper_edge)], (0,))
    found = refine(image, Placement((100, 99), (200, 99)), bright_ground=False)
    assert found.left_gap[0] > 94 if ring else found.left_gap[0] < 88
