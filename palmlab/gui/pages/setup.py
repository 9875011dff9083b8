"""The rig at a glance, its test, and calibration in guided steps."""

from functools import partial
from itertools import pairwise
from pathlib import Path

from PySide6.QtWidgets import QScrollArea, QWidget

from palmlab.core.bands import describe_bands
from palmlab.core.monitor import Monitor
from palmlab.gui.app.session import Session
from palmlab.gui.live.live_panel import LivePanel
from palmlab.gui.pages.axis_panel import AxisPanel
from palmlab.gui.pages.bench import BenchPage
from palmlab.gui.pages.edit_rig import RigEditor
from palmlab.gui.pages.overview_panel import disk_status
from palmlab.gui.pages.page import NextStep, SteppedPage
from palmlab.gui.widgets.basic import (
    Bar,
    Button,
    Card,
    Menu,
    Text,
    column,
    form,
    panel,
    row,
    scrolling,
)
from palmlab.gui.widgets.dialogs import ask_bundle, ask_rig
from palmlab.gui.widgets.plot import Plot
from palmlab.gui.widgets.tabs import Tabs
from palmlab.rig.doctor import Check
from palmlab.station.calibrate import calibrate
from palmlab.station.doctor import examine
from palmlab.station.operator import INSTRUCTIONS, AtWindow, TargetStep
from palmlab.station.readiness import Readiness, read_readiness
from palmlab.station.support import save_support_bundle
from palmlab.study.rig_file import set_rig
from palmlab_calibration.calibration import GOOD_SIGNAL_TO_NOISE, Calibration

_STEPS = list(INSTRUCTIONS)
_SIGNAL, _AXIS, _LIVE, _TEST = "Signal", "Wavelengths", "Live picture", "Rig test"


