"""What the pages that sweep a hand share: the live picture, the prompts and the pedal."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from PySide6.QtWidgets import QApplication

from palmlab.core.monitor import BandTaken, Monitor, Progress
from palmlab.gui.app.session import Session
from palmlab.gui.app.threads import Failure
from palmlab.gui.live.live_panel import LivePanel
from palmlab.gui.pages.page import NextStep, SteppedPage
from palmlab.gui.volunteer.screen import Cue
from palmlab.gui.widgets.basic import Bar, Button, Text, column, row, set_tone

Result = TypeVar("Result")
_LIFT = "Lift the hand clear of the lamps."


class LivePage(SteppedPage):
    """After Space, the sweep starts as soon as the hand has been lifted, placed well, and is still."""

    watches = True
    verb: str
    runs_on = False  # Whether one press goes on from sweep to sweep.

    def __init__(self, session: Session, live: LivePanel) -> None:
        super().__init__(session)
        self.live, self.feed = live, live.feed
        self.armed = self._sweeping = False
        self.feed.checked.connect(lambda: self.refresh() if self.armed else None)  # Before the next tick.
        self.swept_any = False  # Whether the last job got as far as a frame.
        self.live_slot = row()
        self.anyway = Button("Start anyway  (Shift+Space)", self.insist, "small")
        self.progress, self.progress_text = Bar(), Text("", "muted", wrap=False)
        self.exposure, self.exposure_text = Bar(), Text("", "muted", wrap=False)
        self.telling.setMinimumHeight(48)  # So that the button stays where it is.
        bars = row(
            (column(self.progress_text, self.progress, spacing=2), 1),
            (column(self.exposure_text, self.exposure, spacing=2), 1),
        )
        self.controls = column(self.telling, self.button, self.anyway, bars, spacing=6)

    def obstacle(self) -> NextStep | None:
        """Why this page wants no hand now."""
        return None

    def waiting(self) -> bool:
        """Whether the sweep must wait for something other than the hand."""
        return False

    def sweep(self, insist: bool = False) -> None:
        """Start the sweep. With `insist`, whatever a first look at the hand would say."""
        raise NotImplementedError

    def enter(self) -> None:
        self.live_slot.addWidget(self.live)
        self.live.show()
        self.live.simulator.list_people()
        self.session.start_analyst()
        self.setFocus()

    def leave(self) -> None:
        self.armed = False

    def escape(self) -> None:
        self.armed = False
        super().escape()

    def insist(self) -> None:
        if self._may_sweep():
            self.sweep(insist=True)

    def cue(self) -> Cue:
        job, tracker, lamps = self.session.job, self.feed.tracker, self.session.station.lamps.status()
        position = tracker.position
        if job and self.working and isinstance(at := job.progress, BandTaken):
            left_s = tracker.sweep_s * (1 - at.done / at.total)
            return Cue("Sweeping" if at.done < at.total else "Lift", left_s, shows_hand=True)
        if self.working:
            sentence = "Sweeping"
        elif tracker.lift_needed and lamps.state == "on":
            sentence = "Lift"
        elif not (self.armed and self.session.analyst_ready) or self._hindrance():
            sentence = "Waiting"  # No hand is asked in before its sweep.
        elif position and position.hand_in_view and not position.wrong_hand:
            sentence = "Badly placed" if position.check.prompt else "Sweeping"
        else:
            sentence = f"{(tracker.expected_hand or 'either').title()} hand"
        return Cue(sentence, shows_hand=bool(self.session.readiness.devices))

    def step(self) -> NextStep:
        return self._hindrance() or self._hand_step()

    def refresh(self) -> None:
        ready = self.feed.tracker.steady and not self.feed.tracker.lift_needed
        self.armed &= (self.working or self._hindrance() is None) and QApplication.activeModalWidget() is None
        if self.armed and ready and self._may_sweep():
            self.sweep()
        super().refresh()
        self.anyway.setEnabled(self._may_sweep())
        job = self.session.job
        self._hear(bool(job and self.working and isinstance(job.progress, BandTaken)))
        self._show_times()

    def start_sweep(
        self, title: str, work: Callable[[Monitor], Result], done: Callable[[Result], object]
    ) -> None:
        def finish(tell: Callable[[Any], object], outcome: object) -> None:
            self.swept_any = bool(job and isinstance(job.progress, BandTaken))
            self.feed.tracker.forget(lift=self.swept_any)
            if self.swept_any:
                self.live.simulator.swept()
                self._hear(True)  # A short sweep may be over before any refresh.
                self._hear(False)
            tell(outcome)

        self.armed &= self.runs_on
        self.outcome.hide()
        self.session.start(
            self, title, work, partial(finish, done), partial(finish, self.failed), uses_rig=True
        )
        job = self.session.job

    def failed(self, failure: Failure) -> None:
        self.armed = False
        if failure.cancelled:
            self.outcome.tell("warn", failure.message, "Aborted")
        else:
            self.outcome.tell("bad", failure.message, "Stopped")
        self.session.read_readiness()

    def _hear(self, sweeping: bool) -> None:
        if sweeping != self._sweeping:
            self._sweeping = sweeping
            self.session.sounded.emit("start" if sweeping else "lift")

    def _may_sweep(self) -> bool:
        busy = self.waiting() or self.live.simulator.moving or not self.session.analyst_ready
        return self._hindrance() is None and not busy

    def _hindrance(self) -> NextStep | None:
        session, readiness = self.session, self.session.readiness
        if job := session.job:
            if not self.working:
                return NextStep(f"{job.title} must finish first.", "Wait")
            prompt = job.stage
            if isinstance(job.progress, BandTaken):
                prompt = "Keep the hand still." if job.progress.done < job.progress.total else _LIFT
            return NextStep(prompt, "Abort", session.cancel, stops=True)
        if readiness.config is None:
            return NextStep("This study has no working rig.", "Set up", self.go_to("Set up"))
        if problem := self.feed.fault or readiness.rig_problem:
            return NextStep("The rig does not answer.", "Trying the rig again…", tone="bad", detail=problem)
        if readiness.calibration_problem:
            return NextStep("The rig must be calibrated first.", "Calibrate", self.go_to("Set up"), "warn")
        if obstacle := self.obstacle():
            return obstacle
        lamps = session.station.lamps.status()
        if lamps.rest_s:
            wait = f"The lamps rest for {math.ceil(lamps.rest_s)} s more"
            return NextStep("Lift the hand, and let it cool.", wait, tone="warn", detail=lamps.cut_off)
        if lamps.state != "on":
            prompt = "The lamps are off." if lamps.state == "off" else "The lamps may be on."
            switch = partial(session.switch_lamps_on, self)
            return NextStep(
                f"{prompt} Keep hands clear while they warm up.",
                "Switch them on",
                switch,
                detail=lamps.cut_off,
            )
        return None

    def _hand_step(self) -> NextStep:
        position = self.feed.tracker.position
        if self.feed.tracker.lift_needed:
            prompt = _LIFT
        elif not self.session.analyst_ready:
            prompt = "Keep hands clear while the analysis starts."
        elif position is None or not position.hand_in_view:
            prompt = self.placing_prompt()
        else:
            prompt = position.check.prompt or ("" if self.feed.tracker.steady else "Hold the hand still.")
        wrong = bool(position and position.hand_in_view and position.check.prompt == prompt)
        if self.armed:
            return NextStep(
                prompt or "Starting…", "Pause" if self.runs_on else "Cancel", self.escape, stops=True
            )
        if not prompt:
            return NextStep("The hand is ready.", self.verb, self._arm, "good")
        return NextStep(prompt, self.verb, self._arm, "warn" if wrong else "info")

    def placing_prompt(self) -> str:
        return "Place the hand, with the fingers spread."

    def _arm(self) -> None:
        self.armed = True

    def _show_times(self) -> None:
        job, lamps, sweep_s = self.session.job, self.session.station.lamps, self.feed.tracker.sweep_s
        progress = job.progress if job and self.working else Progress()
        done, total = progress.done, progress.total
        self.progress.fill(done, total)
        if isinstance(progress, BandTaken):
            left = f", {math.ceil(sweep_s * (1 - done / total))} s left" if sweep_s else ""
            self.progress_text.setText(progress.stage + left)
        else:
            self.progress_text.setText(f"Sweep: {math.ceil(sweep_s)} s" if sweep_s else "Sweep")
        hand_s, limit_s = lamps.status().hand_s, lamps.config.limit_s
        self.exposure.fill(hand_s, limit_s)
        self.exposure_text.setText(f"Lamps: {hand_s:.0f} of {limit_s:g} s")
        set_tone(self.exposure, "bad" if hand_s > limit_s else "info")
