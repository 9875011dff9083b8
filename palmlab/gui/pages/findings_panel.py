"""The outcome of an analysis: its sentence, its table and its figures."""

from collections.abc import Mapping

from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from palmlab.gui.app.background_tasks import Findings
from palmlab.gui.widgets.basic import Button, Card, Text, column, panel, row
from palmlab.gui.widgets.table import Table
from palmlab.gui.widgets.tabs import Tabs

Figures = dict[str, QImage]


def load_figures(findings: Findings) -> tuple[Findings, Figures]:
    """Slow enough to belong on a worker's thread."""
    return findings, {title: QImage(str(path)) for title, path in findings.plots.items()}


class _Figure(QWidget):
    def __init__(self, title: str, image: QImage) -> None:
        super().__init__()
        self.setAccessibleName(title)
        self._image = self._fitted = image

    def paintEvent(self, _: QPaintEvent) -> None:
        size = self._image.size().scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio)
        if self._fitted.size() != (pixels := size * self.devicePixelRatioF()):
            self._fitted = self._image.scaled(pixels, mode=Qt.TransformationMode.SmoothTransformation)
        with QPainter(self) as painter:
            painter.drawImage(QRect(QPoint((self.width() - size.width()) // 2, 0), size), self._fitted)


class FindingsPanel(Card):
    def __init__(self, *buttons: Button) -> None:
        super().__init__()
        self.headline, self.mark = (
            Text("No results yet", "heading"),
            Text("SIMULATED", "simulated", wrap=False),
        )
        self.detail = Text("The band study tries every combination of bands on this study's cubes.", "muted")
        self._buttons = panel(row(*buttons, spacing=6))
        self.shown = QWidget()
        self.box.addLayout(column(row(self.mark, (self.headline, 1), self._buttons), self.detail))
        self.box.addWidget(self.shown, 1)
        self.mark.hide()
        self._buttons.hide()

    def display(self, findings: Findings, figures: Figures, columns: Mapping[str, int]) -> None:
        self.headline.setText(findings.headline)
        self.detail.setText(findings.detail)
        self.mark.setVisible(findings.simulated)
        self._buttons.show()
        table = Table[tuple[str, ...]]("results", columns, lambda cells: cells)
        table.fill(findings.rows)
        tabs = Tabs({**{title: _Figure(title, image) for title, image in figures.items()}, "Table": table})
        self.box.replaceWidget(self.shown, tabs)
        self.shown.deleteLater()
        self.shown = tabs
