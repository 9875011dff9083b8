"""One cube's picture, in whichever view is asked for, with its ROI."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal

from palmlab.analysis import browsing
from palmlab.analysis.browsing import BrowsedCube, Rendering
from palmlab.gui.app.threads import Failure, Latest, Workers
from palmlab.gui.widgets.picture import Picture
from palmlab.recognition.roi.extract import Extraction, extract
from palmlab.recognition.roi.placement import Placement

VIEWS = BAND, SHEET, TRUE_COLOUR, FALSE_COLOUR, ROI = (
    "Band",
    "All bands",
    "True colour",
    "False colour",
    "ROI",
)


@dataclass(frozen=True)
class Look:
    view: str
    band: int
    reflectance: bool
    levels: tuple[float, float] | None
    outline: bool


class CubeView(Picture):
    opened = Signal()
    located = Signal()  # Its ROI has been looked for, found or not.
    drawn = Signal()

    def __init__(self, workers: Workers) -> None:
        super().__init__("Cube")
        self._workers, self._drawing, self._locating = workers, Latest(workers), Latest(workers)
        self.cube: BrowsedCube | None = None
        self.rendering: Rendering | None = None
        self.extraction: Extraction | None = None
        self.name = ""  # Put before the caption, to tell two pictures apart.
        self._look: Look | None = None
        self._no_roi, self._openings = "", 0

    @property
    def whole_frame(self) -> bool:
        """Whether the picture's pixels are the cube's own."""
        return bool(
            self.rendering
            and self.cube
            and self.shape == self.cube.shape[1:]
            and self._look
            and self._look.view not in (SHEET, ROI)
        )

    def open(self, path: Path, placement: Placement | None = None) -> None:
        """Open a file. `placement` is where its palm is, if that was set by hand."""
        self.release("Opening…")
        done, failed = (
            partial(self._opened, self._openings, placement),
            partial(self._unopened, self._openings),
        )
        self._workers.run(partial(BrowsedCube, path), done, failed)

    def release(self, message: str = "") -> None:
        """Let the file go, since Windows will not erase one that is open."""
        self._openings += 1
        self._drawing.forget()
        self._locating.forget()
        if self.cube:
            self._workers.run(self.cube.close, lambda _: None)
        self.cube = self.rendering = self.extraction = self._look = None
        self._no_roi = ""
        self.clear(message)

    def draw(self, look: Look) -> None:
        if not (cube := self.cube):
            return
        self._look = look
        works = {
            BAND: partial(browsing.band_view, cube, look.band, look.reflectance, look.levels),
            SHEET: partial(browsing.contact_sheet, cube, look.reflectance, look.levels),
            TRUE_COLOUR: partial(browsing.true_colour, cube),
            FALSE_COLOUR: partial(browsing.false_colour, cube),
        }
        if self.extraction:
            levels = look.levels if look.reflectance or not cube.references else None  # An ROI is never raw.
            works[ROI] = partial(browsing.roi_view, cube, self.extraction, look.band, levels)
        if look.view not in (BAND, ROI) or look.view not in works:
            self._drawing.forget()
            self.rendering = None
            self.clear(self._no_roi if look.view == ROI and self._no_roi else "Working…")
        if look.view in works:
            self._drawing.run(works[look.view], self._show, self._failed)

    def _unopened(self, opening: int, failure: Failure) -> None:
        if opening == self._openings:
            self._failed(failure)

    def _opened(self, opening: int, placement: Placement | None, cube: BrowsedCube) -> None:
        if opening != self._openings or not cube.shape[0]:
            self._workers.run(cube.close, lambda _: None)
            self._unopened(opening, Failure("This sweep was stopped before its first frame.", False))
            return
        self.cube = cube
        self.opened.emit()
        self._locating.run(
            partial(extract, cube, placement), self._located, lambda f: self._located(None, f.message)
        )

    def _located(self, extraction: Extraction | None, why_not: str = "") -> None:
        self.extraction, self._no_roi = extraction, why_not
        if self._look and self._look.view == ROI:
            self.draw(self._look)
        self._show_outline()
        self.located.emit()

    def _show(self, rendering: Rendering) -> None:
        assert self.cube and self._look
        self.rendering, smooth = rendering, self._look.view in (SHEET, ROI)
        caption = "\n".join(filter(None, [self.name, rendering.caption]))
        self.display(
            rendering.pixels, caption, self.cube.info.simulated, shape=rendering.shape, smooth=smooth
        )
        self._show_outline()
        self.drawn.emit()

    def _failed(self, failure: Failure) -> None:
        self.rendering = None
        self.clear(failure.message)

    def _show_outline(self) -> None:
        found, look, corners = self.extraction, self._look, None
        if found and found.placement and look and look.outline and self.whole_frame:
            corners = found.placements[look.band].corners
        self.show_outline(corners)
