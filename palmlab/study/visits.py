"""How far each volunteer has come through the visits."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from palmlab.core.labels import HANDS, Hand
from palmlab.core.records import Settings, Volunteer
from palmlab.study.folder import StudyFolder
from palmlab.study.lock import holding

VISITS = (1, 2)
HAND_CHOICES: dict[str, tuple[Hand, ...]] = {"both": HANDS, "left": ("left",), "right": ("right",)}
_HANDS_CHOSEN = "hands"  # The audit trail is where the choice is kept.


@dataclass(frozen=True)
class VisitProgress:
    """How far one volunteer has come."""

    volunteer: Volunteer
    settings: Settings
    hands: tuple[Hand, ...]  # Those that are asked of them.
    passed: Mapping[tuple[int, Hand | None], int]  # Usable cubes by session and hand.
    begun: Mapping[int, date]  # The day of each session's first usable cube.
    lamps_s: Mapping[int, float]  # Time under the lamps, by session. A session with none is absent.

    def done(self, session: int) -> int:
        """Return the number of usable cubes from one visit."""
        return sum(n for (of_session, _), n in self.passed.items() if of_session == session)

    def missing(self, session: int, hand: Hand | None = None) -> int:
        """Return how many cubes a visit still needs, of one hand or of all that are asked for."""
        wanted, hands = self.settings.samples_per_hand, [hand] if hand else self.hands
        return sum(max(wanted - self.passed.get((session, one), 0), 0) for one in hands)

    def next_hand(self, session: int) -> Hand | None:
        """Return the hand to capture next, or None when the visit is complete."""
        short = [hand for hand in self.hands if self.missing(session, hand)]
        if self.settings.alternate_hands:
            short.sort(key=lambda hand: -self.missing(session, hand))
        return short[0] if short else None

    def resumed(self, session: int) -> bool:
        """Return whether a capture today would add to an unfinished visit of an earlier day."""
        return self.missing(session) > 0 and self.begun.get(session, date.today()) != date.today()

    @property
    def due(self) -> date | None:
        """The second visit's day, once the first has begun."""
        return self.begun[1] + timedelta(self.settings.revisit_days) if 1 in self.begun else None

    @property
    def has_current_consent(self) -> bool:
        wanted = self.settings.consent_version
        return not wanted or wanted.casefold() == self.volunteer.consent_version.casefold()

    @property
    def is_due(self) -> bool:
        """Whether the second visit's day has come, and that visit is unfinished."""
        expected = not self.volunteer.stopped_utc and self.next_hand(2) is not None
        return expected and self.due is not None and self.due <= date.today()

    @property
    def next_session(self) -> int:
        """The visit that a capture today would belong to."""
        return 2 if self.done(2) or self.is_due or self.next_hand(1) is None else 1

    @property
    def status(self) -> str:
        """The progress in a few words, for people."""
        if self.volunteer.stopped_utc:
            return "stopped; data kept"
        if self.next_hand(2) is None:
            return "finished"
        if self.done(2):
            return "second visit unfinished"
        if self.is_due:
            return "due for second visit"
        if self.next_hand(1) is None:
            return f"second visit from {self.due}"
        return "first visit unfinished" if self.done(1) else "not started"


def choose_hands(study: StudyFolder, subject: str, choice: str) -> None:
    """Ask only these hands of a volunteer from now on. `choice` is a key of `HAND_CHOICES`."""
    with holding(study):
        study.registry.note(_HANDS_CHOSEN, choice, study.registry.volunteer(subject).subject)


def roster(study: StudyFolder, subject: str | None = None) -> list[VisitProgress]:
    """Return everybody's progress, or one volunteer's. Raise `InputError` if they are not enrolled."""
    registry = study.registry
    passed: dict[str, Counter[tuple[int, Hand | None]]] = defaultdict(Counter)
    begun: dict[str, dict[int, date]] = defaultdict(dict)
    for record in registry.cubes(subject):
        if record.usable:
            passed[record.subject][record.session, record.hand] += 1
            if record.session not in begun[record.subject]:
                begun[record.subject][record.session] = local_time(record.created_utc).date()
    lamps_s: dict[str, dict[int, float]] = defaultdict(dict)
    for (name, session), seconds in registry.lamp_times_s().items():
        lamps_s[name][session] = seconds
    hands = {entry.subject: HAND_CHOICES.get(entry.detail, HANDS) for entry in registry.audit(_HANDS_CHOSEN)}
    settings = registry.settings()
    return [
        VisitProgress(
            v, settings, hands.get(v.subject, HANDS), passed[v.subject], begun[v.subject], lamps_s[v.subject]
        )
        for v in (registry.volunteers() if subject is None else [registry.volunteer(subject)])
    ]


def local_time(time_utc: str) -> datetime:
    return datetime.fromisoformat(time_utc).astimezone()
