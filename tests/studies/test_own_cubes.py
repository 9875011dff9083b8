"""What needs real captures: a palm under another's label, hand-placed gaps, and importing our own cubes."""

import shutil

import numpy as np
import pytest

from palmlab import api
from palmlab.core.errors import InputError
from palmlab.recognition.roi.extract import extract
from palmlab.station.station import Station
from palmlab.study.corrections import place_gaps
from palmlab.study.folder import StudyFolder
from tests.support import ok, palmlab, refused, take

FIRST, SECOND = "Va-7731", "Vb-5519"


def manifest(folder, *rows):
    lines = ["path,subject,hand,session,sample", *(",".join(map(str, row)) for row in rows)]
    (folder / "m.csv").write_text("\n".join(lines), "utf-8")
    return folder / "m.csv"


def test_a_palm_under_anothers_label_goes_with_its_owner_and_is_imported_as_a_retake(study, empty, tmp_path):
    with Station(study, real_time=False) as station:
        wrong, passed = (take(station, SECOND, "left", 1, shown=(FIRST,)) for _ in range(2))
    assert f'already enrolled as "{FIRST}"' in wrong.reason
    lone = shutil.copy(study.cube_path(wrong.cube_id), tmp_path / "lone.h5")
    ok("import", empty.folder, manifest(tmp_path, (lone, SECOND, "left", 1, 1)))
    assert empty.registry.cubes()[0].verdict == "retake"

    ok("overrule", study.folder, passed.cube_id, "pass", "--reason", "it is theirs")
    own = study.registry.cubes(SECOND)[0].cube_id  # Words that somebody types make it nobody else's.
    ok("overrule", study.folder, own, "retake", "--reason", f'not already enrolled as "{FIRST}"')
    result = ok("withdraw", study.folder, FIRST, "--yes")
    assert (result["erased"], study.cube_path(wrong.cube_id).exists()) == (5, False)
    assert [passed.cube_id in doubt for doubt in result["doubts"]] == [True]


def test_our_own_cube_keeps_its_label_and_its_overruling_and_comes_in_once(study, empty, tmp_path):
    first, second, third = (study.cube_path(record.cube_id) for record in study.registry.cubes()[:3])
    for path in (first, second):
        ok("overrule", study.folder, path, "retake", "--reason", "ink")
    ok("convert", second, tmp_path / "copy.hdr")
    assert f"says that it is {FIRST}" in refused(
        "import", empty.folder, manifest(tmp_path, (first, "X", "left", 1, 1))
    )
    rows = [(first, FIRST, "left", 1, 1), (tmp_path / "copy.hdr", FIRST, "left", 1, 2)]
    ok("import", empty.folder, manifest(tmp_path, *rows))
    assert [record.verdict for record in empty.registry.cubes()] == ["retake", "retake"]

    rows = [(first, "X", "left", 1, 1), (third, "Y", "right", 1, 1), (third, "Z", "right", 1, 1)]
    result = palmlab("import", empty.folder, manifest(tmp_path, *rows), "--relabel", "--json").json
    assert (result["imported"], ["already" in failure["reason"] for failure in result["failed"]]) == (
        1,
        [True] * 2,
    )
    assert [volunteer.subject for volunteer in empty.registry.volunteers()] == [FIRST, "Y"]
    assert len(list(empty.cubes_folder.iterdir())) == 3


def test_gaps_that_are_placed_by_hand_cut_the_roi_and_survive(study, tmp_path):
    record, opened = study.registry.cubes()[0], api.Study(study.folder)
    before = opened.rois([700])[0]
    with api.open_cube(study.cube_path(record.cube_id)) as cube:
        placement = extract(cube).placement.moved(np.array([6.0, 9.0]))
        expected = extract(cube, placement).rois[1]
    for bad in [(-1, 5), (np.nan, 5), placement.right_gap, None]:
        with pytest.raises(InputError):
            place_gaps(study, record.cube_id, bad, placement.right_gap, "r")
    placed = place_gaps(study, record.cube_id, placement.left_gap, placement.right_gap, "a ring misled it")
    after = opened.rois([700])[0]
    np.testing.assert_allclose(after[0, 0], expected, atol=1e-4)
    assert (np.array_equal(after[0], before[0]), np.array_equal(after[1:], before[1:])) == (False, True)

    ok("backup", study.folder, tmp_path / "backup")
    study.registry.path.unlink()
    ok("rebuild", study.folder)
    assert (
        StudyFolder.open(tmp_path / "backup").record(record.cube_id) == study.record(record.cube_id) == placed
    )
    assert study.registry.audit("finger gaps")[0].reason == "a ring misled it"
    assert place_gaps(study, record.cube_id, None, None, "undone").gaps_px is None
    assert np.array_equal(opened.rois([700])[0], before)
