"""Enrolling volunteers, and following their progress through the visits."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import count

from palmlab.core.errors import InputError, Remedy
from palmlab.core.labels import HANDS, Hand, parse_note, parse_subject, subject_key
from palmlab.core.records import Volunteer
from palmlab.study.folder import StudyFolder
from palmlab.study.lock import holding

VISITS = (1, 2)


@dataclass(frozen=True)
class VisitProgress:
    """How far one volunteer has come."""

    volunteer: Volunteer
    passed: Mapping[tuple[int, Hand | None], int]  # Usable cubes by session and hand.
    samples_per_hand: int
    due: date | None  # Of the second visit, once the first has begun.
    lamps_s: Mapping[int, float]  # Time under the lamps, by session. A session with none is absent.

    def done(self, session: int) -> int:
        """Return the number of usable cubes from one visit."""
        return sum(n for (of_session, _), n in self.passed.items() if of_session == session)

    def next_hand(self, session: int) -> Hand | None:
        """Return the hand that still needs samples, or None when the visit is complete."""
        short = (hand for hand in HANDS if self.passed.get((session, hand), 0) < self.samples_per_hand)
        return next(short, None)

    @property
    def is_due(self) -> bool:
        """Whether the second visit's day has come, and that visit is unfinished."""
        return self.due is not None and self.due <= date.today() and self.next_hand(2) is not None

    @property
    def next_session(self) -> int:
        """The visit that a capture today would belong to."""
        return 2 if self.done(2) or self.is_due or self.next_hand(1) is None else 1

    @property
    def status(self) -> str:
        """The progress in a few words, for people."""
        if self.next_hand(2) is None:
            return "finished"
        if self.done(2):
            return "second visit unfinished"
        if self.is_due:
            return "due for second visit"
        if self.next_hand(1) is None:
            return f"second visit from {self.due}"
        return "first visit unfinished" if self.done(1) else "not started"


def enrol(
    study: StudyFolder, subject: str, consent_version: str, fields: Mapping[str, str] | None = None
) -> Volunteer:
    """Enrol a volunteer, or record a newer consent or other fields for one who is there, and return them.

    Raise `InputError` for a bad ID, an empty consent version, or a field that the study does not define.
    """
    subject = parse_subject(subject)
    consent_version = parse_note(consent_version, "The version of the consent form")
    with holding(study):
        defined = {name.casefold(): name for name in study.registry.settings().fields}
        values = {}
        for name, value in (fields or {}).items():
            if name.strip().casefold() not in defined:
                raise InputError(
                    f"This study records no field called {name!r} (it has: "
                    f"{', '.join(defined.values()) or 'none'}).",
                    Remedy.DEFINE_FIELD,
                )
            if value.strip():
                values[defined[name.strip().casefold()]] = parse_note(value, name)
        study.registry.enrol(subject, consent_version, values)
    return study.registry.volunteer(subject)


def new_subject(study: StudyFolder) -> str:
    """Return an ID that nobody has, or had before they withdrew."""
    taken = {subject_key(volunteer.subject) for volunteer in study.registry.volunteers()}
    names = (f"V{number:04d}" for number in count(study.registry.volunteers_ever() + 1))
    return next(name for name in names if subject_key(name) not in taken)


def roster(study: StudyFolder, subject: str | None = None) -> list[VisitProgress]:
    """Return everybody's progress, or one volunteer's. Raise `InputError` if they are not enrolled."""
    settings = study.registry.settings()
    passed: dict[str, Counter[tuple[int, Hand | None]]] = defaultdict(Counter)
    due: dict[str, date] = {}
    for record in study.registry.cubes(subject):
        if record.usable:
            passed[record.subject][record.session, record.hand] += 1
            if record.session == 1 and record.subject not in due:
                first_visit = datetime.fromisoformat(record.created_utc).astimezone().date()
                due[record.subject] = first_visit + timedelta(settings.revisit_days)
    lamps_s: dict[str, dict[int, float]] = defaultdict(dict)
    for (name, session), seconds in study.registry.lamp_times_s().items():
        lamps_s[name][session] = seconds
    volunteers = study.registry.volunteers() if subject is None else [study.registry.volunteer(subject)]
    return [
        VisitProgress(v, passed[v.subject], settings.samples_per_hand, due.get(v.subject), lamps_s[v.subject])
        for v in volunteers
    ]
