import cv2
import pytest

from palmlab.study.folder import StudyFolder
from tests.records.model import RIG, picture
from tests.support import copy_of, ok


def small_study(folder):
    """Ann-1, Bob-2 and 2 have a crop from each of two sessions. The rig is calibrated."""
    inputs = folder.with_name("small-inputs")
    inputs.mkdir(exist_ok=True)
    (inputs / "rig.toml").write_text(RIG.format(1), "utf-8")
    rows = ["path,subject,hand,session,sample,wavelength_nm"]
    for number, subject in enumerate(["Ann-1", "Ann-1", "Bob-2", "Bob-2", "2", "2"]):
        cv2.imwrite(str(inputs / f"{number}.png"), picture(number))
        rows.append(f"{number}.png,{subject},left,{number % 2 + 1},1,700")
    (inputs / "list.csv").write_text("\n".join(rows), "utf-8")
    ok("init", folder, "--rig", inputs / "rig.toml")
    ok("calibrate", folder)
    ok("settings", folder, "--fields", "remark")
    ok("import", folder, inputs / "list.csv", "--roi")


@pytest.fixture
def small(tmp_path_factory, tmp_path, monkeypatch):
    monkeypatch.setenv("PALMLAB_HOME", str(tmp_path / "home"))  # Its copies share an id, and so its notes.
    (tmp_path / "world").mkdir()
    return copy_of(small_study, tmp_path_factory, tmp_path / "world" / "study")


@pytest.fixture
def backup(small):
    ok("backup", small.folder, small.folder.with_name("backup"))
    return StudyFolder.open(small.folder.with_name("backup"))


@pytest.fixture
def key(tmp_path):
    return ok("make-key", tmp_path / "key.txt")
