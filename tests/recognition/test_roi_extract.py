import subprocess
import sys

import cv2
import numpy as np
import pytest

from palmlab.core.cube import ArrayCube, CubeInfo
from palmlab.core.errors import RoiError
from palmlab.core.plan import PAPER_FRAME_SHAPE
from palmlab.core.references import WHOLE
from palmlab.recognition.roi.extract import extract
from palmlab.recognition.roi.placement import ROI_BOX, Placement
from palmlab.recognition.roi.resample import cut
from palmlab_simulators.hand.panel import FIELD_MM, SKIN_GREY, USUAL_PANEL
from palmlab_simulators.hand.scene import HandScene, Spoil
from tests.scene.capture import corner_errors_px

BANDS_NM = np.arange(420.0, 1101, 40)
LOCATED = 8


@pytest.fixture(scope="module")
def still():
    scene = HandScene("A", "left", 1, 1)
    return np.stack([scene.reflectance(nm, 0, (400, 400)) for nm in BANDS_NM])


def shifted(frames, shifts_px):
    options = {"flags": cv2.INTER_CUBIC, "borderMode": cv2.BORDER_REPLICATE}
    matrices = (np.column_stack([np.eye(2), shift]) for shift in shifts_px)
    return np.stack(
        [cv2.warpAffine(*pair, (400, 400), **options) for pair in zip(frames, matrices, strict=True)]
    )


def with_noisy_ends(frames):
    noise = np.interp(BANDS_NM, [420, 500, 1020, 1100], [0.3, 0.004, 0.004, 1.0])
    return frames + np.random.default_rng(0).normal(size=frames.shape) * noise[:, None, None]


def test_a_still_hand_stays_put_through_changing_contrast_and_noise(still):
    extraction = extract(ArrayCube(with_noisy_ends(still), BANDS_NM))
    assert extraction.rois.shape == (len(BANDS_NM), 128, 128)
    assert extraction.rois.dtype == np.float32
    assert extraction.moved_px.max() < 0.25
    assert extraction.lost_bands == ()


@pytest.mark.parametrize("path", ["creep", "jerk", "leap"])
def test_drift_is_followed_and_taken_out(still, path):
    steps = np.arange(len(BANDS_NM))[:, None] - LOCATED
    shifts_px = {
        "creep": steps * [0.4, -0.25],
        "jerk": (steps > 3) * [5.5, 3],
        "leap": (steps < -2) * [-70, 20],
    }[path]
    moved, rest = (extract(ArrayCube(frames, BANDS_NM)) for frames in (shifted(still, shifts_px), still))
    apart_px = [
        (a.corners - b.corners).mean(axis=0) for a, b in zip(moved.placements, rest.placements, strict=True)
    ]
    assert np.abs(apart_px - apart_px[LOCATED] - shifts_px).max() < 0.2
    assert np.abs(moved.rois / rest.rois - 1).mean() < 0.005


@pytest.mark.parametrize(("panel", "turn_deg"), [(USUAL_PANEL, 0), (USUAL_PANEL, 6), (SKIN_GREY, -1.5)])
def test_turn_and_scale_are_followed_to_a_seventh_of_a_millimetre(panel, turn_deg):
    bands_nm, times_s = np.array([450, 580, 760, 900, 1100]), range(5)
    scene = HandScene("B", "right", 1, 1, spoil=Spoil(3, 2.5, turn_deg=turn_deg), panel=panel)
    frames = [scene.reflectance(*moment, PAPER_FRAME_SHAPE) for moment in zip(bands_nm, times_s, strict=True)]
    cube = ArrayCube(np.stack(frames), bands_nm)
    given = Placement(*map(tuple, scene.gaps_px(760, 2, PAPER_FRAME_SHAPE)))
    extraction = extract(cube, given)
    assert extraction.placement == given
    assert corner_errors_px(extraction, scene, cube, times_s).max() * FIELD_MM / 1002 < 0.15
    assert extraction.moved_px[2] < 1 < 2.3 * abs(turn_deg) + 2 < extraction.moved_px[3] + 2 * bool(turn_deg)


def test_another_band_serves_when_the_one_nearest_760_nm_is_blank(still):
    frames = still.copy()
    frames[LOCATED] = 0
    spoiled, whole = (extract(ArrayCube(values, BANDS_NM)) for values in (frames, still))
    assert spoiled.located_band != whole.located_band == LOCATED
    assert np.abs(spoiled.placement.corners - whole.placement.corners).max() < 1
    assert spoiled.moved_px.max() < 0.2


def test_unknown_wavelengths_locate_in_the_middle_band(still):
    assert extract(ArrayCube(still[:5], np.full(5, np.nan))).located_band == 2


def test_no_hand_in_any_band_says_so():
    with pytest.raises(RoiError, match="No hand"):
        extract(ArrayCube(np.zeros((3, 64, 64), np.uint16), [500, 760, 900]))


def test_only_one_band_is_read_whole(still):
    class Counting(ArrayCube):
        pixels = whole = 0

        def band(self, index, rows=WHOLE, columns=WHOLE):
            values = super().band(index, rows, columns)
            self.pixels += values.size
            self.whole += values.size == still[0].size
            return values

    cube = Counting(still, BANDS_NM)
    extract(cube)
    assert cube.pixels < still[0].size + 0.2 * still.size
    assert cube.whole == 1


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_the_roi_is_upright_however_the_image_lies(still, turns):
    upright, turned = (extract(ArrayCube(np.rot90(still[3], k)[None], [540])).rois[0] for k in (0, turns))
    assert np.corrcoef(upright.ravel(), turned.ravel())[0, 1] > 0.99


def test_a_cropped_cube_is_only_resampled():
    values = np.random.default_rng(0).integers(0, 255, (2, 128, 128), np.uint8)
    for zoom in (1, 2):
        cube = ArrayCube(values.repeat(zoom, 1).repeat(zoom, 2), [550, 650], CubeInfo(cropped=True))
        extraction = extract(cube)
        assert np.array_equal(extraction.rois, values)
        assert extraction.placement is None


def test_detail_finer_than_the_roi_does_not_alias():
    stripes = np.tile(np.sin(np.arange(900) * 2 * np.pi / 4.3, dtype=np.float32), (900, 1))
    assert cut(stripes, Placement((200, 100), (730, 130)), ROI_BOX, 128).std() < 0.1 * stripes.std()


def test_the_roi_lies_where_its_corners_say():
    placement = Placement((120.3, 60.7), (290.1, 95.2))
    x, y = np.meshgrid(*[np.arange(400, dtype=np.float32)] * 2)
    middle = [cut(ramp, placement, ROI_BOX, 128).mean() for ramp in (x, y)]
    assert middle == pytest.approx(placement.corners.mean(axis=0), abs=0.03)


def test_scipy_and_numba_stay_unloaded():
    code = "import sys, palmlab.recognition.quality; sys.exit(bool({'scipy', 'numba'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
