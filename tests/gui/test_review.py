"""The browser and what is done from it, in a study with no rig."""

from datetime import date

import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from palmlab.api import Study
from palmlab.gui.widgets.basic import Choice
from palmlab.storage.formats.opening import open_cube
from palmlab.storage.formats.saving import files_saved_as
from palmlab.study.corrections import relabel
from palmlab.study.volunteers import enrol
from tests.gui.operating import pause
from tests.gui.rigs import BANDS_NM


@pytest.fixture
def review(operator, rigless):
    space = operator.open(rigless.folder)
    assert space.page is space.review
    operator.until(lambda: space.review.browser.picture.rendering)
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

    operator.reads("Click to pin it")
    palm = browser.spectra.plot.curve.yData
    QTest.mouseMove(picture.view.viewport(), on_screen(picture, 20, 20))
    operator.until(lambda: browser.spectra.plot.curve.yData.max() < palm.max() / 4)
    operator.choose(browser.values, "Raw")
    operator.until(lambda: browser.spectra.plot.curve.yData.max() > 10)

    for name, caption in [("True colour", "Approximate"), ("False colour", "R 970 nm"), ("ROI", "880 nm")]:
        operator.click(name)
        operator.until(lambda caption=caption: picture.caption.text().startswith(caption))
    assert picture.shape == (128, 128)
    operator.click("All bands")
    operator.until(lambda: browser.picture.rendering and browser.picture.rendering.tiles is not None)
    QTest.mouseClick(picture.view.viewport(), Qt.MouseButton.LeftButton, pos=on_screen(picture, 200, 600))
    operator.until(lambda: picture.caption.text() == "540 nm")


def test_replay_gives_the_same_counts(operator, review, rigless):
    source = review.path
    operator.menu(review.more, "Replay…")
    operator.dialog()
    with operator.mid_sweep("Return"):
        operator.until(lambda: review.browser.picture.caption.text().startswith("Replay, "))
    operator.reads("Replayed as PBB right")
    operator.reads("Replay, left out of analysis")
    assert review.path != source
    assert np.array_equal(values_of(review.path), values_of(source))


def select(review, *rows):
    review.table.clearSelection()
    for row in rows:
        place = review.table.visualRect(review.table.model().index(row, 0)).center()
        QTest.mouseClick(
            review.table.viewport(), Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ControlModifier, place
        )


def test_a_cube_that_is_moved_to_somebody_else_is_checked(operator, review, rigless):
    operator.click("Correct label…")
    operator.answer(volunteer="paa")
    operator.reads("The reason must be")
    operator.answer(reason="<b>Mixed up</b>")
    operator.reads("Retake, left out of analysis. The palm does not match this volunteer's")
    operator.reads("PAA right, visit 1, sample 2")
    operator.menu(review.more, "Overrule…")
    operator.answer(reason="<img src=x>")
    operator.reads("Pass, used in analysis. <img src=x>")
    assert review.verdict.textFormat() == Qt.TextFormat.PlainText


def test_a_whole_visit_is_corrected_in_one_dialog(operator, review, rigless, tmp_path):
    enrol(review.session.study, "PCC", "v1")
    operator.type("pbb", review.table.search)
    review.table.setFocus()
    operator.key("Ctrl+A")
    operator.reads("2 cubes of 1 volunteer")
    operator.click("Correct label…")
    operator.answer(volunteer="PCC", visit="2", reason="Checked in as another")
    operator.reads("Corrected: 2 cubes (PCC visit 2).")
    assert [(r.hand, r.session, r.status) for r in rigless.registry.cubes("PCC")] == [
        ("left", 2, "pass"),
        ("right", 2, "pass"),
    ]

    operator.until(review.relabel.isEnabled)
    operator.type("", review.table.search)
    select(review, 0, 2, 3)
    operator.menu(review.more, "Export…")
    operator.click("Choose where…")
    operator.name_file(tmp_path)
    operator.reads("Wrote 3 cubes")
    assert len(list(tmp_path.glob("*.hdr"))) == 3
    operator.menu(review.more, "Overrule…")
    operator.answer(reason="A smudge")
    operator.reads("Now a retake: 3 cubes")
    assert [r.status for r in rigless.registry.cubes()] == ["retake", "retake", "pass", "retake"]


