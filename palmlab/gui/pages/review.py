"""Every cube of the study, and any other file, in the browser."""

from functools import partial
from pathlib import Path

from palmlab.analysis.browsing import stretched
from palmlab.core.labels import subject_key
from palmlab.core.plan import Frame
from palmlab.core.records import CubeRecord
from palmlab.gui.app.session import Session
from palmlab.gui.app.threads import Latest
from palmlab.gui.app.wording import name_of
from palmlab.gui.live.feed import Feed
from palmlab.gui.pages.browser_panel import BrowserPanel
from palmlab.gui.pages.cube_actions import CubeActions
from palmlab.gui.pages.page import Page
from palmlab.gui.widgets.basic import Button, Notice, Text, Tone, column, panel, row
from palmlab.gui.widgets.dialogs import CUBE_FILES, ask_path
from palmlab.gui.widgets.table import Table
from palmlab.study.folder import StudyFolder

_COLUMNS = {"Volunteer": 88, "Hand": 54, "Visit": 44, "No.": 40, "Status": 0}
_NOTHING_OPEN = "This study's cubes are listed on the left. Any other cube or image opens too."
_MARKS = {"pass": "✓ ", "retake": "✕ ", "incomplete": "✕ "}


class ReviewPage(Page):
    title = "Review"

    def __init__(self, session: Session, feed: Feed) -> None:
        super().__init__(session)
        self.record: CubeRecord | None = None
        self.path: Path | None = None
        self._loading = Latest(session.workers)
        self._revision, self._newest_slot = -1, -1
        self.table = Table[CubeRecord]("cubes", _COLUMNS, _cells)
        self.browser, self.outcome = BrowserPanel(session.workers), Notice(dismissable=True)
        self.heading, self.verdict = Text(role="heading"), Text()
        actions = CubeActions(session, self, self.outcome, self.browser.release, self.enter)
        self.other = Button(
            "Open another file…", partial(ask_path, self, "Open", "file", self.open, CUBE_FILES)
        )
        self.buttons = {
            "replay": Button(
                "Replay…", lambda: actions.replay(self.path, self.record) if self.path else None
            ),
            "export": Button("Export…", lambda: actions.export(self.path) if self.path else None),
            "relabel": Button(
                "Correct label…", lambda: actions.relabel(self.record) if self.record else None
            ),
            "overrule": Button("Overrule…", lambda: actions.overrule(self.record) if self.record else None),
        }
        self._list = panel(column(self.table.search, (self.table, 1), self.other), 350)
        top = row((self.heading, 1), *self.buttons.values(), spacing=6)
        shown = column(column(top, self.verdict, spacing=0), self.outcome, (self.browser, 1))
        self.setLayout(row(self._list, (shown, 1), spacing=14))
        self.table.picked.connect(self._open_chosen)
        session.cubes_changed.connect(self._load)
        session.withdrawn.connect(self._forget)
        feed.frame_came.connect(self._show_replayed)

    def enter(self) -> None:
        self.table.setFocus()
        if self.path and self.path.exists():
            self.browser.open(self.path)
        else:
            self.browser.release(_NOTHING_OPEN)
        self._load()

    def leave(self) -> None:
        self.outcome.hide()
        self.browser.release()

    def refresh(self) -> None:
        idle = self.session.job is None and not self._loading.busy  # Else the record may be out of date.
        for name, button in self.buttons.items():
            button.setEnabled(
                idle and (self.path if name in ("replay", "export") else self.record) is not None
            )
        for part in (self._list, self.browser):
            part.setEnabled(not (self.working and self.session.rig_busy))

    def open(self, path: Path, record: CubeRecord | None = None) -> None:
        if path != self.path:
            self.browser.open(path)
        self.path, self.record = path, record
        if record:
            self.heading.setText(name_of(record.label))
            tone: Tone = "good" if record.usable else "bad" if record.verdict == "retake" else "info"
            used = "used in analysis" if record.usable else "left out of analysis"
            self.verdict.tell(tone, f"{record.status.capitalize()}, {used}. {record.reason}")
        else:
            self.table.clearSelection()
            self.heading.setText(path.name)
            self.verdict.tell("info", f"Opened from {path.parent}")

    def _forget(self) -> None:
        self.path = self.record = None
        self.table.fill([])
        self.outcome.hide()
        self.heading.clear()
        self.verdict.clear()

    def _open_chosen(self) -> None:
        if record := self.table.chosen:
            self.open(self.session.study.cube_path(record.cube_id), record)

    def _load(self) -> None:
        if self.isVisible():
            self._loading.run(partial(_read, self.session.study, self._revision), self._loaded)

    def _loaded(self, found: tuple[int, list[CubeRecord], list[str]] | None) -> None:
        if found is None or not self.isVisible():
            return
        self._revision, records, keys = found
        newest_slot = records[0].slot if records else -1
        wanted_slot = self.record.slot if self.record and newest_slot == self._newest_slot else newest_slot
        outside = self.path and not self.record and newest_slot == self._newest_slot
        self._newest_slot = newest_slot
        self.table.fill(records, keys)
        if not outside and not self.table.choose(lambda record: record.slot == wanted_slot):
            self.table.search.clear()
            if not self.table.choose(lambda record: record.slot == wanted_slot):
                self._forget()
                self.browser.release(_NOTHING_OPEN)

    def _show_replayed(self, frame: Frame) -> None:
        if self.working and self.session.rig_busy:
            self.browser.picture.display(stretched(frame.counts), f"Replay, {frame.wavelength_nm:g} nm", True)


def _read(study: StudyFolder, known_revision: int) -> tuple[int, list[CubeRecord], list[str]] | None:
    """Newest first, or None if nothing has changed."""
    revision = study.registry.revision()
    if revision == known_revision:
        return None
    records = study.registry.cubes()[::-1]
    keys = {subject: subject_key(subject) for subject in {record.subject for record in records}}
    return revision, records, [f"{keys[r.subject]} {r.hand or ''} {r.status}" for r in records]


def _cells(record: CubeRecord) -> tuple[object, ...]:
    status = _MARKS.get(record.status, "") + record.status
    return record.subject, record.hand or "–", record.session, record.sample, status
