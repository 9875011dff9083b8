import cv2
import numpy as np
import pytest

from palmlab.core.labels import HANDS
from palmlab.core.plan import PAPER_BANDS_NM, PAPER_FRAME_SHAPE
from palmlab_simulators.hand.roi_cube import roi_cube
from palmlab_simulators.hand.scene import HandScene
from tests.scene.capture import code_distances, rois_of


def test_a_cube_says_what_it_is():
    cube = roi_cube("p1", "left", 1, 1, PAPER_BANDS_NM)
    assert (cube.shape, cube.dtype) == ((69, 128, 128), np.uint16)
    assert (cube.info.origin, cube.info.simulated, cube.info.cropped) == ("generated", True, True)
    assert cube.array().max() < cube.info.full_scale_counts == 4095
    assert min(cube.exposures_s[0], cube.exposures_s[-1]) > 10 * cube.exposures_s[cube.nearest_band(750)]


def test_a_cube_depends_on_its_labels_alone():
    first = roi_cube("p1", "left", 1, 1, [500, 900]).array()
    assert not np.array_equal(roi_cube("p1", "left", 1, 2, [500, 900]).array(), first)
    np.testing.assert_array_equal(roi_cube("P1", "left", 1, 1, [500, 900]).array(), first)


@pytest.mark.parametrize("hand", HANDS)
def test_a_cube_is_what_the_locator_cuts_from_whole_frames(hand):
    bands_nm, likenesses, shifts_px = [550, 850], [], []
    for subject in (f"p{index}" for index in range(15)):  # One placement alone strays by 2-3 px.
        cube = roi_cube(subject, hand, 1, 1, bands_nm)
        cut = rois_of(HandScene(subject, hand, 1, 1), bands_nm, PAPER_FRAME_SHAPE)
        for band, whole in enumerate(cut):
            made = cube.corrected(band)
            assert made.mean() == pytest.approx(whole.mean(), rel=0.03)
            _, likeness, _, corner = cv2.minMaxLoc(
                cv2.matchTemplate(whole, made[8:-8, 8:-8], cv2.TM_CCOEFF_NORMED)
            )
            likenesses.append(likeness)
            shifts_px.append(np.subtract(corner, 8))
    assert np.median(likenesses) > 0.85
    assert np.abs(np.median(shifts_px, axis=0)).max() <= 2


@pytest.mark.parametrize("nm", [550, 900])
def test_palms_are_told_apart_even_from_their_owners_other_hand(nm):
    palms = [(subject, hand) for subject in ("p1", "p2", "p3") for hand in HANDS]
    gallery, probes = (
        [roi_cube(*palm, session, 1, [nm]).corrected(0) for palm in palms] for session in (1, 2)
    )
    distances = code_distances(probes, gallery)
    limit = 0.7 * distances[~np.eye(len(palms), dtype=bool)].min()
    assert distances.diagonal().max() < limit
    mirrored = code_distances([np.fliplr(roi).copy() for roi in probes], gallery)
    assert mirrored.min() > limit
