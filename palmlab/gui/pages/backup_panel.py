"""Backing the study up, and checking it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from palmlab.analysis.check import CheckResult, check_study
from palmlab.core.words import counted
from palmlab.gui.app.threads import Failure, Latest
from palmlab.gui.pages.backup_questions import ask_protection
from palmlab.gui.pages.page import Page
from palmlab.gui.widgets.basic import Button, Card, Text, Tick, column, form, row
from palmlab.gui.widgets.dialogs import PathField
from palmlab.storage.copies import KnownBackup
from palmlab.study.backup import Backup, back_up
from palmlab.study.backup_checks import is_begun
from palmlab.study.visits import local_time


class BackupPanel(Card):
    """Its jobs and their results belong to `page`. `changed` is called after each."""

    def __init__(self, page: Page, changed: Callable[[], None]) -> None:
        super().__init__()
        self._session, self._page, self._outcome, self._changed = page.session, page, page.outcome, changed
        self._loading = Latest(page.session.workers)
        self.known, self._earlier_key = Text("", "muted"), ""
        self.destination = PathField(
            "Backup folder", "folder", page.session.remembered("backup"), "On another disk"
        )
        self.destination.entry.returnPressed.connect(self._back_up)
        self.quick = Tick("Quick: do not read earlier copies again")
        self.backup = Button("Back up", self._back_up, "primary")
        self.check = Button("Check every cube", self._check)
        self.box.addLayout(
            column(
                Text("Backup", "heading"),
                form([("To", self.destination)]),
                self.quick,
                row(self.backup, None, self.check),
                self.known,
            )
        )

    def enter(self) -> None:
        (self.backup if self.destination.given else self.destination).setFocus()
        self._load()

    def refresh(self) -> None:
        for button in (self.backup, self.check):
            button.setEnabled(self._session.job is None)

    def _load(self) -> None:
        self._loading.run(self._session.study.registry.copies.backups, self._loaded)

    def _loaded(self, backups: list[KnownBackup]) -> None:
        self._earlier_key = next((backup.recipient for backup in reversed(backups) if backup.recipient), "")
        behind = any(backup.erasures_behind for backup in backups)
        self.known.tell("warn" if behind else "info", "\n".join(map(_describe, reversed(backups))))

    def _tell(self, headline: str, detail: str, problems: tuple[str, ...], *, warn: bool = False) -> None:
        if problems:
            self._outcome.tell("bad", "\n".join([*problems, detail]), f"Problems: {len(problems):,}")
        else:
            self._outcome.tell("warn" if warn else "good", detail, headline)
        self._load()
        self._changed()

    def _back_up(self) -> None:
        if not (folder := self.destination.given):
            self._outcome.tell("warn", "Choose a folder for the backup, on another disk.")
            return

        def looked(begun: bool) -> None:
            if begun:
                self._start(folder, None, "")
            else:
                ask_protection(
                    self, self._session.study, folder, self._earlier_key, partial(self._start, folder)
                )

        self._page.start("The backup", lambda _: is_begun(folder), looked)

    def _start(self, folder: Path, recipient: str | None, reminder: str) -> None:
        def done(backup: Backup) -> None:
            self._session.remember("backup", str(backup.folder))
            counts = (
                f"{counted(backup.cubes, 'cube')}: {backup.copied:,} copied now, {backup.erased:,} erased"
            )
            notes = [*filter(None, [reminder]), *backup.warnings]
            if backup.out_of_reach:
                notes += ["These exports hold somebody who withdrew. Delete them:", *backup.out_of_reach]
            headline = "Backed up, encrypted and verified" if backup.encrypted else "Backed up and verified"
            detail = "\n".join([f"{backup.folder} holds {counts}.", *notes])
            self._tell(headline, detail, backup.problems, warn=bool(notes))

        def failed(failure: Failure) -> None:
            self._outcome.tell(failure.tone, f"{failure.message} {reminder}".strip())

        reread = not self.quick.isChecked()
        work = partial(back_up, self._session.study, folder, reread=reread, recipient=recipient)
        self._session.start(self._page, "The backup", work, done, failed)

    def _check(self) -> None:
        def done(result: CheckResult) -> None:
            self._tell(
                "Every cube is intact",
                f"Checked {counted(result.cubes, 'cube')}, and every other file.",
                result.problems,
            )

        self._page.start("The check", partial(check_study, self._session.study), done)


def _describe(backup: KnownBackup) -> str:
    kind = "encrypted" if backup.recipient else "not encrypted"
    behind = f", yet to follow {counted(backup.erasures_behind, 'erasure')}" * bool(backup.erasures_behind)
    return f"{backup.folder}\n    {local_time(backup.time_utc):%Y-%m-%d %H:%M}, {kind}{behind}"
