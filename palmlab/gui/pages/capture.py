"""The protocol: each hand so many times, with a verdict after every sweep."""

from collections import Counter
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QApplication

from palmlab.analysis.judging import Judgement
from palmlab.core.labels import HANDS, Hand
from palmlab.gui.app.session import Session
from palmlab.gui.app.threads import Failure, Latest
from palmlab.gui.app.wording import name_of
from palmlab.gui.live.live_panel import LivePanel
from palmlab.gui.pages.live_page import LivePage
from palmlab.gui.pages.page import NextStep
from palmlab.gui.widgets.basic import Card, Choice, Text, column, form, panel, row
from palmlab.station.capture import Capture, capture
from palmlab.station.operator import AtWindow
from palmlab.study.volunteers import VISITS, VisitProgress, roster

_MOST_PIPS = 12


class CapturePage(LivePage):
    title = "Capture"
    verb = "Capture"

    def __init__(self, session: Session, live: LivePanel) -> None:
        super().__init__(session, live)
        self.visit: VisitProgress | None = None
        self.judging = False
        self.unsaved = 0  # Sweeps that the registry does not have yet.
        self._counting = Latest(session.workers)
        self.subject, self.sample = Text(role="name"), Text(role="title")
        self.visit_choice = Choice("Visit", [f"Visit {session}" for session in VISITS])
        self.hand = Choice("Hand", ["Both hands", "Left only", "Right only"])
        self.pips = {hand: Text(wrap=False) for hand in HANDS}
        who = Card(
            column(self.subject, self.sample, spacing=0),
            form((hand.title(), pips) for hand, pips in self.pips.items()),
            row(self.visit_choice, self.hand, spacing=6),
        )
        side = column(who, Card(self.controls), self.outcome, None)
        self.setLayout(row((self.live_slot, 1), panel(side, 400), spacing=14))
        for choice in (self.visit_choice, self.hand):
            choice.activated.connect(lambda: self.disarm())  # A press was for the label that was shown then.
        session.visit_started.connect(self._seat)
        session.withdrawn.connect(self._forget)
        session.cubes_changed.connect(self._count)

    @property
    def next_hand(self) -> Hand | None:
        """None when the visit is complete. With one hand chosen, samples may go past the protocol's count."""
        if self.visit is None:
            return None
        return (self.visit.next_hand(self._visit_number), *HANDS)[self.hand.currentIndex()]

    @property
    def _visit_number(self) -> int:
        return VISITS[self.visit_choice.currentIndex()]

    def enter(self) -> None:
        super().enter()
        self._count()

    def obstacle(self) -> NextStep | None:
        if self.visit is None:
            return NextStep("Check a volunteer in first.", "Check in", self.go_to("Check in"))
        if self.next_hand is None:
            due = (
                f"The second is due on {self.visit.due}."
                if self._visit_number == 1 and self.visit.due
                else ""
            )
            prompt = "This visit is complete." + " Lift the hand." * self.feed.tracker.lift_needed
            return NextStep(prompt, "Next volunteer", self._dismiss, "good", detail=due)
        return None

    def waiting(self) -> bool:
        return self.judging

    def placing_prompt(self) -> str:
        return f"Place the {self.next_hand} hand, with the fingers spread."

    def refresh(self) -> None:
        visit, hand = self.visit, self.next_hand
        self.feed.tracker.expect(hand, self.session.readiness.sweep_s)
        self.session.station.lamps.seat((visit.volunteer.subject, self._visit_number) if visit else None)
        self.live.simulator.follow(self.session.seated if hand else None, hand, self._visit_number)
        super().refresh()
        wanted = self.session.settings.samples_per_hand
        passed = {side: visit.passed.get((self._visit_number, side), 0) if visit else 0 for side in HANDS}
        self.subject.setText(visit.volunteer.subject if visit else "–")
        if hand:
            self.sample.setText(f"{hand.title()}, {passed[hand] + 1} of {wanted}")
        else:
            self.sample.setText("Visit complete" if visit else "Nobody is seated")
        for side, count in passed.items():
            pips = " ".join("●" * count + "○" * (wanted - count)) if max(wanted, count) <= _MOST_PIPS else ""
            self.pips[side].setText(f"{pips}   {count} of {wanted}".strip())
        for choice in (self.visit_choice, self.hand):
            choice.setEnabled(visit is not None and not self.working)

    def sweep(self) -> None:
        assert self.visit and self.next_hand
        label = self.visit.volunteer.subject, self.next_hand, self._visit_number
        work = partial(capture, self.session.station, AtWindow(), *label)
        self.start_sweep("Capturing", work, self._swept)

    def _seat(self, visit: VisitProgress) -> None:
        self._counting.forget()
        self.visit, self.session.seated = visit, visit.volunteer.subject
        self.visit_choice.setCurrentIndex(VISITS.index(visit.next_session))
        self.hand.setCurrentIndex(0)
        early = visit.next_session == 2 and not visit.done(2) and not visit.is_due
        self.outcome.tell("warn", f"The second visit is not due until {visit.due}." if early else "")
        self.session.page_wanted.emit(self.title)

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
        self.judging, self.unsaved = True, self.unsaved + 1
        self.outcome.tell("info", "", "Checking the capture…")
        self.session.workers.run(
            taken.judged.result, partial(self._judged, taken), partial(self._unjudged, taken)
        )

    def _judged(self, taken: Capture, judgement: Judgement) -> None:
        label = taken.label
        if judgement.verdict != "pass":
            self.armed = False
            QApplication.beep()  # The operator is looking at the volunteer.
            notice = self.outcome if self.isVisible() else self.session.notice
            title = judgement.verdict.capitalize()
            notice.tell("bad", f"{judgement.reason}\n{name_of(label)} is kept, but left out.", title)
        else:
            self.outcome.tell("good", f"{label.subject}, {label.hand} hand, visit {label.session}", "Pass")
            if (
                self.visit and self.session.seated == label.subject
            ):  # The next sweep does not wait for the disk.
                passed = Counter(self.visit.passed) + Counter([(label.session, label.hand)])
                self.visit = replace(self.visit, passed=passed)
        self._await_storing(taken)

    def _unjudged(self, taken: Capture, failure: Failure) -> None:
        self.armed = False
        self.outcome.tell("bad", failure.message, "No verdict")
        self._await_storing(taken)

    def _await_storing(self, taken: Capture) -> None:
        self.judging = False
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
