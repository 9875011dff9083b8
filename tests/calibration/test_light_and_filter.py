"""What a cube tells of the rig that took it."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest

from palmlab.core.cube import ArrayCube
from palmlab.core.errors import CalibrationError
from palmlab.core.fakes import Fake
from palmlab.recognition.quality import assess
from palmlab.recognition.roi.extract import extract
from palmlab.recognition.roi.locate import locate
from palmlab.recognition.roi.placement import Placement
from palmlab.storage.cube_file import CubeFile, write_cube
from palmlab_calibration.panel import measure_panel
from palmlab_calibration.steps import measure_white
from palmlab_simulators.hand.panel import SKIN_GREY, Panel
from palmlab_simulators.hand.scene import HandScene, Spoil, empty_panel
from palmlab_simulators.scene import Target
from tests.calibration.rigs import CalibratedRig, GreyCard, Relit, verdict_of
from tests.cameras.simulated import bench
from tests.scene.measured import people_by_tone

BANDS_NM = range(420, 1101, 20)
HAND = HandScene("a", "left", 1, 1)


@pytest.fixture(scope="module")
def rig():
    return CalibratedRig(bands_nm=BANDS_NM, frames=4)


@pytest.fixture(scope="module")
def no_panel():
    return CalibratedRig(bands_nm=BANDS_NM, frames=4, panel=None)


@pytest.mark.parametrize("person", people_by_tone(3))
def test_a_sound_sweep_of_any_skin_passes_with_its_error_told(rig, person):
    reason, check = verdict_of(rig.capture(HandScene(person, "left", 1, 1), light_after_calibration=0.9))
    assert reason == ""
    assert abs(check.shift.error_nm) < 5


@pytest.mark.parametrize("light", [{"left": 0.9, "right": 0.9}, {"left": 1.1, "right": 1.1}, {"left": 0.82}])
def test_small_drift_is_corrected_in_the_cube_and_in_its_file(rig, light, tmp_path):
    card = GreyCard()
    cube = rig.capture(Relit(card, redder=0.02, **light))
    write_cube(tmp_path / "cube.h5", cube)
    with CubeFile(tmp_path / "cube.h5") as stored:
        assert np.array_equal(stored.corrected(3), cube.corrected(3))
    assert card.worst_error(cube) < 0.02
    roi = extract(cube, Placement((80, 70), (170, 70))).rois[3]
    assert (roi[:, :20].mean(), roi[:, -20:].mean()) == pytest.approx((card.level,) * 2, rel=0.004)
    blind = ArrayCube(cube.array(), cube.wavelengths_nm, references=replace(cube.references, panel=None))
    assert card.worst_error(blind) > 0.09


@pytest.mark.parametrize("bands_nm", [None, [760]])
@pytest.mark.parametrize(
    ("left", "right", "words"),
    [(0.85, 0.85, "too dark: the light is 85%"), (1.15, 1.15, "115%"), (0, 1, "50%"), (0.6, 1.4, "uneven")],
)
def test_changed_light_calls_for_a_calibration_even_from_one_band(rig, bands_nm, left, right, words):
    reason, _ = verdict_of(rig.capture(Relit(HAND, left, right), bands_nm))
    assert words in reason and "calibrate again" in reason


def test_a_ground_as_grey_as_skin_tells_the_light():
    rig = CalibratedRig(bands_nm=[560, 760], frames=4, panel=SKIN_GREY)
    for level in (0.7, 1.0):
        cube = rig.capture(
            HandScene("a", "left", 1, 1, panel=SKIN_GREY), [760], light_after_calibration=level
        )
        assert cube.light.levels == pytest.approx([level], abs=0.005)


def test_a_hidden_panel_tells_nothing_and_changes_nothing(rig):
    cube = rig.capture(Target(0.4), [560, 760])
    assert cube.light is None
    assert cube.corrected(1).mean() == pytest.approx(0.4, rel=0.005)


@pytest.mark.parametrize("error_nm", [-15, 15, 50])
def test_a_wrong_table_is_blamed_on_the_rig(error_nm):
    rig = CalibratedRig(bands_nm=BANDS_NM, frames=2, panel=None, wavelength_error_nm=error_nm)
    reason, check = verdict_of(rig.capture(HAND))
    assert "wavelengths are wrong" in reason and "not the volunteer" in reason
    assert check.shift.error_nm == pytest.approx(error_nm, abs=5)


def test_a_filter_that_shifts_after_calibration_is_not_taken_for_the_lamps(rig):
    reason, check = verdict_of(rig.capture(HAND, wavelength_error_nm=20))
    assert "wavelengths are wrong" in reason
    assert check.shift.error_nm == pytest.approx(20, abs=5)


@pytest.mark.parametrize("stuck_nm", [440, 600, 740, 1100])
@pytest.mark.parametrize("which", ["rig", "no_panel"])
def test_a_stuck_filter_is_blamed_on_the_rig(request, which, stuck_nm):
    cube = request.getfixturevalue(which).capture(HAND, stuck_from_nm=stuck_nm)
    reason, check = verdict_of(cube)
    assert "stuck" in reason and "not the volunteer" in reason
    assert abs(cube.wavelengths_nm[check.repeated][0] - stuck_nm) <= 20


def test_a_stuck_filter_is_seen_in_two_bands_and_with_no_hand(rig):
    assert "stuck" in verdict_of(rig.capture(HAND, [700, 960], stuck_from_nm=900))[0]
    assert "stuck" in verdict_of(rig.capture(empty_panel(), stuck_from_nm=900))[0]


def test_too_few_bands_cannot_tell_and_accuse_nobody(rig):
    reason, check = verdict_of(rig.capture(HAND, [700, 880, 960, 1040]))
    assert (reason, check.shift) == ("", None)


@pytest.mark.parametrize("material", get_args(Fake))
def test_a_fake_is_not_blamed_on_the_rig(rig, material):
    assert verdict_of(rig.capture(HandScene("a", "left", 1, 1, material=material)))[1].problem == ""


def test_a_hand_that_moves_is_not_blamed_on_the_rig(rig):
    reason, _ = verdict_of(rig.capture(HandScene("a", "left", 1, 1, spoil=Spoil(move_px=120, move_at_s=2))))
    assert "moved" in reason


@pytest.mark.parametrize(
    ("scene", "words"), [(Target(0.99), "still in view"), (Target(0), "No light"), (HAND, "hand")]
)
def test_only_an_empty_panel_is_taken_for_one(scene, words):
    rig = bench(sensor_shape=(256, 256))
    white = measure_white(rig.devices, [760], frames=2)
    rig.light.show(scene)
    with pytest.raises(CalibrationError, match=words):
        measure_panel(rig.devices, white)


def test_clutter_that_is_somewhat_like_a_hand_is_still_a_panel():
    clutter = Panel("to the gaps", 0.48, 0.43, 0.2, seed=955)
    image = empty_panel(clutter).reflectance(700, 0, (256, 256))
    assert locate(image, thorough=False).hand
    assert CalibratedRig((256, 256), [700], clutter, frames=2).calibration.references.panel


def test_a_frame_that_is_a_copy_of_the_one_before_is_no_band(rig):
    cube = rig.capture(HAND, [700, 720, 740])
    cube.band(2)[:] = cube.band(1)
    assert "did not change for 740 nm" in verdict_of(cube)[0]


def test_a_ground_as_grey_as_skin_is_not_taken_for_blur():
    rig = CalibratedRig((501, 502), [540, 760], SKIN_GREY, frames=2)
    for blur_px, bands_nm in ((0, None), (0, [760]), (6, None)):
        hand = HandScene("a0", "left", 1, 1, panel=SKIN_GREY, spoil=Spoil(blur_px=blur_px))
        problems = assess(rig.capture(hand, bands_nm), None).problems
        assert any("blurred" in problem for problem in problems) == bool(blur_px)
