"""Checking the filter's wavelengths, and what the last check found."""

from palmlab.core.monitor import Monitor
from palmlab.demo.simulated_operator import operator_for
from palmlab.gui.app.session import Session
from palmlab.gui.app.threads import Failure
from palmlab.gui.pages.page import Page
from palmlab.gui.widgets.basic import Button, Card, Choice, Entry, Text, row
from palmlab.gui.widgets.dialogs import ask_path
from palmlab.gui.widgets.plot import Plot
from palmlab.station.axis_check import check_axis
from palmlab.station.operator import AtWindow
from palmlab.station.readiness import Readiness, read_readiness
from palmlab_calibration.calibration import Calibration
from palmlab_calibration.standards import parse_standard

# What `parse_standard` is given, if the operator types nothing, and what to put in view.
_SOURCES = {
    "Your hand": ("hand", "Lay your hand on the panel, as a volunteer would. No picture of it is kept."),
    "A fluorescent lamp": (
        "mercury",
        "Switch the rig's lamps off, and light the white target with the tube.",
    ),
    "A standard": (
        "",
        "Put it in the middle of the view. Give its absorption peaks, or its spectrum's file.",
    ),
}


class AxisPanel(Card):
    def __init__(self, session: Session, page: Page) -> None:
        source, standard = Choice("Check against", _SOURCES), Entry("Standard", hint="453.6, 536.4, 641.0")
        check, browse = Button("Check the wavelengths", self._check), Button("File…", self._browse)
        hint, finding, plot = Text("", "muted"), Text(), Plot("Spectrum of the check", guide_angle=90)
        super().__init__(row((source, 1), check), row((standard, 1), browse), hint, finding, (plot, 1))
        self.source, self.standard, self.check, self.finding, self.plot = (
            source,
            standard,
            check,
            finding,
            plot,
        )
        self._session, self._page, self._browse_button, self._hint = session, page, browse, hint
        self._shown: Calibration | None = None
        plot.guide.hide()
        source.currentIndexChanged.connect(self._choose)
        self._choose()
        self._show(None)

    def refresh(self) -> None:
        calibration = self._session.readiness.calibration
        self.check.setEnabled(calibration is not None and not self._session.job)
        if calibration is not self._shown:
            self._show(calibration)

    def _show(self, calibration: Calibration | None) -> None:
        self._shown, check = calibration, calibration.axis if calibration else None
        self.plot.view.setVisible(bool(check and check.wavelengths_nm))
        if not (calibration and check):
            self.finding.tell(
                "info", "Not checked since this calibration." if calibration else "Calibrate first."
            )
            return
        self.finding.tell(
            "bad" if check.problem else "good",
            f"{'SIMULATED. ' * calibration.simulated}{check.problem} {check.finding} ".replace(
                "  ", " "
            ).lstrip()
            + "The measured spectrum is in blue, beside the expected one.",
        )
        if check.wavelengths_nm:
            nm, measured, expected = check.curves()
            self.plot.display(nm, measured, "Stated wavelength (nm)", "Relative signal")
            self.plot.pin(nm, [expected])

    def _choose(self) -> None:
        named, instruction = _SOURCES[self.source.currentText()]
        self._hint.setText(instruction)
        self.standard.setVisible(not named)
        self._browse_button.setVisible(not named)

    def _browse(self) -> None:
        ask_path(self, "The standard's spectrum", "file", lambda path: self.standard.setText(str(path)))

    def _check(self) -> None:
        session, station = self._session, self._session.station
        against = _SOURCES[self.source.currentText()][0] or self.standard.text()

        def check(monitor: Monitor) -> Readiness:
            check_axis(station, operator_for(station, AtWindow()), monitor, parse_standard(against))
            return read_readiness(station)

        def failed(failure: Failure) -> None:
            self.finding.tell(failure.tone, failure.message)

        session.start(
            self._page, "Checking the wavelengths", check, session.set_readiness, failed, uses_rig=True
        )
