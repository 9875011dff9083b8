"""The roster: who has come how far, who is due, and who withdraws."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent

from palmlab.core.errors import InputError
from palmlab.core.labels import subject_key
from palmlab.gui.app.session import Session
from palmlab.gui.app.threads import Latest
from palmlab.gui.pages.enrol_form import EnrolForm, ask_new_consent
from palmlab.gui.pages.page import Page
from palmlab.gui.widgets.basic import Button, Entry, Notice, Text, Tick, Tone, column, panel, row
from palmlab.gui.widgets.dialogs import Question
from palmlab.gui.widgets.table import Table
from palmlab.study.folder import StudyFolder
from palmlab.study.visits import VISITS, VisitProgress, roster
from palmlab.study.volunteers import new_subject
from palmlab.study.withdrawal import Withdrawal, withdraw

_COLUMNS = {"Volunteer": 170, "Visit 1": 90, "Visit 2": 90, "Consent": 120, "Status": 0}
Listed = list[tuple[VisitProgress, str, bool]]  # With what each is found by, and whether they are due.


class CheckInPage(Page):
    title = "Check in"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._listed: Listed = []
        self._loading = Latest(session.workers)
        self.table = Table[VisitProgress]("volunteers", _COLUMNS, _cells)
        self.due_only, self.summary = Tick("Due for a second visit"), Text("", "muted")
        self.begin = Button("Start visit  (Enter)", self._begin, "primary")
        self.consent = Button("Record new consent…", self._ask_consent)
        self.withdraw = Button("Withdraw…", self._ask_withdrawal)
        self.form, self.outcome = EnrolForm(session, self), Notice(dismissable=True)
        returning = column(
            row(Text("Returning volunteers", "heading", wrap=False), (self.summary, 1)),
            row((self.table.search, 1), self.due_only),
            (self.table, 1),
            self.outcome,
            row(self.begin, None, self.consent, self.withdraw),
        )
        self.setLayout(row((returning, 1), panel(column(self.form, None), 400), spacing=14))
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
        self.form.reset()
        self._load()

    def refresh(self) -> None:
        for button in (self.begin, self.consent, self.withdraw):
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
            only = len(self.table.items) == 1
            self.table.choose(lambda progress: only or subject_key(progress.volunteer.subject) == typed)

    def _begin(self) -> None:
        if chosen := self.table.chosen:
            study, subject = self.session.study, chosen.volunteer.subject
            self.session.start(
                self, "Checking in", lambda _: roster(study, subject)[0], self.session.visit_started.emit
            )

    def _ask_consent(self) -> None:
        if chosen := self.table.chosen:
            ask_new_consent(self.session, self, chosen.volunteer, self._load)

    def _ask_withdrawal(self) -> None:
        if not (chosen := self.table.chosen):
            return
        subject, typed = chosen.volunteer.subject, Entry("Their ID")

        def erase() -> None:
            if subject_key(typed.text()) != subject_key(subject):
                raise InputError(f"Type {subject} to erase them. Nothing was erased.")
            study = self.session.study
            self.session.start(
                self, "Erasing", lambda _: withdraw(study, subject), partial(self._erased, subject)
            )

        warning = "This erases their cubes, templates, consent and fields for good. Type their ID to go on."
        Question(self, f"Withdraw {subject}", warning, [("Their ID", typed)], "Erase for good", erase)

    def _erased(self, subject: str, withdrawal: Withdrawal) -> None:
        self.table.search.clear()
        self.session.withdrawn.emit(subject)
        self.session.cubes_changed.emit()
        lines = ["Back the study up, to erase them from each backup too."]
        if withdrawal.out_of_reach:
            lines += ["palmlab cannot reach these copies; delete them yourself:", *withdrawal.out_of_reach]
        tone: Tone = "warn" if withdrawal.out_of_reach else "good"
        self.outcome.tell(tone, "\n".join(lines), f"Erased {subject} and {withdrawal.cubes} cubes")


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
