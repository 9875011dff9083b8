"""The study as a whole: its progress, its backups, its protocol and its audit trail."""

from functools import partial
from pathlib import Path

from palmlab.core.labels import MAX_COUNT
from palmlab.core.records import AuditEntry, Settings
from palmlab.gui.app.session import Session
from palmlab.gui.app.threads import Latest
from palmlab.gui.app.wording import with_visits
from palmlab.gui.pages.backup_panel import BackupPanel
from palmlab.gui.pages.overview_panel import OverviewPanel
from palmlab.gui.pages.page import Page
from palmlab.gui.widgets.basic import (
    Button,
    Card,
    Entry,
    Number,
    Text,
    Tick,
    column,
    form,
    panel,
    row,
    scrolling,
)
from palmlab.gui.widgets.dialogs import ask_path
from palmlab.gui.widgets.table import Table
from palmlab.gui.widgets.tabs import Tabs
from palmlab.study.folder import StudyFolder
from palmlab.study.listings import Listing, export_listing
from palmlab.study.overview import Overview, read_overview
from palmlab.study.settings import change_settings
from palmlab.study.visits import local_time

_LISTINGS: dict[Listing, str] = {"roster": "Roster…", "log": "Capture log…", "audit": "Audit trail…"}
_AUDIT = {"Time": 140, "Action": 110, "Volunteer": 90, "By": 130, "Detail": 0}


class StudyPage(Page):
    title = "Study"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._loading = Latest(session.workers)
        self.audit = Table[AuditEntry]("the audit trail", _AUDIT, _cells)
        self.backups = BackupPanel(self, self._load)
        self.exports = {
            which: Button(text, partial(self._export, which)) for which, text in _LISTINGS.items()
        }
        self.overview = OverviewPanel()
        self.samples = Number("Samples a hand", 1, 1, 100)
        self.days = Number("Days between visits", 1, 1, 3650)
        self.target = Number("Volunteers wanted", 0, 0, MAX_COUNT)
        self.target.setSpecialValueText("No target")
        self.consent = Entry("Consent form", hint="The version that everybody must have signed")
        self.fields = Entry("Optional fields", hint="age group, handedness")
        self.retention = Entry("Keep the data until", hint="2035-12-31, or empty for no date")
        self.alternate = Tick("Alternate the hands, so that each cools")
        self.fakes, self.save = Tick("Check for fakes when identifying"), Button("Save settings", self._save)
        named = [
            (field.accessibleName(), field)
            for field in (self.target, self.samples, self.days, self.consent, self.fields, self.retention)
        ]
        protocol = Card(form([*named, ("", self.alternate), ("", self.fakes)]), row(self.save, None))
        protocol.setMaximumWidth(560)
        exports = row(
            (self.audit.search, 1),
            Text("Save as CSV:", "muted", wrap=False),
            *self.exports.values(),
            spacing=6,
        )
        glance = row((scrolling(column(self.overview)), 1), scrolling(column(self.backups, None), 360))
        self.tabs = Tabs(
            {
                "At a glance": panel(glance),
                "Protocol": scrolling(column(protocol, None)),
                "Audit trail": panel(column(exports, (self.audit, 1))),
            }
        )
        self.setLayout(column(self.outcome, (self.tabs, 1)))

    def enter(self) -> None:
        settings = self.session.settings
        self.samples.setValue(settings.samples_per_hand)
        self.days.setValue(settings.revisit_days)
        self.consent.setText(settings.consent_version)
        self.fields.setText(", ".join(settings.fields))
        self.retention.setText(settings.retain_until)
        self.fakes.setChecked(settings.check_fakes)
        self.alternate.setChecked(settings.alternate_hands)
        self.target.setValue(settings.target_volunteers)
        self.backups.enter()
        self._load()

    def refresh(self) -> None:
        self.backups.refresh()
        self.overview.show_disk(self.session.readiness)
        for button in (self.save, *self.exports.values()):
            button.setEnabled(self.session.job is None)

    def _load(self) -> None:
        self._loading.run(partial(_read, self.session.study), self._loaded)

    def _loaded(self, found: tuple[list[AuditEntry], list[str], Overview]) -> None:
        self.audit.fill(*found[:2])
        self.overview.display(found[2], self.session.settings)

    def _tell(self, headline: str, detail: str = "") -> None:
        self.outcome.tell("good", detail, headline)
        self._load()

    def _export(self, which: Listing) -> None:
        def write(path: Path) -> None:  # The dialog has asked before replacing a file.
            work = partial(export_listing, self.session.study, which, path, overwrite=path.exists())
            self.start("The export", lambda _: work(), lambda saved: self._tell("Exported", str(saved)))

        ask_path(self, "Export", "new", write, "CSV (*.csv)", f"{which}.csv")

    def _save(self) -> None:
        def done(settings: Settings) -> None:
            self.session.set_settings(settings)
            self._tell("Settings saved")

        with self.outcome.refusing("Not saved"):
            work = partial(
                change_settings,
                self.session.study,
                samples_per_hand=self.samples.value(),
                revisit_days=self.days.value(),
                target_volunteers=self.target.value(),
                consent_version=self.consent.text().strip(),
                fields=self.fields.text(),
                retain_until=self.retention.text(),
                check_fakes=self.fakes.isChecked(),
                alternate_hands=self.alternate.isChecked(),
            )
            self.start("Saving the settings", lambda _: work(), done)


def _read(study: StudyFolder) -> tuple[list[AuditEntry], list[str], Overview]:
    entries = study.registry.audit()[::-1]
    return entries, [" ".join(entry).casefold() for entry in entries], read_overview(study)


def _cells(entry: AuditEntry) -> tuple[str, ...]:
    detail = f"{entry.detail}: {entry.reason}" if entry.reason else entry.detail
    return (
        f"{local_time(entry.time_utc):%Y-%m-%d %H:%M}",
        entry.action,
        entry.subject,
        entry.user + f" ({entry.operator})" * bool(entry.operator),
        with_visits(detail),
    )
