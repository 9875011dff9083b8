"""Whose palm is this, or is it this one: live or from a file, with the nearest candidates."""

from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QWidget

from palmlab.analysis.answers import Answer, Claim
from palmlab.core.errors import InputError
from palmlab.core.labels import HANDS
from palmlab.gui.app import background_tasks
from palmlab.gui.app.session import Session
from palmlab.gui.live.live_panel import LivePanel
from palmlab.gui.pages.answer_panel import AnswerPanel
from palmlab.gui.pages.live_page import LivePage
from palmlab.gui.widgets.basic import (
    Button,
    Card,
    Choice,
    Entry,
    Number,
    Tick,
    Tone,
    column,
    form,
    panel,
    row,
)
from palmlab.gui.widgets.dialogs import CUBE_FILES, Question, ask_path
from palmlab.jobs.pools import run_in_process
from palmlab.station.identify import recognise_live
from palmlab.station.operator import AtWindow

_TONES: dict[str, Tone] = {"match": "good", "no_match": "bad", "spoof": "bad"}


class IdentifyPage(LivePage):
    title = "Identify"
    verb = "Identify"

    def __init__(self, session: Session, live: LivePanel) -> None:
        super().__init__(session, live)
        self.answer: Answer | None = None
        self.claimed = Entry("Claimed ID", hint="An ID, if claimed")
        self.hand = Choice("Claimed hand", HANDS)
        self.claimed.returnPressed.connect(self.setFocus)
        self.file = Button(
            "From a file instead…", partial(ask_path, self, "Identify", "file", self._ask, CUBE_FILES)
        )
        self.candidates = AnswerPanel()
        asking = Card(
            form([("Verify", row((self.claimed, 1), self.hand, spacing=6))]), self.controls, self.file
        )
        pictures = column((self.live_slot, 1), self.candidates)
        self.setLayout(row((pictures, 1), panel(column(asking, self.outcome, None), 400), spacing=14))
        session.withdrawn.connect(self._forget)

    @property
    def _claim(self) -> Claim | None:
        subject = self.claimed.text().strip()
        return Claim(subject, HANDS[self.hand.currentIndex()]) if subject else None

    def refresh(self) -> None:
        claim, simulator = self._claim, self.live.simulator
        self.verb = "Verify" if claim else "Identify"
        self.feed.tracker.expect(None, 0.0)
        expected = claim.subject if claim else self.session.seated or simulator.last_enrolled
        simulator.follow(expected, claim.hand if claim else None, None)
        super().refresh()
        self.hand.setEnabled(claim is not None and not self.working)
        self.claimed.setReadOnly(self.working)
        self.file.setEnabled(self.session.job is None)

    def sweep(self, insist: bool = False) -> None:
        self._forget()
        work = partial(recognise_live, self.session.station, AtWindow(), claim=self._claim)
        self.start_sweep("Identifying", work, partial(self._show, ""))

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
        self.answer = answer
        liveness = "" if answer.decision == "spoof" else answer.liveness.reason
        lines = [file_name, answer.reason, liveness]
        headline = answer.headline + " (SIMULATED)" * answer.simulated
        self.outcome.tell(_TONES.get(answer.decision, "warn"), "\n".join(filter(None, lines)), headline)
        self.candidates.display(answer)

    def _forget(self) -> None:
        self.answer = None
        self.outcome.hide()
        self.candidates.display(None)
