"""A visit that runs itself, what the volunteer sees and hears, and the slips that would mislabel."""

import time
from concurrent.futures import Future
from datetime import date, timedelta
from itertools import combinations

import numpy as np
from PySide6.QtWidgets import QLabel

from palmlab.acquisition.preview import preview_frame
from palmlab.core.labels import Label
from palmlab.core.monitor import Monitor
from palmlab.gui.volunteer import tones
from palmlab.gui.widgets.basic import Choice, Consent
from palmlab.station.precheck import look_before_sweep
from palmlab.station.station import Station
from palmlab.study import visits
from palmlab.study.settings import change_settings
from palmlab.study.volunteers import enrol
from palmlab_simulators.hand.scene import HandScene
from tests.gui.operating import pause


def labels(study, subject):
    return [(record.hand, record.status) for record in study.registry.cubes(subject)]


def words_of(window):
    return " ".join(label.text() for label in window.findChildren(QLabel) if label.isVisible())


def test_fourteen_cubes_and_two_retakes_take_one_press(operator, study, monkeypatch):
    change_settings(study, samples_per_hand=7)
    space = operator.open(study.folder)
    operator.menu(space.options, "Volunteer's screen…")
    operator.answer(left_hand="Linke Hand <b>auflegen</b>.")
    operator.enrol("PCC")
    screen, page, said = space.volunteer, space.capture, set()

    def read_and_follow(cue, follow=screen.follow):
        follow(cue)
        said.add(words_of(screen))

    def fidget(sound):  # The volunteer's doing, not a key.
        if sound == "pass" and page.visit.done(1) in (2, 9):
            space.live.simulator.mishap.setCurrentText("Moves in the sweep")

    monkeypatch.setattr(screen, "follow", read_and_follow)
    space.session.sounded.connect(fidget)
    operator.key("Space")
    operator.until(lambda: "Thank you" in screen.instruction.text() and operator.heard.count("pass") == 14)
    operator.idle()

    taken = labels(study, "PCC")
    assert [hand for hand, status in taken if status == "pass"] == ["left", "right"] * 7
    assert len(taken) == 16
    seen = "\n".join(said)
    for sentence in (
        "Linke Hand <b>",
        "Place your right hand",
        "Hold still",
        "Lift your hand",
        "Still to go: 14",
    ):
        assert sentence in seen
    assert "PCC" not in seen + screen.windowTitle()
    assert screen.picture.mark.isVisible()
    assert [operator.heard.count(sound) for sound in ("start", "lift", "pass", "retake")] == [16, 16, 14, 2]
    operator.key("Ctrl+4")
    operator.until(lambda: space.review.browser.picture.rendering)
    assert screen.picture.item.image is None


def test_the_pedal_and_esc_pause_and_tones_can_be_muted(operator, study):
    space = operator.open(study.folder)
    operator.menu(space.options, "Volunteer's screen…")
    operator.click(
        next(tick for tick in operator.dialog().findChildren(type(space.live.more)) if tick.text() == "Tones")
    )
    operator.answer()
    operator.enrol("PCC")
    assert operator.sweep()[0] == "✓ Pass"
    operator.reads("The hand is ready")
    operator.choose(space.live.simulator.hand, "Left hand")
    operator.reads("This looks like a left hand")
    operator.key("Space")
    operator.key("Esc")
    operator.choose(space.live.simulator.hand, "Expected hand")
    operator.reads("The hand is ready")
    pause(0.3)
    operator.idle()
    assert (labels(study, "PCC"), operator.heard) == ([("left", "pass")], [])


def test_the_wrong_person_is_told_before_anything_is_stored(operator, study):
    space = operator.open(study.folder)
    operator.check_in("PAA")
    operator.choose(space.live.simulator.who, "PBB")
    headline, detail = operator.sweep()
    assert (headline, space.capture.armed) == ("✕ Not started", False)
    assert 'already enrolled as "PBB"' in detail
    assert (len(study.registry.cubes()), study.spools()) == (4, [])


def test_one_frame_that_does_not_match_turns_nobody_away(study, monkeypatch):
    with Station(study, real_time=False) as station:
        (step,), label = station.calibration.plan([760]), Label("PAA", "left", 1, 2)
        station.rig.show(HandScene("A stranger", "left", 1, 0))
        odd = station.run(lambda rig: preview_frame(step, rig.devices))
        assert "does not match" in look_before_sweep(station, label, station.calibration, odd, Monitor())[0]
        station.rig.show(HandScene("PAA", "left", 1, 0))
        fault, placement = look_before_sweep(station, label, station.calibration, odd, Monitor())
    assert placement and not fault


