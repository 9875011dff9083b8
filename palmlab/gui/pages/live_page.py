"""What the pages that sweep a hand share: the live picture, the prompts and the pedal."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from PySide6.QtWidgets import QApplication

from palmlab.core.monitor import Monitor
from palmlab.gui.app.session import Session
from palmlab.gui.app.threads import Failure
from palmlab.gui.live.live_panel import LivePanel
from palmlab.gui.pages.page import NextStep, SteppedPage
from palmlab.gui.widgets.basic import Bar, Button, Notice, Text, column, row, set_tone

Result = TypeVar("Result")
_LIFT = "Lift the hand clear of the lamps."


class LivePage(SteppedPage):
    """Space starts the sweep as soon as the hand has been lifted, placed well, and is still."""

    watches = True
    verb: str

    def __init__(self, session: Session, live: LivePanel) -> None:
        super().__init__(session)
        self.live, self.feed = live, live.feed
        self.armed = False
        self.live_slot, self.outcome = row(), Notice()
        self.anyway = Button("Start anyway  (Shift+Space)", self.insist)
        self.progress, self.progress_text = Bar(), Text("", "muted", wrap=False)
        self.exposure, self.exposure_text = Bar(), Text("", "muted", wrap=False)
        self.telling.setMinimumHeight(68)  # So that the button stays where it is.
        self.controls = column(
            self.telling,
            self.button,
            self.anyway,
            column(self.progress_text, self.progress, spacing=4),
            column(self.exposure_text, self.exposure, spacing=4),
        )

    def obstacle(self) -> NextStep | None:
        """Why this page wants no hand now."""
        return None

    def waiting(self) -> bool:
        """Whether the sweep must wait for something other than the hand."""
        return False

    def sweep(self) -> None:
        raise NotImplementedError

    def enter(self) -> None:
        self.live_slot.addWidget(self.live)
        self.live.show()
        self.live.simulator.list_people()
        self.setFocus()

    def leave(self) -> None:
        self.disarm()

    def disarm(self) -> None:
        self.armed = False

    def escape(self) -> None:
        self.armed = False
        super().escape()

    def insist(self) -> None:
        if self._may_sweep():
            self.sweep()

    def step(self) -> NextStep:
        return self._hindrance() or self._hand_step()

    def refresh(self) -> None:
        ready = self.feed.steady and not self.feed.lift_needed
        self.armed &= self._hindrance() is None and QApplication.activeModalWidget() is None
        if self.armed and ready and self._may_sweep():
            self.sweep()
        super().refresh()
        self.anyway.setEnabled(self._may_sweep() and not ready)
        self._show_times()

    def start_sweep(
        self, title: str, work: Callable[[Monitor], Result], done: Callable[[Result], object]
    ) -> None:
        def finish(tell: Callable[[Any], object], outcome: object) -> None:
            self.feed.lift_needed = True
            self.live.simulator.swept()
            tell(outcome)

        self.armed = False
        self.outcome.hide()
        self.session.start(
            self, title, work, partial(finish, done), partial(finish, self.failed), uses_rig=True
        )

    def failed(self, failure: Failure) -> None:
        if failure.cancelled:
            self.outcome.tell("warn", failure.message.removeprefix("Cancelled.").strip(), "Aborted")
        else:
            self.outcome.tell("bad", failure.message, "Stopped")
        self.session.read_readiness()

    def _may_sweep(self) -> bool:
        return self._hindrance() is None and not self.waiting() and not self.live.simulator.moving

    def _hindrance(self) -> NextStep | None:
        session, readiness = self.session, self.session.readiness
        if job := session.job:
            if not self.working:
                return NextStep(f"{job.title} must finish first.", "Wait")
            stage, done, total = job.progress
            prompt = f"{stage or job.title}…"
            if _is_band(stage):
                prompt = "Keep the hand still." if done < total else _LIFT
            return NextStep(prompt, "Abort", session.cancel, stops=True)
        if readiness.config is None:
            return NextStep("This study has no working rig.", "Set up", self.go_to("Set up"))
        if problem := self.feed.fault or readiness.rig_problem:
            return NextStep("The rig does not answer.", "Trying the rig again…", tone="bad", detail=problem)
        if readiness.calibration_problem:
            return NextStep("The rig must be calibrated first.", "Calibrate", self.go_to("Set up"), "warn")
        if obstacle := self.obstacle():
            return obstacle
        if session.lamps_off:
            switch = partial(session.switch_lamps, self, True)
            return NextStep(
                "The lamps are off. Keep hands clear while they warm up.", "Switch them on", switch
            )
        return None

    def _hand_step(self) -> NextStep:
        position = self.feed.position
        if self.feed.lift_needed:
            prompt = _LIFT
        elif position is None or not position.hand_in_view:
            prompt = self.placing_prompt()
        else:
            prompt = position.prompt or ("" if self.feed.steady else "Hold the hand still.")
        wrong = bool(position and position.hand_in_view and position.prompt == prompt)
        if self.armed:
            return NextStep(prompt or "Starting…", "Starts when ready. Cancel", self.escape, stops=True)
        if not prompt:
            return NextStep("The hand is ready.", self.verb, self._arm, "good")
        return NextStep(prompt, f"{self.verb} when ready", self._arm, "warn" if wrong else "info")

    def placing_prompt(self) -> str:
        return "Place the hand, with the fingers spread."

    def _arm(self) -> None:
        self.armed = True

    def _show_times(self) -> None:
        job, config, sweep_s = self.session.job, self.session.readiness.config, self.feed.sweep_s
        stage, done, total = job.progress if job and self.working else ("", 0, 0)
        self.progress.fill(done, total)
        if _is_band(stage):
            left = f", {math.ceil(sweep_s * (1 - done / total))} s left" if sweep_s else ""
            self.progress_text.setText(f"{stage}, band {done} of {total}{left}")
        else:
            self.progress_text.setText(f"A sweep takes about {math.ceil(sweep_s)} s" if sweep_s else "Sweep")
        elapsed_s, limit_s = self.session.station.hand_timer.elapsed_s, config.lamp.limit_s if config else 0
        self.exposure.fill(elapsed_s, limit_s)
        over = elapsed_s > limit_s
        self.exposure_text.tell(
            "bad" if over else "info", f"Under the lamps: {elapsed_s:.0f} s of {limit_s:g} s"
        )
        set_tone(self.exposure, "bad" if over else "info")


def _is_band(stage: str) -> bool:
    return stage.endswith(" nm")
