"""A cube, or two side by side, with the controls that they share."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QSlider, QStackedWidget, QWidget

from palmlab.analysis.browsing import BrowsedCube, Pixel
from palmlab.core.words import counted
from palmlab.gui.app.threads import Workers
from palmlab.gui.pages.cube_view import BAND, ROI, VIEWS, CubeView, Look
from palmlab.gui.pages.inspection_panel import InspectionPanel
from palmlab.gui.pages.spectra_panel import SpectraPanel
from palmlab.gui.widgets.basic import Choice, Text, Tick, column, form, panel, row, scrolling
from palmlab.gui.widgets.levels import Levels
from palmlab.gui.widgets.tabs import Switch

_FIRST_BAND_NM = 760.0
_QUALITY = "Quality"


class BrowserPanel(QWidget):
    def __init__(self, workers: Workers) -> None:
        super().__init__()
        self._band_nm, self._unit = _FIRST_BAND_NM, ""
        self.on_click: Callable[[Pixel], object] | None = None  # Takes the clicks that would pin a spectrum.
        self.picture, self.beside = CubeView(workers), CubeView(workers)
        self.spectra, self.quality = SpectraPanel(workers, self.picture), InspectionPanel(workers)
        self.levels, self.mode = Levels(), Switch([*VIEWS, _QUALITY])
        self.values, self.outline = Choice("Values", ["Reflectance", "Raw"]), Tick("ROI outline", True)
        self.slider, self.band_text = QSlider(Qt.Orientation.Horizontal), Text(wrap=False)
        self.slider.setAccessibleName("Band")
        self.band_text.setMinimumWidth(60)
        self.facts = Text("", "muted")
        tools = form([("Values", self.values), ("Zoom", self.picture.zoom)])
        self.side = column(self.spectra, tools, self.levels, self.outline, self.facts, None)
        image = column(
            (row((self.picture, 1), (self.beside, 1), spacing=4), 1), row((self.slider, 1), self.band_text)
        )
        views = QStackedWidget()
        views.addWidget(panel(row((image, 1), scrolling(self.side, 210))))
        views.addWidget(self.quality)
        self.mode.changed.connect(lambda: views.setCurrentIndex(self.mode.chosen == _QUALITY))
        self.setLayout(column(self.mode, (views, 1), spacing=6))
        for changed in (self.mode.changed, self.levels.changed, self.outline.toggled, self.beside.opened):
            changed.connect(self._draw)
        self.values.currentIndexChanged.connect(self._change_values)
        self.slider.valueChanged.connect(self._change_band)
        self.picture.opened.connect(self._opened)
        self.picture.located.connect(self._point_at_palm)
        self.picture.drawn.connect(self._drawn)
        self.picture.pointed.connect(self._pointed)
        self.picture.clicked.connect(self._clicked)
        for zoomed in (self.picture.box.sigRangeChangedManually, self.picture.zoom.activated):
            zoomed.connect(lambda: self.beside.zoom_like(self.picture))
        self.release()

    def release(self, message: str = "") -> None:
        """Let both files go."""
        self.on_click = None
        self.picture.release(message)
        self.close_beside()
        self.spectra.follow(None)
        self.quality.follow(None)
        self.facts.clear()
        self.band_text.clear()

    def close_beside(self) -> None:
        self.beside.release()
        self.beside.hide()

    def _opened(self) -> None:
        cube = self.picture.cube
        assert cube
        self.values.setEnabled(cube.references is not None)
        self.values.setItemText(0, cube.unit(True))
        self.values.setItemText(1, "Raw" if cube.references else cube.unit(True))
        with QSignalBlocker(self.slider):
            self.slider.setRange(0, cube.shape[0] - 1)
            self.slider.setValue(cube.nearest_band(self._band_nm))
        self.facts.setText(_describe(cube))
        self.quality.follow(cube)
        self._change_values()

    def _change_values(self) -> None:
        if cube := self.picture.cube:
            reflectance = self.values.currentIndex() == 0
            if self._unit != cube.unit(reflectance):  # Levels mean nothing in another unit.
                self._unit = cube.unit(reflectance)
                self.levels.hold.setChecked(False)
            self.spectra.follow(cube, reflectance)
            self._draw()

    def _change_band(self, index: int) -> None:
        if (cube := self.picture.cube) and cube.has_wavelengths:
            self._band_nm = float(cube.wavelengths_nm[index])
        self.mode.choose(ROI if self.mode.chosen == ROI else BAND)

    def _draw(self) -> None:
        if not (cube := self.picture.cube):
            return
        band, reflectance = self.slider.value(), self.values.currentIndex() == 0
        self.band_text.setText(cube.band_name(band))
        self.spectra.plot.guide.setValue(cube.wavelengths_nm[band] if cube.has_wavelengths else band + 1)
        look = Look(self.mode.chosen, band, reflectance, self.levels.held, self.outline.isChecked())
        self.picture.draw(look)
        if other := self.beside.cube:
            by_number = not (cube.has_wavelengths and other.has_wavelengths)
            band = (
                min(band, other.shape[0] - 1) if by_number else other.nearest_band(cube.wavelengths_nm[band])
            )
            alike = other.unit(reflectance) == cube.unit(reflectance)
            self.beside.draw(replace(look, band=band, levels=look.levels if alike else None))

    def _drawn(self) -> None:
        self.levels.follow(self.picture.rendering.levels if self.picture.rendering else None)
        self.spectra.mark(self.picture.whole_frame)

    def _point_at_palm(self) -> None:
        cube, found = self.picture.cube, self.picture.extraction
        if cube and self.spectra.point is None:
            size = np.array(cube.shape[1:])
            centre = found.placement.corners.mean(axis=0)[::-1] if found and found.placement else size / 2
            row_px, column_px = np.clip(centre, 0, size - 1)
            self.spectra.point_at((int(row_px), int(column_px)))

    def _pointed(self, row_px: int, column_px: int) -> None:
        if self.picture.whole_frame:
            self.spectra.point_at((row_px, column_px))

    def _clicked(self, row_px: int, column_px: int) -> None:
        rendering = self.picture.rendering
        if rendering and (tiles := rendering.tiles) is not None:
            down, across = np.array([row_px, column_px]) * tiles.shape // rendering.shape
            if tiles[down, across] >= 0:
                self.slider.setValue(int(tiles[down, across]))
                self.mode.choose(BAND)
        elif self.picture.whole_frame and self.on_click:
            self.on_click((row_px, column_px))
        elif self.picture.whole_frame:
            shift = QGuiApplication.keyboardModifiers() & Qt.KeyboardModifier.ShiftModifier
            self.spectra.pin((row_px, column_px), region=bool(shift))


def _describe(cube: BrowsedCube) -> str:
    (bands, rows, columns), info = cube.shape, cube.info
    lines = [f"{columns}×{rows} pixels, {counted(bands, 'band')}, {cube.dtype.name}"]
    if info.created_utc:
        lines.append(f"{info.origin.capitalize()} {info.created_utc[:16].replace('T', ' ')} UTC")
    if not info.complete:
        lines.append(f"Incomplete: the sweep was {info.ending}.")
    return "\n".join(lines)
