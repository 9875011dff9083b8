"""From an empty window to a first cube, with a filter of which palmlab knows nothing. Its whole manual:

Okapi LC-9 (made up). 19200 baud, 8N1. End each command with <CR>. The unit echoes what it is sent,
and ends each reply with <CR><LF>. It answers only #ID until it has had #REMOTE.
#ID          OKAPI LC-9 s/n 0042
#REMOTE      ACK
#GO n        ACK, or NAK. n is in tenths of a nanometre, from 4200 to 11000.
#POS         POS=n;
"""

import sys
import zipfile
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from PySide6.QtCore import QSize, Qt
from PySide6.QtTest import QTest

from palmlab.core.clock import RealClock
from palmlab.storage.formats.opening import open_cube
from palmlab.study.folder import StudyFolder
from palmlab_calibration import panel, steps
from palmlab_drivers.transports import ports
from palmlab_simulators.firmware.base import Firmware
from palmlab_simulators.firmware.cable import Cable
from palmlab_simulators.firmware.servers import PtyServer
from tests.gui.rigs import BANDS_NM


class Okapi(Firmware):
    echoes = True

    def __init__(self):
        self.remote, self.tenths, self.heard = False, 5500, []

    def execute(self, command):
        self.heard.append(command)
        self.remote |= command == "#REMOTE"
        if self.remote and command.startswith("#GO ") and command[4:].isdigit():
            self.tenths = int(command[4:])
            return "ACK\r\n"
        replies = {"#REMOTE": "ACK", "#POS": f"POS={self.tenths};"} if self.remote else {}
        return (replies | {"#ID": "OKAPI LC-9 s/n 0042"}).get(command, "NAK") + "\r\n"


@pytest.fixture
def okapi(monkeypatch):
    """On a pty, which the port list shows as it would a USB adapter."""
    if sys.platform == "win32":
        pytest.skip("Windows has no pty")
    firmware = Okapi()
    with closing(PtyServer(Cable(firmware, RealClock()))) as server:
        port = SimpleNamespace(device=server.address, description="USB Serial Port", pid=None)
        monkeypatch.setattr(ports, "comports", lambda: [port])
        yield firmware


def fill(operator, table, **typed):
    inputs = {key[-1]: widget for key, widget in operator.space.editor.forms[table].inputs.items()}
    for name, text in typed.items():
        assert inputs[name].isVisible(), name
        if text is True:
            operator.click(inputs[name])
        else:
            operator.type(text, getattr(inputs[name], "lineEdit", lambda name=name: inputs[name])())


def send(operator, line):
    console = operator.space.editor.console
    operator.type(line, console.line)
    operator.key("Return")
    operator.idle()
    return last_exchange(operator)


def last_exchange(operator):
    return operator.space.editor.console.log.toPlainText().rpartition("\n\n")[2]


def edit(operator):
    operator.menu(operator.space.setup.more, "Edit the rig")
    operator.until(lambda: operator.space.page is operator.space.editor)
    operator.idle()
    return operator.space.editor


def test_a_new_owner_sets_up_an_unknown_filter_calibrates_and_captures(
    operator, okapi, tmp_path, monkeypatch
):
    monkeypatch.setattr(steps, "patient_settling_s", lambda _: 0.1)  # A real port takes real time.
    for module in (steps, panel):
        monkeypatch.setattr(module, "wait_for_stable_light", lambda *_: None)
    operator.type(tmp_path / "study", operator.window.start.folder)
    operator.choose(operator.window.start.rig.kind, "My own devices: set them up next")
    operator.click("Create")
    operator.reads("Still to fill in: Port, Baud")
    operator.idle()
    editor = operator.space.editor

    port = editor.forms["filter"].inputs["filter", "port"]
    port.showPopup()
    assert port.itemText(0).endswith("USB Serial Port")
    for key in (Qt.Key.Key_Home, Qt.Key.Key_Return):
        QTest.keyClick(port.view(), key)
    operator.focus(operator.window)
    fill(operator, "filter", baud=19200, range_nm="420-1100", settling_s="0,02", command_end="<CR>")
    said = send(operator, "#ID")
    assert r"Received  #ID\rOKAPI LC-9 s/n 0042\r\n" in said
    assert "tick Echoes" in said and r"It looks like \r\n" in said
    fill(
        operator, "filter", echoes=True, reply_end="CR LF", identity_query="#ID", identity_reply="OKAPI {any}"
    )
    assert "✓ Identity reply reads" in last_exchange(operator) and "✕" not in last_exchange(operator)
    fill(operator, "filter", errors="NAK", wavelength_query="#POS", wavelength_replies="POS={nm}")
    assert "“NAK” is a refusal" in send(operator, "#POS")
    send(operator, "#REMOTE")
    assert "✕ Wavelength replies does not fit “POS=5500;”" in send(operator, "#POS")
    fill(operator, "filter", wavelength_replies="POS={nm};", units_per_nm=10, decimals=0)
    assert "as 550 nm" in last_exchange(operator)
    fill(operator, "filter", tune="#GO {nm}", setup="#REMOTE")
    operator.reads("Tune sends: #GO 5500")
    assert okapi.heard == ["#ID", "#POS", "#REMOTE", "#POS"]
    operator.click("Test the filter")
    operator.reads("✓ OKAPI LC-9 s/n 0042 confirmed 420 and 1100 nm")

    operator.click("Camera")
    fill(operator, "camera", dll=tmp_path / "sen_cam.dll")
    operator.click("Test the camera")
    operator.reads("sen_cam.dll was not found")
    operator.click(editor.forms["camera"].more)
    fill(operator, "camera", dll="", simulated=True, readout_s=0.005)
    operator.click("Sweep")
    fill(operator, "sweep", bands_nm=" ".join(map(str, BANDS_NM)))
    operator.click(editor.forms["calibration"].more)
    fill(operator, "calibration", frames=2, longest_exposure_s=0.06)
    operator.click("File")
    editor.file.setFocus()
    operator.key("Ctrl+End")
    for line in ("", "[simulator]  # Small, to be quick.", "sensor_shape = [320, 320]"):
        QTest.keyClicks(editor.file, line)
        operator.key("Return")
    operator.click("Camera")
    operator.click("Test the camera")
    operator.reads("frames of 320x320 pixels")
    assert editor.picture.shape == (320, 320)

    operator.click("Save")
    operator.reads("Not calibrated")
    operator.idle()
    study = StudyFolder.open(tmp_path / "study")
    assert "# Small, to be quick." in study.rig_file.read_text("utf-8")
    while "Ready for volunteers" not in operator.screen():
        operator.key("Space")
        operator.idle()
        assert not operator.space.setup.outcome.isVisible() or "Calibrated" in operator.screen()
    operator.enrol()
    operator.reads("The hand is ready")
    assert operator.sweep()[0] == "✓ Pass"
    operator.idle()
    (record,) = study.registry.cubes()
    assert list(record.wavelengths_nm) == BANDS_NM and f"#GO {BANDS_NM[-1]}0" in okapi.heard


