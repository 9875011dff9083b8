"""The pixels that the preview and the browser show."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from palmlab.analysis import browsing
from palmlab.core.cube import ArrayCube
from palmlab.core.errors import Cancelled
from palmlab.gui.live.live_panel import preview_pixels
from palmlab.gui.widgets.picture import Picture
from palmlab.storage.formats.saving import save_cube


def browsed(path, values, wavelengths_nm):
    save_cube(path, ArrayCube(values, np.array(wavelengths_nm)))
    return browsing.BrowsedCube(path)


@given(st.sampled_from([255, 1023, 4095, 16383, 65535]) | st.integers(255, 65535))
def test_only_saturated_pixels_are_marked(full_scale):
    counts = np.arange(2**16, dtype=np.uint16).reshape(256, 256)
    assert np.array_equal(preview_pixels(counts, full_scale) == 255, counts >= full_scale)


def test_a_picture_is_neither_mirrored_nor_transposed(qtbot):
    pixels = np.zeros((100, 100), np.uint8)
    pixels[:50, 50:] = 255
    picture = Picture("test")
    qtbot.addWidget(picture)
    picture.resize(300, 300)
    picture.show()
    picture.display(pixels, "", False)
    painted = picture.grab().toImage().scaled(100, 100)
    assert [painted.pixelColor(x, y).red() for y in (25, 75) for x in (25, 75)] == [0, 255, 0, 0]


@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "i4", "u4", "i8", "f4", "f8"])
@pytest.mark.parametrize("size", [(1, 1), (9, 40)])
def test_every_type_and_size_has_every_view(tmp_path, dtype, size):
    ramp = np.linspace(0, 250, size[0] * size[1]).reshape(size)
    with browsed(tmp_path / "c.h5", np.stack([ramp] * 3).astype(dtype), [610, 545, 460]) as cube:
        grey = browsing.band_view(cube, 1, True).pixels
        assert (np.diff(grey.ravel().astype(int)) >= 0).all()
        assert grey.max() >= 250 or size == (1, 1)
        for view in (browsing.true_colour(cube), browsing.false_colour(cube)):
            assert view.pixels.shape == (*size, 3)
        assert browsing.contact_sheet(cube, False).tiles.tolist() == [[0, 1], [2, -1]]


def test_red_light_is_shown_red_and_a_spectrum_is_the_points_own(tmp_path):
    values = np.zeros((3, 10, 30), np.uint16)
    for band in range(3):
        values[band, :, 10 * band : 10 * band + 10] = 1000
    with browsed(tmp_path / "c.h5", values, [620, 540, 450]) as cube:
        assert browsing.true_colour(cube).pixels[5, [5, 15, 25]].argmax(axis=1).tolist() == [0, 1, 2]
        assert browsing.spectrum(cube, (9, 15), (9, 15), True).tolist() == [0, 1000, 0]
    with pytest.raises(Cancelled):
        cube.band(0)


def test_other_makers_cubes_are_shown(shared):
    headers = sorted((shared / "envi").rglob("*.hdr"))
    assert headers
    for header in headers:
        with browsing.BrowsedCube(header) as cube:
            assert browsing.band_view(cube, cube.shape[0] // 2, True).pixels.shape == cube.shape[1:]
            assert browsing.contact_sheet(cube, True).pixels.any()
            assert len(browsing.spectrum(cube, (0, 0), (0, 0), True)) == cube.shape[0]
