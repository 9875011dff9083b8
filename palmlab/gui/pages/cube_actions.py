"""What can be done with the cubes under review, one or many at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from palmlab.analysis.relabelling import correct_labels
from palmlab.core.errors import InputError
from palmlab.core.labels import HANDS, MAX_COUNT, Hand, check_count, parse_note, parse_subject
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord, Verdict
from palmlab.core.words import counted, some_of
from palmlab.gui.app.session import Session
from palmlab.gui.app.threads import Failure
from palmlab.gui.app.wording import name_of
from palmlab.gui.pages.page import Page
from palmlab.gui.widgets.basic import Choice, Entry, Tone
from palmlab.gui.widgets.dialogs import Question
from palmlab.recognition.roi.placement import Placement
from palmlab.station.replay import replay
from palmlab.study.corrections import overrule, place_gaps
from palmlab.study.withdrawal import discard

_MOST_NAMED = 6
Told = tuple[Tone, str]


class _LabelFields:
    """What the cubes have in common is filled in. What is left blank stays as each of them has it."""

    def __init__(self, records: Sequence[CubeRecord], blank: str) -> None:
        subject, hand, session = (
            values.pop() if len(values := {getattr(record, name) for record in records}) == 1 else None
            for name in ("subject", "hand", "session")
        )
        self._subject = Entry("Volunteer", subject or "", blank)
        self._session = Entry("Visit", str(session or ""), blank)
        self._hands: list[Hand | None] = [*HANDS] if hand else [None, *HANDS]
        self._hand = Choice("Hand", [one or blank or "not stated" for one in self._hands])
        self._hand.setCurrentIndex(self._hands.index(hand))
        self.rows: list[tuple[str, QWidget]] = [
            ("Volunteer", self._subject),
            ("Hand", self._hand),
            ("Visit", self._session),
        ]

    def typed(self) -> tuple[str | None, Hand | None, int | None]:
        subject, session = self._subject.text().strip(), self._session.text().strip()
        if session and not (session.isascii() and session.isdigit() and len(session) <= len(str(MAX_COUNT))):
            raise InputError(f"The visit must be a number, not {session!r}.")
        return (
            parse_subject(subject) if subject else None,
            self._hands[self._hand.currentIndex()],
            check_count(int(session), "The visit") if session else None,
        )


@dataclass(frozen=True)
class CubeActions:
    session: Session
    page: Page
    release_files: Callable[[str], None]
    reload: Callable[[], None]

    def replay(self, path: Path, records: Sequence[CubeRecord]) -> None:
        label, station = _LabelFields(records, ""), self.session.station

        def start() -> None:
            subject, hand, session = label.typed()

            def work(monitor: Monitor) -> Told:
                try:
                    copy = replay(station, path, subject or "", hand, session or 1, monitor).record()
                finally:
                    station.keeper.wait_until_stored()
                return "good", f"Replayed as {name_of(copy.label)}. Verdict: {copy.verdict}. {copy.reason}"

            parse_subject(subject or "")
            self.start("Replaying", work, uses_rig=True)

        explanation = (
            "The cube goes through the simulators and the drivers, with no hardware. The copy is stored "
            "under this label, is marked as simulated, and stays out of analysis."
        )
        Question(self.page, "Replay", explanation, label.rows, "Replay", start)

    def relabel(self, records: Sequence[CubeRecord]) -> None:
        label, reason = _LabelFields(records, "as they are"), Entry("Reason")

        def start() -> None:
            (subject, hand, session), why = label.typed(), parse_note(reason.text(), "The reason")

            def work(monitor: Monitor) -> Told:
                now = correct_labels(
                    self.session.study,
                    [record.cube_id for record in records],
                    why,
                    monitor,
                    subject=subject,
                    hand=hand,
                    session=session,
                    run=lambda check: self.session.station.keeper.analyst().run(check, monitor),
                )
                retakes = [record for record in now if record.verdict == "retake"]
                if not retakes:
                    return "good", f"Corrected: {_named(now)}."
                left_out = f"{counted(len(retakes), 'retake')} left out of analysis, unless you overrule that"
                return "warn", f"Corrected: {_named(now)}. {left_out}. {retakes[0].reason}"

            self.start("Correcting the label", work)

        explanation = (
            f"{_named(records)}. Each palm is checked against its new label. The change and your reason go "
            "into the audit trail."
        )
        Question(
            self.page, "Correct the label", explanation, [*label.rows, ("Reason", reason)], "Correct", start
        )

    def overrule(self, records: Sequence[CubeRecord]) -> None:
        verdicts: list[Verdict] = ["retake", "pass"]
        choice = Choice("Verdict", ["Retake: left out of analysis", "Pass: used in analysis"])
        reason = Entry("Reason")
        choice.setCurrentIndex(all(record.verdict != "pass" for record in records))

        def start() -> None:
            verdict, why = verdicts[choice.currentIndex()], parse_note(reason.text(), "The reason")
            changing = [record for record in records if record.verdict != verdict and record.complete]
            if not changing:
                raise InputError(f"Nothing would become a {verdict}. An incomplete cube is always a retake.")
            act = partial(overrule, self.session.study, verdict=verdict, reason=why)
            self.each("Overruling", changing, act, f"Now a {verdict}: {_named(changing)}.")

        explanation = f"{_named(records)}. Your reason goes into the audit trail."
        Question(
            self.page, "Overrule", explanation, [("Verdict", choice), ("Reason", reason)], "Overrule", start
        )

    def discard(self, records: Sequence[CubeRecord]) -> None:
        reason, typed = Entry("Reason"), Entry("How many")

        def start() -> None:
            why = parse_note(reason.text(), "The reason")
            if len(records) > 1 and typed.text().strip() != str(len(records)):
                raise InputError(f"Type {len(records)} to erase them all. Nothing was erased.")

            def work(monitor: Monitor) -> Told:
                left: dict[str, None] = {}
                for done, record in enumerate(records):
                    monitor.report("Erasing", done, len(records))
                    left |= dict.fromkeys(discard(self.session.study, record.cube_id, why).to_do)
                return "warn" if left else "good", "\n".join([f"Erased {_named(records)}.", *left])

            self.start("Erasing", work)

        warning = f"This erases {_named(records)} for good, and a visit cannot be repeated. "
        warning += "A retake is left out of analysis without this."
        fields = [("Reason", reason), *[("How many", typed)] * (len(records) > 1)]
        Question(self.page, "Discard", warning, fields, "Erase for good", start)

    def place_gaps(self, record: CubeRecord, placement: Placement | None) -> None:
        """Ask why, and use this placement from now on, or with None the locator's own again."""
        reason, said = Entry("Reason"), "The ROI has moved."
        left, right = (placement.left_gap, placement.right_gap) if placement else (None, None)
        if record.verdict == "retake":
            said += " It is still a retake: overrule that if the ROI was its only fault."

        def start() -> None:
            why = parse_note(reason.text(), "The reason")
            act = partial(place_gaps, self.session.study, left_xy=left, right_xy=right, reason=why)
            self.each("Placing the gaps", [record], act, said)

        used = "the outlined ROI" if placement else "the gaps that it finds itself"
        explanation = f"Analysis will use {used}. Your reason goes into the audit trail."
        Question(self.page, "Place the gaps", explanation, [("Reason", reason)], "Use them", start)

    def each(
        self, title: str, records: Sequence[CubeRecord], act: Callable[[str], object], said: str
    ) -> None:
        def work(monitor: Monitor) -> Told:
            for done, record in enumerate(records):
                monitor.report(title, done, len(records))
                act(record.cube_id)
            return "good", said

        self.start(title, work)

    def start(self, title: str, work: Callable[[Monitor], Told], *, uses_rig: bool = False) -> None:
        """Run a job with the browser's files let go, and show how it ended."""

        def finish(told: Told) -> None:
            self.page.outcome.tell(*told)
            if self.page.isVisible():
                self.reload()
            self.session.cubes_changed.emit()

        def failed(failure: Failure) -> None:
            finish((failure.tone, failure.message))

        self.page.outcome.hide()
        self.release_files(f"{title}…")
        self.session.start(self.page, title, work, finish, failed, uses_rig=uses_rig)


def _named(records: Sequence[CubeRecord]) -> str:
    if len(records) == 1:
        return name_of(records[0].label)
    visits = [
        f"{subject} visit {session}" for subject, session in sorted({(r.subject, r.session) for r in records})
    ]
    return f"{counted(len(records), 'cube')} ({some_of(visits, _MOST_NAMED)})"
