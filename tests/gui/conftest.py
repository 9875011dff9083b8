import sys
import time
from functools import partial
from random import Random

import pytest

from palmlab.core.clock import FastClock
from palmlab.station import preview
from tests import in_process
from tests.support import copy_of

pytest.importorskip("PySide6.QtWidgets", reason="Qt's system libraries are missing", exc_type=ImportError)

from PySide6.QtCore import Qt
from PySide6.QtGui import QFont, QFontDatabase

from palmlab.core.monitor import Monitor
from palmlab.demo.simulated_operator import SimulatedOperator
from palmlab.gui.application import responsive
from palmlab.gui.live import simulator_panel
from palmlab.gui.volunteer import tones
from palmlab.station.calibrate import calibrate
from palmlab.station.station import Station
from palmlab.study.rig_file import create_study
from palmlab.study.settings import change_settings
from palmlab.study.volunteers import enrol
from tests.gui.operating import Operator, new_window
from tests.gui.rigs import write_rig
from tests.support import take


@pytest.fixture(scope="session", autouse=True)
def _fonts(qapp):
    """Off screen, Qt finds no font on Windows, and would measure each letter as a wide box."""
    if sys.platform == "win32":
        from matplotlib import get_data_path

        for name in ("DejaVuSans", "DejaVuSans-Bold"):
            QFontDatabase.addApplicationFont(f"{get_data_path()}/fonts/ttf/{name}.ttf")
        qapp.setFont(QFont("DejaVu Sans", 9))


@pytest.fixture
def simulated_time(monkeypatch):
    """What the simulators show does not depend on this computer's speed, and a sweep waits for nothing."""

    def paced(*arguments, take=preview.preview_frame):
        time.sleep(0.04)
        return take(*arguments)

    monkeypatch.setattr(Station, "new_clock", lambda _: FastClock())
    monkeypatch.setattr(preview, "preview_frame", paced)
    monkeypatch.setattr(preview, "_CHECK_EVERY_S", 0.04)


@pytest.fixture
def operator(qtbot, qapp, tmp_path, monkeypatch, request, simulated_time):
    """qtbot fails a test on an exception in a slot."""
    if "processes" not in request.fixturenames:
        for module in ("window", "pages.bands", "pages.identify", "pages.suspects_panel"):
            monkeypatch.setattr(f"palmlab.gui.{module}.run_in_process", in_process.run_in_process)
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


def window_study(folder):
    """Calibrated, with one cube of each of PAA's and PBB's hands."""
    study = create_study(folder, write_rig(folder.with_suffix(".toml")))
    change_settings(study, samples_per_hand=2, consent_version="v1")
    with pytest.MonkeyPatch.context() as patch, Station(study, real_time=False) as station:
        in_process.judge_here(patch)
        calibrate(station, SimulatedOperator(), Monitor())
        for subject in ("PAA", "PBB"):
            enrol(study, subject, "v1")
            for hand in ("left", "right"):
                assert take(station, subject, hand, 1).usable


@pytest.fixture
def study(tmp_path_factory, tmp_path):
    return copy_of(window_study, tmp_path_factory, tmp_path / "study")


@pytest.fixture
def rigless(study):
    study.rig_file.unlink()
    study.registry.give_up_files(["rig.toml"])
    return study
