"""The bench: a live picture of any object, at any wavelength and exposure."""

import math
from functools import partial
from pathlib import Path

from palmlab.core.errors import InputError
from palmlab.core.plan import Frame, Step
from palmlab.gui.app.session import Session
from palmlab.gui.app.threads import Latest
from palmlab.gui.live.feed import Feed
from palmlab.gui.live.live_panel import GREYS_AND_SATURATION, Histogram, preview_pixels
from palmlab.gui.pages.page import Page
from palmlab.gui.widgets.basic import Button, Entry, Text, Tick, column, form, row, scrolling
from palmlab.gui.widgets.dialogs import ask_path
from palmlab.gui.widgets.picture import Picture
from palmlab.station.bench import bench_sweep, sharpness
from palmlab.station.operator import AtWindow
from palmlab.station.preview import DEFAULT_BAND_NM

_FILES = "palmlab cube (*.h5);;OME-TIFF (*.ome.tif);;ENVI (*.hdr)"


class BenchPage(Page):
    """Nothing that is taken here is recorded in the study."""

    title, under = "Bench", "Set up"
    watches = True

    def __init__(self, session: Session, feed: Feed) -> None:
        super().__init__(session)
        self._feed, self._best = feed, 0.0
        self._measuring = Latest(session.workers)
        self.picture, self.histogram = Picture("Bench picture"), Histogram()
        self.wavelength, self.exposure = Entry("Wavelength"), Entry("Exposure", "10")
        self.focus, self.counts = Text(), Text()
        self.snapshot = Button("Snapshot…", partial(self._ask, False))
        self.sweep = Button("Sweep to a file…", partial(self._ask, True))
        self.calibrated = Tick("Sweep with the calibration", True)
        settings = [("Wavelength (nm)", self.wavelength), ("Exposure (ms)", self.exposure)]
        side = column(
            Text("Bench", "heading"),
            self.outcome,
            Text("For any object, with no volunteer. Its files never join a study.", "muted"),
            form([*settings, ("Zoom", self.picture.zoom), ("Focus", self.focus), ("Counts", self.counts)]),
            self.histogram,
            row(self.snapshot, self.sweep, spacing=6),
            self.calibrated,
            None,
            spacing=8,
        )
        self.setLayout(row((self.picture, 1), scrolling(side, 300), spacing=12))
        for entry in (self.wavelength, self.exposure):
            entry.editingFinished.connect(self._apply)
        feed.frame_came.connect(self._show_frame)
        feed.stopped.connect(self._show_fault)

    def enter(self) -> None:
        self.outcome.hide()
        self._feed.tracker.expect(None, 0.0)
        if not self.wavelength.text():
            self.wavelength.setText(f"{self._feed.wavelength_nm or DEFAULT_BAND_NM:g}")
        self._apply()

    def leave(self) -> None:
        self._feed.bench = None

    def refresh(self) -> None:
        readiness = self.session.readiness
        for widget in (self.wavelength, self.exposure, self.snapshot, self.sweep):
            widget.setEnabled(not self.session.job)
        self.calibrated.setVisible(readiness.calibration is not None and not readiness.calibration_problem)

    def _apply(self) -> Step | None:
        if self.isHidden():  # Leaving the page ends the editing of a field.
            return None
        with self.outcome.refusing():
            wavelength_nm, exposure_ms = self.wavelength.number(), self.exposure.number()
            if not (wavelength_nm and exposure_ms):
                raise InputError("Give a wavelength and an exposure.")
            step = Step(wavelength_nm, exposure_ms / 1e3)
            if (rig := self.session.station.held_rig) and rig.is_open:
                rig.devices.filter.check_range([step.wavelength_nm])
            if rig and (camera := rig.camera):
                camera.check_exposures([step.exposure_s])
            if step != self._feed.bench:
                self._feed.bench, self._best = step, 0.0
                self._measuring.forget()
            if self.outcome.property("tone") == "bad":
                self.outcome.hide()
            return step
        return None

    def _show_frame(self, frame: Frame) -> None:
        rig = self.session.station.held_rig
        if not (self.isVisible() and rig and (camera := rig.camera)):
            return
        full_scale_counts, counts = camera.full_scale_counts, frame.counts
        pixels = preview_pixels(counts, full_scale_counts)
        band = "Band unknown" if math.isnan(frame.wavelength_nm) else f"{frame.wavelength_nm:g} nm"
        caption = f"{band}, {frame.exposure_s * 1e3:g} ms"
        self.picture.display(pixels, caption, rig.simulated, colours=GREYS_AND_SATURATION)
        self.histogram.display(pixels)

        def measured(figures: tuple[float, float, float]) -> None:
            focus, mean, saturated = figures
            self._best = self._best if self.working else max(self._best, focus)
            self.focus.setText(f"{focus:.2f}, best {self._best:.2f}")
            self.counts.setText(f"Mean {mean:,.0f}; {saturated:.1%} saturated")

        self._measuring.run(
            lambda: (sharpness(counts), float(counts.mean()), float((counts >= full_scale_counts).mean())),
            measured,
        )

    def _show_fault(self) -> None:
        self.picture.clear(f"No picture. {self._feed.fault}")
        for text in (self.focus, self.counts):
            text.setText("–")

    def _ask(self, whole: bool) -> None:
        if step := self._apply():
            title, name = ("Sweep to a file", "bench.h5") if whole else ("Snapshot", "snapshot.ome.tif")
            filters = (
                _FILES if whole else ";;".join(sorted(_FILES.split(";;"), key=lambda kind: "tif" not in kind))
            )
            ask_path(self, title, "new", partial(self._take, step, whole), filters, name)

    def _take(self, step: Step, whole: bool, path: Path) -> None:
        calibrated = whole and self.calibrated.isVisible() and self.calibrated.isChecked()
        work = partial(
            bench_sweep,
            self.session.station,
            AtWindow(insists=True),
            path,
            bands_nm=None if whole else [step.wavelength_nm],
            exposure_s=None if calibrated else step.exposure_s,
            overwrite=path.exists(),  # The dialog asked about that file, and not about an ENVI header's data.
        )
        title = "Sweeping" if whole else "Taking a snapshot"
        self.start(title, work, lambda _: self.outcome.tell("good", f"Saved {path}."), uses_rig=True)
