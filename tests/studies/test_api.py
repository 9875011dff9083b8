import numpy as np
import pytest
from typer.main import get_command

from palmlab import api
from palmlab.api import PalmlabError, Study
from palmlab.cli.main import app
from palmlab.study.folder import StudyFolder
from palmlab.study.lock import holding
from tests.support import ok


def test_every_command_has_a_twin():
    renamed = {"init": "create", "list": "cubes", "import": "import_"}
    twins = {renamed.get(name, name.replace("-", "_")) for name in get_command(app).commands} - {"gui"}
    assert twins - {*dir(Study), *api.__all__} == set()


def test_records_are_corrected_and_listed(study, tmp_path):
    lab = Study(study.folder)
    first = lab.overrule(lab.cubes()[0], "retake", "ink")
    moved = lab.relabel(lab.path(first), "late", hand="R", session=2)
    assert (moved.hand, moved.session, moved.verdict) == ("right", 2, "retake")
    assert lab.place_gaps(moved, np.array([[100, 90], [200, 90]]), "a ring").gaps_px == ((100, 90), (200, 90))
    assert lab.place_gaps(moved, None, "undone").gaps_px is None
    assert [entry.reason for entry in lab.audit()[-5:]] == ["ink", "late", "late", "a ring", "undone"]
    assert [progress.done(1) for progress in lab.roster()] == [3, 4]
    assert "Vb-5519" in lab.save_csv("roster", tmp_path / "roster.csv").read_text("utf-8")
    assert lab.settings(revisit_days=14, fields="age, sex").fields == ("age", "sex")
    for wrong in [lambda: lab.overrule(moved, "good", "r"), lambda: lab.settings(days=14)]:
        with pytest.raises(PalmlabError):
            wrong()
    with holding(StudyFolder.open(study.folder)):  # As a window does, all day.
        assert ok("settings", study.folder)["revisit_days"] == 14


def test_a_live_hand_is_recognised_and_a_file_replayed(study):
    lab = Study(study.folder)
    assert lab.recognise_live(shown_as="Vb-5519").subject == "Vb-5519"
    assert lab.replay(lab.path(lab.cubes()[0]), "Va-7731", "L", 1, bands_nm=[700]).status == "replay"


def test_arrays_and_plain_numbers_serve_as_arguments(tmp_path):
    study = Study.simulate(tmp_path / "study", 2, 2, roi=True, bands_nm=np.array([960, 700, 700]))
    assert study.cubes()[0].wavelengths_nm == (700, 960)
    assert [best.cu for best in study.bands(1, cu=0.9).study.best] == [0.9]
    assert study.enrol(7, 1).subject == "7"


@pytest.mark.parametrize("arguments", [{"session": 1.5}, {"session": "2"}, {"session": 1, "bands_nm": []}])
def test_a_capture_that_cannot_be_labelled_takes_nothing(study, arguments):
    with pytest.raises(PalmlabError):
        Study(study.folder).capture("Va-7731", "left", **arguments)
    assert (study.spools(), len(study.registry.cubes())) == ([], 8)


def test_a_refused_simulation_leaves_no_study(tmp_path):
    with pytest.raises(PalmlabError, match="420-1100 nm"):
        Study.simulate(tmp_path / "study", 2, 2, bands_nm=[300])
    assert not (tmp_path / "study").exists()