def test_no_hand_is_asked_in_while_the_analysis_starts(operator, study):
    space = operator.open(study.folder)
    space.session.station.keeper.analyst().ready = ready = Future()
    operator.check_in("PAA")
    operator.key("Space")
    operator.reads("Keep hands clear while the analysis starts")
    operator.key("Shift+Space")
    assert (space.capture.armed, space.session.job, space.capture.cue().sentence) == (True, None, "Waiting")
    ready.set_result(None)
    assert operator.sweep()[0] == "✓ Pass"


def test_a_dim_hand_never_previews_as_ready(operator, study):
    space = operator.open(study.folder)
    operator.check_in("PAA")
    operator.choose(space.live.simulator.mishap, "Too dark")
    operator.reads("too dark")
    operator.key("Space")
    pause(0.6)
    assert (space.capture.armed, space.session.job, len(study.registry.cubes())) == (True, None, 4)


def test_an_unfinished_visit_of_another_day_is_asked_about(operator, study, monkeypatch):
    class Later(date):
        @classmethod
        def today(cls):
            return date.today() + timedelta(27)

    for module in (visits, "palmlab.gui.pages.visit_header"):
        monkeypatch.setattr(f"{getattr(module, '__name__', module)}.date", Later)
    space = operator.open(study.folder)
    operator.check_in("PAA")
    operator.dialog()
    operator.reads("27 days ago, and it lacks 2 cubes")
    operator.answer()
    operator.reads("Choose which visit")
    operator.click("Cancel")
    operator.focus(operator.window)
    operator.key("Shift+Space")
    assert space.session.job is None
    operator.key("Space")
    operator.choose(operator.dialog().findChild(Choice), "Begin visit 2")
    operator.answer()
    assert "visit 2" in operator.sweep()[1]


def test_a_changed_consent_form_is_signed_before_a_capture(operator, study):
    change_settings(study, consent_version="v2")
    space = operator.open(study.folder)
    operator.check_in("PAA")
    operator.reads("They signed v1. It is now v2.")
    operator.key("Shift+Space")
    assert space.session.job is None
    operator.key("Space")
    operator.dialog().findChild(Consent).setFocus()
    operator.key("Return")  # Ticks it.
    operator.answer()  # Enter again records it, and does not untick it.
    operator.reads("Run the visit")
    assert study.registry.volunteer("PAA").consent_version == "v2"


def test_one_hand_only_finishes_the_visit_and_is_remembered(operator, study):
    space = operator.open(study.folder)
    operator.check_in("PAA")
    operator.choose(space.capture.header.hands, "Left only")
    operator.until(lambda: space.capture.visit.hands == ("left",))
    assert operator.sweep()[0] == "✓ Pass"
    operator.reads("This visit is complete")
    operator.idle()
    operator.check_in("PBB")
    assert space.capture.header.hands.currentText() == "Both hands"
    operator.check_in("PAA")
    assert (space.capture.header.hands.currentText(), space.capture.header.visit_number) == ("Left only", 2)


def test_what_the_header_shows_is_what_is_asked_for(operator, study):
    space = operator.open(study.folder)
    operator.check_in("PAA")
    header = space.capture.header
    operator.choose(header.hands, "Right only")  # Two presses, of which the second finds the first at work.
    operator.idle()
    pause(0.3)
    assert header.hands.currentText().lower() == f"{space.capture.next_hand} only"
    operator.choose(header.visit, "Visit 2")
    operator.reads("The first visit is unfinished. The second visit is not due until")
    operator.reads("The hand is ready")
    assert space.capture.cue().sentence == "Waiting"  # Nothing is armed.


def test_the_time_of_a_hand_that_is_identified_is_not_the_seated_volunteers(operator, study):
    space = operator.open(study.folder)
    before_s, start_s = study.registry.lamp_times_s()["PAA", 1], time.monotonic()
    operator.check_in("PAA")
    operator.key("Ctrl+5")
    seated_s = time.monotonic() - start_s
    operator.until(lambda: space.session.station.lamps.status().hand_s > seated_s + 0.5)
    operator.quit()
    assert study.registry.lamp_times_s()["PAA", 1] <= before_s + seated_s


def test_a_protocol_can_take_one_hand_after_the_other(study):
    enrol(study, "PCC", "v1")
    (progress,) = visits.roster(study, "PCC")
    progress.passed[1, "left"] = 1
    assert progress.next_hand(1) == "right"
    change_settings(study, alternate_hands=False)
    (progress,) = visits.roster(study, "PCC")
    progress.passed[1, "left"] = 1
    assert progress.next_hand(1) == "left"


def test_no_two_tones_have_the_same_pitch():
    def pitch_hz(sound):
        wave = tones.samples(sound)
        return np.abs(np.fft.rfft(wave)).argmax() * tones.RATE_HZ / len(wave)

    for one, other in combinations(map(pitch_hz, ("start", "lift", "pass", "retake")), 2):
        assert abs(np.log2(one / other)) > 1 / 13
