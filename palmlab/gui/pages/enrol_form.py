"""A volunteer's ID, consent and optional fields. No consent, no enrolment."""

from collections.abc import Callable, Mapping
from itertools import pairwise

from PySide6.QtWidgets import QScrollArea, QWidget

from palmlab.core.errors import InputError
from palmlab.core.labels import parse_note
from palmlab.core.monitor import Monitor
from palmlab.core.records import Volunteer
from palmlab.gui.app.session import Session
from palmlab.gui.app.threads import shown_in
from palmlab.gui.widgets.basic import Button, Card, Choice, Consent, Entry, Notice, Text, column, form, panel
from palmlab.gui.widgets.dialogs import Question
from palmlab.study.visits import VisitProgress, roster
from palmlab.study.volunteers import enrol

_SIGNED = "They have signed this consent form"
_UNSIGNED = "No consent, no capture. Tick the box once they have signed."
_SHARING = {"Not on the form": None, "May be shared": True, "May not be shared": False}
_MOST_FIELDS_HEIGHT_PX = 260


class EnrolForm(Card):
    def __init__(self, session: Session, page: QWidget) -> None:
        super().__init__()
        self._session, self._page = session, page
        self._suggested = ""
        self.subject = Entry("ID")
        self.version = Entry("Consent form version", hint="The version printed on it")
        self.sharing = Choice("Sharing", _SHARING)
        self.signed, self.notice = Consent(_SIGNED), Notice()
        self.fields: dict[str, Entry] = {}
        self._optional = QScrollArea(widgetResizable=True)
        self._optional.setProperty("role", "bare")
        self.button = Button("Enrol and start visit", self._enrol, "primary")
        self.box.addLayout(
            column(
                Text("New volunteer", "heading"),
                Text("Keep this ID or type another. Never a name.", "muted"),
                form([("ID", self.subject), ("Consent form", self.version), ("Their data", self.sharing)]),
                self._optional,
                self.signed,
                self.button,
                self.notice,
            )
        )
        for entry in (self.subject, self.version):
            entry.returnPressed.connect(self._enrol)
        self.signed.entered.connect(self._enrol)
        self.subject.textEdited.connect(self.notice.hide)

    def reset(self) -> None:
        settings = self._session.settings
        self.subject.clear()
        self.version.setText(settings.consent_version or self._session.remembered("consent"))
        self.sharing.setCurrentIndex(0)
        self.signed.setChecked(False)
        self.notice.hide()
        self.fields = {name: Entry(name, hint="Optional") for name in settings.fields}
        fields = panel(form(self.fields.items()))
        self._optional.setWidget(fields)
        fields.setAutoFillBackground(False)
        self._optional.setFixedHeight(min(fields.sizeHint().height(), _MOST_FIELDS_HEIGHT_PX))
        self._optional.setVisible(bool(self.fields))
        order = [self.subject, self.version, self.sharing, *self.fields.values(), self.signed, self.button]
        for first, second in pairwise(order):
            self.setTabOrder(first, second)

    def suggest(self, subject: str) -> None:
        if self.subject.text() in ("", self._suggested):
            self.subject.setText(subject)
        self._suggested = subject

    def _enrol(self) -> None:
        if not self.signed.isChecked():
            self.notice.tell("warn", _UNSIGNED)
            self.signed.setFocus()
            return
        session, subject, version = self._session, self.subject.text(), self.version.text()
        fields, share = _typed(self.fields), _SHARING[self.sharing.currentText()]
        session.remember("consent", version)

        def work(_: Monitor) -> VisitProgress:
            volunteer = enrol(session.study, subject, version, fields, share=share, only_new=True)
            return roster(session.study, volunteer.subject)[0]

        session.start(self._page, "Enrolling", work, session.visit_started.emit, shown_in(self.notice))


def ask_new_consent(
    session: Session, page: QWidget, volunteer: Volunteer, done: Callable[[], object]
) -> None:
    version, signed = Entry("Consent form", session.settings.consent_version), Consent(_SIGNED)
    sharing = Choice("Sharing", _SHARING)
    sharing.setCurrentIndex(list(_SHARING.values()).index(volunteer.share))
    entries = {
        name: Entry(name, volunteer.fields.get(name, ""), "Optional") for name in session.settings.fields
    }

    def record() -> None:
        text, fields = parse_note(version.text(), "The version of the consent form"), _typed(entries)
        share = _SHARING[sharing.currentText()]
        if not signed.isChecked():
            raise InputError(_UNSIGNED)
        session.start(
            page,
            "Recording consent",
            lambda _: enrol(session.study, volunteer.subject, text, fields, share=share),
            lambda _: done(),
        )

    explanation = f"They last signed {volunteer.consent_version}, on {volunteer.consent_utc[:10]}."
    fields: list[tuple[str, QWidget]] = [
        ("Consent form", version),
        ("Their data", sharing),
        *entries.items(),
        ("", signed),
    ]
    Question(page, f"Consent of {volunteer.subject}", explanation, fields, "Record", record)


def _typed(entries: Mapping[str, Entry]) -> dict[str, str]:
    return {name: entry.text() for name, entry in entries.items()}
