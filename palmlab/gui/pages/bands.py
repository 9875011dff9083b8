"""The band study: which bands, and how many. Also the accuracy of the bands in use."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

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
    Notice,
    Number,
    Text,
    column,
    form,
    panel,
    row,
    set_tone,
)
from palmlab.gui.widgets.dialogs import ask_path, typed_path
from palmlab.jobs.pools import run_in_process
from palmlab.recognition.matchers.registry import describe_matcher, matcher_names
from palmlab.study.settings import adopt_bands

_CU = "0.85, 0.90, 0.95"
_WINNERS = {"Cu": 70, "Best bands": 280, "Rank-1": 100, "On other people": 0}
_ACCURACY = {"Figure": 240, "Value": 120, "95 % interval": 0}
_MOST_BANDS = 5


class BandsPage(Page):
    title = "Bands"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.findings: Findings | None = None
        self.matcher, self.cu = Choice("Matcher", matcher_names()), Entry("Cu", _CU)
        self.matcher.setCurrentText("2dpca")
        self.matcher.currentTextChanged.connect(self._describe)
        self.about, self._describing = Text("", "muted"), Latest(session.workers)
        self.most, self.only = (
            Number("Most bands", 3, 1, _MOST_BANDS),
            Entry("Only", hint="All, or 660, 850, 940"),
        )
        self.folder = Entry("Folder for reports", str(session.study.folder / "reports"))
        choose = Button("…", partial(ask_path, self, "Folder for reports", "folder", self._name_folder))
        choose.setAccessibleName("Choose a folder for reports")
        self.run, self.progress, self.stage = Button("", self._run, "primary"), Bar(), Text("", "muted")
        self.evaluate = Button("Measure their accuracy", self._evaluate)
        self.default = Button("Use the default bands", partial(self._adopt, ()))
        self.adopt = Button("Adopt these bands", lambda: self._adopt(self._recommended_nm))
        self.report = Button("Open the report", self._open_report)
        self.in_use, self.outcome = Text(), Notice()
        self.results = FindingsPanel(self.adopt, self.report)
        fields = form(
            [
                ("Matcher", column(self.matcher, self.about, spacing=2)),
                ("Cu", self.cu),
                ("Most bands", self.most),
                ("Only (nm)", self.only),
                ("Save in", row((self.folder, 1), choose, spacing=6)),
            ]
        )
        side = column(
            Card(Text("Which bands, and how many?", "heading"), fields, self.run, self.stage, self.progress),
            Card(Text("Bands for identification", "heading"), self.in_use, self.evaluate, self.default),
            self.outcome,
            None,
        )
        self.setLayout(row(panel(side, 340), (self.results, 1), spacing=14))

    @property
    def _recommended_nm(self) -> tuple[float, ...]:
        return self.findings.recommended_nm if self.findings else ()

    def enter(self) -> None:
        self.run.setFocus()
        if not self.about.text():
            self._describe(self.matcher.currentText())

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
        self.adopt.setVisible(bool(recommended_nm))
        self.adopt.setText("✓ Adopted" if recommended_nm == adopted_nm else "Adopt these bands")
        self.adopt.setEnabled(job is None and recommended_nm != adopted_nm)

    def _describe(self, name: str) -> None:
        """Load the matcher in another process, where a slow or broken one cannot hold up the window."""

        def show(found: tuple[str, bool]) -> None:
            self.about.setText(found[0])
            self.cu.setEnabled(found[1])

        def failed(failure: Failure) -> None:
            show(("It does not load.", False))
            self._failed(failure)

        show(("Loading…", True))
        self.outcome.hide()
        work = partial(run_in_process, lambda monitor: describe_matcher(name), Monitor())
        self._describing.run(work, show, failed)

    def _name_folder(self, folder: Path) -> None:
        self.folder.setText(str(folder))

    def _run(self) -> None:
        if self.working:
            self.session.cancel()
            return
        try:
            only = self.only.text().strip()
            work = partial(
                background_tasks.study_bands,
                matcher=self.matcher.currentText(),
                cu=_shares(self.cu.text() if self.cu.isEnabled() else _CU),
                max_bands=self.most.value(),
                only_nm=parse_bands(only) if only else None,
            )
        except InputError as error:
            self.outcome.tell("bad", str(error))
        else:
            self._analyse("The band study", "bands", work, _WINNERS)

    def _evaluate(self) -> None:
        self._analyse("The evaluation", "accuracy", background_tasks.evaluate, _ACCURACY)

    def _analyse(self, title: str, name: str, work: Callable[..., Findings], columns: dict[str, int]) -> None:
        try:
            reports = typed_path(self.folder, "Name a folder for the report.")
        except InputError as error:
            self.outcome.tell("bad", str(error))
            return
        apart_work = partial(work, self.session.study, reports / f"{name}-{datetime.now():%Y%m%d-%H%M%S}")

        def done(found: tuple[Findings, Figures]) -> None:
            self.findings = found[0]
            self.results.display(*found, columns)
            self.outcome.tell("good", f"Saved: {self.findings.report}")

        self.outcome.hide()
        self.session.start(
            self, title, lambda monitor: load_figures(run_in_process(apart_work, monitor)), done, self._failed
        )

    def _failed(self, failure: Failure) -> None:
        self.outcome.tell(failure.tone, failure.message)

    def _adopt(self, bands_nm: Sequence[float]) -> None:
        study, done = self.session.study, self.session.set_settings
        self.session.start(
            self, "Adopting the bands", lambda _: adopt_bands(study, bands_nm), done, self._failed
        )

    def _open_report(self) -> None:
        if self.findings and not QDesktopServices.openUrl(QUrl.fromLocalFile(self.findings.report)):
            self.outcome.tell("warn", f"No program would open it. The report is {self.findings.report}")


def _shares(text: str) -> list[float]:
    try:
        return [float(part) for part in text.replace(",", " ").replace(";", " ").split()]
    except ValueError:
        raise InputError(f"{text[:40]!r} is not a list of shares, such as {_CU}.") from None
