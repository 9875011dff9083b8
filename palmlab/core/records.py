"""What a study's registry knows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Literal, NamedTuple

from palmlab.core.labels import Hand, Label

Origin = Literal["captured", "imported", "replayed", "generated", "bench"]
# A doubtful cube is an import that is used all the same. An unjudged one is left out until it is judged.
Verdict = Literal["pass", "doubtful", "retake", "unjudged"]
Gaps = tuple[tuple[float, float], tuple[float, float]]  # Left and right with the fingers up, as (x, y).


def utc_now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class FaultKind(StrEnum):
    """What retakes are counted by."""

    RIG = "The filter or the light was at fault"
    NO_PALM = "No palm was found"
    NOT_SKIN = "It did not look like living skin"
    SATURATED = "The palm was saturated"
    DARK = "The image was too dark"
    POSITION = "The hand was badly placed"
    MOVEMENT = "The hand moved"
    BLUR = "The image was blurred"
    IDENTITY = "The palm did not fit its label"


class Fault(NamedTuple):
    """Why a capture must be retaken, or "". The withdrawal of anybody whom it `resembles` erases it."""

    reason: str = ""
    resembles: tuple[str, ...] = ()
    kind: FaultKind | None = None


@dataclass(frozen=True)
class Settings:
    samples_per_hand: int = 7
    revisit_days: int = 28
    consent_version: str = ""  # The one that the window offers.
    fields: tuple[str, ...] = ()  # What may be recorded about a volunteer.
    adopted_bands_nm: tuple[float, ...] = ()
    check_fakes: bool = True
    retain_until: str = ""  # The last day on which the data may be kept, as YYYY-MM-DD.
    alternate_hands: bool = False  # True in a new study. One that was begun without it keeps its order.
    target_volunteers: int = 0  # 0 for no target.


@dataclass(frozen=True)
class Volunteer:
    subject: str
    enrolled_utc: str
    consent_version: str
    consent_utc: str
    fields: Mapping[str, str]
    # The registry stores any field with a default, through `change_volunteer`.
    share: bool | None = None  # Whether their data may be shared; None if they were not asked.
    stopped_utc: str = ""  # When they stopped taking part, and let their data stay.


class CubeRecord(NamedTuple):
    """A named tuple, because a large study loads tens of thousands at once."""

    slot: int  # Its place in the caches; never reused.
    cube_id: str
    subject: str
    hand: Hand | None
    session: int
    sample: int
    origin: Origin
    simulated: bool
    complete: bool
    uncalibrated: bool
    verdict: Verdict
    reason: str
    created_utc: str
    sha256: str
    wavelengths_nm: tuple[float, ...]  # 0 for a lone image whose band nobody stated.
    gaps_px: Gaps | None = None  # Finger gaps that were placed by hand, in the band nearest 760 nm.

    @property
    def label(self) -> Label:
        return Label(self.subject, self.hand, self.session, self.sample)

    @property
    def usable(self) -> bool:
        """Whether recognition and analysis may use it."""
        passed = self.verdict in ("pass", "doubtful")
        return self.complete and passed and not self.uncalibrated and self.origin != "replayed"

    @property
    def title(self) -> str:
        hand = f" {self.hand}" if self.hand else ""
        return f"{self.subject}{hand}, session {self.session}, sample {self.sample}"

    @property
    def status(self) -> str:
        if not self.complete:
            return "incomplete"
        if self.origin == "replayed":
            return "replay"
        return "uncalibrated" if self.uncalibrated else self.verdict


def bands_in(records: Iterable[CubeRecord]) -> list[float]:
    """Return every wavelength that any of these cubes has, ascending."""
    return sorted(set().union(*{record.wavelengths_nm for record in records}))


class AuditEntry(NamedTuple):
    time_utc: str
    action: str
    subject: str
    detail: str
    reason: str
    user: str  # The login.
    operator: str
