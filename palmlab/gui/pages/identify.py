"""Whose palm is this, or is it this one: live or from a file, with the nearest candidates."""

from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QWidget

from palmlab.analysis.answers import Answer, Claim
from palmlab.core.errors import CalibrationError, InputError
from palmlab.core.labels import HANDS
from palmlab.gui.app import background_tasks
from palmlab.gui.app.session import Session
from palmlab.gui.app.threads import Failure
from palmlab.gui.app.wording import REMEDIES
from palmlab.gui.live.live_panel import LivePanel
from palmlab.gui.pages.answer_panel import AnswerPanel, line_of, tone_of
from palmlab.gui.pages.live_page import LivePage
from palmlab.gui.pages.page import NextStep
from palmlab.gui.widgets.basic import (
    Button,
    Card,
    Choice,
    Entry,
    Number,
    Tick,
    column,
    form,
    panel,
    row,
)
from palmlab.gui.widgets.dialogs import CUBE_FILES, Question, ask_path
from palmlab.jobs.pools import run_in_process
from palmlab.station.identify import get_ready_to_identify, recognise_live, require_check_for_fakes
from palmlab.station.operator import AtWindow


class IdentifyPage(LivePage):
    title = "Identify"
    verb = "Identify"

    def __init__(self, session: Session, live: LivePanel) -> None:
        super().__init__(session, live)
        self.answer: Answer | None = None
        self._of_the_rig = self._rig_was_empty = self._all_bands = False
        self.claimed = Entry("Claimed ID", hint="An ID, if claimed")
        self.hand = Choice("Claimed hand", HANDS)
        self.claimed.returnPressed.connect(self.setFocus)
        self.file = Button(
            "From a file…", partial(ask_path, self, "Identify", "file", self._ask, CUBE_FILES), "small"
        )
        self.details = Button("Details", self._lay_out, "small")
        self.details.setCheckable(True)
        self.candidates = AnswerPanel()
        self._picture = panel(self.live_slot)
        asking = Card(form([("Verify", row((self.claimed, 1), self.hand, spacing=6))]), self.controls)
        side = column(asking, self.outcome, None, row(self.details, None, self.file), spacing=6)
        self.setLayout(row((self._picture, 1), (self.candidates, 1), panel(side, 330)))
        self._lay_out()
        self.feed.checked.connect(self._watch_for_another_hand)
        session.withdrawn.connect(self._forget)

    @property
    def _claim(self) -> Claim | None:
        subject = self.claimed.text().strip()
        return Claim(subject, HANDS[self.hand.currentIndex()]) if subject else None

    def obstacle(self) -> NextStep | None:
        calibration = self.session.readiness.calibration
        try:
            require_check_for_fakes(self.session.settings, calibration.wavelengths_nm if calibration else ())
        except CalibrationError as error:
            detail = f"{error.cause} {REMEDIES[error.remedy]}"
            return NextStep(
                "Fakes cannot be checked for.", "Set up", self.go_to("Set up"), "warn", detail=detail
            )
        return None

    def enter(self) -> None:
        super().enter()
        self.session.workers.run(partial(get_ready_to_identify, self.session.station), lambda _: None)

    def leave(self) -> None:
        super().leave()
        self.live.simulator.waits = False

    def refresh(self) -> None:
        claim, simulator = self._claim, self.live.simulator
        simulator.waits &= not self.armed
        self.verb = "Verify" if claim else "Identify"
        if self._all_bands and not (self.armed or self.working):
            self._all_bands = False
            self.outcome.hide()
        self.feed.tracker.expect(None, self.session.readiness.sweep_s if self._all_bands else 0.0)
        expected = claim.subject if claim else self.session.seated or simulator.last_enrolled
        simulator.follow(expected, claim.hand if claim else None, None)
        super().refresh()
        self.hand.setEnabled(claim is not None and not (self.working or self.armed))
        self.claimed.setReadOnly(self.working or self.armed)
        self.file.setEnabled(self.session.job is None and not self.armed)

    def sweep(self, insist: bool = False) -> None:
        self._forget()
        station, claim = self.session.station, self._claim
        work = partial(recognise_live, station, AtWindow(), claim=claim, all_bands=self._all_bands)
        self.start_sweep("Identifying", work, self._answered)

    def failed(self, failure: Failure) -> None:
        self._all_bands = False
        super().failed(failure)

    def _answered(self, answer: Answer) -> None:
        self._all_bands = answer.liveness.wants_more_bands
        if self._all_bands:
            self.armed = True
            self.live.simulator.repeat()
            self.outcome.tell("warn", answer.reason, "No answer yet: place the hand again")
        else:
            self._show("", answer)

    def _ask(self, path: Path) -> None:
        cropped, band = Tick("It is cropped to the palm already"), Number("Band", 0, 0, 100_000)
        band.setSpecialValueText("As the file says")
        band.setSuffix(" nm")

        def start() -> None:
            if self.session.job:
                raise InputError(f"{self.session.job.title} must finish first.")
            self._forget()
            options: dict[str, Any] = {"cropped": cropped.isChecked(), "wavelength_nm": band.value() or None}
            work = partial(
                run_in_process,
                partial(background_tasks.recognise, self.session.study, path, self._claim, **options),
            )
            self.session.start(self, "Reading the file", work, partial(self._show, path.name), self.failed)

        fields: list[tuple[str, QWidget]] = [("", cropped), ("Band of a lone image", band)]
        Question(self, f"{self.verb} from a file", str(path), fields, self.verb, start)

    def _show(self, file_name: str, answer: Answer) -> None:
        self.answer, self._of_the_rig, self._rig_was_empty = answer, not file_name, False
        self.live.simulator.waits = not file_name
        headline = answer.headline + " (SIMULATED)" * answer.simulated
        self.outcome.tell(tone_of(answer), f"{datetime.now():%H:%M:%S}  {line_of(answer)}", headline)
        self.candidates.display(answer, file_name)
        self._lay_out()

    def _watch_for_another_hand(self) -> None:
        """A name must not stay on screen over somebody else's hand, whichever page is in view."""
        position = self.feed.tracker.position
        if self.answer is None or position is None or self.feed.tracker.lift_needed:
            return
        if not position.hand_in_view:
            self._rig_was_empty = True
        elif self._rig_was_empty or (self._of_the_rig and position.check.placement):
            self._forget()

    def _forget(self) -> None:
        self.answer, self.live.simulator.waits = None, False
        self.outcome.hide()
        self.candidates.display(None)
        self._lay_out()

    def _lay_out(self) -> None:
        """The details take the live picture's place, so that both can be large in a small window."""
        opened = self.answer is not None and self.details.isChecked()
        shown, hidden = (self.candidates, self._picture) if opened else (self._picture, self.candidates)
        hidden.hide()  # First: with both in view for a moment, the window would grow.
        shown.show()
        self.details.setEnabled(self.answer is not None)
