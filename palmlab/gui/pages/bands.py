"""The band study: which bands, and how many. Also the accuracy of the bands in use."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices

from palmlab.core.bands import describe_bands, parse_bands
from palmlab.core.errors import InputError
from palmlab.core.monitor import Monitor
from palmlab.gui.app import background_tasks
from palmlab.gui.app.background_tasks import Findings
from palmlab.gui.app.session import Session
from palmlab.gui.app.threads import Failure, Latest
from palmlab.gui.pages.findings_panel import Figures, FindingsPanel, load_figures
from palmlab.gui.pages.page import Page
from palmlab.gui.widgets.basic import (
    Bar,
    Button,
    Card,
    Choice,
    Entry,
    Number,
    Text,
    column,
    form,
    panel,
    row,
    scrolling,
    set_tone,
)
from palmlab.gui.widgets.dialogs import PathField
from palmlab.jobs.pools import run_in_process
from palmlab.recognition.matchers.registry import describe_matcher, matcher_names
from palmlab.study.folder import StudyFolder
from palmlab.study.settings import adopt_bands

_CU = "0.85, 0.90, 0.95"
_IDENTIFYING = "code"
_MOST_BANDS = 5


class BandsPage(Page):
    title = "Bands"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.findings: Findings | None = None
        self.matcher, self.cu = Choice("Matcher", matcher_names()), Entry("Variance kept", _CU)
        self.cu.setToolTip("The share of the images' variance that the matcher keeps. The paper calls it Cu.")
        self.matcher.setCurrentText(_IDENTIFYING)
        self.matcher.currentTextChanged.connect(self._describe)
        self.about, self._describing = Text("", "muted"), Latest(session.workers)
        self.most = Number("Most bands", 3, 1, _MOST_BANDS)
        self.only = Entry("Only", hint="All, or 660, 850, 940")
        self.width_nm, self.units = Entry("LED width", hint="None"), Entry("Units", hint="Any, or counts")
        self.parts, self.budget = (
            PathField("Table of parts", "file", hint="None"),
            Entry("Budget", hint="Any"),
        )
        self.folder = PathField("Folder for reports", "folder", str(session.study.folder / "reports"))
        self.run, self.progress, self.stage = Button("", self._run, "primary"), Bar(), Text("", "muted")
        self.evaluate = Button("Measure their accuracy", self._evaluate)
        self.default = Button("Use the default bands", partial(self._adopt, ()))
        self.adopt = Button("", self._adopt_or_score)
        self.report = Button("Open the report", self._open_report)
        self.in_use = Text()
        self.results, self._loading = FindingsPanel(self.adopt, self.report), Latest(session.workers)
        self._fields = form(
            [
                ("Matcher", column(self.matcher, self.about, spacing=2)),
                ("Variance kept", self.cu),
                ("Most bands", self.most),
                ("Only (nm)", self.only),
                ("LED width (nm)", self.width_nm),
                ("Or parts", self.parts),
                ("Budget", self.budget),
                ("Only in units", self.units),
                ("Save in", self.folder),
            ]
        )
        self._fields.setSpacing(6)
        self._fields.setRowVisible(self.cu, False)
        cards = column(
            Card(Text("Which bands, and how many?", "heading"), self._fields, margin=10),
            Card(
                Text("Bands for identification", "heading"),
                self.in_use,
                self.evaluate,
                self.default,
                margin=10,
            ),
            None,
            spacing=6,
        )
        side = column((scrolling(cards), 1), self.stage, self.progress, self.run, spacing=6)
        self.setLayout(row(panel(side, 290), (column(self.outcome, (self.results, 1), spacing=6), 1)))

    @property
    def _recommended_nm(self) -> tuple[float, ...]:
        return tuple(self.findings.recommended_nm) if self.findings else ()

    def enter(self) -> None:
        self.run.setFocus()
        if not self.about.text():
            self._describe(self.matcher.currentText())
        if self.findings is None:
            self._loading.run(partial(_last_study, self.session.study), self._show)

    def refresh(self) -> None:
        job, adopted_nm = self.session.job, self.session.settings.adopted_bands_nm
        self.run.setText("Cancel  (Esc)" if self.working else "Run the band study")
        self.run.setEnabled(job is None or self.working)
        set_tone(self.run, "bad" if self.working else "info")
        for part in (self.stage, self.progress):
            part.setVisible(self.working)
        if job:
            self.stage.setText(job.stage)
            self.progress.fill(job.progress.done, job.progress.total)
        self.in_use.setText(describe_bands(adopted_nm) if adopted_nm else "The default spread")
        self.evaluate.setEnabled(job is None)
        self.default.setEnabled(job is None and bool(adopted_nm))
        recommended_nm = self._recommended_nm
        other = bool(self.findings and self.findings.by_another_matcher)
        adopted = not other and recommended_nm == adopted_nm
        self.adopt.setVisible(other or bool(recommended_nm))
        self.adopt.setText(
            "Find bands to adopt" if other else "✓ Adopted" if adopted else "Adopt these bands"
        )
        self.adopt.setEnabled(job is None and not adopted)

    def _describe(self, name: str) -> None:
        """Load the matcher in another process, where a slow or broken one cannot hold up the window."""

        def show(found: tuple[str, bool]) -> None:
            self.about.setText(found[0])
            self._fields.setRowVisible(self.cu, found[1])

        def failed(failure: Failure) -> None:
            show(("It does not load.", False))
            self.failed(failure)

        show(("Loading…", False))
        self.outcome.hide()
        work = partial(run_in_process, lambda monitor: describe_matcher(name), Monitor())
        self._describing.run(work, show, failed)

    def _run(self) -> None:
        if self.working:
            self.session.cancel()
            return
        with self.outcome.refusing():
            only, fwhm_nm = self.only.text().strip(), self.width_nm.number()
            work = partial(
                background_tasks.study_bands,
                matcher=self.matcher.currentText(),
                cu=_shares(_CU if self.cu.isHidden() else self.cu.text()),
                max_bands=self.most.value(),
                units=self.units.text().strip() or None,
                only_nm=parse_bands(only) if only else None,
                lighting={"fwhm_nm": fwhm_nm, "parts": self.parts.given, "budget": self.budget.number()},
            )
            self._analyse("The band study", "bands", work)

    def _evaluate(self) -> None:
        self._analyse("The evaluation", "accuracy", background_tasks.evaluate)

    def _analyse(self, title: str, name: str, work: Callable[..., Findings]) -> None:
        def done(found: tuple[Findings, Figures]) -> None:
            self._loading.forget()
            self._show(found)

        with self.outcome.refusing():
            report = self.folder.path() / f"{name}-{datetime.now():%Y%m%d-%H%M%S}"
            work = partial(work, self.session.study, report)
            self.start(title, lambda monitor: load_figures(run_in_process(work, monitor)), done)

    def _show(self, found: tuple[Findings, Figures] | None) -> None:
        if found is None:
            return
        self.findings = found[0]
        self.results.display(*found)
        self.report.setToolTip(self.findings.report)

    def _adopt_or_score(self) -> None:
        """Bands that suit another matcher may be poor for the one that identifies."""
        if self._recommended_nm:
            self._adopt(self._recommended_nm)
        else:
            self.matcher.setCurrentText(_IDENTIFYING)
            self._run()

    def _adopt(self, bands_nm: Sequence[float]) -> None:
        session = self.session
        self.start("Adopting the bands", lambda _: adopt_bands(session.study, bands_nm), session.set_settings)

    def _open_report(self) -> None:
        if self.findings and not QDesktopServices.openUrl(QUrl.fromLocalFile(self.findings.report)):
            self.outcome.tell("warn", f"No program would open it. The report is {self.findings.report}")


def _last_study(study: StudyFolder) -> tuple[Findings, Figures] | None:
    findings = background_tasks.last_band_study(study)
    return load_figures(findings) if findings else None


def _shares(text: str) -> list[float]:
    try:
        return [float(part) for part in text.replace(",", " ").replace(";", " ").split()]
    except ValueError:
        raise InputError(f"{text[:40]!r} is not a list of shares, such as {_CU}.") from None
