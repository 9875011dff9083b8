"""The outcome of an analysis: its sentence, its table and its figures."""

from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QScrollArea, QWidget

from palmlab.gui.app.background_tasks import Findings
from palmlab.gui.widgets.basic import Button, Card, Text, column, panel, row
from palmlab.gui.widgets.table import Table
from palmlab.gui.widgets.tabs import Tabs

Figures = dict[str, QImage]


def load_figures(findings: Findings) -> tuple[Findings, Figures]:
    """Slow enough to belong on a worker's thread."""
    return findings, {title: QImage(path) for title, path in findings.plots.items()}


class FittedImage(QWidget):
    """An image, as large as fits."""

    def __init__(self, title: str, image: QImage) -> None:
        super().__init__()
        self.setAccessibleName(title)
        self._image = self._fitted = image

    def display(self, image: QImage) -> None:
        self._image = self._fitted = image
        self.update()

    def paintEvent(self, _: QPaintEvent) -> None:
        if self._image.isNull():
            return
        size = self._image.size().scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio)
        if self._fitted.size() != (pixels := size * self.devicePixelRatioF()):
            self._fitted = self._image.scaled(pixels, mode=Qt.TransformationMode.SmoothTransformation)
        with QPainter(self) as painter:
            painter.drawImage(QRect(QPoint((self.width() - size.width()) // 2, 0), size), self._fitted)


class FindingsPanel(Card):
    def __init__(self, *buttons: Button) -> None:
        super().__init__(margin=10)
        self.headline, self.mark = (
            Text("No results yet", "heading"),
            Text("SIMULATED", "simulated", wrap=False),
        )
        self._buttons = panel(row(self.mark, None, *buttons, spacing=6))
        self.shown: QWidget = scrolled(
            Text("The band study tries every combination of bands on this study's cubes.", "muted")
        )
        self.box.setSpacing(6)
        self.box.addWidget(self.headline)
        self.box.addWidget(self.shown, 1)
        self.box.addWidget(self._buttons)
        self._buttons.hide()

    def display(self, findings: Findings, figures: Figures) -> None:
        self.headline.setText(findings.headline)
        self.mark.setVisible(findings.simulated)
        self._buttons.show()
        table = Table[list[str]]("results", dict.fromkeys(findings.header, 0), lambda cells: cells)
        table.fill(findings.rows)
        table.resizeColumnsToContents()
        summary = panel(column((scrolled(Text(findings.detail)), 1), (table, 1), spacing=4))
        tabs = Tabs(
            {"Summary": summary, **{title: FittedImage(title, image) for title, image in figures.items()}}
        )
        self.box.replaceWidget(self.shown, tabs)
        self.shown.deleteLater()
        self.shown = tabs


def scrolled(content: QWidget) -> QScrollArea:
    """Return `content` at the top of an area that scrolls only if it must."""
    area = QScrollArea(widgetResizable=True)
    area.setProperty("role", "bare")
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(inner := panel(column(content, None)))
    for part in (inner, area.viewport()):
        part.setAutoFillBackground(False)
    return area