def test_gaps_are_placed_by_hand_in_either_order_and_analysis_uses_them(operator, review, rigless):
    picture = review.browser.picture
    found = operator.until(lambda: picture.extraction).placement
    before = Study(rigless.folder).rois([760])[0][-1]
    operator.menu(review.more, "Place the gaps…")
    pause(0.2)
    for x, y in (found.right_gap, found.left_gap):
        QTest.mouseClick(picture.view.viewport(), Qt.MouseButton.LeftButton, pos=on_screen(picture, y + 8, x))
        pause(0.05)
    operator.answer(reason="A ring")
    operator.reads("with gaps placed by hand")
    gaps = np.array(rigless.registry.cubes()[-1].gaps_px)
    assert np.abs(gaps - (0, 8) - [found.left_gap, found.right_gap]).max() < 2
    assert np.allclose(operator.until(lambda: picture.extraction).placement.left_gap, gaps[0])
    assert not np.allclose(Study(rigless.folder).rois([760])[0][-1], before, atol=0.01)
    operator.menu(review.more, "Find the gaps again…")
    operator.answer(reason="It was right")
    operator.until(lambda: not rigless.registry.cubes()[-1].gaps_px)


def test_discarding_several_cubes_needs_their_number(operator, review, rigless):
    select(review, 0, 1)
    operator.menu(review.more, "Discard…")
    operator.answer(reason="A stranger", how_many="1")
    operator.reads("Nothing was erased")
    operator.answer(how_many="2")
    operator.reads("Erased 2 cubes")
    operator.reads("PAA right, visit 1")
    assert (rigless.registry.cubes("PBB"), len(list(rigless.cubes_folder.iterdir()))) == ([], 2)


def test_only_what_is_listed_is_acted_on(operator, review):
    study = review.session.study
    operator.type("paa visit 1", review.table.search)
    operator.until(lambda: not review.more.isEnabled())
    assert (len(review.table.items), review.relabel.isEnabled()) == (2, False)
    select(review, 0)
    relabel(study, study.registry.cubes("PAA")[0].cube_id, "A test", session=2)
    review.session.cubes_changed.emit()
    operator.until(lambda: len(review.table.items) == 1)
    assert ([r.hand for r in review.records], review.table.search.text()) == (["right"], "paa visit 1")


def test_a_suspect_is_selected_for_correcting(operator, review):
    study = review.session.study
    relabel(study, study.registry.cubes("PBB")[0].cube_id, "A slip", subject="PAA")
    review.session.cubes_changed.emit()
    operator.menu(review.files, "Find wrong labels")
    operator.click("Select ")
    operator.until(review.relabel.isVisible)
    assert {(record.subject, record.hand) for record in review.records} == {("PAA", "left")}


def test_levels_pins_and_two_cubes_side_by_side(operator, review):
    browser, picture = review.browser, review.browser.picture
    assert review.table.model().index(0, 5).data() == str(date.today())
    operator.choose(browser.values, "Raw")
    operator.until(lambda: picture.rendering.levels[1] > 100)
    operator.type("900", browser.levels.white)
    operator.key("Tab")
    browser.slider.setValue(0)
    operator.until(lambda: picture.caption.text() == "460 nm")
    assert picture.rendering.levels == (0, 900)

    for point, modifier in [
        ((200, 160), "NoModifier"),
        ((10, 10), "NoModifier"),
        ((40, 30), "ShiftModifier"),
    ]:
        QTest.mouseClick(
            picture.view.viewport(),
            Qt.MouseButton.LeftButton,
            Qt.KeyboardModifier[modifier],
            on_screen(picture, *point),
        )
        pause(0.05)
    (top, left), (bottom, right) = browser.spectra.pins[1]
    assert (len(browser.spectra.pins), round(bottom, -1), round(right, -1)) == (2, 40, 30)
    expected = values_of(review.path)[:, top : bottom + 1, left : right + 1].mean(axis=(1, 2))
    curve = browser.spectra.plot._pins[1]
    operator.until(lambda: curve.yData is not None and np.allclose(curve.yData, expected))

    select(review, 0, 3)
    operator.until(lambda: browser.beside.rendering and picture.rendering)
    assert browser.beside.caption.text() == "PAA left\nvisit 1, sample 1\n460 nm"
    assert browser.beside.rendering.levels == (0, 900)
    assert not np.array_equal(browser.beside.rendering.pixels, picture.rendering.pixels)


