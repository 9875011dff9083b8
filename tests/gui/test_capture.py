"""The pedal, the lift between samples, the lamps, and every way of stopping."""

import signal
import sys
from dataclasses import replace

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from palmlab.gui.widgets import pedal
from palmlab.recognition.quality import inspect_frame
from palmlab.station import hand_tracker
from palmlab.study.lock import holding
from tests.gui.operating import pause, sweeping_elsewhere
from tests.gui.rigs import write_rig


def set_lamps(space, **settings):
    """Bring a limit or a rest to its end now, where waiting for it would be a race."""
    lamps = space.session.station.lamps
    lamps.config = lamps.config.model_copy(update=settings)


def test_the_pedal_and_the_lift(operator, study, monkeypatch):
    space = operator.open(study.folder)
    operator.check_in("paa")
    operator.reads("Left: 1 of 2")
    operator.click(space.live.more)
    operator.choose(space.live.picture.zoom, "2×")
    operator.choose(space.live.band, "700 nm")
    operator.choose(space.live.simulator.mishap, "Is never lifted")
    operator.reads("The hand is ready")
    zoomed = space.live.picture.box.viewRange()
    assert min(high - low for low, high in zoomed) < 200

    # A held pedal is not a press, and the tick box with the focus does not take the key.
    tick = space.live.outline
    tick.setFocus()
    for pressed in (True, False, True, False):
        QTest.simulateEvent(tick, pressed, Qt.Key.Key_Space, Qt.KeyboardModifier.NoModifier, " ", True, -1)
    window = operator.window.windowHandle()
    monkeypatch.setattr(pedal, "_BOUNCE_MS", 60_000)  # However busy this computer is.
    QTest.keyRelease(window, Qt.Key.Key_Space, delay=0)  # As X11 repeats a key, and as a contact bounces.
    QTest.keyPress(window, Qt.Key.Key_Space, delay=0)
    assert space.session.job is None
    assert not space.capture.armed
    monkeypatch.setattr(pedal, "_BOUNCE_MS", 0)
    with operator.mid_sweep(lambda: QTest.keyPress(window, Qt.Key.Key_Space)):
        operator.key("Space")
        operator.key("Ctrl+4")
        assert space.page is space.capture
    assert operator.outcome()[0] == "✓ Pass"
    assert tick.isChecked()
    assert space.live.picture.box.viewRange() == zoomed

    operator.key("Space")
    operator.reads("Lift the hand")
    operator.until(lambda: space.feed.tracker.steady)
    pause(0.3)
    assert space.session.job is None
    assert space.live.picture.caption.text() == "700 nm"
    with operator.mid_sweep("Shift+Space"):
        operator.key("Esc")
    assert operator.outcome()[0] == "! Aborted"

    operator.choose(space.live.simulator.mishap, "Nothing wrong")
    with operator.mid_sweep():
        operator.quit()
    assert [r.status for r in study.registry.cubes("PAA")[2:]] == ["pass", "incomplete", "incomplete"]
    assert not study.spools()
    with holding(study):
        pass


def test_a_lift_is_seen_where_clutter_passes_for_a_hand(operator, study, monkeypatch):
    def among_pegs(*arguments):
        check = inspect_frame(*arguments)
        return replace(check, focus=0.5, prompt=check.prompt and "Spread your fingers.")

    monkeypatch.setattr(hand_tracker, "inspect_frame", among_pegs)
    operator.open(study.folder)
    operator.check_in("PBB")
    assert [operator.sweep()[0], operator.sweep()[0]] == ["✓ Pass", "✓ Pass"]


def test_a_new_rig_its_test_and_its_lamps(operator, study, tmp_path):
    rig = write_rig(tmp_path / "lamps.toml", 'driver = "scpi"\nport = "simulated"\nrest_s = 3600\n')
    space = operator.open(study.folder)
    operator.menu(space.setup.more, "Use another rig…")
    choice = operator.dialog().focusWidget()
    operator.choose(choice, "From a rig file")
    operator.answer(rig_file=rig)
    operator.reads("the rig's settings have changed")
    operator.click("Test the rig")
    operator.reads("Every check passed")
    for prompt in ("Put the white target", "leave the panel empty", "Cover the lens", "Ready for volunteers"):
        operator.key("Space")
        operator.reads(prompt)
        operator.idle()

    operator.check_in("PBB")
    operator.choose(space.live.simulator.mishap, "Is never lifted")
    operator.reads("The lamps are off")
    operator.key("Space")
    operator.reads("Lamps are on")
    light = space.session.station.rig.light_path
    assert light.lamp_on
    operator.until(lambda: space.session.station.lamps.status().hand_s)
    operator.key("Ctrl+7")  # The limit holds on every page.
    set_lamps(space, limit_s=0.1)
    operator.reads("The lamps were put out: a hand had been under them")
    operator.until(lambda: not light.lamp_on)

    operator.key("Ctrl+3")
    operator.key("Space")
    assert space.session.job is None
    operator.choose(space.live.simulator.mishap, "Nothing wrong")
    operator.until(lambda: not space.live.simulator.moving)
    set_lamps(space, limit_s=3600, rest_s=0)
    operator.click("○ Lamps are off")
    operator.reads("Lamps are on")
    cable = space.session.station.rig.simulators.lamp_cable
    cable.unplug()
    operator.click("● Lamps are on")
    for page in "1234567":
        operator.key(f"Ctrl+{page}")
        operator.reads("The lamps may be on: their supply has not confirmed")
    assert light.lamp_on
    cable.replug()
    operator.reads("Lamps are off")
    assert not light.lamp_on
    operator.quit()
    assert len(study.registry.cubes("PBB")) == 2
    assert [entry.subject for entry in study.registry.audit("lamp cut-off")] == ["PBB"]


def test_an_overrun_under_lamps_that_are_switched_by_hand_is_seen_and_heard(operator, study, monkeypatch):
    beeps = []
    monkeypatch.setattr(QApplication, "beep", lambda: beeps.append(1))
    space = operator.open(study.folder)
    operator.check_in("PBB")
    operator.choose(space.live.simulator.mishap, "Is never lifted")
    operator.reads("The hand is ready")
    operator.key("Ctrl+4")
    set_lamps(space, limit_s=0.5)
    operator.reads("Lift the hand now")
    operator.until(lambda: len(beeps) > 1)
    operator.key("Ctrl+3")
    operator.choose(space.live.simulator.mishap, "Nothing wrong")
    operator.until(lambda: not space.lamps.isVisible())
    operator.quit()
    assert study.registry.audit("lamp overrun")[0].subject == "PBB"
    assert study.registry.lamp_times_s()["PBB", 1] > 0.5


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM that a process can handle")
def test_sigterm_in_a_sweep_stores_the_frames(study):
    with sweeping_elsewhere(study.folder, "PBB") as (other, frames):
        other.send_signal(signal.SIGTERM)
        assert other.wait(60) == 0
    assert not study.spools()
    assert len(study.registry.cubes("PBB")[2].wavelengths_nm) >= frames
