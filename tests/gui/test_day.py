"""A whole day, by keys and clicks."""

from palmlab.analysis.check import check_study
from palmlab.core.monitor import Monitor
from palmlab.gui.widgets.basic import Choice
from palmlab.study.folder import StudyFolder
from tests.gui.operating import sweeping_elsewhere
from tests.gui.rigs import write_rig


def labels(study):
    return [(r.subject, r.hand, r.session, r.status) for r in study.registry.cubes()]


def start_a_study(operator, folder, rig_file):
    start = operator.window.start
    operator.type(folder, start.folder)
    operator.choose(start.rig.kind, "From a rig file")
    operator.type(rig_file, start.rig.file)
    operator.click("Create")
    operator.reads("Not calibrated")
    assert "SIMULATED RIG" in operator.screen()
    for prompt in ("Put the white target", "leave the panel empty", "Cover the lens", "Ready for volunteers"):
        operator.key("Space")
        operator.reads(prompt)
        operator.idle()
    operator.reads("more volunteers")
    operator.key("Ctrl+7")
    operator.click("Protocol")
    operator.type("1", operator.space.study.samples)
    operator.click("Save settings")
    operator.reads("Settings saved")
    operator.click("At a glance")


def test_three_volunteers_and_all_that_goes_wrong(processes, operator, tmp_path):
    folder = tmp_path / "study"
    start_a_study(operator, folder, write_rig(tmp_path / "rig.toml"))
    study, simulator = StudyFolder.open(folder), operator.space.live.simulator

    # The first moves, and is taken again.
    operator.enrol()
    operator.reads("Left: 0 of 1")
    operator.choose(simulator.mishap, "Moves in the sweep")
    headline, detail = operator.sweep()
    assert headline == "✕ Retake"
    assert "The hand moved" in detail
    assert operator.sweep()[0] == "✓ Pass"
    operator.reads("Right hand")
    assert operator.sweep()[0] == "✓ Pass"
    operator.reads("This visit is complete")
    operator.key("Space")
    assert operator.space.page is operator.space.check_in

    # The second offers the wrong hand, which the pedal alone will not take.
    operator.enrol("p 2")
    operator.choose(simulator.hand, "Right hand")
    operator.key("Space")
    operator.reads("This looks like a right hand")
    assert operator.space.session.job is None
    headline, detail = operator.sweep("Shift+Space")
    assert headline == "✕ Retake"
    assert "right hand" in detail
    operator.choose(simulator.hand, "Expected hand")
    assert operator.sweep()[0] == "✓ Pass"

    # The filter's cable comes out in the middle of a sweep.
    with operator.mid_sweep():
        operator.click(simulator.unplugged)
    headline, detail = operator.outcome()
    assert headline == "✕ Stopped"
    assert "kept, marked incomplete" in detail
    operator.reads("Trying the rig again")
    operator.click(simulator.unplugged)
    operator.reads("(Space)")
    assert operator.sweep()[0] == "✓ Pass"

    # During the third's visit, palmlab is killed.
    operator.enrol("P3")
    operator.menu(operator.space.options, "Close study")
    operator.until(operator.window.start.cards.isEnabled)
    with sweeping_elsewhere(folder, "p3") as (other, frames):
        other.kill()
        other.wait()
    assert study.spools()
    operator.key("Return")  # The study heads the recent ones.
    operator.reads("Recovered an unfinished capture of P3 left")
    assert len(study.registry.cubes("P3")[0].wavelengths_nm) >= frames
    operator.click("Dismiss")
    operator.check_in("P3")
    assert [operator.sweep()[0], operator.sweep()[0]] == ["✓ Pass", "✓ Pass"]

    # On the first one's second visit, the second sits down.
    operator.idle()
    operator.check_in("v0001")
    operator.reads("The second visit is not due until")
    operator.choose(operator.space.live.simulator.who, "p 2")
    assert operator.sweep()[0] == "✕ Not started"
    headline, detail = operator.sweep("Shift+Space")
    assert headline == "✕ Retake"
    assert "does not match this volunteer's first visit" in detail
    assert 'already enrolled as "p 2"' in detail

    operator.key("Ctrl+7")
    operator.type(tmp_path / "backup", operator.space.study.backups.destination)
    operator.key("Return")
    operator.choose(operator.dialog().findChild(Choice), "Not encrypted")
    operator.answer()
    operator.reads("11 cubes: 11 copied now")

    # The second withdraws, which the next backup follows.
    operator.key("Ctrl+2")
    operator.type("P2")
    operator.menu(operator.space.check_in.more, "Withdraw…")
    operator.answer(their_id="P3")
    operator.reads("Nothing was erased")
    operator.answer(their_id="p2")
    operator.reads("Erased p 2 and 5 cubes")  # With the one taken under the first one's ID.
    operator.key("Ctrl+7")
    operator.click("Back up")
    operator.reads("0 copied now, 5 erased")
    operator.quit()

    for kept in (study, StudyFolder.open(tmp_path / "backup")):
        assert labels(kept) == [
            ("V0001", "left", 1, "incomplete"),
            ("V0001", "left", 1, "pass"),
            ("V0001", "right", 1, "pass"),
            ("P3", "left", 1, "incomplete"),
            ("P3", "left", 1, "pass"),
            ("P3", "right", 1, "pass"),
        ]
        assert not check_study(kept, Monitor()).problems
