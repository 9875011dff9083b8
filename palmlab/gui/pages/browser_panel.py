"""One cube: a band, all bands, colour, the ROI, and the spectrum under the cursor."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSlider, QWidget

from palmlab.analysis import browsing
from palmlab.analysis.browsing import BrowsedCube, Rendering
from palmlab.core.arrays import Floats
from palmlab.gui.app.threads import Failure, Latest, Workers
from palmlab.gui.widgets.basic import Choice, Text, Tick, column, form, panel, row
from palmlab.gui.widgets.picture import Picture
from palmlab.gui.widgets.plot import Plot
from palmlab.gui.widgets.tabs import Switch
from palmlab.recognition.roi.extract import Extraction, extract

BAND, SHEET, TRUE_COLOUR, FALSE_COLOUR, ROI = "Band", "All bands", "True colour", "False colour", "ROI"
_FIRST_BAND_NM = 760.0


class BrowserPanel(QWidget):
    shown = Signal()

    def __init__(self, workers: Workers) -> None:
        super().__init__()
        self._workers = workers
        self.cube: BrowsedCube | None = None
        self.view: Rendering | None = None
        self.extraction: Extraction | None = None
        self._no_roi = ""
        self._openings = 0
        self._band_nm = _FIRST_BAND_NM
        self._point: tuple[int, int] | None = None
        self._views, self._rois, self._spectra = Latest(workers), Latest(workers), Latest(workers)
        self.picture, self.plot = Picture("Cube"), Plot("Spectrum", guide_angle=90)
        self.mode = Switch([BAND, SHEET, TRUE_COLOUR, FALSE_COLOUR, ROI])
        self.values, self.outline = Choice("Values", ["Reflectance", "Raw"]), Tick("ROI outline", True)
        self.slider, self.band_text = QSlider(Qt.Orientation.Horizontal), Text(wrap=False)
        self.slider.setAccessibleName("Band")
        self.band_text.setMinimumWidth(70)
        self.plot.setFixedHeight(210)
        self.plot_text, self.facts = Text("", "muted"), Text("", "muted")
        tools = form([("Values", self.values), ("Zoom", self.picture.zoom)])
        side = column(tools, self.outline, self.plot, self.plot_text, self.facts, None)
        image = column((self.picture, 1), row((self.slider, 1), self.band_text))
        self.setLayout(column(self.mode, (row((image, 1), panel(side, 250), spacing=14), 1)))
        self.mode.changed.connect(self._ask_view)
        self.values.currentIndexChanged.connect(self._change_values)
        self.outline.toggled.connect(self._show_outline)
        self.slider.valueChanged.connect(self._change_band)
        self.picture.pointed.connect(self._point_at)
        self.picture.clicked.connect(self._open_tile)
        self.release()

    @property
    def _reflectance(self) -> bool:
        return self.values.currentIndex() == 0

    def open(self, path: Path) -> None:
        self.release("Opening…")
        opening = self._openings
        self._workers.run(
            partial(BrowsedCube, path), partial(self._opened, opening), partial(self._unopened, opening)
        )

    def release(self, message: str = "") -> None:
        """Let the file go, since Windows will not erase one that is open."""
        self._openings += 1
        for requests in (self._views, self._rois, self._spectra):
            requests.forget()
        if self.cube:
            self._workers.run(self.cube.close, lambda _: None)
        self.cube = self.view = self.extraction = self._point = None
        self._no_roi = ""
        self.picture.clear(message)
        self.plot.view.hide()
        for text in (self.plot_text, self.facts, self.band_text):
            text.clear()

    def _unopened(self, opening: int, failure: Failure) -> None:
        if opening == self._openings:
            self._failed(failure)

    def _opened(self, opening: int, cube: BrowsedCube) -> None:
        if opening != self._openings or not cube.shape[0]:
            self._workers.run(cube.close, lambda _: None)
            self._unopened(opening, Failure("This sweep was stopped before its first frame.", False))
            return
        self.cube = cube
        self.values.setEnabled(cube.references is not None)
        self.values.setItemText(0, cube.unit(True))
        self.values.setItemText(1, "Raw" if cube.references else cube.unit(True))
        self.slider.blockSignals(True)
        self.slider.setRange(0, cube.shape[0] - 1)
        self.slider.setValue(cube.nearest_band(self._band_nm))
        self.slider.blockSignals(False)
        self.facts.setText(_describe(cube))
        self._ask_view()
        self._rois.run(partial(extract, cube), self._located, self._not_located)

    def _change_band(self, index: int) -> None:
        if self.cube and self.cube.has_wavelengths:
            self._band_nm = float(self.cube.wavelengths_nm[index])
        if self.mode.chosen in (BAND, ROI):
            self._ask_view()
        else:
            self.mode.choose(BAND)

    def _change_values(self) -> None:
        self._ask_view()
        self._ask_spectrum()

    def _ask_view(self) -> None:
        if not (cube := self.cube):
            return
        band, mode = self.slider.value(), self.mode.chosen
        self.band_text.setText(cube.band_name(band))
        works: dict[str, Callable[[], Rendering]] = {
            BAND: partial(browsing.band_view, cube, band, self._reflectance),
            SHEET: partial(browsing.contact_sheet, cube, self._reflectance),
            TRUE_COLOUR: partial(browsing.true_colour, cube),
            FALSE_COLOUR: partial(browsing.false_colour, cube),
        }
        if self.extraction:
            works[ROI] = partial(browsing.roi_view, cube, self.extraction, band)
        if mode not in (BAND, ROI) or mode not in works:
            self._views.forget()
            self.view = None
            self.picture.clear(self._no_roi if mode == ROI and self._no_roi else "Working…")
        if mode in works:
            self._views.run(works[mode], self._show, self._failed)

    def _show(self, view: Rendering) -> None:
        assert self.cube
        self.view, band = view, self.slider.value()
        simulated, smooth = self.cube.info.simulated, not self._whole_frame
        self.picture.display(view.pixels, view.caption, simulated, shape=view.shape, smooth=smooth)
        self.plot.guide.setValue(self.cube.wavelengths_nm[band] if self.cube.has_wavelengths else band + 1)
        self._show_outline()
        self.shown.emit()

    def _failed(self, failure: Failure) -> None:
        self.view = None
        self.picture.clear(failure.message)

    def _located(self, extraction: Extraction) -> None:
        self.extraction = extraction
        place = extraction.placement
        self._found_roi(place.corners.mean(axis=0)[::-1] if place else None)

    def _not_located(self, failure: Failure) -> None:
        self._no_roi = f"No ROI. {failure.message}"
        self._found_roi(None)

    def _found_roi(self, centre: Floats | None) -> None:
        assert self.cube
        size = np.array(self.cube.shape[1:])
        if self._point is None:
            row_px, column_px = np.clip(size / 2 if centre is None else centre, 0, size - 1)
            self._point = int(row_px), int(column_px)
            self._ask_spectrum()
        if self.mode.chosen == ROI:
            self._ask_view()
        self._show_outline()

    @property
    def _whole_frame(self) -> bool:
        return self.view is not None and self.mode.chosen not in (SHEET, ROI)

    def _show_outline(self) -> None:
        found, corners = self.extraction, None
        if found and found.placement and self._whole_frame and self.outline.isChecked():
            corners = found.placements[self.slider.value()].corners
        self.picture.show_outline(corners)

    def _point_at(self, row_px: int, column_px: int) -> None:
        if self.cube and self._whole_frame and self.picture.shape == self.cube.shape[1:]:
            self._point = row_px, column_px
            self._ask_spectrum()

    def _ask_spectrum(self) -> None:
        if self.cube and self._point:
            work = partial(browsing.spectrum, self.cube, *self._point, self._reflectance)
            done = partial(self._show_spectrum, self._point, self.cube.unit(self._reflectance))
            self._spectra.run(work, done, lambda failure: self.plot_text.setText(failure.message))

    def _show_spectrum(self, point: tuple[int, int], unit: str, values: Floats) -> None:
        assert self.cube
        if self.cube.has_wavelengths:
            order = np.argsort(self.cube.wavelengths_nm)
            self.plot.display(self.cube.wavelengths_nm[order], values[order], "Wavelength (nm)", unit)
        else:
            self.plot.display(range(1, len(values) + 1), values, "Band", unit)
        self.plot.view.show()
        self.plot_text.setText(f"Spectrum at x {point[1]}, y {point[0]}. Point at the picture for another.")

    def _open_tile(self, row_px: int, column_px: int) -> None:
        if self.view and (tiles := self.view.tiles) is not None:
            down, across = np.array([row_px, column_px]) * tiles.shape // self.view.shape
            if tiles[down, across] >= 0:
                self.slider.setValue(int(tiles[down, across]))
                self.mode.choose(BAND)


def _describe(cube: BrowsedCube) -> str:
    (bands, rows, columns), info = cube.shape, cube.info
    lines = [f"{columns}×{rows} pixels, {bands} band{'s' * (bands != 1)}, {cube.dtype.name}"]
    if info.created_utc:
        lines.append(f"{info.origin.capitalize()} {info.created_utc[:16].replace('T', ' ')} UTC")
    if not info.complete:
        lines.append(f"Incomplete: the sweep was {info.ending}.")
    return "\n".join(lines)
