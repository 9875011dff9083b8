"""What can be done with the cube under review: replay it, export it, correct its label or its verdict."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from palmlab.core.labels import HANDS, MAX_COUNT, Hand, parse_note, parse_subject
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord, Verdict
from palmlab.exchange.convert import convert
from palmlab.gui.app.session import Session
from palmlab.gui.app.threads import Failure
from palmlab.gui.app.wording import name_of
from palmlab.gui.widgets.basic import Choice, Entry, Notice, Number, Tick
from palmlab.gui.widgets.dialogs import Question, ask_path
from palmlab.station.replay import replay
from palmlab.study.corrections import overrule, relabel

_FORMATS = {"ENVI": ".hdr", "OME-TIFF": ".ome.tif", "HDF5": ".h5"}


class _LabelFields:
    def __init__(self, record: CubeRecord | None) -> None:
        self._subject = Entry("Volunteer", record.subject if record else "")
        self._hands: list[Hand | None] = [*HANDS] if record and record.hand else [None, *HANDS]
        self._hand = Choice("Hand", [hand or "not stated" for hand in self._hands])
        self._hand.setCurrentIndex(self._hands.index(record.hand if record else None))
        self._session = Number("Visit", record.session if record else 1, 1, MAX_COUNT)
        self.rows: list[tuple[str, QWidget]] = [
            ("Volunteer", self._subject),
            ("Hand", self._hand),
            ("Visit", self._session),
        ]

    def typed(self) -> tuple[str, Hand | None, int]:
        return (
            parse_subject(self._subject.text()),
            self._hands[self._hand.currentIndex()],
            self._session.value(),
        )


@dataclass(frozen=True)
class CubeActions:
    session: Session
    page: QWidget
    outcome: Notice
    release_file: Callable[[str], None]
    reload: Callable[[], None]

    def replay(self, path: Path, record: CubeRecord | None) -> None:
        label = _LabelFields(record)

        def work(subject: str, hand: Hand | None, session: int, monitor: Monitor) -> str:
            try:
                copy = replay(self.session.station, path, subject, hand, session, monitor).record()
            finally:
                self.session.station.keeper.wait_until_stored()
            return f"Replayed as {name_of(copy.label)}. Verdict: {copy.verdict}. {copy.reason}"

        explanation = (
            "The cube goes through the simulators and the drivers, with no hardware. The copy is stored "
            "under this label, is marked as simulated, and stays out of analysis."
        )

        def start() -> None:
            self._start("Replaying", partial(work, *label.typed()), uses_rig=True)

        Question(self.page, "Replay", explanation, label.rows, "Replay", start)

    def export(self, path: Path) -> None:
        kind, roi, reflectance = (
            Choice("Format", _FORMATS),
            Tick("Only the ROI"),
            Tick("Reflectance, not counts"),
        )

        def choose_file() -> None:
            suffix, options = _FORMATS[kind.currentText()], (roi.isChecked(), reflectance.isChecked())
            name = path.name.partition(".")[0] + suffix
            ask_path(
                self.page,
                "Export",
                "new",
                partial(write, *options),
                f"{kind.currentText()} (*{suffix})",
                name,
            )

        def write(only_roi: bool, corrected: bool, dest: Path) -> None:
            work = partial(convert, path, dest, roi=only_roi, reflectance=corrected, overwrite=dest.exists())
            self._start("Exporting", lambda _: "\n".join(f"Wrote {file}" for file in work()))

        explanation = "A copy of this study's cube is recorded, so that a withdrawal can list it."
        fields = [("Format", kind), ("", roi), ("", reflectance)]
        Question(self.page, "Export this cube", explanation, fields, "Choose a file…", choose_file)

    def relabel(self, record: CubeRecord) -> None:
        label, reason = _LabelFields(record), Entry("Reason")

        def start() -> None:
            (subject, hand, session), why = label.typed(), parse_note(reason.text(), "The reason")

            def work(_: Monitor) -> str:
                now = relabel(
                    self.session.study, record.cube_id, why, subject=subject, hand=hand, session=session
                )
                still = " It is still a retake: overrule that if the label was its only fault."
                return f"The cube is now {name_of(now.label)}." + still * (now.verdict == "retake")

            self._start("Correcting the label", work)

        explanation = (
            f"It is now {name_of(record.label)}. The change and your reason go into the audit trail."
        )
        Question(
            self.page, "Correct the label", explanation, [*label.rows, ("Reason", reason)], "Correct", start
        )

    def overrule(self, record: CubeRecord) -> None:
        verdict: Verdict = "retake" if record.verdict == "pass" else "pass"
        reason = Entry("Reason")

        def start() -> None:
            work = partial(
                overrule, self.session.study, record.cube_id, verdict, parse_note(reason.text(), "The reason")
            )
            self._start("Overruling", lambda _: f"{name_of(work().label)} is now a {verdict}.")

        effect = "Analysis will use it." if verdict == "pass" else "It is kept, but left out of analysis."
        explanation = f"{name_of(record.label)}. {effect} Your reason goes into the audit trail."
        Question(self.page, f"Make this a {verdict}", explanation, [("Reason", reason)], "Overrule", start)

    def _start(self, title: str, work: Callable[[Monitor], str], *, uses_rig: bool = False) -> None:
        def done(message: str) -> None:
            self.outcome.tell("good", message)
            self._finish()

        def failed(failure: Failure) -> None:
            self.outcome.tell(failure.tone, failure.message)
            self._finish()

        self.outcome.hide()
        self.release_file(f"{title}…")
        self.session.start(self.page, title, work, done, failed, uses_rig=uses_rig)

    def _finish(self) -> None:
        if self.page.isVisible():
            self.reload()
        self.session.cubes_changed.emit()
