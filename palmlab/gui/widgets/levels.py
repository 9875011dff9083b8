"""The values that a picture shows as black and as white."""

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QAbstractSpinBox, QDoubleSpinBox, QWidget

from palmlab.gui.widgets.basic import Tick, column, row


class Levels(QWidget):
    """They follow each picture until they are held. Typing one holds them."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.hold = Tick("Hold these levels")
        self.black, self.white = self._boxes = QDoubleSpinBox(), QDoubleSpinBox()
        for box, name in zip(self._boxes, ("Black level", "White level"), strict=True):
            box.setAccessibleName(name)
            box.setToolTip(name)
            box.setRange(-1e12, 1e12)
            box.setMinimumWidth(60)
            box.setKeyboardTracking(False)
            box.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
            box.valueChanged.connect(self._typed)
        self.hold.toggled.connect(lambda: self.changed.emit())
        self.setLayout(column(self.hold, row(self.black, self.white, spacing=4), spacing=4))

    @property
    def held(self) -> tuple[float, float] | None:
        return (self.black.value(), self.white.value()) if self.hold.isChecked() else None

    def follow(self, levels: tuple[float, float] | None) -> None:
        """Show the levels that a picture was drawn with, or None for one that has none."""
        self.setEnabled(levels is not None)
        if levels and not self.hold.isChecked():
            for box, level in zip(self._boxes, levels, strict=True):
                with QSignalBlocker(box):
                    box.setDecimals(3 if levels[1] - levels[0] < 50 else 0)
                    box.setValue(level)

    def _typed(self) -> None:
        self.hold.setChecked(True)
        self.changed.emit()
