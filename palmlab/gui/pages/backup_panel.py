"""Backing the study up, and checking it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from palmlab.analysis.check import CheckResult, check_study
from palmlab.core.errors import InputError
from palmlab.gui.app.session import Session
from palmlab.gui.app.threads import Failure, Latest
from palmlab.gui.widgets.basic import Button, Card, Entry, Notice, Text, Tick, column, form, row
from palmlab.gui.widgets.dialogs import ask_path, typed_path
from palmlab.study.backup import Backup, back_up


class BackupPanel(Card):
    """Its jobs belong to `page`, and their results go to `outcome`. `changed` is called after each."""

    def __init__(self, session: Session, page: QWidget, outcome: Notice, changed: Callable[[], None]) -> None:
        super().__init__()
        self._session, self._page, self._outcome, self._changed = session, page, outcome, changed
        self._loading = Latest(session.workers)
        self.last_backup = Text("", "muted")
        self.destination = Entry("Backup folder", session.remembered("backup"), "On another disk")
        self.destination.returnPressed.connect(self._back_up)
        self.quick = Tick("Quick: do not read earlier copies again")
        self.backup = Button("Back up", self._back_up, "primary")
        self.check = Button("Check every cube", self._check)
        choose = Button("Choose…", partial(ask_path, self, "Backup folder", "folder", self._name_destination))
        self.box.addLayout(
            column(
                row(Text("Backup", "heading", wrap=False), (self.last_backup, 1)),
                form([("To", row((self.destination, 1), choose))]),
                self.quick,
                row(self.backup, None, self.check),
            )
        )

    def enter(self) -> None:
        (self.backup if self.destination.text() else self.destination).setFocus()
        self._load()

    def refresh(self) -> None:
        for button in (self.backup, self.check):
            button.setEnabled(self._session.job is None)

    def _load(self) -> None:
        self._loading.run(
            partial(self._session.study.registry.audit, "backup"),
            lambda made: self.last_backup.setText(
                f"Last made {made[-1].time_utc[:16].replace('T', ' ')} UTC" if made else "Never made"
            ),
        )

    def _name_destination(self, folder: Path) -> None:
        self.destination.setText(str(folder))

    def _failed(self, failure: Failure) -> None:
        self._outcome.tell(failure.tone, failure.message)

    def _tell(self, headline: str, detail: str, problems: tuple[str, ...]) -> None:
        if problems:
            self._outcome.tell("bad", "\n".join([*problems, detail]), f"Problems: {len(problems):,}")
        else:
            self._outcome.tell("good", detail, headline)
        self._load()
        self._changed()

    def _back_up(self) -> None:
        try:
            folder = typed_path(self.destination, "Choose a folder for the backup, on another disk.")
        except InputError as error:
            self._outcome.tell("warn", str(error))
            return

        def done(backup: Backup) -> None:
            self._session.remember("backup", str(backup.folder))
            counts = f"{backup.cubes:,} cubes: {backup.copied:,} copied now, {backup.erased:,} erased"
            self._tell("Backed up and verified", f"{backup.folder} holds {counts}.", backup.problems)

        self._outcome.hide()
        work = partial(back_up, self._session.study, folder, reread=not self.quick.isChecked())
        self._session.start(self._page, "The backup", work, done, self._failed)

    def _check(self) -> None:
        def done(result: CheckResult) -> None:
            self._tell("Every cube is intact", f"{result.cubes:,} cubes were checked.", result.problems)

        self._outcome.hide()
        work = partial(check_study, self._session.study)
        self._session.start(self._page, "The check", work, done, self._failed)
