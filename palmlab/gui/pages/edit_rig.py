"""The rig editor. While it is open the study's station leaves the devices alone."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QPlainTextEdit, QSizePolicy, QStackedWidget, QWidget

from palmlab.core.arrays import Array
from palmlab.core.errors import InputError, PalmlabError
from palmlab.core.monitor import Monitor
from palmlab.gui.app.session import Session
from palmlab.gui.app.threads import Failure
from palmlab.gui.live.live_panel import GREYS_AND_SATURATION, preview_pixels
from palmlab.gui.pages.page import Page
from palmlab.gui.rig_editor.console import ConsolePanel
from palmlab.gui.rig_editor.form import TableForm
from palmlab.gui.widgets.basic import Button, Menu, Text, column, row, scrolling
from palmlab.gui.widgets.dialogs import ask_bundle
from palmlab.gui.widgets.picture import Picture
from palmlab.gui.widgets.tabs import Switch
from palmlab.rig.config import parse_rig
from palmlab.rig.console import has_console
from palmlab.rig.doctor import Check, DeviceName, check_device, table_alone
from palmlab.rig.draft import NEW_RIG, RigDraft
from palmlab.rig.typed_toml import rig_text
from palmlab.station.support import save_support_bundle
from palmlab.study.rig_file import save_rig

_FILE = "File"
_TABS = {"Filter": ("filter",), "Camera": ("camera",), "Lamps": ("lamp",), "Sweep": ("sweep", "calibration")}
_DEVICES: dict[str, DeviceName] = {"Filter": "filter", "Camera": "camera", "Lamps": "lamp"}


class RigEditor(Page):
    """Changes that are not saved are kept on this computer, until the study's rig file changes."""

    title, under = "Rig editor", "Set up"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.draft = RigDraft(NEW_RIG, session.study.rig_file)
        self.forms: dict[str, TableForm] = {}
        self._built: dict[str, QWidget] = {}  # By tab.
        self._saved, self._unreadable = "", ""
        self._transcript: list[str] = []
        self._tested: dict[str, tuple[object, Check]] = {}  # With the settings that each was tested with.
        self.tabs, self._views = Switch([*_TABS, _FILE]), QStackedWidget()
        self.file = QPlainTextEdit(tabChangesFocus=True, lineWrapMode=QPlainTextEdit.LineWrapMode.NoWrap)
        self.file.setAccessibleName("Rig file")
        self.file.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self._views.addWidget(self.file)
        self.save, self.close_button = Button("Save", self._save, "primary"), Button("Close", self._close)
        self.more = Menu(
            "More", {"Undo all changes": self._revert, "Save a support bundle…": self._ask_bundle}
        )
        self.test, self.state = Button("", self._test), Text()
        self.console = ConsolePanel(session, lambda: self.draft, self._transcript.append)
        self.picture = Picture("Camera's picture")
        self.picture.setMinimumSize(120, 120)
        self.picture.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._spring = QWidget()
        trying = column(
            self.test, self.state, (self.console, 1), (self.picture, 1), (self._spring, 1), spacing=8
        )
        top = row((self.tabs, 1), self.more, self.close_button, self.save, spacing=6)
        self.setLayout(
            column(top, self.outcome, (row((self._views, 6), (scrolling(trying), 5), spacing=12), 1))
        )
        self.tabs.changed.connect(self._show_tab)
        self.file.textChanged.connect(self._read_file_tab)

    def enter(self) -> None:
        session = self.session
        self.outcome.hide()
        try:
            self._saved = rig_text(session.study.rig_file) if session.study.rig_file.exists() else NEW_RIG
        except PalmlabError as error:
            self._saved = NEW_RIG
            self.outcome.tell("warn", f"{error} This is a new rig.")
        kept = session.remembered("rig draft") if session.remembered("rig draft of") == self._saved else ""
        if kept and kept != self._saved:
            self.outcome.tell("info", "These are the changes that you did not save last time.")
        self._load(kept or self._saved)
        session.start_without_rig(self, "Closing the devices", lambda: None, lambda _: None, lend=True)

    def leave(self) -> None:
        self.session.workers.run(self.console.console.close, lambda _: None)

    def refresh(self) -> None:
        for button in (self.save, self.close_button, self.more, self.console.button):
            button.setEnabled(not self.session.job)
        self.test.setEnabled(not self.session.job and not self._problem(self.tabs.chosen))

    def _load(self, text: str) -> None:
        self._show_file(text)
        self._read_file_tab()
        self.tabs.choose(_FILE if self._unreadable else next(iter(_TABS)))

    def _show_file(self, text: str) -> None:
        with QSignalBlocker(self.file):
            self.file.setPlainText(text)

    def _read_file_tab(self) -> None:
        for old in self._built.values():  # Each is built again when it is next shown.
            self._views.removeWidget(old)
            old.deleteLater()
        self.forms, self._built, self._unreadable = {}, {}, ""
        try:
            self.draft = RigDraft(self.file.toPlainText(), self.session.study.rig_file)
        except InputError as error:
            self._unreadable = str(error)
        self._changed()

    def _form_changed(self) -> None:
        self._show_file(self.draft.toml.text)
        self._changed()

    def _changed(self) -> None:
        self.session.remember("rig draft of", self._saved)
        self.session.remember("rig draft", self.file.toPlainText())
        self._problems: dict[str, str] = {}
        self._show_state()

    def _build_forms(self, tab: str) -> None:
        """One tab at a time, since a form loads every driver that it offers."""
        forms = {table: TableForm(self.draft, table) for table in _TABS[tab]}
        self.forms |= forms
        inside = column(*forms.values(), None)
        inside.setContentsMargins(0, 0, 6, 0)
        self._built[tab] = scrolling(inside)
        self._views.addWidget(self._built[tab])
        for form in forms.values():
            form.changed.connect(self._form_changed)
        self._problems = {}

    def _show_tab(self) -> None:
        if (tab := self.tabs.chosen) != _FILE and self._unreadable:
            self.tabs.choose(_FILE)
            return
        if tab != _FILE and tab not in self._built:
            self._build_forms(tab)
        self._views.setCurrentWidget(self._built.get(tab, self.file))
        self._show_state()

    def _problem(self, tab: str) -> str:
        """What keeps a tab's settings from being used."""
        if tab not in self._problems:
            self._problems[tab] = self._file_problem() if tab == _FILE else self._tables_problem(_TABS[tab])
        return self._problems[tab]

    def _file_problem(self) -> str:
        try:
            parse_rig(self.draft.toml, self.draft.rig_file)
        except InputError as error:
            return (self._unreadable or str(error)).replace(str(self.draft.rig_file), "The file")
        return self._unreadable.replace(str(self.draft.rig_file), "The file")

    def _tables_problem(self, tables: tuple[str, ...]) -> str:
        problems = []
        for table in tables:
            mistakes, blanks = self.draft.mistakes(table), []
            if form := self.forms.get(table):
                form.mark(mistakes)
                blanks = form.blanks() if mistakes else []
            problems += [f"Still to fill in: {', '.join(blanks)}."] if blanks else [m.plain for m in mistakes]
        return "\n".join(problems)

    def _show_state(self) -> None:
        tab, device = self.tabs.chosen, _DEVICES.get(self.tabs.chosen)
        settings, check = self._tested.get(tab, (None, None))
        if problem := self._problem(tab):
            self.state.tell("warn", problem)
        elif check and settings == self._settings(tab):
            self.state.tell("good" if check.ok else "bad", f"{check.detail} {check.remedy}".strip())
        else:
            self.state.tell(
                "info", "Not tested with these settings." if device else "There is no mistake here."
            )
        self.test.setText(f"Test the {tab.lower()}")
        self.test.setVisible(device is not None)
        self.console.setVisible(console := device == "filter" and has_console(self.draft))
        self.picture.setVisible(device == "camera")
        self._spring.setVisible(not console and device != "camera")
        if console:
            self.console.reread()
        self.refresh()

    def _settings(self, tab: str) -> object:
        return [
            self.draft.value((table,)) for table in (*_TABS[tab], *(["sweep"] if tab == "Filter" else []))
        ]

    def _test(self) -> None:
        tab, pictures = self.tabs.chosen, list[Array]()
        device, settings = _DEVICES[tab], self._settings(tab)
        try:
            config = table_alone(device, self.draft.toml, self.draft.rig_file)
        except InputError:
            self._show_first_problem()
            return

        def test(_: Monitor) -> Check:
            self.console.console.close()
            check = check_device(
                device,
                config,
                self._transcript.append,
                lambda *frame: pictures.append(preview_pixels(*frame)),
            )
            self._transcript.append(str(check))
            return check

        def tested(check: Check) -> None:
            self._tested[tab] = settings, check
            if pictures:
                self.picture.display(pictures[0], "", not config.camera.is_real, colours=GREYS_AND_SATURATION)
            elif device == "camera":
                self.picture.clear()
            self._show_state()

        self.state.tell("info", "Testing…")
        self.start(f"Testing the {tab.lower()}", test, tested)

    def _show_first_problem(self) -> bool:
        if tab := next((tab for tab in (*_TABS, _FILE) if self._problem(tab) and not self._unreadable), ""):
            self.tabs.choose(tab)
        return bool(tab or self._unreadable)

    def _save(self) -> None:
        if self._show_first_problem():
            self.outcome.tell("bad", "It cannot be saved yet. Close keeps what you have typed for next time.")
            return
        work = partial(save_rig, self.session.study, self.draft.toml.text)
        self.start("Saving the rig", lambda _: work(), self._was_saved)

    def _was_saved(self, _: object) -> None:
        self.session.remember("rig draft", "")
        self._close()

    def _close(self) -> None:
        back = partial(self.session.page_wanted.emit, self.under)
        self.session.start_without_rig(
            self, "Opening the devices", self.console.console.close, lambda _: back()
        )

    def _revert(self) -> None:
        self.outcome.hide()
        self._load(self._saved)

    def _ask_bundle(self) -> None:
        def save(path: Path) -> None:
            text, earlier = self.file.toPlainText(), list(self._transcript)

            def work(_: Monitor) -> None:
                self.console.console.close()
                save_support_bundle(self.session.study, path, text, earlier, overwrite=True)

            saved = partial(self.outcome.tell, "good", f"Saved {path}. It holds no palm and no ID.")
            self.start("Testing the rig", work, lambda _: saved())

        ask_bundle(self, save)

    def failed(self, failure: Failure) -> None:
        super().failed(failure)
        self._show_state()
