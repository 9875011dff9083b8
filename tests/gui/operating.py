"""An operator, who has only the keys and the mouse."""

import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from unittest.mock import patch

from PySide6.QtCore import QEventLoop, QSettings, Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QLabel, QLineEdit, QPushButton

from palmlab.acquisition.delivery import Delivery
from palmlab.core.monitor import BandTaken
from palmlab.gui.widgets.basic import Passage
from palmlab.gui.window import Window

PATIENCE_S = 300  # The first run compiles the matcher.


def pause(seconds):
    """Unlike QTest's wait, this lets other threads run Python meanwhile."""
    loop, timer = QEventLoop(), QTimer()
    timer.timeout.connect(loop.quit)
    timer.start(round(seconds * 1000))
    loop.exec()


def new_window(preferences):
    return Window(QSettings(str(preferences), QSettings.Format.IniFormat))


@contextmanager
def sweeping_elsewhere(folder, subject):
    """Yields another palmlab in the middle of a sweep, and the frames that it has shown as taken."""
    command = [sys.executable, "-m", "tests.gui.sweeping_window", str(folder), subject]
    environment = os.environ | {"PALMLAB_HOME": str(folder.parent)}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2], env=environment
    ) as other:
        try:
            yield other, int(other.stdout.readline())
        finally:
            other.kill()


class Operator:
    def __init__(self, window):
        self.window = window
        self.window.showNormal()
        self.window.resize(1366, 700)
        self.focus(self.window)

    @property
    def space(self):
        return self.window.workspace

    def open(self, folder):
        self.window.open_study(folder)
        self.until(lambda: self.space)
        return self.space

    def quit(self):
        self.window.close()
        self.until(lambda: not self.window.isVisible())

    def focus(self, window):
        window.activateWindow()
        self.until(window.isActiveWindow)

    def until(self, condition):
        deadline_s = time.monotonic() + PATIENCE_S
        while not (found := condition()):
            assert time.monotonic() < deadline_s, f"Gave up waiting. The screen says:\n{self.screen()}"
            pause(0.01)
        return found

    def screen(self):
        parts = [*self.window.findChildren(QLabel), *self.window.findChildren(QPushButton)]
        parts += self.window.findChildren(Passage)
        return "\n".join(part.text() for part in parts if part.isVisible() and part.text())

    def reads(self, text):
        self.until(lambda: text in self.screen())

    def idle(self):
        self.until(lambda: not self.space.session.job and not self.space.capture.unsaved)

    def key(self, name):
        combination = QKeySequence(name)[0]
        target = QApplication.focusWidget() or self.window
        QTest.keyClick(target, combination.key(), combination.keyboardModifiers())

    def type(self, text, field=None):
        field = getattr(field, "entry", field) or QApplication.focusWidget()
        field.setFocus()
        field.selectAll()
        QTest.keyClick(field, Qt.Key.Key_Backspace)
        QTest.keyClicks(field, str(text))

    def click(self, widget):
        """A widget, or the text of a button."""
        if isinstance(widget, str):
            text = widget
            widget = self.until(lambda: self._button(text))
        self.until(lambda: widget.isVisible() and widget.isEnabled())
        inside = widget.rect().center()
        inside.setX(8)  # Where a tick box has its box.
        QTest.mouseClick(widget, Qt.MouseButton.LeftButton, pos=inside)

    def choose(self, choice, text):
        self.until(lambda: choice.findText(text) >= 0)
        key = Qt.Key.Key_Down if choice.findText(text) > choice.currentIndex() else Qt.Key.Key_Up
        for _ in range(abs(choice.findText(text) - choice.currentIndex())):
            QTest.keyClick(choice, key)
        assert choice.currentText() == text

    def dialog(self):
        dialog = self.until(self._dialog)
        self.focus(dialog)
        return dialog

    def answer(self, **typed):
        """Fill in the question's fields by name, and press Enter."""
        dialog = self.dialog()
        fields = {f.accessibleName().lower().replace(" ", "_"): f for f in dialog.findChildren(QLineEdit)}
        for name, text in typed.items():
            self.type(text, fields[name])
        self.key("Return")
        self.focus(self._dialog() or self.window)

    def name_file(self, path):
        self.type(path, self.dialog().findChild(QLineEdit, "fileNameEdit"))
        if popup := QApplication.activePopupWidget():
            popup.hide()
        self.key("Return")
        self.focus(self._dialog() or self.window)

    def enrol(self, subject=None):
        self.key("Ctrl+2")
        form = self.space.check_in.form
        self.until(form.subject.text)
        if subject:
            self.type(subject, form.subject)
        self.type("v1", form.version)
        self.click(form.signed)
        self.click("Enrol and start visit")
        self.until(lambda: self.space.page is self.space.capture)

    def check_in(self, subject):
        self.key("Ctrl+2")
        self.type(subject)
        self.until(lambda: self.space.check_in.table.chosen)
        self.key("Return")
        self.until(lambda: self.space.page is self.space.capture)

    def sweep(self, key="Space"):
        """Take one sweep, and return the headline and the detail of what came of it."""
        page, changed, started = self.space.page, self.space.session.changed, []

        def pause_the_visit():
            if page.working and not started:
                started.append(True)
                if page.armed:
                    self.key("Space")

        changed.connect(pause_the_visit)
        if key != "Space":
            self.until(lambda: started or page.anyway.isEnabled())
        if not (started or (page.armed and key == "Space")):
            self.key(key)
        self.until(lambda: started)
        changed.disconnect(pause_the_visit)
        return self.outcome()

    def menu(self, menu, entry):
        self.until(lambda: menu.isEnabled() and menu.entries[entry].isEnabled())
        menu.entries[entry].trigger()

    def outcome(self):
        page = self.space.page
        self.until(lambda: not page.working and not page.waiting())
        return page.outcome.headline.text(), page.outcome.detail.text()

    @contextmanager
    def mid_sweep(self, start="Space"):
        """Start a sweep by a key or a call. Hold it at its second frame, until a cancel or the end."""
        session, over, numbers = self.space.session, threading.Event(), count(1)

        def put_and_wait(delivery, frame, put=Delivery.put):
            put(delivery, frame)
            if next(numbers) == 2:
                while not (over.wait(0.01) or session.job.monitor.cancel.is_set()):
                    pass

        with patch.object(Delivery, "put", put_and_wait):
            try:
                start() if callable(start) else self.key(start)
                self.until_mid_sweep()
                yield
            finally:
                over.set()

    def until_mid_sweep(self):
        session = self.space.session
        self.until(
            lambda: (job := session.job) and isinstance(job.progress, BandTaken) and job.progress.done >= 2
        )

    def _dialog(self):
        return next((d for d in reversed(self.window.findChildren(QDialog)) if d.isVisible()), None)

    def _button(self, text):
        buttons = (self._dialog() or self.window).findChildren(QPushButton)
        return next((b for b in buttons if b.isVisible() and b.text().startswith(text)), None)
