"""Every cube of the study, and any other file, in the browser."""

import re
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QStackedWidget

from palmlab.analysis.browsing import Pixel, placement_between, region, stretched
from palmlab.core.labels import subject_key
from palmlab.core.plan import Frame
from palmlab.core.records import CubeRecord
from palmlab.core.words import counted
from palmlab.gui.app.session import Session
from palmlab.gui.app.threads import Latest
from palmlab.gui.app.wording import name_of
from palmlab.gui.live.feed import Feed
from palmlab.gui.pages.browser_panel import BrowserPanel
from palmlab.gui.pages.cube_actions import CubeActions
from palmlab.gui.pages.cube_view import BAND
from palmlab.gui.pages.exchange_actions import ask_export, ask_import, ask_study_export
from palmlab.gui.pages.page import Page
from palmlab.gui.pages.suspects_panel import SuspectsPanel
from palmlab.gui.widgets.basic import Button, Menu, Text, Tone, column, panel, row
from palmlab.gui.widgets.dialogs import CUBE_FILES, ask_path
from palmlab.gui.widgets.table import Table
from palmlab.recognition.roi.placement import Placement
from palmlab.station.preview import DEFAULT_BAND_NM
from palmlab.study.folder import StudyFolder
from palmlab.study.visits import local_time

_COLUMNS = {"Volunteer": 76, "Hand": 50, "Visit": 40, "No.": 36, "Status": 96, "Date": 90}
_NOTHING_OPEN = "This study's cubes are listed on the left. Any other cube or image opens too."
_MARKS = {"pass": "✓ ", "retake": "✕ ", "incomplete": "✕ "}


