"""The ROI that was asked about, beside those of the nearest palms."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPixmap
from PySide6.QtWidgets import QLabel, QWidget

from palmlab.analysis.answers import Answer
from palmlab.analysis.browsing import stretched
from palmlab.core.arrays import Floats
from palmlab.gui.widgets.basic import Card, Text, Tone, column, row

_TILES = 6
_TILE_PX = 104


class _Tile(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.image, self.name, self.figure = QLabel(), Text(wrap=False), Text("", "muted", wrap=False)
        self.image.setFixedSize(_TILE_PX, _TILE_PX)
        self.image.setScaledContents(True)
        self.setFixedWidth(_TILE_PX + 8)
        self.setLayout(column(self.image, self.name, self.figure, spacing=2))

    def display(self, roi: Floats, tone: Tone, name: str, figure: str) -> None:
        pixels = stretched(roi)
        rows, columns = pixels.shape
        image = QImage(pixels.data, columns, rows, columns, QImage.Format.Format_Grayscale8)
        self.image.setPixmap(QPixmap.fromImage(image.copy()))
        self.name.tell(tone, self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, _TILE_PX - 12))
        self.figure.setText(figure)
        self.show()


class AnswerPanel(Card):
    def __init__(self) -> None:
        tiles = [_Tile() for _ in range(_TILES)]
        heading, mark = Text("", "muted"), Text("SIMULATED", "simulated", wrap=False)
        super().__init__(row((heading, 1), mark), row(*tiles, None, spacing=6), margin=10)
        self.tiles, self.heading, self.mark = tiles, heading, mark
        self.setFixedHeight(200)
        self.display(None)

    def display(self, answer: Answer | None) -> None:
        for tile in self.tiles:
            tile.hide()
        self.mark.setVisible(bool(answer and answer.simulated))
        self.heading.setText("The nearest palms will be shown here.")
        if answer is None or answer.roi is None:
            return
        self.tiles[0].display(answer.roi, "info", "This palm", "")
        for place, (tile, candidate) in enumerate(zip(self.tiles[1:], answer.candidates, strict=False)):
            tone: Tone = "good" if place == 0 and answer.decision == "match" else "info"
            figure = f"{candidate.cube.hand or 'palm'}, {candidate.distance:.3f}"
            tile.display(candidate.roi, tone, candidate.cube.subject, figure)
        if answer.candidates:
            threshold = answer.candidates[0].threshold
            self.heading.setText(
                f"Nearest palms and their distances. A match must be within {threshold:.3f}."
            )
