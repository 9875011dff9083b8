"""An open study: its pages, the keys that work on all of them, and the status line."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QStackedWidget, QWidget

from palmlab.gui.app.session import Session
from palmlab.gui.live.feed import Feed
from palmlab.gui.live.lamp_banner import LampBanner
from palmlab.gui.live.live_panel import LivePanel
from palmlab.gui.pages.bands import BandsPage
from palmlab.gui.pages.bench import BenchPage
from palmlab.gui.pages.capture import CapturePage
from palmlab.gui.pages.check_in import CheckInPage
from palmlab.gui.pages.edit_rig import RigEditor
from palmlab.gui.pages.identify import IdentifyPage
from palmlab.gui.pages.live_page import LivePage
from palmlab.gui.pages.page import Page
from palmlab.gui.pages.review import ReviewPage
from palmlab.gui.pages.setup import SetupPage
from palmlab.gui.pages.study import StudyPage
from palmlab.gui.volunteer.screen import VolunteerScreen
from palmlab.gui.widgets.basic import Bar, Button, Card, Menu, Text, column, panel, row
from palmlab.gui.widgets.pedal import Pedal

_REFRESH_MS = 100
_READINESS_MS = 60_000


class Workspace(QWidget):
    def __init__(
        self,
        parent: QWidget,
        session: Session,
        close_study: Callable[[], None],
        toggle_theme: Callable[[], None],
    ) -> None:
        super().__init__(parent)
        self.session, self.feed = session, Feed(session)
        self.live = live = LivePanel(session, self.feed)
        self.volunteer = VolunteerScreen(self, session, self.feed)
        self.setup = SetupPage(session, live)
        self.check_in = CheckInPage(session)
        self.capture = CapturePage(session, live)
        self.review = ReviewPage(session, self.feed)
        self.identify = IdentifyPage(session, live)
        self.bands = BandsPage(session)
        self.study = StudyPage(session)
        pages = (self.setup, self.check_in, self.capture, self.review, self.identify, self.bands, self.study)
        self.pages: dict[str, Page] = {page.title: page for page in pages}
        self.page: Page = self.setup
        self._stack, self.links = QStackedWidget(), {}
        for number, page in enumerate(pages, 1):
            self._stack.addWidget(page)
            self.links[page.title] = Button(f"{number}   {page.title}", partial(self.go, page.title), "page")
            self.links[page.title].setCheckable(True)
            self.links[page.title].setToolTip(f"Ctrl+{number}")
            self._key(f"Ctrl+{number}", partial(self.go, page.title))
        self.editor, self.bench = RigEditor(session), BenchPage(session, self.feed)
        for page in (self.editor, self.bench):
            self.pages[page.title] = page
            self._stack.addWidget(page)
        self._pedal = Pedal(self, lambda: self.page.press(), lambda: self.page.insist())
        self._key("Esc", lambda: self.page.escape())
        self.options = Menu(
            "Options",
            {
                "Volunteer's screen…": partial(self.volunteer.ask, self),
                "Light or dark": toggle_theme,
                "Close study": close_study,
            },
        )
        sidebar = Card(column(*self.links.values(), spacing=2), None, self.options, role="sidebar", margin=8)
        sidebar.setFixedWidth(130)
        content = column((self._stack, 1), margin=10)
        self.lamps, middle = LampBanner(session), row(sidebar, (content, 1), spacing=0)
        self.setLayout(column(self.lamps, (middle, 1), self._status_line(), spacing=0))
        session.sounded.connect(self.volunteer.sound)
        session.page_wanted.connect(self.go)
        session.changed.connect(self.refresh)
        session.withdrawn.connect(lambda: session.notice.hide())  # It may name them.
        self._timers = [
            self._every(_REFRESH_MS, self.refresh),
            self._every(_READINESS_MS, session.read_readiness),
        ]

    def begin(self, edit_rig: bool = False) -> None:
        session = self.session
        analyses_only = session.readiness.config is None and not session.readiness.rig_problem
        self.go((self.editor if edit_rig else self.review if analyses_only else self.setup).title)
        self.volunteer.restore()
        session.start_analyst()

    def stop(self) -> None:
        for timer in (*self._timers, self.feed.timer):
            timer.stop()
        self.page.leave()
        self.volunteer.hide()
        self.session.stop()

    def go(self, title: str) -> None:
        if not self._held:
            self.page.leave()
            self.page = self.pages[title]
            self._stack.setCurrentWidget(self.page)
            self.feed.wanted = self.page.watches
            self._pedal.enable(self.page.pedal)
            if self.page.watches and self.page is not self.capture:  # The next hand may be anybody's.
                self.session.station.lamps.seat(None)
            self.page.enter()
        self.refresh()

    def refresh(self) -> None:
        session, job = self.session, self.session.job
        for title, link in self.links.items():
            link.setChecked(title in (self.page.title, self.page.under))
            link.setEnabled(not self._held or title == self.page.title)
        self.options.setEnabled(not session.rig_busy)
        self.job_line.setVisible(job is not None)
        if job:
            self.job_text.setText(job.title + (f": {job.progress.stage}" if job.progress.stage else "…"))
            self.job_bar.fill(job.progress.done, job.progress.total)
        self.saving.setVisible(self.capture.unsaved > 0)
        self.lamps.refresh(self.page if self.page.pedal else self)
        if not isinstance(self.page, LivePage):
            self.live.simulator.follow(None, None, None)
        self.page.refresh()
        self.volunteer.follow(self.page.cue())

    @property
    def _held(self) -> bool:
        """With a hand under the lamps, Abort stays in view. No other page can work while the rig is lent."""
        return self.session.rig_busy or self.session.station.rig_lent

    def _status_line(self) -> QWidget:
        session = self.session
        self.job_text, self.job_bar = Text(wrap=False), Bar()
        self.job_bar.setFixedWidth(160)
        self.job_line = panel(row(self.job_text, self.job_bar, Button("Cancel", session.cancel, "small")))
        self.saving = Text("Saving…", "muted", wrap=False)
        folder = Text(str(session.study.folder), "muted", wrap=False)
        folder.setMinimumWidth(100)
        line = Card(row((folder, 1), self.saving, self.job_line, self.lamps.switch), role="status")
        line.box.setContentsMargins(12, 0, 12, 0)
        line.setFixedHeight(28)
        return line

    def _key(self, keys: str, action: Callable[[], object]) -> None:
        shortcut = QShortcut(QKeySequence(keys), self)
        shortcut.setAutoRepeat(False)
        shortcut.activated.connect(action)

    def _every(self, interval_ms: int, action: Callable[[], object]) -> QTimer:
        timer = QTimer(self)
        timer.timeout.connect(action)
        timer.start(interval_ms)
        return timer
