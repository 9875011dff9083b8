import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palmlab.core.errors import InputError
from palmlab.recognition.matchers.orientation import (
    bending,
    code,
    decisions,
    layout,
    matching,
    spreading,
    textures,
)
from tests.recognition.textures import placed, view


def distance(probe, enrolled):
    return code.distances(code.encode(probe[None]), code.encode(enrolled[None]))[0, 0]


def unpacked(template, start, side):
    cells = template[start : start + side**2 // 8, None] >> np.arange(0, 32, 4, dtype=np.uint32) & 15
    return cells.reshape(side, 2, side // 2).swapaxes(1, 2).reshape(side, side)


def in_plain_numpy(probe, enrolled):
    """The distance by its definition, on unpacked cells. Neither sample has blank cells."""

    def differing(start, side, pose, down, across):
        y, x = np.mgrid[down : down + side : 2, across : across + side : 2]
        middle = (side - 1) / 2 * (1 + 1j)
        source = (x + 1j * y - middle) * pose[1] * np.exp(1j * np.radians(pose[0])) + middle
        places = np.array([np.round(source.imag), np.round(source.real), y, x], int)
        inside = ((places >= 0) & (places < side)).all(axis=0)
        ours = np.where(inside, unpacked(probe, start, side)[*places[:2] % side], 0)
        return np.bitwise_count(ours ^ unpacked(enrolled, start, side)[::2, ::2])

    cross = np.zeros((16, 16), bool)
    cross[:, 4:12] = cross[6:10] = True
    trials = [
        (pose, *shift)
        for n, shift in enumerate(spreading.SHIFTS)
        for pose in spreading.POSES[: 5 if n < 32 else 1]
    ]
    pose, down, across = min(trials, key=lambda trial: differing(layout.COARSE, 32, *trial)[cross].sum())
    blocks = [
        differing(layout.FINE, 64, pose, 2 * down + y, 2 * across + x).reshape(4, 8, 4, 8).sum(axis=(1, 3))
        for y in range(-2, 3)
        for x in range(-2, 3)
        if x * x + y * y <= 5
    ]
    return np.min(blocks, axis=0).sum() / 4096


def test_the_kernels_agree_with_the_definition():
    templates = code.encode(
        np.array([view(0), view(0, 1, 8, 1, (-13, 9)), view(0, 2, 0, 0.9, (15, 0)), view(1)])
    )
    expected = [[in_plain_numpy(probe, enrolled) for enrolled in templates] for probe in templates]
    assert code.distances(templates, templates).tolist() == expected


@settings(max_examples=40)
@given(st.integers(0, 99), st.floats(-8, 8), st.floats(0.93, 1.07), st.floats(-10, 10), st.floats(-10, 10))
def test_a_moved_palm_is_near_and_another_is_far(palm, turn_deg, scale, across_px, down_px):
    probe = view(palm, 1, turn_deg, scale, (across_px, down_px))
    assert distance(probe, view(palm)) < 0.32
    assert distance(probe, view(palm + 1)) > 0.36


@pytest.mark.parametrize("gain", [1e-3, 255, 65535])
def test_the_scale_of_intensity_does_not_matter(gain):
    assert distance(view(3) * gain, view(3)) < 0.001


def test_uneven_light_hardly_matters():
    y, x = np.mgrid[:128, :128] / 128
    assert distance(view(3) * (0.3 + x - 0.25 * y**2) + y, view(3)) < 0.05


@pytest.mark.parametrize("spoilt", [1.0, np.nan, np.inf])
def test_a_spoilt_half_is_no_evidence_of_likeness(spoilt):
    rois = np.array([view(0), view(0, 1), view(1)])
    rois[:, :, :56] = spoilt
    assert distance(rois[0], rois[1]) < 0.3
    assert distance(rois[0], rois[2]) > 0.38


def test_templates_come_back_from_disk_and_threads_change_nothing(tmp_path):
    rois = np.array([placed(palm, 0) for palm in range(20)])
    np.save(tmp_path / "band.npy", np.tile(code.encode(rois), (250, 1)))
    stored = np.load(tmp_path / "band.npy", mmap_mode="r")
    assert (stored.dtype, stored.shape[1:]) == (code.TEMPLATE_DTYPE, code.TEMPLATE_SHAPE)
    assert np.array_equal(stored[:20], [code.encode(roi[None])[0] for roi in rois])
    small = np.tile(code.distances(stored[:3], stored[:20]), 250)
    assert np.array_equal(code.distances(stored[:3], stored), small)
    assert np.array_equal(code.distances(stored[:1], stored), small[:1])


def test_warming_up_leaves_nothing_to_compile():
    decisions.warm_up()
    rois = np.array([view(0), view(1)], np.float64)[:, ::-1]
    templates = code.encode(rois)
    code.distances(templates[::-1], templates, np.array([1], np.int32))
    code.distances(templates[:1], np.tile(templates, (3000, 1)))
    decisions.Gallery.of(rois[:, None], np.arange(2)).identify(view(2)[None])
    kernels = (
        code.encode_into,
        matching.compare_into,
        matching.skim_into,
        bending.weigh,
        textures._texture_into,
    )
    assert [len(kernel.signatures) for kernel in kernels] == [1] * 5


def test_nothing_of_the_wrong_size_reaches_a_kernel():
    templates = code.encode(view(0)[None])
    assert code.distances(code.encode(np.zeros((0, 128, 128))), templates).shape == (0, 1)
    with pytest.raises(InputError, match="128x128"):
        code.encode(np.zeros((1, 64, 64)))
    with pytest.raises(InputError, match="Encode the ROIs again"):
        code.distances(templates, templates[:, :-1])
    with pytest.raises(IndexError):
        code.distances(templates, templates, np.array([1]))
