"""The outcome of an analysis: its sentence, its table and its figures."""

from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from palmlab.gui.app.background_tasks import Findings
from palmlab.gui.widgets.basic import Button, Card, Choice, Text, column, panel, row, scrolling
from palmlab.gui.widgets.table import Table

Figures = dict[str, QImage]

_NOTHING_YET = "The band study tries every combination of bands on this study's cubes."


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
        self.headline, self.detail = Text("No results yet", "heading"), Text(_NOTHING_YET)
        self.mark, self.view = Text("SIMULATED", "simulated", wrap=False), Choice("Show")
        self._buttons, self._views = panel(row(self.view, None, *buttons, spacing=6)), QStackedWidget()
        self._views.addWidget(scrolling(column(self.detail, None)))
        self.view.currentIndexChanged.connect(self._views.setCurrentIndex)
        self.box.addLayout(
            column(row((self.headline, 1), self.mark), (self._views, 1), self._buttons, spacing=6)
        )
        self._buttons.hide()
        self.mark.hide()

    def display(self, findings: Findings, figures: Figures) -> None:
        self.headline.setText(findings.headline)
        self.mark.setVisible(findings.simulated)
        self._buttons.show()
        table = Table[list[str]]("results", dict.fromkeys(findings.header, 0), lambda cells: cells)
        table.fill(findings.rows)
        table.resizeColumnsToContents()
        self.detail = Text(findings.detail)
        views: dict[str, QWidget] = {
            "Summary": panel(column((scrolling(column(self.detail, None)), 1), (table, 1), spacing=4))
        }
        views |= {title: FittedImage(title, image) for title, image in figures.items()}
        while earlier := self._views.widget(0):
            self._views.removeWidget(earlier)
            earlier.deleteLater()
        for view in views.values():
            self._views.addWidget(view)
        self.view.clear()
        self.view.addItems(list(views))
