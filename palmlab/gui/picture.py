"""An image that can be zoomed, with the ROI's outline and a mark where it is simulated."""

from collections.abc import Callable

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPolygonF
from PySide6.QtWidgets import QGraphicsPolygonItem, QWidget

from palmlab.core.arrays import Array, Floats
from palmlab.gui.theme import PICTURE_GROUND
from palmlab.gui.widgets import Text, column, row

_OUTLINE = "#3ddcff"
_CLOSEST_PX = 16


class Picture(QWidget):
    """The zoom stays as it is until an image of another size comes."""

    pointed = Signal(int, int)  # The row and column under the cursor.
    clicked = Signal(int, int)

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setMinimumSize(240, 240)
        self.shape = (0, 0)
        self.view = pg.GraphicsView(background=PICTURE_GROUND)
        self.view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.box = pg.ViewBox(lockAspect=True, invertY=True, enableMenu=False, defaultPadding=0)
        self.box.disableAutoRange()
        self.box.setLimits(minXRange=_CLOSEST_PX, minYRange=_CLOSEST_PX)
        self.view.setCentralItem(self.box)
        self.item = pg.ImageItem(
            axisOrder="row-major"
        )  # The default would turn a left hand into a right one.
        self.outline = QGraphicsPolygonItem()
        self.outline.setPen(pg.mkPen(QColor(_OUTLINE), width=2 * self.devicePixelRatioF()))
        self.box.addItem(self.item)
        self.box.addItem(self.outline, ignoreBounds=True)
        self.mark = Text("SIMULATED", "simulated", wrap=False)
        self.caption, self.message = Text(wrap=False), Text()
        self.caption.setStyleSheet(f"background: {PICTURE_GROUND}; color: white; padding: 4px 10px")
        self.message.setStyleSheet("color: #c5ccd6; font-size: 15px")
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.message.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.view.setLayout(column(row(self.mark, None, self.caption), (self.message, 1), margin=8))
        self.setLayout(column(self.view))
        self.clear()
        self.view.scene().sigMouseMoved.connect(lambda point: self._locate(point, self.pointed.emit))
        self.view.scene().sigMouseClicked.connect(
            lambda click: self._locate(click.scenePos(), self.clicked.emit)
        )
        self.box.sigResized.connect(self._keep_zoom)
        self._zoom: tuple[float, Floats | None] = (1.0, None)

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
        self._label("", False, message)

    def show_outline(self, corners: Floats | None) -> None:
        points = [] if corners is None else [QPointF(x + 0.5, y + 0.5) for x, y in corners.tolist()]
        self.outline.setPolygon(QPolygonF(points))

    def zoom(self, factor: float, centre: Floats | None = None) -> None:
        self._zoom = factor, centre
        self._keep_zoom()

    def _keep_zoom(self) -> None:
        factor, centre = self._zoom
        size = np.maximum(self.shape[::-1], 1)
        corner = (size / 2 if centre is None or factor == 1 else centre) - size / factor / 2
        self.box.setRange(QRectF(*corner, *size / factor), padding=0)

    def _label(self, caption: str, simulated: bool, message: str) -> None:
        self.caption.setText(caption)
        self.caption.setVisible(bool(caption))
        self.mark.setVisible(simulated)
        self.message.setText(message)

    def _locate(self, scene_point: QPointF, tell: Callable[[int, int], object]) -> None:
        point = self.box.mapSceneToView(scene_point)
        if self.item.image is not None and 0 <= point.y() < self.shape[0] and 0 <= point.x() < self.shape[1]:
            tell(int(point.y()), int(point.x()))
