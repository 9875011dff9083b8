"""Opening a study, checking in, and the records."""

import csv
import shutil

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QPlainTextEdit

from palmlab.core.monitor import Monitor
from palmlab.demo.simulated_operator import SimulatedOperator
from palmlab.gui.widgets.basic import Notice, Tick
from palmlab.station.calibrate import calibrate
from palmlab.station.station import Station
from palmlab.study.backup import back_up, forget_backup
from palmlab.study.corrections import overrule
from palmlab.study.folder import StudyFolder
from palmlab.study.lock import holding
from palmlab.study.overview import read_overview
from palmlab.study.settings import change_settings
from palmlab.study.volunteers import enrol
from palmlab_simulators.hand.scene import Spoil
from tests.support import take


def test_a_study_that_cannot_be_opened_says_why(operator, rigless, tmp_path):
    operator.click("Open another folder…")
    operator.name_file(tmp_path)
    operator.reads("There is no study in")
    with holding(StudyFolder.open(rigless.folder)):
        operator.window.open_study(rigless.folder)
        operator.reads("is in use by palmlab (process")
    operator.type(rigless.folder, operator.window.start.folder)
    operator.key("Return")
    operator.reads("is a study already")
    assert operator.space is None


def test_a_long_list_of_problems_is_shown_whole(qtbot):
    notice, text = Notice(), "\n".join(f"/copies/<b>{number}.hdr" for number in range(50))
    qtbot.addWidget(notice)
    notice.tell("warn", text, "Delete these")
    assert notice.findChild(QPlainTextEdit).toPlainText() == text
    assert notice.sizeHint().height() < 200


def test_a_broken_rig_file_leaves_the_study_open_for_review(operator, study):
    study.rig_file.write_text("[filtre]\n", "utf-8")
    space = operator.open(study.folder)
    operator.reads("The rig needs attention")
    operator.key("Space")
    operator.reads("checks failed")
    operator.key("Ctrl+4")
    operator.until(lambda: space.review.browser.picture.rendering)


def test_no_simulator_stands_in_for_a_real_rig(operator, study, tmp_path, monkeypatch):
    monkeypatch.setenv("PALMLAB_HOME", str(tmp_path))
    missing = (tmp_path / "missing").as_posix()
    study.rig_file.write_text(
        f'[filter]\ndriver = "varispec"\nport = "{missing}"\nsettling_s = 0.1\n'
        f'[camera]\ndriver = "sensicam"\ndll = "{missing}.dll"\n',
        "utf-8",
    )
    space = operator.open(study.folder)
    operator.check_in("PAA")
    operator.reads("No picture: the rig does not answer")
    operator.key("Shift+Space")
    assert space.session.job is None
    assert "SIMULAT" not in operator.screen()
    operator.key("Ctrl+4")
    operator.until(space.review.browser.picture.mark.isVisible)


def test_checking_in(operator, rigless, tmp_path):
    for subject in ("V1", "V10"):
        enrol(rigless, subject, "v1")
    space = operator.open(rigless.folder)
    page, form = space.check_in, space.check_in.form
    operator.key("Ctrl+7")
    operator.click("Protocol")
    operator.type("<i>age</i>, skin & tone", space.study.fields)
    operator.click("Save settings")
    operator.reads("Settings saved")

    operator.key("Ctrl+2")
    operator.reads("4 enrolled")
    operator.type("v")
    assert page.table.chosen is None
    operator.type("v1")
    assert (len(page.table.items), page.table.chosen.volunteer.subject) == (2, "V1")
    operator.menu(operator.space.check_in.more, "Record new consent…")
    operator.click(operator.dialog().findChild(Tick))
    operator.type("v2", operator.dialog().findChild(type(form.subject)))
    operator.answer()
    operator.idle()
    assert rigless.registry.volunteer("V1").consent_version == "v2"

    operator.type("PC", form.subject)
    operator.click("Enrol and start visit")
    operator.reads("No consent, no capture")
    operator.key("Space")  # The tick box has the focus now, and on this page it has the key too.
    for subject, refusal in [("p aa", "PAA is enrolled already"), ("../x", "cannot be a volunteer's ID")]:
        operator.type(subject, form.subject)
        operator.key("Return")
        operator.reads(refusal)
    assert len(rigless.registry.volunteers()) == 4
    operator.type("=1+1", form.fields["<i>age</i>"])
    operator.type("PC", form.subject)
    operator.key("Return")
    operator.reads("This study has no working rig")
    assert rigless.registry.volunteer("pc").fields == {"<i>age</i>": "=1+1"}
    for label in operator.window.findChildren(QLabel):
        assert not label.text() or label.textFormat() == Qt.TextFormat.PlainText

    operator.key("Ctrl+7")
    operator.click("Audit trail")
    operator.click("Roster…")
    operator.name_file(tmp_path / "people")
    operator.reads("Exported")
    with (tmp_path / "people.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["subject"] for row in csv.DictReader(file)] == ["PAA", "PBB", "V1", "V10", "PC"]
    operator.click("At a glance")
    operator.click("Check every cube")
    operator.reads("Every cube is intact")


@pytest.mark.parametrize("typed", ["0", "", "99999"])
def test_a_number_out_of_range_is_refused_and_never_put_back(operator, rigless, typed):
    space = operator.open(rigless.folder)
    operator.key("Ctrl+7")
    operator.click("Protocol")
    operator.type(typed, space.study.days)
    operator.key("Tab")
    operator.click("Save settings")
    operator.reads("Days between visits must be from 1 to 3,650")
    assert "Settings saved" not in operator.screen()


def test_the_study_at_a_glance(operator, study, tmp_path):
    change_settings(study, target_volunteers=900_000)
    with Station(study, real_time=False) as station:
        for move_px in (20, 30):
            take(station, "PAA", "left", 1, spoil=Spoil(move_px=move_px, move_at_s=move_px / 70))
        calibrate(station, SimulatedOperator(), Monitor(), None, [700, 880])
    overrule(study, study.registry.cubes()[-3].cube_id, "retake", "Ink. It covers 2 lines")
    back_up(study, tmp_path / "backup", Monitor())
    assert read_overview(study).last_backup
    shutil.rmtree(tmp_path / "backup")
    forget_backup(study, tmp_path / "backup")
    operator.open(study.folder)
    operator.reads("but the study needs room for 900,000")
    operator.key("Ctrl+7")
    for line in (
        "2 of 900,000 enrolled, 0 finished",
        "3 of 6 sweeps\n33.3%  The hand moved\n16.7%  Ink. It covers 2 lines\n",
        "100% of their light",
        "! There is none",
    ):
        operator.reads(line)