class SetupPage(SteppedPage):
    title = "Set up"
    watches = True

    def __init__(self, session: Session, live: LivePanel) -> None:
        super().__init__(session)
        self.live = live
        self.calibrating: TargetStep | None = None
        self._plotted: Calibration | None = None
        self.heading, self.progress = Text(role="title"), Bar()
        self.status = {name: Text() for name in ("Filter", "Camera", "Lamps", "Calibration", "Disk")}
        self.again = Button("Calibrate again", self._begin)
        self.skip = Button("Skip: the light will not be watched", self._skip_panel, "small")
        self.test = Button("Test the rig", self._test)
        self.more = Menu(
            "Rig",
            {
                "Edit the rig": self.go_to(RigEditor.title),
                "Use another rig…": self._ask_rig,
                "Bench": self.go_to(BenchPage.title),
            },
        )
        self.plot, self.plot_text = Plot("Signal to noise", guide_angle=0), Text("", "muted")
        self.plot.guide.setValue(GOOD_SIGNAL_TO_NOISE)
        self.checks = QScrollArea(widgetResizable=True)
        self.checks.setFrameShape(QScrollArea.Shape.NoFrame)
        self.checks.setWidget(Card(Text("Test the rig to try each device and the disk.", "muted"), None))
        self.bundle = Button("Save a support bundle…", self._ask_bundle)
        self._live_slot, self.axis = row(), AxisPanel(session, self)
        self.tabs = Tabs(
            {
                _SIGNAL: Card(self.plot_text, (self.plot, 1)),
                _AXIS: self.axis,
                _LIVE: panel(self._live_slot),
                _TEST: panel(column((self.checks, 1), self.bundle)),
            }
        )
        if top := self.tabs.switch.layout():  # There it never scrolls out of view.
            top.addWidget(self.more)
        side = column(
            Card(self.heading, self.telling, self.button, self.skip, self.progress),
            self.outcome,
            Card(form(self.status.items()), row(self.again, self.test, spacing=6)),
            None,
        )
        steps = scrolling(side)
        steps.setMinimumWidth(280)
        steps.setMaximumWidth(440)
        self.setLayout(row((steps, 4), (self.tabs, 5), spacing=12))

    def enter(self) -> None:
        self._live_slot.addWidget(self.live)
        self.live.show()
        self.live.feed.tracker.expect(None, 0.0)
        self.session.read_readiness()
        self.setFocus()

    def escape(self) -> None:
        if not self.working:
            self.calibrating = None
        super().escape()

    def step(self) -> NextStep:
        session, readiness = self.session, self.session.readiness
        if job := session.job:
            if not self.working:
                return NextStep(f"{job.title} must finish first.", "Wait")
            return NextStep(job.stage, "Cancel", session.cancel, stops=True)
        if problem := self.live.feed.fault or readiness.rig_problem:
            return NextStep("It cannot capture now.", "Test the rig", self._test, "bad", detail=problem)
        if readiness.config is None:
            return NextStep(
                "You can review and analyse. To capture, describe your devices.",
                "Set up a rig",
                self.go_to(RigEditor.title),
            )
        if stage := self.calibrating:
            simulated = "The simulator does this for you." if readiness.config.camera.simulated else ""
            return NextStep(
                INSTRUCTIONS[stage], f"Measure {stage}", partial(self._measure, stage), detail=simulated
            )
        if readiness.calibration_problem:
            return NextStep("Calibrate the rig before the first volunteer.", "Calibrate", self._begin)
        if session.seated:
            return NextStep("The rig is calibrated.", "Back to the visit", self.go_to("Capture"), "good")
        return NextStep("The rig is calibrated.", "Check a volunteer in", self.go_to("Check in"), "good")

    def refresh(self) -> None:
        super().refresh()
        session, readiness = self.session, self.session.readiness
        self.heading.setText(self._heading())
        self.progress.setVisible(self.working)
        if session.job:
            self.progress.fill(session.job.progress.done, session.job.progress.total)
        self.again.setEnabled(not session.job and readiness.calibration is not None and not self.calibrating)
        self.test.setEnabled(not session.job)
        self.more.setEnabled(not session.job)
        self.bundle.setEnabled(not session.job)
        self.more.entries["Bench"].setEnabled(readiness.config is not None)
        self._show_status(readiness)
        self._show_plot(readiness.calibration)
        self.skip.setVisible(self.calibrating == "panel" and not session.job)
        self.axis.refresh()

    def _heading(self) -> str:
        readiness = self.session.readiness
        if self.live.feed.fault or readiness.rig_problem:
            return "The rig needs attention"
        if self.calibrating:
            return f"Calibration, step {_STEPS.index(self.calibrating) + 1} of {len(_STEPS)}"
        if readiness.config is None:
            return "No rig"
        return "Not calibrated" if readiness.calibration_problem else "Ready for volunteers"

    def _show_status(self, readiness: Readiness) -> None:
        config, calibration, status = readiness.config, readiness.calibration, self.status
        if config is None:
            for text in status.values():
                text.tell("info", "–")
            return
        for name in ("Filter", "Camera"):
            identity = None if self.live.feed.fault else readiness.devices.get(name.lower())
            if (rig := self.session.station.held_rig) and not rig.is_open:
                identity = rig.answered.get(name)
            status[name].tell("good" if identity else "bad", identity or "Not connected")
        state = self.session.station.lamps.status().state
        switched = state.capitalize() if config.lamp.controlled else "Switched by hand"
        status["Lamps"].tell("info", f"{switched}; at most {config.lamp.limit_s:g} s on a hand")
        if calibration and not readiness.calibration_problem:
            age_h = max(calibration.age_h(), 0)
            age = f"{age_h * 60:.0f} min" if age_h < 1.5 else f"{age_h:.1f} h"
            status["Calibration"].tell("good", f"{age} old; it holds for {config.calibration.max_age_h:g} h")
        else:
            status["Calibration"].tell("warn", readiness.calibration_problem)
        status["Disk"].tell(*disk_status(readiness))

    def _show_plot(self, calibration: Calibration | None) -> None:
        self.plot.view.setVisible(calibration is not None)
        if calibration is None:
            self.plot_text.setText("After calibration, this shows how clean each band is.")
        elif calibration is not self._plotted:
            self._plotted, bands_nm = calibration, calibration.wavelengths_nm
            ratios = calibration.signal_to_noise
            self.plot.display(bands_nm, ratios, "Wavelength (nm)", "Signal-to-noise ratio")
            weak = [nm for nm, ratio in zip(bands_nm, ratios, strict=True) if ratio < GOOD_SIGNAL_TO_NOISE]
            verdict = f"Weak, below the dashed line: {describe_bands(weak)}." if weak else "No band is weak."
            self.plot_text.setText(
                f"{'SIMULATED. ' * calibration.simulated}One pixel of the white target, at "
                f"{describe_bands(bands_nm)}. {verdict}"
            )

    def _begin(self) -> None:
        self.calibrating = "white"
        self.outcome.hide()
        config = self.session.readiness.config
        if config and not config.camera.simulated:
            self.tabs.open(_LIVE)

    def _skip_panel(self) -> None:
        self.calibrating = "dark"
        self.outcome.hide()

    def _measure(self, stage: TargetStep) -> None:
        station = self.session.station

        def measure(monitor: Monitor) -> Readiness:
            calibrate(station, AtWindow(), monitor, stage)
            return read_readiness(station)

        self.start(f"Measuring {stage}", measure, self._measured, uses_rig=True)

    def _measured(self, readiness: Readiness) -> None:
        self.calibrating = dict(pairwise(_STEPS)).get(self.calibrating or "dark")
        self.session.set_readiness(readiness)
        if not self.calibrating:
            self.tabs.open(_SIGNAL)
            self.outcome.tell(
                "good",
                "Uncover the lens. Your hand can then check the filter, under Wavelengths.",
                "Calibrated",
            )

    def _test(self) -> None:
        self.outcome.hide()
        self.session.start_without_rig(
            self, "Testing the rig", partial(examine, self.session.study), self._tested
        )

    def _tested(self, checks: list[Check]) -> None:
        rows: list[tuple[str, QWidget]] = []
        for check in checks:
            text = Text()
            text.tell(
                "bad" if not check.ok else "warn" if check.remedy else "good",
                f"{check.detail} {check.remedy}".strip(),
            )
            rows.append((check.name.capitalize(), text))
        failed = sum(not check.ok for check in checks)
        summary = f"{failed} of {len(checks)} checks failed" if failed else "Every check passed"
        self.checks.setWidget(Card(Text(summary, "heading"), form(rows), None))
        self.tabs.open(_TEST)

    def _ask_bundle(self) -> None:
        def save(path: Path) -> None:
            def saved(checks: list[Check]) -> None:
                self._tested(checks)
                self.outcome.tell("good", f"Saved {path}. It holds no palm and no ID.")

            work = partial(save_support_bundle, self.session.study, path, overwrite=True)
            self.session.start_without_rig(self, "Testing the rig", work, saved)

        ask_bundle(self, save)

    def _ask_rig(self) -> None:
        def change(rig: str | Path) -> None:
            self.calibrating = None
            work = partial(set_rig, self.session.study, rig)
            self.session.start_without_rig(self, "Changing the rig", work, lambda _: self.outcome.hide())

        ask_rig(self, change)
