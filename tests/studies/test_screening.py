"""Import's verdicts, and unlike units."""

import shutil

import cv2
import numpy as np
import pytest

from palmlab.analysis import screening
from palmlab.api import Study, open_cube
from palmlab.core.errors import InputError
from palmlab.exchange.convert import convert
from palmlab_simulators.hand.roi_cube import roi_cube
from tests.recognition.textures import placed
from tests.support import ok, refused

HEADER = "path,subject,hand,session,sample,wavelength_nm"


def imported(study, folder, images, *options, hand="left"):
    """Import images as samples of one new palm. Return the result, and their verdicts and reasons."""
    subject = f"N{len(study.registry.cubes())}"
    for number, image in enumerate(images, 1):
        cv2.imwrite(str(folder / f"{number}.png"), np.uint8(np.clip(255 * image, 0, 255)))
    rows = [f"{number}.png,{subject},{hand},1,{number},760" for number in range(1, len(images) + 1)]
    (folder / "m.csv").write_text("\n".join([HEADER, *rows]))
    result = ok("import", study.folder, folder / "m.csv", *options)
    return result, [(record.verdict, record.reason) for record in study.registry.cubes(subject)]


@pytest.fixture
def left_hand(study):
    with open_cube(study.cube_path(study.registry.cubes()[0].cube_id)) as cube:
        return cube.corrected(cube.nearest_band(760))


def test_whole_hands_are_judged(empty, left_hand, tmp_path):
    silhouette = 0.9 * (cv2.GaussianBlur(left_hand, (0, 0), 1.5) > 0.25)
    grain = np.random.default_rng(0).normal(0, 0.02, left_hand.shape)
    images = [left_hand, silhouette, silhouette + grain, 0 * left_hand, left_hand[:, ::-1]]
    result, verdicts = imported(empty, tmp_path, images)
    assert [verdict for verdict, _ in verdicts] == ["pass", "retake", "retake", "retake", "doubtful"]
    for (_, reason), word in zip(verdicts[1:], ["blank", "blank", "not found", "a right hand"], strict=True):
        assert word in reason
    assert (result["retakes"], result["doubtful"], result["without_roi"]) == (3, 1, 1)
    assert [record.usable for record in empty.registry.cubes()] == [True, False, False, False, True]


def test_a_doubtful_placement_is_used_but_not_passed(empty, left_hand, tmp_path, monkeypatch):
    monkeypatch.setattr("palmlab.recognition.roi.locate._DOUBTFUL_MISFIT", -np.inf)
    ((verdict, reason),) = imported(empty, tmp_path, [left_hand])[1]
    assert (verdict, "misplaced" in reason) == ("doubtful", True)


def test_crops_are_judged(empty, left_hand, tmp_path):
    noise = np.random.default_rng(0).normal(0.5, 0.1, (128, 128))
    images = [placed(0, 0), left_hand, left_hand[20:], np.full((128, 128), 0.7), noise]
    _, verdicts = imported(empty, tmp_path, images, "--roi")
    assert [verdict for verdict, _ in verdicts] == ["pass", "retake", "retake", "retake", "doubtful"]
    assert "whole hand" in verdicts[1][1]


def test_blanks_fail_to_acquire_whichever_release_imported_them(empty, tmp_path, monkeypatch):
    for palm in range(2):
        imported(
            empty,
            tmp_path,
            [np.full((128, 128), 0.5 + palm / 4), *(placed(palm, n) for n in range(4))],
            "--roi",
        )
    with monkeypatch.context() as earlier:
        earlier.setattr(screening.Screening, "verdict", lambda *_: ("pass", ""))
        imported(empty, tmp_path, [np.ones((128, 128))], "--roi")
    shutil.rmtree(empty.cache_folder)
    result = ok("evaluate", empty.folder)
    assert (result["failed_to_acquire"], result["samples"], result["eer"]) == (3, 8, 0)
    blank, sound = (empty.cube_path(record.cube_id) for record in empty.registry.cubes()[:2])
    ok("overrule", empty.folder, blank, "pass", "--reason", "It is a palm")
    ok("overrule", empty.folder, sound, "retake", "--reason", "It is not")
    result = ok("evaluate", empty.folder)
    assert (result["failed_to_acquire"], result["samples"]) == (2, 8)


@pytest.fixture
def mixed(roi_study, empty, tmp_path):
    """Session 1 in reflectance, and session 2 in the counts that a default `convert` writes."""
    rows = ["path,subject,hand,session,sample"]
    for r in [record for record in roi_study.registry.cubes()[:24] if record.sample < 3]:
        convert(roi_study.cube_path(r.cube_id), tmp_path / f"{r.slot}.hdr", reflectance=r.session == 1)
        rows.append(f"{r.slot}.hdr,{r.subject},{r.hand},{r.session},{r.sample}")
    (tmp_path / "m.csv").write_text("\n".join(rows))
    ok("import", empty.folder, tmp_path / "m.csv", "--roi")
    return empty.folder


def test_unlike_units_are_never_compared_or_exported_as_alike(mixed, tmp_path):
    for command in (["evaluate", "--matcher", "2dpca"], ["bands"], ["export", tmp_path / "out"]):
        message = refused(command[0], mixed, *command[1:])
        assert "6 in reflectance" in message
        assert "6 in counts" in message
    with pytest.raises(InputError, match="unlike units"):
        Study(mixed).rois([700])
    assert "unlike units" in refused("bands", mixed, "--matcher", "code", "--fwhm", 50)
    alone = ok("evaluate", mixed, "--matcher", "2dpca", "--units", "counts", "--gallery-samples", 1)
    assert (alone["samples"], alone["other_units"], alone["gallery_sessions"]) == (6, 6, [2])
    by_signs = ok("evaluate", mixed)
    assert (by_signs["rank1"], by_signs["units"]) == (1, {"reflectance": 6, "counts": 6})


def test_what_screening_doubts_is_a_suspect_until_it_is_corrected(empty, left_hand, tmp_path):
    imported(empty, tmp_path, [left_hand, 0 * left_hand], hand="right")
    assert [one["kind"] for one in ok("suspects", empty.folder)["suspects"]] == ["wrong_hand", "doubtful_roi"]
    ok("relabel", empty.folder, empty.registry.cubes()[0].cube_id, "--hand", "left", "--reason", "It is")
    assert [one["kind"] for one in ok("suspects", empty.folder)["suspects"]] == ["doubtful_roi"]


def test_a_band_with_no_values_is_never_a_plain_pass(empty, tmp_path):
    cube = roi_cube("A", "left", 1, 1, [700, 850, 960])
    values = np.stack([cube.corrected(band) for band in range(3)])
    values[1] = np.nan
    np.save(tmp_path / "A_1.npy", values)
    options = ("--roi", "--wavelengths", "700,850,960")
    ok("import", empty.folder, tmp_path, "--pattern", "{subject}_{sample}.npy", *options)
    (record,) = empty.registry.cubes()
    assert (record.verdict, "has no values" in record.reason) == ("doubtful", True)
    assert "no values at 850 nm" in ok("inspect", empty.cube_path(record.cube_id))["reason"]
