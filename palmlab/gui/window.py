"""The window: it holds one study at a time, and closes only when the lamps are off and all is stored."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar, cast

from PySide6.QtCore import QSettings, QSize, Qt
from PySide6.QtGui import QCloseEvent, QGuiApplication, QKeySequence, QShortcut
from PySide6.QtWidgets import QDialog, QStackedWidget, QWidget

from palmlab.analysis.check import Mended
from palmlab.core.words import counted
from palmlab.gui.app.session import Opened, Session, open_station
from palmlab.gui.app.threads import Failure, Workers
from palmlab.gui.app.wording import with_visits
from palmlab.gui.pages.backup_questions import Mending
from palmlab.gui.pages.start import StartPage
from palmlab.gui.widgets.basic import Notice, Text, column
from palmlab.gui.widgets.theme import apply_theme
from palmlab.gui.workspace import Workspace
from palmlab.jobs.pools import run_in_process
from palmlab.study.rig_file import create_study

Result = TypeVar("Result")
_RECENT_STUDIES = 6
_LAPTOP_PX = (1366, 768)


class Window(QWidget):
    def __init__(self, preferences: QSettings) -> None:
        super().__init__()
        self.preferences = preferences
        self._follow_theme()
        self.workspace: Workspace | None = None
        self._changing = False  # A study is opening or closing.
        self._quitting = False
        self._workers = Workers(self._failed)
        self.mark = Text("SIMULATED RIG: what it captures is not real data", "simulated")
        self.mark.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.notice, self.start, self._stack = Notice(dismissable=True), StartPage(), QStackedWidget()
        self._stack.addWidget(self.start)
        self.setLayout(column(self.mark, self.notice, (self._stack, 1), spacing=0))
        self.start.open_wanted.connect(self.open_study)
        self.start.new_wanted.connect(self._create_study)
        self.start.mending_wanted.connect(self._mend)
        QShortcut(QKeySequence("Ctrl+Q"), self).activated.connect(self.close)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._follow_theme)
        room = self.screen().availableSize()
        self.resize(room.boundedTo(QSize(*_LAPTOP_PX)))
        if room.height() <= _LAPTOP_PX[1] + 100:  # The title bar needs room too.
            self.setWindowState(Qt.WindowState.WindowMaximized)
        self._offer_studies()

    def open_study(self, folder: Path) -> None:
        self.start.tried = str(folder)
        self._change(f"Opening {folder}…", partial(open_station, folder), self._opened)

    def close_study(self) -> None:
        if workspace := self.workspace:
            workspace.stop()
            self.workspace = None
            self._stack.setCurrentWidget(self.start)
            self._stack.removeWidget(workspace)
            for dialog in workspace.findChildren(QDialog):
                dialog.reject()

            def closed(_: None) -> None:
                self.start.notice.hide()
                self._offer_studies()

            self.notice.hide()
            self._change("Putting the lamps out, and storing every capture…", workspace.session.close, closed)
            workspace.deleteLater()

    def release(self) -> None:
        """Block until no study is held."""
        self._workers.wait()
        self._quitting = False
        QGuiApplication.processEvents()  # A study that has just been opened arrives.
        if workspace := self.workspace:
            self.workspace = None
            workspace.stop()
            workspace.session.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        self._quitting = True
        self.start.cancel()
        self.close_study()
        event.setAccepted(not self._changing)

    def _create_study(self, folder: Path, rig: str | Path | None) -> None:
        opened = partial(self._opened, edit_rig=self.start.rig.needs_editor)
        self._change(f"Making {folder}…", lambda: open_station(create_study(folder, rig).folder), opened)

    def _mend(self, work: Mending) -> None:
        def done(mended: Mended) -> None:
            self._remember(mended.folder)
            self._offer_studies()
            headline = f"{mended.folder} holds {counted(mended.cubes, 'cube')}"
            verdict = f"Problems: {len(mended.problems):,}" if mended.problems else "Every file is intact."
            lines = [verdict, *mended.problems, *mended.warnings, *mended.repairs]
            self.start.notice.tell("bad" if mended.problems else "good", "\n".join(lines), headline)

        self._change("Mending the study…", partial(run_in_process, work, self.start.follow()), done)

    def _change(self, message: str, work: Callable[[], Result], done: Callable[[Result], None]) -> None:
        def finish(outcome: Result) -> None:
            self._changing = False
            done(outcome)
            if self._quitting:
                self.close()

        self._changing = True
        self.start.wait(message)
        self._workers.run(work, finish)

    def _failed(self, failure: Failure) -> None:
        self._changing = self._quitting = False  # The window stays, so that this is read.
        self._offer_studies()
        self.start.notice.tell("bad", failure.message)

    def _opened(self, opened: Opened, edit_rig: bool = False) -> None:
        session = Session(opened, self.notice, self.preferences)
        self.workspace = Workspace(self._stack, session, self.close_study, self._toggle_theme)
        self._stack.addWidget(self.workspace)
        self._stack.setCurrentWidget(self.workspace)
        session.changed.connect(self._show_mark)
        self._show_mark()
        self.notice.tell("warn", with_visits("\n".join(opened.announcements)))
        self._remember(session.study.folder)
        self.workspace.begin(edit_rig)

    def _remember(self, study: Path) -> None:
        recent = dict.fromkeys([study, *self._recent()])
        self.preferences.setValue("recent", [str(folder) for folder in recent][:_RECENT_STUDIES])
        self.preferences.sync()

    def _recent(self) -> list[Path]:
        return [Path(folder) for folder in cast(list[str], self.preferences.value("recent", [], list))]

    def _offer_studies(self) -> None:
        self._show_mark()
        self.start.offer(self._recent())

    def _show_mark(self) -> None:
        session = self.workspace and self.workspace.session
        simulated = bool(session and session.readiness.config and session.readiness.config.simulated)
        self.mark.setVisible(simulated)
        name = f"{session.study.folder.name} – " if session else ""
        self.setWindowTitle(f"{name}palmlab" + " (SIMULATED)" * simulated)

    @property
    def _dark(self) -> bool:
        """As the desktop is, until the operator chooses."""
        desktop = "dark" if QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark else "light"
        return bool(self.preferences.value("theme", desktop) == "dark")

    def _toggle_theme(self) -> None:
        self.preferences.setValue("theme", "light" if self._dark else "dark")
        self._follow_theme()

    def _follow_theme(self) -> None:
        apply_theme(self._dark)
