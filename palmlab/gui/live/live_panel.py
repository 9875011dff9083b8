"""The live picture with its tools. There is one, which moves from page to page, so its settings stay put."""

import math

import cv2
import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPolygonF
from PySide6.QtWidgets import QWidget

from palmlab.analysis.browsing import GAMMA
from palmlab.core.arrays import Array, Counts
from palmlab.core.plan import Frame
from palmlab.gui.app.session import Session
from palmlab.gui.live.feed import Feed
from palmlab.gui.live.simulator_panel import SimulatorPanel
from palmlab.gui.widgets.basic import Choice, Text, Tick, column, form, row, scrolling
from palmlab.gui.widgets.picture import Picture
from palmlab.gui.widgets.theme import PLOT_AXIS
from palmlab.station.preview import DEFAULT_BAND_NM

_BINS = 64
GREYS = np.repeat(np.rint(255 * (np.arange(256) / 255) ** GAMMA).astype(np.uint8)[:, None], 3, axis=1)
GREYS_AND_SATURATION = np.vstack([GREYS[:-1], np.array([[255, 40, 160]], np.uint8)])


def preview_pixels(counts: Counts, full_scale_counts: int) -> Array:
    """Eight bits, scaled so that only a saturated pixel rounds to 255."""
    return np.asarray(cv2.convertScaleAbs(counts, alpha=254.5 / (full_scale_counts - 0.5)))


class Histogram(QWidget):
    """From no counts to full scale, with heights on a log scale."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(56)
        self.setAccessibleName("Histogram")
        self.heights = np.zeros(_BINS)

    def display(self, pixels: Array) -> None:
        heights = np.log1p(np.bincount(pixels[::8, ::8].ravel() // (256 // _BINS), minlength=_BINS))
        self.heights = heights / heights.max()
        self.update()

    def paintEvent(self, _: QPaintEvent) -> None:
        width, bottom = self.width() - 1, self.height() - 1
        tops = [
            QPointF((index + side) * width / _BINS, bottom * (1 - height))
            for index, height in enumerate(self.heights.tolist())
            for side in (0, 1)
        ]
        with QPainter(self) as painter:
            painter.setPen(QColor(PLOT_AXIS))
            painter.setBrush(QColor(PLOT_AXIS))
            painter.drawPolygon(QPolygonF([QPointF(0, bottom), *tops, QPointF(width, bottom)]))


class LivePanel(QWidget):
    def __init__(self, session: Session, feed: Feed) -> None:
        super().__init__()
        self._session, self.feed = session, feed
        self._bands_nm: tuple[float, ...] = ()
        self.picture = Picture("Live picture")
        self.band = Choice("Preview band")
        self.outline, self.saturation = Tick("ROI outline", True), Tick("Mark saturation", True)
        self.histogram, self.focus, self.saturated = Histogram(), Text(), Text()
        self.simulator = SimulatorPanel(session, feed)
        self.more = Tick("Tools")
        scale = row((Text("0", "muted"), 1), Text("full scale", "muted", wrap=False))
        figures = form([("Zoom", self.picture.zoom), ("Focus", self.focus), ("Saturated", self.saturated)])
        tools = scrolling(
            column(figures, column(self.histogram, scale, spacing=2), self.outline, self.saturation, None),
            170,
        )
        tools.hide()
        self.more.toggled.connect(tools.setVisible)
        beneath = row(Text("Band", "muted", wrap=False), self.band, None, self.more)
        self.setLayout(column((row((self.picture, 1), tools), 1), beneath, self.simulator, spacing=6))
        self.band.currentIndexChanged.connect(self._choose_band)
        self.outline.toggled.connect(self._show_check)
        feed.frame_came.connect(self.show_frame)
        feed.checked.connect(self._show_check)
        feed.stopped.connect(lambda: self.picture.clear("No picture: the rig does not answer."))
        session.changed.connect(self._follow_rig)
        self._follow_rig()

    def show_frame(self, frame: Frame) -> None:
        rig, unknown_band = self._session.station.held_rig, math.isnan(frame.wavelength_nm)
        if self.isVisible() and rig and (camera := rig.camera):
            pixels = preview_pixels(frame.counts, camera.full_scale_counts)
            colours = GREYS_AND_SATURATION if self.saturation.isChecked() else GREYS
            caption = "Band unknown: only the camera works" if unknown_band else f"{frame.wavelength_nm:g} nm"
            self.picture.display(pixels, caption, rig.simulated, colours=colours)
            self.histogram.display(pixels)

    def _follow_rig(self) -> None:
        readiness = self._session.readiness
        config, calibration = readiness.config, readiness.calibration
        fresh = calibration and not readiness.calibration_problem
        bands_nm = calibration.wavelengths_nm if calibration and fresh else config.bands_nm if config else ()
        self.simulator.setVisible(bool(config and config.camera.simulated))
        if not config:
            self.picture.clear("There is no rig, and so no live picture.")
        if bands_nm != self._bands_nm:
            self._bands_nm = bands_nm
            wanted_nm = float(str(self._session.preferences.value("preview_nm", DEFAULT_BAND_NM)))
            self.band.offer([f"{nm:g} nm" for nm in bands_nm])
            if bands_nm:
                self.feed.wavelength_nm = min(bands_nm, key=lambda nm: abs(nm - wanted_nm))
                self.band.setCurrentIndex(bands_nm.index(self.feed.wavelength_nm))

    def _choose_band(self, index: int) -> None:
        if self._bands_nm[index] != self.feed.wavelength_nm:
            self.feed.wavelength_nm = self._bands_nm[index]
            self._session.preferences.setValue("preview_nm", float(self._bands_nm[index]))

    def _show_check(self) -> None:
        check = (position := self.feed.tracker.position) and position.check
        place = check.placement if check and self.outline.isChecked() else None
        self.picture.show_outline(place.corners if place else None)
        self.focus.setText(f"{check.focus:.2f}" if check and check.focus else "–")
        self.saturated.setText(f"{check.saturated_fraction:.1%}" if check else "–")
