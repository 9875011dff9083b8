"""One curve against wavelength, legible on light and on dark."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from palmlab.core.arrays import Floats
from palmlab.gui.widgets.basic import column
from palmlab.gui.widgets.theme import PIN_COLOURS, PLOT_AXIS, PLOT_LINE


class Plot(QWidget):
    """pyqtgraph reads labels as HTML, so they must never hold a user's text."""

    def __init__(self, name: str, guide_angle: int) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.view = pg.PlotWidget(background=None, enableMenu=False)
        self.view.setStyleSheet("background: transparent")
        self.view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.view.setMouseEnabled(False, False)
        self.view.hideButtons()
        self.view.plotItem.layout.setContentsMargins(0, 10, 12, 0)  # Room for the outermost labels.
        for side in ("left", "bottom"):
            axis = self.view.getAxis(side)
            axis.setPen(PLOT_AXIS)
            axis.setTextPen(PLOT_AXIS)
            axis.enableAutoSIPrefix(False)
            axis.setStyle(maxTickLevel=1, maxTextLevel=0)
        self.curve = self.view.plot(
            pen=pg.mkPen(PLOT_LINE, width=2 * self.devicePixelRatioF()), antialias=True
        )
        self.guide = pg.InfiniteLine(angle=guide_angle, pen=pg.mkPen(PLOT_AXIS, style=Qt.PenStyle.DashLine))
        self.view.addItem(self.guide, ignoreBounds=True)
        self._pins = [self.view.plot(pen=pg.mkPen(colour, width=2), antialias=True) for colour in PIN_COLOURS]
        self.setLayout(column(self.view))

    def display(self, x: Sequence[float] | Floats, y: Sequence[float] | Floats, across: str, up: str) -> None:
        dots = {"symbol": "o" if len(x) < 20 else None, "symbolSize": 6, "symbolBrush": PLOT_LINE}
        values = np.asarray(y, np.float64)  # pyqtgraph's limits overflow single precision.
        self.curve.setData(np.asarray(x, np.float64), values, symbolPen=None, **dots)
        self.view.setXRange(min(map(float, x)) - 1, max(map(float, x)) + 1)
        self._fit()
        for side, label in (("bottom", across), ("left", up)):
            if self.view.getAxis(side).labelText != label:
                self.view.setLabel(side, label)

    def pin(self, x: Sequence[float] | Floats, curves: Sequence[Floats]) -> None:
        """Draw these curves too, in `PIN_COLOURS`."""
        for pin, curve in zip_longest(self._pins, curves):
            pin.setData(
                *([[], []] if curve is None else [np.asarray(x, np.float64), curve.astype(np.float64)])
            )
        self._fit()

    def _fit(self) -> None:
        values = np.concatenate(
            [[0, 1e-9], *(c.yData for c in (self.curve, *self._pins) if c.yData is not None)]
        )
        self.view.setYRange(np.nanmin(values), np.nanmax(values) * 1.05)
