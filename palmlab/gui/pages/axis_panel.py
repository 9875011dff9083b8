"""Checking the filter's wavelengths, and what the last check found."""

from palmlab.core.monitor import Monitor
from palmlab.demo.simulated_operator import operator_for
from palmlab.gui.app.session import Session
from palmlab.gui.app.threads import shown_in
from palmlab.gui.pages.page import Page
from palmlab.gui.widgets.basic import Button, Card, Choice, Text, column, row
from palmlab.gui.widgets.dialogs import PathField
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
        super().__init__()
        self._session, self._page = session, page
        self._shown: Calibration | None = None
        self.source, self.check = (
            Choice("Check against", _SOURCES),
            Button("Check the wavelengths", self._check),
        )
        self.standard = PathField("Standard", "file", hint="453.6, 536.4, 641.0")
        self._hint, self.finding = Text("", "muted"), Text()
        self.plot = Plot("Spectrum of the check", guide_angle=90)
        self.plot.guide.hide()
        self.box.addLayout(
            column(row((self.source, 1), self.check), self.standard, self._hint, self.finding, (self.plot, 1))
        )
        self.source.currentIndexChanged.connect(self._choose)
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
        said = ["SIMULATED." * calibration.simulated, check.problem, check.finding]
        said += ["The measured spectrum is in blue, beside the expected one."] * bool(check.wavelengths_nm)
        self.finding.tell("bad" if check.problem else "good", " ".join(filter(None, said)))
        if check.wavelengths_nm:
            nm, measured, expected = check.curves()
            self.plot.display(nm, measured, "Stated wavelength (nm)", "Relative signal")
            self.plot.pin(nm, [expected])

    def _choose(self) -> None:
        named, instruction = _SOURCES[self.source.currentText()]
        self._hint.setText(instruction)
        self.standard.setVisible(not named)

    def _check(self) -> None:
        session, station = self._session, self._session.station
        against = _SOURCES[self.source.currentText()][0] or self.standard.entry.text().strip('" ')

        def check(monitor: Monitor) -> Readiness:
            check_axis(station, operator_for(station, AtWindow()), monitor, parse_standard(against))
            return read_readiness(station)

        done, failed = session.set_readiness, shown_in(self.finding)
        session.start(self._page, "Checking the wavelengths", check, done, failed, uses_rig=True)