def test_unsaved_changes_are_kept_and_change_nothing(operator, study):
    before = study.rig_file.read_bytes()
    operator.open(study.folder)
    edit(operator)
    operator.key("Ctrl+3")
    fill(operator, "filter", settling_s="soon")
    operator.click("Save")
    operator.reads("It cannot be saved yet")
    operator.reads("filter.settling_s is 'soon'")
    operator.click("Close")
    operator.reads("Ready for volunteers")
    operator.idle()
    assert "soon" in edit(operator).file.toPlainText() and study.rig_file.read_bytes() == before
    operator.menu(operator.space.editor.more, "Undo all changes")
    operator.click("Save")
    operator.reads("Ready for volunteers")


def test_a_rig_file_that_is_not_toml_is_mended_in_the_editor(operator, study):
    study.rig_file.write_text(study.rig_file.read_text("utf-8") + "[[", "utf-8")
    operator.open(study.folder)
    editor = edit(operator)
    operator.click("Filter")
    assert editor.tabs.chosen == "File"
    editor.file.setFocus()
    for key in ("Ctrl+End", "Backspace", "Backspace"):
        operator.key(key)
    operator.click("Save")
    operator.reads("Ready for volunteers")


def test_a_plug_in_gets_a_form_of_its_own_settings(lab, operator, study):
    operator.open(study.folder)
    editor = edit(operator)
    operator.click("Camera")
    operator.choose(editor.forms["camera"].driver, "labcam")
    operator.reads("The rows and columns of the sensor.")
    fill(operator, "camera", side_px=48)
    operator.click("Test the camera")
    operator.reads("Lab camera gave frames of 48x48")


def test_one_button_saves_a_support_bundle(operator, study, tmp_path):
    operator.open(study.folder)
    operator.click("Rig test")
    operator.click("Save a support bundle")
    operator.name_file(tmp_path / "help.zip")
    operator.reads("It holds no palm and no ID")
    with zipfile.ZipFile(tmp_path / "help.zip") as bundle:
        assert b"ldd:?" in bundle.read("transcript.txt")


def test_an_unplugged_filter_is_noticed_while_idle_and_the_camera_goes_on(operator, study):
    space = operator.open(study.folder)
    operator.click("Live picture")
    operator.reads("760 nm")
    operator.click(space.live.simulator.unplugged)
    operator.reads("The rig needs attention")
    operator.reads("Band unknown: only the camera works")
    shown = space.session.station.frames.frames_put
    operator.until(lambda: space.session.station.frames.frames_put > shown + 2)
    operator.click(space.live.simulator.unplugged)
    operator.reads("Ready for volunteers")
    operator.check_in("PAA")
    operator.reads("The hand is ready")
    assert operator.sweep()[0] == "✓ Pass"
    operator.idle()
    assert all(record.complete for record in study.registry.cubes())


def test_the_bench_takes_any_wavelength_and_exposure(operator, study, tmp_path):
    before = study.registry.cubes()
    bench = operator.open(study.folder).bench
    operator.menu(operator.space.setup.more, "Bench")
    operator.type("2000", bench.wavelength)
    operator.key("Return")
    operator.reads("cannot reach 2000 nm")
    operator.type("633,5", bench.wavelength)
    operator.type("1,000", bench.exposure)
    operator.key("Return")
    operator.reads("1,000 could be a decimal or thousands")
    operator.type("23", bench.exposure)
    operator.key("Return")
    operator.reads("633.5 nm, 23 ms")
    operator.reads(", best ")
    for button, name in (("Snapshot", "one.ome.tif"), ("Sweep to a file", "all.h5")):
        operator.click(button)
        operator.name_file(tmp_path / name)
        operator.reads(f"Saved {tmp_path / name}")
    with open_cube(tmp_path / "one.ome.tif") as one, open_cube(tmp_path / "all.h5") as whole:
        assert np.allclose([one.wavelengths_nm, one.exposures_s], [[633.5], [0.023]])
        assert whole.wavelengths_nm.tolist() == BANDS_NM and whole.references
    assert study.registry.cubes() == before


def test_each_screen_fits_a_small_laptop(operator, study):
    space = operator.open(study.folder)
    operator.click("Live picture")
    room = QSize(910, 480) - (operator.window.size() - space.setup.size())
    pages = [space.setup.minimumSizeHint(), space.bench.minimumSizeHint(), edit(operator).minimumSizeHint()]
    assert [size for size in pages if size.boundedTo(room) != size] == []
