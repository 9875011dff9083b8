"""An answer in one line, and its details: the reasons, and the ROI beside those of the nearest palms."""

from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QLabel, QPlainTextEdit, QWidget

from palmlab.analysis.answers import Answer
from palmlab.analysis.browsing import stretched
from palmlab.core.arrays import Floats
from palmlab.core.bands import describe_bands
from palmlab.gui.widgets.basic import Card, Text, Tone, column, row
from palmlab.gui.widgets.picture import grey_image

_TILES = 6
_LEAST_TILE_PX, _MOST_TILE_PX = 56, 128
_TONES: dict[str, Tone] = {"match": "good", "no_match": "bad", "spoof": "bad"}


def tone_of(answer: Answer) -> Tone:
    """Return the answer's colour. Only a match of living skin is green."""
    unchecked = answer.decision == "match" and answer.liveness.verdict != "live"
    return "warn" if unchecked else _TONES.get(answer.decision, "warn")


def line_of(answer: Answer) -> str:
    """Return the one thing worth reading under the headline."""
    if answer.decision == "spoof":
        return "Its spectrum is not skin's."
    if answer.decision == "unusable" or not answer.candidates:
        return answer.reason
    if answer.decision == "ambiguous":
        return "One person under two IDs?"
    nearest = answer.candidates[0]
    return f"Distance {nearest.distance:.3f}, limit {nearest.threshold:.3f}."


class _Tile(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.image, self.name, self.figure = QLabel(), Text(), Text("", "muted")
        self.image.setMinimumSize(_LEAST_TILE_PX, _LEAST_TILE_PX)
        self.image.setScaledContents(True)
        self.setMaximumWidth(_MOST_TILE_PX)
        self.setLayout(column(self.image, self.name, self.figure, None, spacing=2))

    def resizeEvent(self, _: object) -> None:
        self.image.setFixedHeight(self.width())

    def display(self, roi: Floats, tone: Tone, name: str, figure: str) -> None:
        self.image.setPixmap(QPixmap.fromImage(grey_image(stretched(roi))))
        self.name.tell(tone, name)
        self.figure.setText(figure)
        self.show()


class AnswerPanel(Card):
    def __init__(self) -> None:
        tiles = [_Tile() for _ in range(_TILES)]
        heading, mark = Text("", "muted"), Text("SIMULATED", "simulated", wrap=False)
        reasons = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        reasons.setAccessibleName("Details")
        pictures = row(*((tile, 100) for tile in tiles), None, spacing=6)
        super().__init__(row((heading, 1), mark), pictures, (reasons, 1), margin=10)
        self.tiles, self.heading, self.mark, self.reasons = tiles, heading, mark, reasons
        self.display(None)

    def display(self, answer: Answer | None, source: str = "") -> None:
        for tile in self.tiles:
            tile.image.clear()
            tile.hide()
        self.mark.setVisible(bool(answer and answer.simulated))
        self.heading.setText("The nearest palms, and their distances" if answer and answer.candidates else "")
        self.reasons.setPlainText("\n\n".join(_paragraphs(answer, source)) if answer else "")
        if answer is None or answer.roi is None:
            return
        self.tiles[0].display(answer.roi, "info", "This palm", "")
        for tile, candidate in zip(self.tiles[1:], answer.candidates, strict=False):
            tone = tone_of(answer) if candidate.distance <= candidate.threshold else "info"
            figure = f"{candidate.cube.hand or 'palm'}, {candidate.distance:.3f}"
            tile.display(candidate.roi, tone, candidate.cube.subject, figure)


def _paragraphs(answer: Answer, source: str) -> list[str]:
    paragraphs = [source, answer.reason, answer.liveness.reason]
    if answer.candidates:
        nearest = "; ".join(
            f"{one.cube.subject}, {one.cube.hand or 'palm'}, {one.distance:.3f}" for one in answer.candidates
        )
        paragraphs.append(
            f"Compared in {describe_bands(answer.bands_nm)}. "
            f"A match must be within {answer.candidates[0].threshold:.3f}. Nearest: {nearest}."
        )
    return list(dict.fromkeys(filter(None, paragraphs)))
