"""Every page, with something to say, on a 1366x768 screen at 150 %."""

import pytest
from PySide6.QtCore import QPoint, QRect, QSize

from palmlab.gui.widgets.basic import Notice
from tests.gui.operating import pause

ROOM = QSize(910, 450)  # What a title bar and a task bar leave.
LONG = "The hand moved 3.1 px at 880 nm. Keep it still until the sweep ends."


@pytest.mark.parametrize("toggles", [0, 1])
def test_every_page_fits_in_both_themes(operator, study, toggles):
    operator.window.resize(ROOM)
    pause(0.05)
    assert operator.window.size() == ROOM
    space = operator.open(study.folder)
    ground = operator.window.palette().window().color()
    for _ in range(toggles):
        operator.menu(space.options, "Light or dark")
        assert operator.window.palette().window().color() != ground
    operator.check_in("PAA")
    for title, page in sorted(space.pages.items(), key=lambda named: named[0] == "Rig editor"):
        operator.idle()
        space.go(title)
        assert space.page is page
        outcome = getattr(page, "outcome", Notice())
        outcome.tell("bad", LONG, "Retake")
        pause(0.15)
        assert (title, operator.window.size()) == (title, ROOM)
        if outcome.parent():
            whole = QRect(QPoint(), outcome.headline.size())
            assert (title, outcome.headline.visibleRegion().boundingRect()) == (title, whole)
        outcome.hide()
