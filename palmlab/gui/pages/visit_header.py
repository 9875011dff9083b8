"""Who is seated, for which visit and which hands, and how far they have come."""

from collections.abc import Callable
from datetime import date

from PySide6.QtWidgets import QWidget

from palmlab.core.errors import InputError
from palmlab.core.labels import HANDS
from palmlab.core.words import counted
from palmlab.gui.widgets.basic import Choice, Text, column, row
from palmlab.gui.widgets.dialogs import Question
from palmlab.study.visits import HAND_CHOICES, VISITS, VisitProgress

_MOST_PIPS = 10


class VisitHeader(QWidget):
    def __init__(self, visit_chosen: Callable[[], object], hands_chosen: Callable[[str], object]) -> None:
        super().__init__()
        self._asked_on: date | None = None
        self.subject, self.next_hand = Text(role="name"), Text(role="heading", wrap=False)
        self.visit = Choice("Visit", [f"Visit {session}" for session in VISITS])
        self.hands = Choice("Hands", ["Both hands", "Left only", "Right only"])
        self.pips = {hand: Text(wrap=False) for hand in HANDS}
        pips = column(*self.pips.values(), spacing=0)
        self.setLayout(row((self.subject, 1), self.next_hand, pips, self.visit, self.hands, spacing=10))
        self.visit.activated.connect(lambda: visit_chosen())
        self.hands.activated.connect(lambda index: hands_chosen(list(HAND_CHOICES)[index]))

    @property
    def visit_number(self) -> int:
        return VISITS[self.visit.currentIndex()]

    def seat(self, progress: VisitProgress) -> None:
        self._asked_on = None
        self.visit.setCurrentIndex(VISITS.index(progress.next_session))
        self.show_hands(progress)

    def show_hands(self, progress: VisitProgress) -> None:
        self.hands.setCurrentIndex(list(HAND_CHOICES.values()).index(progress.hands))

    def needs_asking(self, progress: VisitProgress) -> bool:
        """Return whether a visit of another day is unfinished, and nobody has said today what to do."""
        left_behind = progress.resumed(self.visit_number) or (progress.resumed(1) and not progress.done(2))
        return left_behind and self._asked_on != date.today()

    def ask_which(self, progress: VisitProgress) -> None:
        number = 2 if progress.resumed(2) else 1
        begun = progress.begun[number]
        answers = {f"Add to visit {number}": number} | ({"Begin visit 2": 2} if number == 1 else {})
        choice = Choice("Today is", ["Choose…", *answers])

        def choose() -> None:
            if choice.currentText() not in answers:
                raise InputError("Choose which visit today's captures belong to.")
            self.visit.setCurrentIndex(VISITS.index(answers[choice.currentText()]))
            self._asked_on = date.today()

        explanation = (
            f"They began visit {number} on {begun}, {counted((date.today() - begun).days, 'day')} "
            f"ago, and it lacks {counted(progress.missing(number), 'cube')}. The analysis takes the cubes of "
            "one visit to be from one day."
        )
        Question(self, "Which visit is this?", explanation, [("Today", choice)], "Go on", choose)

    def display(self, progress: VisitProgress | None, *, enabled: bool) -> None:
        hand = progress and progress.next_hand(self.visit_number)
        self.subject.setText(progress.volunteer.subject if progress else "Nobody is seated")
        self.next_hand.setText(f"{hand.title()} hand" if hand else "")
        for side, text in self.pips.items():
            text.setVisible(bool(progress and side in progress.hands))
            if progress:
                count, wanted = (
                    progress.passed.get((self.visit_number, side), 0),
                    progress.settings.samples_per_hand,
                )
                pips = "●" * count + "○" * (wanted - count) if max(wanted, count) <= _MOST_PIPS else ""
                text.setText(f"{pips}  {side.title()}: {count} of {wanted} passed".strip())
        for choice in (self.visit, self.hands):
            choice.setEnabled(enabled and progress is not None)
