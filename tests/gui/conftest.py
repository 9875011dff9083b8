import shutil
from functools import partial
from random import Random

import pytest

pytest.importorskip("PySide6.QtWidgets", reason="Qt's system libraries are missing", exc_type=ImportError)

from PySide6.QtCore import Qt

from palmlab.core.monitor import Monitor
from palmlab.demo.simulated_operator import SimulatedOperator
from palmlab.gui.application import responsive
from palmlab.gui.live import simulator_panel
from palmlab.gui.volunteer import tones
from palmlab.station.calibrate import calibrate
from palmlab.station.station import Station
from palmlab.study.folder import StudyFolder
from palmlab.study.rig_file import create_study
from palmlab.study.settings import change_settings
from palmlab.study.volunteers import enrol
from tests.gui.operating import Operator, new_window
from tests.gui.rigs import write_rig
from tests.support import take


@pytest.fixture
def operator(qtbot, qapp, tmp_path, monkeypatch):
    """qtbot fails a test on an exception in a slot."""
    qapp.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    monkeypatch.setattr(simulator_panel, "Random", partial(Random, 1))
    heard = []
    monkeypatch.setattr(tones, "play", heard.append)
    with responsive():
        operator = Operator(new_window(tmp_path / "window.ini"))
        operator.heard = heard
        yield operator
        assert "fault of its own" not in operator.screen()
        operator.quit()
        operator.window.deleteLater()


@pytest.fixture(scope="session")
def first_study(tmp_path_factory):
    """Calibrated, with one cube of each of PAA's and PBB's hands."""
    folder = tmp_path_factory.mktemp("window")
    study = create_study(folder / "study", write_rig(folder / "rig.toml"))
    change_settings(study, samples_per_hand=2, consent_version="v1")
    with Station(study, real_time=False) as station:
        calibrate(station, SimulatedOperator(), Monitor())
        for subject in ("PAA", "PBB"):
            enrol(study, subject, "v1")
            for hand in ("left", "right"):
                assert take(station, subject, hand, 1).usable
    return study.folder


@pytest.fixture
def study(first_study, tmp_path):
    return StudyFolder.open(shutil.copytree(first_study, tmp_path / "study"))


@pytest.fixture
def rigless(study):
    study.rig_file.unlink()
    study.registry.give_up_files(["rig.toml"])
    return study
