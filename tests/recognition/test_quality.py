from itertools import product

import numpy as np
import pytest

from palmlab.core.cube import ArrayCube, CubeInfo
from palmlab.core.references import References
from palmlab.recognition.quality import assess, inspect_frame
from palmlab.recognition.roi.locate import NO_HAND
from palmlab_simulators.hand.scene import HandScene, Spoil
from palmlab_simulators.light_path import Light
from palmlab_simulators.scene import Target
from palmlab_simulators.sensor import Sensor

FULL_SCALE, DARK, WHITE = 4095, 64, 3300
BANDS_NM = (460, 580, 700, 760, 960)
INFO = CubeInfo(full_scale_counts=FULL_SCALE)


def counts(bands_nm=BANDS_NM, side_px=320, gain=1, **spoil):
    """One band a second."""
    scene = HandScene("A", "left", 1, 1, spoil=Spoil(**spoil))
    frames = np.stack(
        [scene.reflectance(nm, time_s, (side_px, side_px)) for time_s, nm in enumerate(bands_nm)]
    )
    signal = frames * np.reshape(gain, (-1, 1, 1)) * (WHITE - DARK)
    return np.clip(np.random.default_rng(0).normal(DARK + signal, 2 + signal**0.5 / 3), 0, FULL_SCALE).astype(
        np.uint16
    )


def problems(values, bands_nm=BANDS_NM, hand="left"):
    dark, white = (np.full((len(values), 2, 2), level, np.float32) for level in (DARK, WHITE))
    references = References(dark, white, values.shape[1] // 2, np.empty((0, 2), int))
    return assess(ArrayCube(values, bands_nm, INFO, references=references), hand).problems


@pytest.mark.parametrize("bands_nm", [BANDS_NM, (700, 960), (550,)])
@pytest.mark.parametrize("side_px", [256, 1002])
def test_a_good_capture_passes(bands_nm, side_px):
    assert problems(counts(bands_nm, side_px, pads=True, blur_px=1, move_px=1.5), bands_nm) == ()


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        ({"move_px": 19, "move_at_s": 1.5}, "px at 700 nm"),
        ({"blur_px": 6}, "blurred"),
        ({"gain": [1, 1, 1, 1, 4]}, "saturated at 960 nm"),
        ({"brightness": 0.03}, "too dark at"),
        ({"gain": [1, 1, 1, 1, 0]}, "too dark at 960 nm"),
        ({"fingers_closed": True}, "Spread your fingers"),
        ({"fingers_closed": True, "pads": True}, "Spread your fingers"),
        ({"offset_px": 520}, "middle of the view"),
        ({"absent": True}, "No hand"),
    ],
)
def test_each_fault_is_named_alone(spoil, words):
    (problem,) = problems(counts(**spoil))
    assert words in problem


def test_movement_is_given_in_pixels_of_the_frame():
    (problem,) = problems(counts(side_px=501, move_px=40, move_at_s=0.5))
    assert float(problem.split()[3]) == pytest.approx(20, abs=0.6)


def test_a_hand_swapped_during_the_sweep_is_caught():
    values = counts()
    values[-1] = values[-1, ::-1]
    assert "moved" in " ".join(problems(values))


def test_the_wrong_hand_is_named_only_when_one_is_expected():
    values = counts()
    assert problems(values, hand="right") == (
        "This looks like a left hand. Use the right hand, with its palm to the camera.",
    )
    assert problems(values, hand=None) == ()


def test_skin_darker_than_any_measured_is_not_too_dark(shared):
    table = np.loadtxt(shared / "optics/skin_reflectance.csv", delimiter=",", skiprows=1)
    wavelengths_nm, darkest = table[:, 0], table[:, 1:].min(axis=1)
    # Melanin's absorption falls steeply with wavelength. This much more of it halves the darkest blue.
    darker = darkest * 0.5 ** ((wavelengths_nm / 420) ** -3.3)
    shape = counts((760,))[0] - float(DARK)
    palm = assess(ArrayCube(shape[None], [760]), None).extraction.rois.mean()
    values = DARK + shape / palm * (0.8 * darker * (WHITE - DARK))[:, None, None]
    assert problems(values, wavelengths_nm) == ()


