"""A visit that runs itself: each hand so many times, with a verdict after every sweep."""

from collections import Counter
from dataclasses import replace
from datetime import date
from functools import partial

from palmlab.analysis.judging import Judgement
from palmlab.core.labels import Hand, Label
from palmlab.core.words import counted
from palmlab.gui.app.session import Session
from palmlab.gui.app.threads import Failure, Latest
from palmlab.gui.app.wording import name_of
from palmlab.gui.live.live_panel import LivePanel
from palmlab.gui.pages.enrol_form import ask_new_consent
from palmlab.gui.pages.live_page import LivePage
from palmlab.gui.pages.page import NextStep
from palmlab.gui.pages.visit_header import VisitHeader
from palmlab.gui.volunteer.screen import Cue
from palmlab.gui.widgets.basic import Card, column, row, scrolling
from palmlab.station.capture import Capture, capture
from palmlab.station.operator import AtWindow
from palmlab.station.precheck import get_ready
from palmlab.study.visits import HAND_CHOICES, VisitProgress, choose_hands, roster

_MOST_RETAKES_RUNNING = 3  # Then it needs an operator.


class CapturePage(LivePage):
    title = "Capture"
    verb = "Run the visit"
    runs_on = True

    def __init__(self, session: Session, live: LivePanel) -> None:
        super().__init__(session, live)
        self.visit: VisitProgress | None = None
        self.judging: Label | None = None  # The sweep whose verdict is awaited.
        self.unsaved = 0  # Sweeps that the registry does not have yet.
        self._retakes = 0
        self._counting = Latest(session.workers)
        self.header = VisitHeader(self._choose_visit, self._choose_hands)
        side = scrolling(column(self.outcome, None), 320)
        controls = Card(self.controls)
        controls.setFixedWidth(320)
        self.setLayout(
            column(self.header, (row((self.live_slot, 1), column(controls, (side, 1))), 1), spacing=8)
        )
        session.visit_started.connect(self._seat)
        session.withdrawn.connect(self._forget)
        session.cubes_changed.connect(self._count)

    @property
    def next_hand(self) -> Hand | None:
        """None when the visit is complete, or nobody is seated.

        The next hand is placed while the last is judged, on the assumption that it passes.
        """
        visit = self._with_pass(self.judging) if self.judging else self.visit
        return visit.next_hand(self.header.visit_number) if visit else None

    def _with_pass(self, label: Label) -> VisitProgress | None:
        if not (self.visit and self.session.seated == label.subject):
            return self.visit
        passed = Counter(self.visit.passed) + Counter([(label.session, label.hand)])
        return replace(self.visit, passed=passed, begun={label.session: date.today(), **self.visit.begun})

    def enter(self) -> None:
        super().enter()
        self._count()

    def obstacle(self) -> NextStep | None:
        visit, number = self.visit, self.header.visit_number
        if visit is None:
            return NextStep("Check a volunteer in first.", "Check in", self.go_to("Check in"))
        if not visit.has_current_consent:
            signed = (
                f"They signed {visit.volunteer.consent_version}. It is now {visit.settings.consent_version}."
            )
            ask = partial(ask_new_consent, self.session, self, visit.volunteer, self._count)
            return NextStep(
                "The consent form has changed.", "Record new consent…", ask, "warn", detail=signed
            )
        if self.header.needs_asking(visit):
            ask = partial(self.header.ask_which, visit)
            return NextStep(
                "A visit was left unfinished on another day.", "Say which visit this is…", ask, "warn"
            )
        if self.next_hand is None and not self.judging:
            due = f"The second is due on {visit.due}." if number == 1 and visit.due else ""
            prompt = "This visit is complete." + " Lift the hand." * self.feed.tracker.lift_needed
            return NextStep(prompt, "Next volunteer", self._dismiss, "good", detail=due)
        return None

    def waiting(self) -> bool:
        return self.judging is not None

    def placing_prompt(self) -> str:
        return f"Place the {self.next_hand} hand, with the fingers spread." if self.next_hand else "Wait."

    def cue(self) -> Cue:
        if self.visit is None:
            return Cue()
        cue, remaining = super().cue(), self.visit.missing(self.header.visit_number)
        if self.next_hand is None and cue.sentence != "Lift":
            cue = replace(cue, sentence="Waiting" if self.judging else "Finished")
        return replace(cue, remaining=remaining)

    def press(self) -> None:
        """The pedal pauses a visit that is running, and lets a sweep that is under way finish."""
        if self.armed:
            self.armed = False
        else:
            self._retakes = 0
            super().press()

    def refresh(self) -> None:
        visit, hand, number = self.visit, self.next_hand, self.header.visit_number
        self.feed.tracker.expect(hand, self.session.readiness.sweep_s)
        self.session.station.lamps.seat((visit.volunteer.subject, number) if visit else None)
        self.live.simulator.follow(self.session.seated if hand else None, hand, number)
        super().refresh()
        if visit and not self.session.job:  # A choice that was refused must not stay on show.
            self.header.show_hands(visit)
        self.header.display(visit, enabled=not (self.working or self.judging))

    def sweep(self, insist: bool = False) -> None:
        assert self.visit and self.next_hand
        label = self.visit.volunteer.subject, self.next_hand, self.header.visit_number
        position = self.feed.tracker.position
        operator = AtWindow(insists=insist, seen=position.frame if position else None)
        self.start_sweep("Capturing", partial(capture, self.session.station, operator, *label), self._swept)

    def failed(self, failure: Failure) -> None:
        if self.swept_any:  # Its frames are being stored.
            self.unsaved += 1
            self.session.workers.run(self.session.station.keeper.wait_until_stored, lambda _: self._stored())
        if not failure.of_the_hand:
            super().failed(failure)
        elif self.swept_any:
            self._retake(failure.message)
        else:
            self.armed = False
            self.session.sounded.emit("retake")
            self.outcome.tell("bad", failure.message, "Not started")

    def _retake(self, reason: str) -> None:
        self._retakes += 1
        if self._retakes >= _MOST_RETAKES_RUNNING:
            self.armed, reason = False, f"{reason} Paused, after {counted(self._retakes, 'retake')} running."
        self.session.sounded.emit("retake")
        (self.outcome if self.isVisible() else self.session.notice).tell("bad", reason, "Retake")

    def _seat(self, visit: VisitProgress) -> None:
        self._counting.forget()
        self.visit, self.session.seated, self._retakes = visit, visit.volunteer.subject, 0
        self.header.seat(visit)
        if self.session.readiness.sweep_s:
            self.session.workers.run(partial(get_ready, self.session.station), lambda _: None)
        self._choose_visit()
        self.session.page_wanted.emit(self.title)
        if visit.has_current_consent and self.header.needs_asking(visit):
            self.header.ask_which(visit)

    def _choose_visit(self) -> None:
        self.armed = False  # A press was for the label that was shown then.
        warnings = []
        if (visit := self.visit) and self.header.visit_number == 2 and visit.missing(2):
            warnings += ["The first visit is unfinished."] * bool(visit.missing(1))
            warnings += [f"The second visit is not due until {visit.due}."] * bool(
                visit.due and not visit.is_due
            )
        self.outcome.tell("warn", " ".join(warnings))

    def _choose_hands(self, choice: str) -> None:
        def chosen(_: None) -> None:
            self._counting.forget()
            if self.visit and self.session.seated == subject:
                self.visit = replace(self.visit, hands=HAND_CHOICES[choice])

        if subject := self.session.seated:
            self.armed = False
            work = partial(choose_hands, self.session.study, subject, choice)
            self.session.start(self.header, "Choosing the hands", lambda _: work(), chosen)

    def _dismiss(self) -> None:
        self._forget(self.session.seated)
        self.session.page_wanted.emit("Check in")

    def _forget(self, subject: str | None) -> None:
        self.outcome.hide()  # A verdict may name any volunteer.
        if subject == self.session.seated:
            self._counting.forget()
            self.visit = self.session.seated = None
            self.session.station.lamps.seat(None)

    def _swept(self, taken: Capture) -> None:
        self._counting.forget()
        self.judging, self.unsaved = taken.label, self.unsaved + 1
        self.outcome.tell("info", "", "Checking the capture…")
        self.session.workers.run(
            taken.judged.result, partial(self._judged, taken), partial(self._unjudged, taken)
        )

    def _judged(self, taken: Capture, judgement: Judgement) -> None:
        label = taken.label
        if judgement.verdict == "unjudged":
            self._unjudged(taken, Failure(judgement.reason, False))
            return
        if judgement.verdict == "retake":
            self._retake(judgement.reason)
        else:
            self._retakes = 0
            self.session.sounded.emit("pass")
            self.outcome.tell("good", f"Stored as {name_of(label)}", "Pass")
            self.visit = self._with_pass(label)  # The next sweep does not wait for the disk.
        self._await_storing(taken)

    def _unjudged(self, taken: Capture, failure: Failure) -> None:
        self.armed = False
        (self.outcome if self.isVisible() else self.session.notice).tell("bad", failure.message, "No verdict")
        self._await_storing(taken)

    def _await_storing(self, taken: Capture) -> None:
        self.judging = None
        self.session.workers.run(taken.record, lambda _: self._stored(), self._not_stored)
        if self.isVisible():
            self.refresh()

    def _stored(self) -> None:
        self.unsaved -= 1
        self.session.cubes_changed.emit()

    def _not_stored(self, failure: Failure) -> None:
        self.armed = False
        self.session.notice.tell("bad", failure.message, "A capture is not stored yet")
        self._stored()

    def _count(self) -> None:
        if self.session.seated and not self.unsaved:
            work = partial(roster, self.session.study, self.session.seated)
            self._counting.run(work, lambda found: setattr(self, "visit", found[0]))
