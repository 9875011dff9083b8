"""The spectrum under the cursor, and those that are pinned."""

from functools import partial

import numpy as np
from PySide6.QtWidgets import QWidget

from palmlab.analysis import browsing
from palmlab.analysis.browsing import BrowsedCube, Pixel
from palmlab.core.arrays import Floats
from palmlab.gui.app.threads import Latest, Workers
from palmlab.gui.widgets.basic import Button, Text, column
from palmlab.gui.widgets.picture import Picture
from palmlab.gui.widgets.plot import Plot
from palmlab.gui.widgets.theme import PIN_COLOURS


class SpectraPanel(QWidget):
    """Each pin is a rectangle on `picture`, and a curve of the same colour."""

    def __init__(self, workers: Workers, picture: Picture) -> None:
        super().__init__()
        self._picture, self._pointing, self._pinning = picture, Latest(workers), Latest(workers)
        self._cube: BrowsedCube | None = None
        self._reflectance = True
        self.point: Pixel | None = None
        self.pins: list[tuple[Pixel, Pixel]] = []
        self.plot, self.caption = Plot("Spectrum", guide_angle=90), Text("", "muted")
        self.plot.setFixedHeight(170)
        self.unpin = Button("Clear the pins", partial(self._set_pins, []), "small")
        self.setLayout(column(self.plot, self.caption, self.unpin, spacing=4))

    def follow(self, cube: BrowsedCube | None, reflectance: bool = True) -> None:
        """Show another cube, or the same one in other values."""
        if cube is not self._cube or cube is None:
            self.point, self.pins = None, []
            self._pointing.forget()
            self.hide()
        self._cube, self._reflectance = cube, reflectance
        self._set_pins(self.pins)
        if self.point:
            self.point_at(self.point)

    def point_at(self, point: Pixel) -> None:
        if cube := self._cube:
            self.point = point
            work = partial(browsing.spectrum, cube, point, point, self._reflectance)
            self._pointing.run(
                work, partial(self._show, cube, point), lambda f: self.caption.setText(f.message)
            )

    def pin(self, point: Pixel, *, region: bool) -> None:
        """Pin a point, or stretch the last pin to a region that reaches it."""
        if region and self.pins:
            self._set_pins([*self.pins[:-1], (self.pins[-1][0], point)])
        else:
            self._set_pins([*self.pins, (point, point)][-len(PIN_COLOURS) :])

    def mark(self, shown: bool) -> None:
        self._picture.show_marks([browsing.region(*pin) for pin in self.pins] if shown else [])

    def _set_pins(self, pins: list[tuple[Pixel, Pixel]]) -> None:
        self.pins, cube, reflectance = pins, self._cube, self._reflectance
        self.unpin.setVisible(bool(pins))
        self.mark(True)
        self._pinning.forget()
        self.plot.pin([], [])
        if cube and pins:
            across, order = _axis(cube)
            self._pinning.run(
                lambda: [browsing.spectrum(cube, *pin, reflectance)[order] for pin in pins],
                partial(self.plot.pin, across),
            )

    def _show(self, cube: BrowsedCube, point: Pixel, values: Floats) -> None:
        across, order = _axis(cube)
        name = "Wavelength (nm)" if cube.has_wavelengths else "Band"
        self.plot.display(across, values[order], name, cube.unit(self._reflectance))
        self.caption.setText(f"At x {point[1]}, y {point[0]}. Click to pin it; Shift+click makes a region.")
        self.show()


def _axis(cube: BrowsedCube) -> tuple[Floats, list[int]]:
    across = cube.wavelengths_nm if cube.has_wavelengths else np.arange(1.0, cube.shape[0] + 1)
    order = np.argsort(across).tolist()
    return across[order], order
