"""The browser and what is done from it, in a study with no rig."""

import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from palmlab.gui.widgets.basic import Choice
from palmlab.storage.formats.opening import open_cube


@pytest.fixture
def review(operator, rigless):
    space = operator.open(rigless.folder)
    assert space.page is space.review
    operator.until(lambda: space.review.browser.view)
    return space.review


def values_of(path):
    with open_cube(path) as cube:
        return cube.array()


def on_screen(picture, row, column):
    return picture.view.mapFromScene(picture.box.mapViewToScene(QPointF(column + 0.5, row + 0.5)))


def test_every_view_of_a_cube(operator, review):
    browser, picture = review.browser, review.browser.picture
    assert "SIMULATED RIG" not in operator.screen()
    assert picture.mark.isVisible()
    operator.reads("PBB right, visit 1, sample 1")
    browser.slider.setFocus()
    operator.key("Right")
    operator.until(lambda: picture.caption.text() == "880 nm")
    operator.until(lambda: picture.outline.polygon().size() == 4)

    operator.reads("Spectrum at")
    palm = browser.plot.curve.yData
    QTest.mouseMove(picture.view.viewport(), on_screen(picture, 20, 20))
    operator.until(lambda: browser.plot.curve.yData.max() < palm.max() / 4)
    operator.choose(browser.values, "Raw")
    operator.until(lambda: browser.plot.curve.yData.max() > 10)

    for name, caption in [("True colour", "Approximate"), ("False colour", "R 970 nm"), ("ROI", "880 nm")]:
        operator.click(name)
        operator.until(lambda caption=caption: picture.caption.text().startswith(caption))
    assert picture.shape == (128, 128)
    operator.click("All bands")
    operator.until(lambda: browser.view and browser.view.tiles is not None)
    QTest.mouseClick(picture.view.viewport(), Qt.MouseButton.LeftButton, pos=on_screen(picture, 200, 600))
    operator.until(lambda: picture.caption.text() == "540 nm")


def test_replay_gives_the_same_counts(operator, review, rigless):
    source = review.path
    operator.click("Replay…")
    operator.answer()
    operator.until(lambda: review.browser.picture.caption.text().startswith("Replay, "))
    operator.reads("Replayed as PBB right")
    operator.reads("Replay, left out of analysis")
    assert review.path != source
    assert np.array_equal(values_of(review.path), values_of(source))


def test_corrections_need_a_reason(operator, review, rigless):
    operator.click("Correct label…")
    operator.answer(volunteer="paa")
    operator.reads("The reason must be")
    operator.answer(reason="<b>Mixed up</b>")
    operator.reads("PAA right, visit 1, sample 2")
    operator.click("Overrule…")
    operator.answer(reason="<img src=x>")
    operator.reads("Retake, left out of analysis. <img src=x>")
    assert review.verdict.textFormat() == Qt.TextFormat.PlainText
    assert [r.status for r in rigless.registry.cubes("PAA")] == ["pass", "pass", "retake"]
    assert [entry.action for entry in rigless.registry.audit()[-2:]] == ["label given", "verdict"]


def test_exports_and_other_files_open(operator, review, tmp_path):
    source = review.path
    for kind, name in [("ENVI", "copy.hdr"), ("OME-TIFF", "copy.ome.tif")]:
        operator.click("Export…")
        operator.choose(operator.dialog().findChild(Choice), kind)
        operator.click("Choose a file…")
        operator.name_file(tmp_path / name)
        operator.reads(f"Wrote {tmp_path / name}")
        operator.click("Open another file…")
        operator.name_file(tmp_path / name)
        operator.until(lambda name=name: review.browser.view and review.browser.cube.path.name == name)
        assert review.browser.picture.mark.isVisible()
        assert np.array_equal(values_of(tmp_path / name), values_of(source))

    tifffile.imwrite(tmp_path / "stack.tif", np.arange(600, dtype=np.int16).reshape(5, 10, 12) - 50)
    operator.click("Open another file…")
    operator.name_file(tmp_path / "stack.tif")
    operator.reads("12×10 pixels, 5 bands, int16")
    operator.until(lambda: review.browser.view)
    assert not review.browser.picture.mark.isVisible()
    assert not review.buttons["relabel"].isEnabled()
    operator.click("True colour")
    operator.reads("which this cube lacks")

    (tmp_path / "torn.h5").write_bytes(source.read_bytes()[:5000])
    operator.click("Open another file…")
    operator.name_file(tmp_path / "torn.h5")
    operator.until(lambda: "torn.h5" in review.browser.picture.message.text())
