"""Making a study, or opening one."""

from datetime import date
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QWidget

from palmlab.core.monitor import Monitor, Progress
from palmlab.core.version import __version__
from palmlab.gui.pages.backup_questions import ask_rebuild, ask_restore
from palmlab.gui.widgets.basic import Bar, Button, Card, Notice, Text, column, form, panel, row
from palmlab.gui.widgets.dialogs import PathField, RigChoice, ask_path
from palmlab.gui.widgets.table import Table


class StartPage(QWidget):
    open_wanted = Signal(object)
    new_wanted = Signal(object, object)  # Its folder and its rig.
    mending_wanted = Signal(object)  # A rebuild or a restore.

    def __init__(self) -> None:
        super().__init__()
        self.notice = Notice()
        self.recent = Table[Path]("recent studies", {"Recent": 140, "In": 0}, lambda p: (p.name, p.parent))
        self.recent.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.recent.entered.connect(self._open_recent)
        self.reopen = Button("Open", self._open_recent, "primary")
        browse = partial(ask_path, self, "Open a study's folder", "folder", self.open_wanted.emit)
        self.other = Button("Open another folder…", browse)
        self.folder = PathField(
            "New study's folder", "folder", str(Path.home() / f"palm-study-{date.today()}")
        )
        self.folder.entry.returnPressed.connect(self._create)
        self.rig, self.create_button = RigChoice(optional=True), Button("Create", self._create, "primary")
        self.tried = ""  # The study that was last to be opened.
        mend = row(
            Button("Rebuild…", lambda: ask_rebuild(self, self.tried, self.mending_wanted.emit)),
            Button("Restore…", lambda: ask_restore(self, self.mending_wanted.emit)),
        )
        existing = Card(
            Text("Open a study", "heading"), (self.recent, 1), row((self.other, 1), mend), self.reopen
        )
        self._monitor, self._progress = Monitor(), Progress()
        self._stage, self._bar, self._timer = Text("", "muted", wrap=False), Bar(), QTimer(self, interval=100)
        self._working = panel(row(self._stage, (self._bar, 1), Button("Cancel", self.cancel)))
        self._working.hide()
        self._timer.timeout.connect(self._show_progress)
        new = Card(
            Text("New study", "heading"),
            Text("A study is one folder, private to you, that holds every capture and record.", "muted"),
            form([("Folder", self.folder), ("Rig", self.rig)]),
            None,
            self.create_button,
        )
        existing.setMaximumHeight(320)
        self.cards = panel(row((existing, 1), (new, 1), spacing=14))
        title = column(
            Text("palmlab", "title"), Text(f"Hyperspectral palm imaging, {__version__}", "muted"), spacing=0
        )
        middle = panel(column(None, title, self.cards, self.notice, self._working, None, spacing=18))
        middle.setMaximumWidth(960)
        self.setLayout(row(None, (middle, 20), None, margin=10))

    def offer(self, recent: list[Path]) -> None:
        self.cards.setEnabled(True)
        self._timer.stop()
        self._working.hide()
        self.recent.fill(recent)
        self.reopen.setEnabled(self.recent.choose(lambda _: True))
        (self.recent if recent else self.create_button).setFocus()

    def wait(self, message: str) -> None:
        self.cards.setEnabled(False)
        self.notice.tell("info", message)

    def follow(self) -> Monitor:
        """Return a monitor whose progress is shown, with a way to cancel, until `offer` is called."""
        self._monitor, self._progress = Monitor(on_event=partial(setattr, self, "_progress")), Progress()
        self._timer.start()
        self._working.show()
        return self._monitor

    def cancel(self) -> None:
        self._monitor.cancel.set()

    def _show_progress(self) -> None:
        self._stage.setText(self._progress.stage)
        self._bar.fill(self._progress.done, self._progress.total)

    def _open_recent(self) -> None:
        if self.recent.chosen:
            self.open_wanted.emit(self.recent.chosen)

    def _create(self) -> None:
        with self.notice.refusing():
            self.new_wanted.emit(self.folder.path(), self.rig.rig())