def test_import_and_the_export_of_all_rois(operator, review, rigless, tmp_path):
    (folder := tmp_path / "in").mkdir()
    np.save(folder / "PDD_right_1.npy", values_of(review.path))
    operator.menu(review.files, "Import…")
    operator.answer(folder=folder)
    operator.reads("a folder and its pattern")
    operator.answer(pattern="{subject}_{hand}_{sample}.npy", wavelengths=", ".join(map(str, BANDS_NM)))
    operator.reads("Imported 1 cube.")
    (dest := tmp_path / "out").mkdir()
    operator.menu(review.files, "Export all ROIs…")
    operator.answer(units="reflectance")
    operator.name_file(dest)
    operator.reads("Wrote 4 samples")
    assert np.load(dest / "rois-simulated.npy").shape == (4, len(BANDS_NM), 128, 128)


def test_import_takes_the_dataset_and_the_order_of_its_axes(operator, review, rigless, tmp_path):
    values = values_of(review.path)[:, :96, :80]
    arrays = {"scan": values.transpose(2, 0, 1), "dark": np.zeros_like(values)}
    (folder := tmp_path / "in").mkdir()
    np.savez(folder / "PDD.npz", **arrays)
    typed = {"folder": folder, "pattern": "{subject}.npz", "wavelengths": ", ".join(map(str, BANDS_NM))}
    operator.menu(review.files, "Import…")
    operator.answer(**typed)
    operator.reads("give its name under Dataset")
    operator.menu(review.files, "Import…")
    operator.answer(**typed, dataset="scan", axes="x, y")
    operator.reads("is no order of axes")
    operator.answer(axes="column, band, row")
    operator.reads("Imported 1 cube.")
    (record,) = rigless.registry.cubes("PDD")
    assert np.array_equal(values_of(rigless.cube_path(record.cube_id)), values)


def test_an_export_replaces_no_file_that_the_dialog_did_not_ask_about(operator, review, tmp_path):
    (data := files_saved_as(tmp_path / "copy.hdr")[-1]).write_bytes(b"Somebody else's")
    operator.menu(review.more, "Export…")
    operator.click("Choose where…")
    operator.name_file(tmp_path / "copy.hdr")
    operator.reads("exists already")
    assert data.suffix != ".hdr" and data.read_bytes() == b"Somebody else's"


def test_exports_and_other_files_open(operator, review, tmp_path):
    source = review.path
    for kind, name in [("ENVI", "copy.hdr"), ("OME-TIFF", "copy.ome.tif")]:
        operator.menu(review.more, "Export…")
        operator.choose(operator.dialog().findChild(Choice), kind)
        operator.click("Choose where…")
        operator.name_file(tmp_path / name)
        operator.reads(f"Wrote {tmp_path / name}")
        operator.menu(review.files, "Open another file…")
        operator.name_file(tmp_path / name)
        operator.until(
            lambda name=name: (
                review.browser.picture.rendering and review.browser.picture.cube.path.name == name
            )
        )
        assert review.browser.picture.mark.isVisible()
        assert np.array_equal(values_of(tmp_path / name), values_of(source))

    tifffile.imwrite(tmp_path / "stack.tif", np.arange(600, dtype=np.int16).reshape(5, 10, 12) - 50)
    operator.menu(review.files, "Open another file…")
    operator.name_file(tmp_path / "stack.tif")
    operator.reads("12×10 pixels, 5 bands, int16")
    operator.until(lambda: review.browser.picture.rendering)
    assert not review.browser.picture.mark.isVisible()
    assert not review.relabel.isEnabled()
    operator.click("True colour")
    operator.reads("which this cube lacks")

    (tmp_path / "torn.h5").write_bytes(source.read_bytes()[:5000])
    operator.menu(review.files, "Open another file…")
    operator.name_file(tmp_path / "torn.h5")
    operator.until(lambda: "torn.h5" in review.browser.picture.message.text())