def test_without_references_only_the_brightest_band_is_judged():
    dim_blue, all_dim = counts(gain=[0.05, 1, 1, 1, 1]), counts(gain=0.04)
    assert assess(ArrayCube(dim_blue, BANDS_NM, INFO), "left").problems == ()
    assert "too dark" in assess(ArrayCube(all_dim, BANDS_NM, INFO), "left").problems[0]


def test_a_cropped_cube_is_judged_on_exposure_alone():
    info = CubeInfo(cropped=True, full_scale_counts=255)
    good, clipped = (ArrayCube(np.full((1, 128, 128), grey, np.uint8), [np.nan], info) for grey in (120, 255))
    assert assess(good, "left").problems == ()
    assert "saturated at band 1" in assess(clipped, "left").problems[0]


@pytest.mark.parametrize(
    ("spoil", "hand", "words"),
    [
        ({}, "right", "looks like a left hand"),
        ({"fingers_closed": True}, "left", "Spread your fingers"),
        ({"absent": True}, "left", "No hand"),
        ({"brightness": 4}, "left", "saturated"),
        ({"blur_px": 6}, "left", "blurred"),
    ],
)
def test_the_preview_prompts(spoil, hand, words):
    assert words in inspect_frame(counts((760,), **spoil)[0], FULL_SCALE, hand).prompt


def test_the_focus_figure_falls_with_blur_and_not_with_light():
    sharp, dim, soft = (
        inspect_frame(counts((760,), 1002, **spoil)[0], FULL_SCALE, "left")
        for spoil in ({}, {"brightness": 0.3}, {"blur_px": 2})
    )
    assert (sharp.prompt, sharp.saturated_fraction, sharp.placement.hand) == ("", 0, "left")
    assert dim.focus == pytest.approx(sharp.focus, rel=0.05)
    assert soft.focus < 0.8 * sharp.focus


@pytest.mark.parametrize("shape", [(1, 1), (8, 8), (3, 2000), (300, 300)])
def test_a_blank_frame_of_any_size_is_inspected(shape):
    check = inspect_frame(np.full(shape, FULL_SCALE, np.uint16), FULL_SCALE, None)
    assert (check.placement, check.focus, check.saturated_fraction) == (None, 0, 1)


def raw_frame(sensor, scene, wavelength_nm, white_counts):
    """Exposed so that a white target would give about `white_counts` above the dark level."""

    def expose(shown, exposure_s):
        return sensor.expose(Light({wavelength_nm: 1}, 1, shown, 0, exposure_s))

    counts_per_ms = expose(Target(1), 0.001).mean() - expose(Target(0), 0.001).mean()
    return expose(scene, 0.001 * white_counts / counts_per_ms)


@pytest.mark.parametrize("side_px", [320, 501, 1002])
def test_the_lamps_fall_off_and_noise_are_no_hand(side_px):
    sensor = Sensor((side_px, side_px))
    empty = (HandScene("A", "left", 1, 1, spoil=Spoil(absent=True)), Target(0.99), Target(0))
    for scene, wavelength_nm, white_counts in product(empty, (420, 760, 1100), (300, 3000, 4200)):
        frame = raw_frame(sensor, scene, wavelength_nm, white_counts)
        assert inspect_frame(frame, FULL_SCALE, None).prompt == NO_HAND


def test_a_hand_a_few_counts_above_the_dark_level_is_found():
    frame = raw_frame(Sensor((320, 320)), HandScene("A", "left", 1, 1), 420, 120)
    assert frame.mean() < DARK + 10
    assert inspect_frame(frame, FULL_SCALE, "left").placement.hand == "left"
