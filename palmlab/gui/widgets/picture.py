"""An image that can be zoomed, with the ROI's outline and a mark where it is simulated."""

from collections.abc import Callable, Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPolygonF
from PySide6.QtWidgets import QGraphicsPolygonItem, QGraphicsRectItem, QWidget

from palmlab.core.arrays import Array, Floats
from palmlab.gui.widgets.basic import Choice, Text, column, row
from palmlab.gui.widgets.theme import PICTURE_GROUND, PIN_COLOURS

_OUTLINE = "#3ddcff"
_CLOSEST_PX = 16
_ZOOMS = {"Fit": 1, "2×": 2, "4×": 4, "8×": 8}
_MIDDLE = np.array([0.5, 0.5])


def grey_image(pixels: Array) -> QImage:
    """Return a copy of 8-bit pixels, for Qt to draw."""
    rows, columns = pixels.shape
    return QImage(pixels.tobytes(), columns, rows, columns, QImage.Format.Format_Grayscale8).copy()


class Picture(QWidget):
    """The zoom stays as the user left it. Whoever shows the picture finds a place for `zoom`."""

    pointed = Signal(int, int)  # The row and column under the cursor.
    clicked = Signal(int, int)

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setMinimumSize(120, 120)
        self.shape = (0, 0)
        self.zoom = Choice("Zoom", _ZOOMS)
        self._zoom: tuple[float, Floats] = (1.0, _MIDDLE)
        self.view = pg.GraphicsView(background=PICTURE_GROUND)
        self.view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.box = pg.ViewBox(lockAspect=True, invertY=True, enableMenu=False, defaultPadding=0)
        self.box.disableAutoRange()
        self.box.setLimits(minXRange=_CLOSEST_PX, minYRange=_CLOSEST_PX)
        self.view.setCentralItem(self.box)
        # The default order would turn a left hand into a right one.
        self.item = pg.ImageItem(axisOrder="row-major")
        self.outline = QGraphicsPolygonItem()
        self.outline.setPen(pg.mkPen(QColor(_OUTLINE), width=2 * self.devicePixelRatioF()))
        self.box.addItem(self.item)
        self.box.addItem(self.outline, ignoreBounds=True)
        self.marks = [QGraphicsRectItem() for _ in PIN_COLOURS]
        for mark, colour in zip(self.marks, PIN_COLOURS, strict=True):
            mark.setPen(pg.mkPen(QColor(colour), width=2 * self.devicePixelRatioF()))
            self.box.addItem(mark, ignoreBounds=True)
        self.mark = Text("SIMULATED", "simulated", wrap=False)
        self.caption, self.message = Text(wrap=False), Text()
        self.caption.setStyleSheet(f"background: {PICTURE_GROUND}; color: white; padding: 4px 10px")
        self.message.setStyleSheet("color: #c5ccd6; font-size: 15px")
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.message.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.view.setLayout(
            column(row(self.mark, None), (self.message, 1), row(None, self.caption), margin=6)
        )
        self.setLayout(column(self.view))
        self.clear()
        self.view.scene().sigMouseMoved.connect(lambda point: self._locate(point, self.pointed.emit))
        self.view.scene().sigMouseClicked.connect(
            lambda click: self._locate(click.scenePos(), self.clicked.emit)
        )
        self.box.sigResized.connect(self._keep_zoom)
        self.box.sigRangeChangedManually.connect(self._note_zoom)
        self.zoom.activated.connect(self._choose_zoom)

    def display(
        self,
        pixels: Array,
        caption: str,
        simulated: bool,
        *,
        shape: tuple[int, int] | None = None,
        colours: Array | None = None,
        smooth: bool = False,
    ) -> None:
        """`pixels` are 8-bit grey or RGB, and stand for an image of `shape`."""
        self.view.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, smooth)
        before = None if self.item.image is None else self.item.image.shape
        self.item.setImage(pixels, autoLevels=False, levels=None, lut=colours)
        rows, columns = shape or pixels.shape[:2]
        if (rows, columns) != self.shape or before != pixels.shape:
            self.item.setRect(QRectF(0, 0, columns, rows))
        if (rows, columns) != self.shape:
            self.shape = rows, columns
            self._keep_zoom()
        self._label(caption, simulated, "")

    def clear(self, message: str = "") -> None:
        self.item.clear()
        self.view.viewport().update()  # pyqtgraph forgets the image's place before it repaints it.
        self.show_outline(None)
        self.show_marks([])
        self._label("", False, message)

    def show_outline(self, corners: Floats | None) -> None:
        points = [] if corners is None else [QPointF(x + 0.5, y + 0.5) for x, y in corners.tolist()]
        self.outline.setPolygon(QPolygonF(points))

    def show_marks(self, regions: Sequence[tuple[slice, slice]]) -> None:
        """Frame these (rows, columns), in `PIN_COLOURS`."""
        for mark in self.marks[len(regions) :]:
            mark.hide()
        for mark, (rows, columns) in zip(self.marks, regions, strict=False):
            mark.setRect(columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start)
            mark.show()

    def zoom_like(self, other: "Picture") -> None:
        self._zoom = other._zoom
        self._keep_zoom()

    def _choose_zoom(self) -> None:
        """Towards the ROI, where one is outlined."""
        factor, outline = _ZOOMS[self.zoom.currentText()], self.outline.polygon()
        on_roi = factor > 1 and not outline.isEmpty()
        self._zoom = factor, self._share(outline.boundingRect().center()) if on_roi else _MIDDLE
        self._keep_zoom()

    def _note_zoom(self) -> None:
        """As the wheel or a drag has left it."""
        seen = self.box.viewRect()
        self._zoom = float((self._size / (seen.width(), seen.height())).max()), self._share(seen.center())

    def _keep_zoom(self) -> None:
        (factor, centre), size = self._zoom, self._size
        self.box.setRange(QRectF(*size * (centre - 0.5 / factor), *size / factor), padding=0)

    @property
    def _size(self) -> Floats:
        return np.array([max(side, 1) for side in self.shape[::-1]], np.float64)

    def _share(self, point: QPointF) -> Floats:
        return np.asarray(np.divide((point.x(), point.y()), self._size))

    def _label(self, caption: str, simulated: bool, message: str) -> None:
        self.caption.setText(caption)
        self.caption.setVisible(bool(caption))
        self.mark.setVisible(simulated)
        self.message.setText(message)

    def _locate(self, scene_point: QPointF, tell: Callable[[int, int], object]) -> None:
        point = self.box.mapSceneToView(scene_point)
        if self.item.image is not None and 0 <= point.y() < self.shape[0] and 0 <= point.x() < self.shape[1]:
            tell(int(point.y()), int(point.x()))