class ReviewPage(Page):
    title = "Review"

    def __init__(self, session: Session, feed: Feed) -> None:
        super().__init__(session)
        self.records: list[CubeRecord] = []  # Those selected. The first is shown, and of two, both.
        self.path: Path | None = None
        self._loading = Latest(session.workers)
        self._revision, self._newest_slot = -1, -1
        self._just_entered = False  # Only then may a new cube take the selection.
        self.table = Table[CubeRecord]("cubes", _COLUMNS, _cells)
        self.table.setSelectionMode(Table.SelectionMode.ExtendedSelection)
        self.table.normalised = lambda typed: re.sub(r"\bvisit\s+", "visit", typed)
        self.table.setToolTip("Shift or Ctrl selects several. Two are shown side by side.")
        self.browser = BrowserPanel(session.workers)
        self.heading, self.verdict = Text(role="heading"), Text()
        self.act = act = CubeActions(session, self, self.browser.release, self.enter)
        self.files = Menu(
            "Study",
            {
                "Find wrong labels": self._find_suspects,
                "Open another file…": partial(ask_path, self, "Open", "file", self.open_file, CUBE_FILES),
                "Import…": partial(ask_import, act),
                "Export all ROIs…": partial(ask_study_export, act),
            },
        )
        self.relabel = Button("Correct label…", lambda: act.relabel(self.records))
        self.more = Menu(
            "More",
            {
                "Overrule…": lambda: act.overrule(self.records),
                "Export…": lambda: ask_export(act, self._paths),
                "Replay…": lambda: act.replay(self._paths[0], self.records),
                "Place the gaps…": self._pick_gaps,
                "Find the gaps again…": lambda: act.place_gaps(self.records[0], None),
                "Discard…": lambda: act.discard(self.records),
            },
        )
        self._list = panel(
            column(row((self.table.search, 1), self.files, spacing=6), (self.table, 1), spacing=6)
        )
        self._list.setMinimumWidth(240)
        self._list.setMaximumWidth(410)
        top = row((self.heading, 1), self.relabel, self.more, spacing=6)
        shown = column(column(top, self.verdict, spacing=0), self.outcome, (self.browser, 1), spacing=6)
        self.suspects, self._views = SuspectsPanel(session), QStackedWidget()
        back = Button("Back to the cubes", partial(self._views.setCurrentIndex, 0), "small")
        self._views.addWidget(panel(row((self._list, 3), (shown, 5))))
        self._views.addWidget(panel(column(row(back, None), (self.suspects, 1))))
        self.setLayout(column(self._views))
        self.suspects.chosen.connect(self._select)
        self.table.picked.connect(self._open_chosen)
        session.cubes_changed.connect(self._load)
        session.withdrawn.connect(self._forget)
        feed.frame_came.connect(self._show_replayed)

    @property
    def _paths(self) -> list[Path]:
        other = [self.path] if self.path else []
        return [self.session.study.cube_path(record.cube_id) for record in self.records] or other

    def enter(self) -> None:
        self.table.setFocus()
        self._just_entered = True
        if self.path and self.path.exists():
            self._open()
        else:
            self.browser.release(_NOTHING_OPEN)
        self._load()

    def leave(self) -> None:
        self.outcome.hide()
        self.browser.release()

    def refresh(self) -> None:
        idle = self.session.job is None and not self._loading.busy  # Else the record may be out of date.
        idle &= not self.records or self.table.selectionModel().hasSelection()  # A search may hide it.
        self.relabel.setEnabled(idle and bool(self.records))
        self.more.setEnabled(idle and self.path is not None)
        self.files.setEnabled(self.session.job is None)
        one, cube = len(self.records) == 1, self.browser.picture.cube
        for name, enabled in {
            "Overrule…": bool(self.records),
            "Discard…": bool(self.records),
            "Replay…": len(self.records) < 2,
            "Place the gaps…": bool(one and cube and not cube.info.cropped),
        }.items():
            self.more.entries[name].setEnabled(enabled)
        self.more.entries["Find the gaps again…"].setVisible(bool(one and self.records[0].gaps_px))
        for part in (self._list, self.browser):
            part.setEnabled(not (self.working and self.session.rig_busy))

    def escape(self) -> None:
        self.browser.on_click = None
        self.outcome.hide()
        super().escape()

    def _find_suspects(self) -> None:
        self._views.setCurrentIndex(1)
        self.suspects.search()

    def _select(self, records: list[CubeRecord]) -> None:
        slots = {record.slot for record in records}
        self._views.setCurrentIndex(0)
        self.table.search.clear()
        self.table.choose(lambda record: record.slot in slots)

    def _pick_gaps(self) -> None:
        browser, record, points = self.browser, self.records[0], []
        if not (cube := browser.picture.cube):
            return
        band = cube.nearest_band(DEFAULT_BAND_NM) if cube.has_wavelengths else cube.shape[0] // 2

        def picked(point: Pixel) -> None:
            points.append(point)
            browser.picture.show_marks([region(one, one) for one in points])
            if len(points) == 2:
                self.escape()
                self.session.workers.run(partial(placement_between, cube, band, *points), ask)

        def ask(placement: Placement) -> None:
            if browser.picture.cube is cube:
                browser.picture.show_outline(placement.corners)
                self.act.place_gaps(record, placement)

        browser.slider.setValue(band)
        browser.mode.choose(BAND)
        browser.on_click = picked
        self.outcome.tell(
            "info", "Click the bottom of the index-middle gap, and of the ring-little gap. Esc cancels."
        )

    def open_file(self, path: Path) -> None:
        self.table.clearSelection()
        self.path, self.records = path, []
        self.heading.setText(path.name)
        self.verdict.tell("info", f"Opened from {path.parent}")
        self._open()

    def _open_chosen(self) -> None:
        if not (records := self.table.selection):
            self.records = self.records[:1]  # What is shown stays.
            records = self.records
            if not records:
                return
        shown = [(record.cube_id, record.gaps_px) for record in self.records[:3]]
        self.records, first = records, records[0]
        self.path = self.session.study.cube_path(first.cube_id)
        if len(records) == 1:
            self.heading.setText(name_of(first.label))
            tone: Tone = "good" if first.usable else "bad" if first.verdict == "retake" else "info"
            used = "used in analysis" if first.usable else "left out of analysis"
            used += ", with gaps placed by hand" * bool(first.gaps_px)
            self.verdict.tell(tone, f"{first.status.capitalize()}, {used}. {first.reason}")
        else:
            people = len({record.subject for record in records})
            self.heading.setText(f"{counted(len(records), 'cube')} of {counted(people, 'volunteer')}")
            self.verdict.tell("info", f"Used in analysis: {sum(record.usable for record in records):,}.")
        if shown != [(record.cube_id, record.gaps_px) for record in records[:3]]:
            self._open()

    def _open(self) -> None:
        browser, paths = self.browser, self._paths if len(self.records) == 2 else [self.path or Path()]
        browser.release()
        for view, path, record in zip(
            (browser.picture, browser.beside), paths, [*self.records, None], strict=False
        ):
            view.name = name_of(record.label, "\n") if record and len(self.records) > 1 else ""
            view.open(path, Placement(*record.gaps_px) if record and record.gaps_px else None)
            view.show()

    def _forget(self) -> None:
        self.path, self.records = None, []
        self.table.fill([])
        self.outcome.hide()
        self.heading.clear()
        self.verdict.clear()

    def _load(self) -> None:
        if self.isVisible():
            self._loading.run(partial(_read, self.session.study, self._revision), self._loaded)

    def _loaded(self, found: tuple[int, list[CubeRecord], list[str]] | None) -> None:
        entered, self._just_entered = self._just_entered, False
        if found is None or not self.isVisible():
            return
        self._revision, records, keys = found
        newest_slot = records[0].slot if records else -1
        kept = {record.slot for record in self.records} & {record.slot for record in records}
        fresh = entered and newest_slot > self._newest_slot
        wanted = kept if kept and not fresh else {newest_slot}
        outside = self.path and not self.records and not fresh
        self._newest_slot = newest_slot
        self.table.fill(records, keys)
        if not outside and not self.table.choose(lambda r: r.slot in wanted) and (entered or not kept):
            self.table.search.clear()
            if not self.table.choose(lambda record: record.slot in wanted):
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
    return (
        revision,
        records,
        [f"{keys[r.subject]} {r.hand or ''} {r.status} visit{r.session}" for r in records],
    )


def _cells(record: CubeRecord) -> tuple[object, ...]:
    status = _MARKS.get(record.status, "") + record.status
    return (
        record.subject,
        record.hand or "–",
        record.session,
        record.sample,
        status,
        local_time(record.created_utc).date(),
    )
