"""The roster: who has come how far, who is due, and who withdraws."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent

from palmlab.core.errors import InputError
from palmlab.core.labels import parse_subject, subject_key
from palmlab.core.words import counted
from palmlab.gui.app.session import Session
from palmlab.gui.app.threads import Latest
from palmlab.gui.pages.enrol_form import EnrolForm, ask_new_consent
from palmlab.gui.pages.page import Page
from palmlab.gui.widgets.basic import (
    Button,
    Choice,
    Entry,
    Menu,
    Text,
    Tick,
    Tone,
    column,
    form,
    row,
    scrolling,
)
from palmlab.gui.widgets.dialogs import Question, ask_path
from palmlab.gui.widgets.table import Table
from palmlab.study.folder import StudyFolder
from palmlab.study.visits import VISITS, VisitProgress, roster
from palmlab.study.volunteers import new_subject, require_taking_part
from palmlab.study.withdrawal import Withdrawal, save_receipt, stop, withdraw

_COLUMNS = {"Volunteer": 110, "Visit 1": 72, "Visit 2": 72, "Consent": 80, "Status": 0}
_ERASE, _KEEP = "Erase all their data", "They stop, and their data are kept"
Listed = list[tuple[VisitProgress, str, bool]]  # With what each is found by, and whether they are due.


class CheckInPage(Page):
    title = "Check in"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._listed: Listed = []
        self._loading = Latest(session.workers)
        self.table = Table[VisitProgress]("volunteers", _COLUMNS, _cells)
        self.due_only, self.summary = Tick("Only those due"), Text("", "muted")
        self.begin = Button("Start visit  (Enter)", self._begin, "primary")
        self.more = Menu(
            "More", {"Record new consent…": self._ask_consent, "Withdraw…": self._ask_withdrawal}
        )
        self.form = EnrolForm(session, self)
        self._receipt, self.receipt = "", Button("Receipt…", self._save_receipt)
        self.receipt.hide()
        self.operator = Entry("Operator", session.study.registry.operator, "Your ID, for the audit trail")
        self.operator.editingFinished.connect(self._name_operator)
        returning = column(
            row(Text("Returning volunteers", "heading", wrap=False), (self.summary, 1)),
            row((self.table.search, 1), self.due_only),
            (self.table, 1),
            self.outcome,
            row(self.begin, None, self.receipt, self.more),
        )
        self.setLayout(
            row(
                (returning, 1),
                scrolling(column(self.form, None, form([("Operator", self.operator)])), 330),
                spacing=14,
            )
        )
        self.table.entered.connect(self._begin)
        self.table.picked.connect(self.refresh)
        self.table.search.returnPressed.connect(self._begin)
        self.table.search.textChanged.connect(self._choose_typed)
        self.due_only.toggled.connect(self._fill)
        session.cubes_changed.connect(self._load)

    def enter(self) -> None:
        self.table.search.clear()
        self.table.clearSelection()  # The last volunteer's row must not be started for the next one.
        self.table.search.setFocus()
        self.outcome.hide()
        self._offer_receipt("")
        self.form.reset()
        self._load()

    def refresh(self) -> None:
        for button in (self.begin, self.more):
            button.setEnabled(self.table.chosen is not None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Down and self.table.search.hasFocus():
            self.table.setFocus()
            self.table.selectRow(0)
        else:
            super().keyPressEvent(event)

    def _load(self) -> None:
        if self.isVisible():
            self._loading.run(partial(_read, self.session.study), self._loaded)

    def _loaded(self, found: tuple[Listed, str]) -> None:
        self._listed, free_subject = found
        self.form.suggest(free_subject)
        due = sum(is_due for _, _, is_due in self._listed)
        self.summary.setText(f"{len(self._listed):,} enrolled, {due:,} due")
        self._fill()
        if not self._listed and self.table.search.hasFocus():
            self.form.subject.setFocus()

    def _fill(self) -> None:
        chosen, due_only = self.table.chosen, self.due_only.isChecked()
        listed = [entry for entry in self._listed if entry[2]] if due_only else self._listed
        self.table.fill([entry[0] for entry in listed], [entry[1] for entry in listed])
        if not (chosen and self.table.choose(lambda p: p.volunteer.subject == chosen.volunteer.subject)):
            self._choose_typed()

    def _choose_typed(self) -> None:
        """Only the very ID, or the only one left: V1 is not V10."""
        if typed := subject_key(self.table.search.text()):
            enrolled = any(
                subject_key(progress.volunteer.subject) == typed for progress, _, _ in self._listed
            )
            only = len(self.table.items) == 1 and not enrolled
            self.table.choose(lambda progress: only or subject_key(progress.volunteer.subject) == typed)

    def _begin(self) -> None:
        if chosen := self.table.chosen:
            study, subject = self.session.study, chosen.volunteer.subject
            self.session.start(
                self,
                "Checking in",
                lambda _: roster(study, require_taking_part(study, subject).subject)[0],
                self.session.visit_started.emit,
            )

    def _ask_consent(self) -> None:
        if chosen := self.table.chosen:
            ask_new_consent(self.session, self, chosen.volunteer, self._load)

    def _ask_withdrawal(self) -> None:
        if not (chosen := self.table.chosen):
            return
        subject, typed, wish = chosen.volunteer.subject, Entry("Their ID"), Choice("Wish", [_ERASE, _KEEP])

        def go() -> None:
            if subject_key(typed.text()) != subject_key(subject):
                raise InputError(f"Type {subject} to go on. Nothing was erased.")
            study, start = self.session.study, self.session.start
            if wish.currentText() == _KEEP:
                start(
                    self, "Recording it", lambda _: stop(study, subject)[1], partial(self._stopped, subject)
                )
            else:
                start(self, "Erasing", lambda _: withdraw(study, subject), partial(self._erased, subject))

        warning = "Erasing takes their cubes, templates, consent and fields for good. Type their ID to go on."
        Question(
            self, f"Withdraw {subject}", warning, [("Their wish", wish), ("Their ID", typed)], "Withdraw", go
        )

    def _stopped(self, subject: str, receipt: str) -> None:
        self.session.withdrawn.emit(subject)
        self._load()
        self._offer_receipt(receipt)
        self.outcome.tell(
            "good", "Their data are kept. A new consent lets them go on.", f"{subject} has stopped"
        )

    def _erased(self, subject: str, withdrawal: Withdrawal) -> None:
        self.table.search.clear()
        self.session.withdrawn.emit(subject)
        self.session.cubes_changed.emit()
        self._offer_receipt(withdrawal.receipt)
        tone: Tone = "warn" if withdrawal.to_do else "good"
        detail = "\n".join(withdrawal.to_do) or "No backup or export that the study knows of holds them."
        self.outcome.tell(tone, detail, f"Erased {subject} and {counted(withdrawal.cubes, 'cube')}")

    def _offer_receipt(self, receipt: str) -> None:
        self._receipt = receipt
        self.receipt.setVisible(bool(receipt))

    def _save_receipt(self) -> None:
        def write(path: Path) -> None:  # The dialog has asked before replacing a file.
            work, tell = partial(save_receipt, self._receipt, path, overwrite=True), self.session.notice.tell
            self.session.start(
                self, "Saving the receipt", lambda _: work(), lambda p: tell("good", f"Saved {p}")
            )

        ask_path(self, "Save the receipt", "new", write, "Text (*.txt)", "receipt.txt")

    def _name_operator(self) -> None:
        typed = self.operator.text().strip()
        try:
            self.session.study.registry.operator = typed and parse_subject(typed)
        except InputError:
            self.operator.setText(self.session.study.registry.operator)
            self.outcome.tell("bad", "An operator's ID has only letters, digits, spaces, dots and hyphens.")


def _read(study: StudyFolder) -> tuple[Listed, str]:
    listed = [
        (p, f"{subject_key(p.volunteer.subject)} {p.status}", p.is_due) for p in reversed(roster(study))
    ]
    return listed, new_subject(study)


def _cells(progress: VisitProgress) -> tuple[str, ...]:
    volunteer = progress.volunteer
    visits = (f"{progress.done(n)} of {progress.done(n) + progress.missing(n)}" for n in VISITS)
    status = "▶ " * progress.is_due + progress.status.capitalize()
    return volunteer.subject, *visits, volunteer.consent_version, status
