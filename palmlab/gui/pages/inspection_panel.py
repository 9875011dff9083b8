"""A cube's own verdict, with its figures band by band."""

from functools import partial

import numpy as np
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from palmlab.analysis.inspection import FIGURES, Inspection, inspect_cube
from palmlab.core.cube import Cube
from palmlab.gui.app.threads import Latest, Workers, shown_in
from palmlab.gui.widgets.basic import Choice, Text, column, form, panel, row
from palmlab.gui.widgets.plot import Plot

# The field of an `Inspection`, its axis, its scale, and where the dashed line lies.
_CURVES = {
    "Sharpness": ("sharpness", "Sharpness (1/px)", 1, 0),
    "Movement": ("movement_px", "Movement (px)", 1, 0),
    "Saturation": ("saturation", "Saturated (% of the ROI)", 100, 0),
    "Light": ("light", "Light (% of calibration)", 100, 100),
}


class InspectionPanel(QWidget):
    """It reads a cube only while it is in view, since that takes every band."""

    def __init__(self, workers: Workers) -> None:
        super().__init__()
        self._inspecting = Latest(workers)
        self._waiting: Cube | None = None
        self.inspection: Inspection | None = None
        self.verdict, self.findings = Text(), {name: Text() for name in FIGURES}
        self.curve, self.plot = Choice("Figure by band", _CURVES), Plot("Figure by band", guide_angle=0)
        self.plot.setMinimumHeight(130)
        self._figures = panel(
            column(form(self.findings.items()), row(self.curve, None), (self.plot, 1), spacing=4)
        )
        self.setLayout(column(self.verdict, (self._figures, 100), None, spacing=6))
        self.curve.currentIndexChanged.connect(self._draw)
        self.follow(None)

    def follow(self, cube: Cube | None) -> None:
        """Show this cube's figures, or none."""
        self._inspecting.forget()
        self._waiting, self.inspection = cube, None
        self._figures.hide()
        self.verdict.tell("info", "Inspecting…" if cube else "")
        if self.isVisible():
            self._inspect()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._inspect()

    def _inspect(self) -> None:
        if cube := self._waiting:
            self._waiting = None
            self._inspecting.run(partial(inspect_cube, cube), self._show, shown_in(self.verdict))

    def _show(self, inspection: Inspection) -> None:
        self.inspection = inspection
        said = (
            f"Retake. {inspection.reason}"
            if inspection.reason
            else "Pass, as far as the cube alone can tell."
        )
        self.verdict.tell("bad" if inspection.reason else "good", "SIMULATED. " * inspection.simulated + said)
        for name, finding in inspection.findings().items():
            self.findings[name].setText(finding)
        self._figures.show()
        self._draw()

    def _draw(self) -> None:
        if not (inspection := self.inspection):
            return
        field, label, scale, usual = _CURVES[self.curve.currentText()]
        values, nm = scale * getattr(inspection, field), inspection.wavelengths_nm
        stated, known = bool((nm > 0).all()), np.isfinite(values)
        self.plot.view.setVisible(bool(known.any()))
        self.plot.guide.setValue(usual)
        if known.any():
            across = nm if stated else np.arange(len(nm)) + 1.0
            self.plot.display(across[known], values[known], "Wavelength (nm)" if stated else "Band", label)
