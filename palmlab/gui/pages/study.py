"""The end of the day, and the study's own settings."""

from functools import partial
from pathlib import Path

from palmlab.core.records import AuditEntry, Settings
from palmlab.gui.app.session import Session
from palmlab.gui.app.threads import Failure, Latest
from palmlab.gui.pages.backup_panel import BackupPanel
from palmlab.gui.pages.page import Page
from palmlab.gui.widgets.basic import (
    Button,
    Card,
    Entry,
    Notice,
    Number,
    Text,
    Tick,
    column,
    form,
    panel,
    row,
)
from palmlab.gui.widgets.dialogs import ask_path
from palmlab.gui.widgets.table import Table
from palmlab.study.folder import StudyFolder
from palmlab.study.listings import Listing, export_listing
from palmlab.study.settings import change_settings

_LISTINGS: dict[Listing, str] = {"roster": "Roster…", "log": "Capture log…", "audit": "Audit trail…"}
_AUDIT = {"Time (UTC)": 140, "Action": 110, "Volunteer": 90, "Detail": 0}


class StudyPage(Page):
    title = "Study"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._loading = Latest(session.workers)
        self.outcome = Notice(dismissable=True)
        self.audit = Table[AuditEntry]("the audit trail", _AUDIT, _cells)
        self.backups = BackupPanel(session, self, self.outcome, self._load)
        self.exports = {
            which: Button(text, partial(self._export, which)) for which, text in _LISTINGS.items()
        }
        self.samples, self.days = Number("Samples", 1, 1, 100), Number("Days between visits", 1, 1, 3650)
        self.consent = Entry("Consent form version", hint="The version that check-in offers")
        self.fields = Entry("Optional fields", hint="age group, handedness")
        self.fakes, self.save = Tick("Check for fakes when identifying"), Button("Save settings", self._save)
        fields = [
            ("Samples a hand", self.samples),
            ("Days between visits", self.days),
            ("Consent form", self.consent),
            ("Optional fields", self.fields),
        ]
        settings = Card(Text("Protocol", "heading"), form(fields), self.fakes, row(self.save, None))
        export = Card(Text("Export as CSV", "heading"), row(*self.exports.values(), spacing=6))
        main = column(self.backups, self.outcome, self.audit.search, (self.audit, 1))
        self.setLayout(row((main, 1), panel(column(settings, export, None), 400), spacing=14))

    def enter(self) -> None:
        settings = self.session.settings
        self.samples.setValue(settings.samples_per_hand)
        self.days.setValue(settings.revisit_days)
        self.consent.setText(settings.consent_version)
        self.fields.setText(", ".join(settings.fields))
        self.fakes.setChecked(settings.check_fakes)
        self.backups.enter()
        self._load()

    def refresh(self) -> None:
        self.backups.refresh()
        for button in (self.save, *self.exports.values()):
            button.setEnabled(self.session.job is None)

    def _load(self) -> None:
        self._loading.run(partial(_read, self.session.study), self._loaded)

    def _loaded(self, found: tuple[list[AuditEntry], list[str]]) -> None:
        self.audit.fill(*found)

    def _failed(self, failure: Failure) -> None:
        self.outcome.tell(failure.tone, failure.message)

    def _tell(self, headline: str, detail: str = "") -> None:
        self.outcome.tell("good", detail, headline)
        self._load()

    def _export(self, which: Listing) -> None:
        def write(path: Path) -> None:
            work = partial(
                export_listing, self.session.study, which, path, overwrite=path.exists()
            )  # The dialog asked.
            self.session.start(
                self, "The export", lambda _: work(), lambda p: self._tell("Exported", str(p)), self._failed
            )

        ask_path(self, "Export", "new", write, "CSV (*.csv)", f"{which}.csv")

    def _save(self) -> None:
        work = partial(
            change_settings,
            self.session.study,
            samples_per_hand=self.samples.value(),
            revisit_days=self.days.value(),
            consent_version=self.consent.text().strip(),
            fields=tuple(name for name in self.fields.text().split(",") if name.strip()),
            check_fakes=self.fakes.isChecked(),
        )

        def done(settings: Settings) -> None:
            self.session.set_settings(settings)
            self._tell("Settings saved")

        self.session.start(self, "Saving the settings", lambda _: work(), done, self._failed)


def _read(study: StudyFolder) -> tuple[list[AuditEntry], list[str]]:
    entries = study.registry.audit()[::-1]
    return entries, [" ".join(entry).casefold() for entry in entries]


def _cells(entry: AuditEntry) -> tuple[str, ...]:
    detail = f"{entry.detail}: {entry.reason}" if entry.reason else entry.detail
    return entry.time_utc[:16].replace("T", " "), entry.action, entry.subject, detail
