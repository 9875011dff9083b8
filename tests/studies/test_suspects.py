import cv2
import numpy as np
import pytest

from palmlab.api import Study
from palmlab.core.monitor import Monitor
from palmlab.recognition import label_check
from palmlab.recognition.matchers.orientation import code
from palmlab.recognition.matchers.orientation.camera import Views
from palmlab.recognition.matchers.orientation.decisions import Gallery
from tests.recognition.textures import placed, view
from tests.studies.textured import honest, import_images
from tests.support import ok, palmlab


def found(folder):
    return sorted(
        (one["kind"], one["subjects"], one["samples"]) for one in ok("suspects", folder)["suspects"]
    )


def test_honest_labels_raise_no_alarm_even_at_another_scale(empty, tmp_path):
    assert found(empty.folder) == []
    images = honest() | {("P0", "left", 1, 3): view(0, 77, scale=1.25)}
    assert found(import_images(empty, tmp_path, images)) == []
    assert ok("evaluate", empty.folder)["suspects"] == 0


@pytest.mark.parametrize("skim_from", [10**6, 0])
def test_each_kind_is_found_and_nothing_else(empty, tmp_path, monkeypatch, skim_from):
    monkeypatch.setattr(label_check, "SKIM_FROM", skim_from)
    images = honest(people=6)
    again = (
        cv2.imdecode(cv2.imencode(".jpg", np.uint8(255 * images["P4", "left", 1, 1]), [1, 98])[1], 0) / 255
    )
    images |= {
        ("Twice", hand, 1, n): placed(palm, 50 + n)
        for palm, hand in enumerate(["left", "right"])
        for n in (1, 2)
    }
    images |= {
        ("P1", "left", 1, 3): placed(8, 60),
        ("P2", "left", 1, 3): placed(5, 61),
        ("P3", "left", 1, 3): placed(99, 62),
        ("P4", "left", 1, 3): again,
        ("P5", "left", 1, 3): images["P3", "right", 2, 2],
        ("P5", "right", 1, 3): np.ones((128, 128)),
    }
    twice = [f"Twice {hand}, session 1, sample {n}" for hand in ("left", "right") for n in (1, 2)]
    listed = [
        (kind, subjects, sorted(samples))
        for kind, subjects, samples in found(import_images(empty, tmp_path, images))
    ]
    assert listed == [
        ("blank", ["P5"], ["P5 right, session 1, sample 3"]),
        ("duplicate", ["P4"], ["P4 left, session 1, sample 3"]),
        ("duplicate", ["P5", "P3"], ["P5 left, session 1, sample 3"]),
        ("same_palm", ["P0", "Twice"], twice),
        ("stray", ["P1", "P4"], ["P1 left, session 1, sample 3"]),
        ("stray", ["P3"], ["P3 left, session 1, sample 3"]),
        ("wrong_hand", ["P2"], ["P2 left, session 1, sample 3"]),
    ]


def test_a_first_visit_under_the_wrong_id_is_the_stray_and_correcting_it_clears_it(empty, tmp_path):
    images = honest() | {("P3", "left", 1, n): placed(0, 40 + n) for n in (1, 2)}
    images["P2", "left", 2, 3] = placed(99, 0)
    folder = import_images(empty, tmp_path, images)
    assert "2 suspects" in palmlab("evaluate", folder).err
    assert "P3/left_1_1_550.png" in palmlab("suspects", folder).out
    misfiled, unknown = Study(folder).suspects()
    assert (misfiled.kind, misfiled.subjects, [cube.session for cube in misfiled.cubes]) == (
        "stray",
        ("P3", "P0"),
        [1, 1],
    )
    for cube in misfiled.cubes:
        ok("relabel", folder, cube.cube_id, "--subject", "P0", "--reason", "Another's")
    ok("overrule", folder, unknown.cubes[0].cube_id, "pass", "--reason", "I looked")
    assert found(folder) == []


def test_a_band_that_shows_only_the_sensors_pattern_is_not_relied_on():
    shown = [*np.repeat(range(6), 2), 2, 2]
    clean = np.array([placed(palm, n) for n, palm in enumerate(shown)])
    rois = np.stack([np.array([view(99, n, noise=0.005) for n in range(len(shown))]), clean], axis=1)
    views, palm = Views.cropped(rois), np.arange(len(shown)) // 2
    templates, gallery = [code.encode(band) for band in rois.swapaxes(0, 1)], Gallery.of(views, palm)
    check = label_check.LabelCheck(templates, palm, views.pick, lambda: gallery, Monitor())
    findings = check.run(np.arange(len(shown)))
    assert [tuple(palm[list(pair)]) for pair in findings.same_palms] == [(2, 6)]
    assert not findings.copies


def test_findings_are_kept_until_a_label_changes_or_their_file_is_damaged(empty, tmp_path, monkeypatch):
    images = honest() | {("P3", "left", 1, 3): placed(0, 41), ("Twice", "left", 1, 1): placed(2, 50)}
    images["P2", "left", 2, 3] = images["P2", "left", 2, 1]
    study, runs, run = Study(import_images(empty, tmp_path, images)), [], label_check.LabelCheck.run
    monkeypatch.setattr(label_check.LabelCheck, "run", lambda *given: runs.append(1) or run(*given))
    first = study.suspects()
    assert [one.kind for one in first] == ["same_palm", "stray", "duplicate"]
    assert (study.suspects(), len(runs)) == (first, 1)
    (kept,) = empty.cache_folder.glob("*/labels-*.json")
    kept.write_bytes(kept.read_bytes()[:-2])
    assert (study.suspects(), len(runs)) == (first, 2)
    ok("relabel", empty.folder, first[1].cubes[0].cube_id, "--subject", "P0", "--reason", "Another's")
    assert [one.kind for one in study.suspects()] == ["same_palm", "duplicate"]
