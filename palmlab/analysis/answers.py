"""The claims and answers of identification and verification."""

from dataclasses import dataclass
from typing import Any, Literal

from palmlab.core.arrays import Floats
from palmlab.core.errors import InputError, Remedy
from palmlab.core.labels import Hand
from palmlab.core.records import CubeRecord
from palmlab.recognition.liveness import Liveness
from palmlab.recognition.matchers.orientation.thresholds import check_rate
from palmlab.study.folder import StudyFolder

IDENTIFY_FALSE_MATCH_RATE = 1e-3  # For each search.
VERIFY_FALSE_MATCH_RATE = 1e-5  # For each comparison.
NOT_CHECKED = Liveness("not_checked", "The check for fakes was not made.")


@dataclass(frozen=True)
class Claim:
    """Who a palm is said to belong to. `hand` may be None if they have one palm in the study."""

    subject: str
    hand: Hand | None = None


@dataclass(frozen=True, eq=False)
class Candidate:
    """An enrolled cube near the probe, with its distance, the threshold for a match, and its ROI."""

    cube: CubeRecord
    distance: float
    threshold: float
    roi: Floats


@dataclass(frozen=True, eq=False)
class Answer:
    """The outcome of an identification or a verification, with its evidence."""

    decision: Literal["match", "no_match", "unknown", "ambiguous", "spoof", "unusable"]
    reason: str  # For a comparison, how its false-match rate was established.
    simulated: bool
    liveness: Liveness = NOT_CHECKED
    candidates: tuple[Candidate, ...] = ()  # Nearest palms, best first.
    bands_nm: tuple[float, ...] = ()
    roi: Floats | None = None

    @property
    def subject(self) -> str | None:
        """The volunteer who matched, or None."""
        return self.candidates[0].cube.subject if self.decision == "match" else None

    @property
    def hand(self) -> Hand | None:
        """The hand that matched, or None."""
        return self.candidates[0].cube.hand if self.decision == "match" else None

    @property
    def matching_subjects(self) -> tuple[str, ...]:
        """The volunteers with a palm within the threshold, nearest first. More than one is `ambiguous`."""
        return tuple(dict.fromkeys(c.cube.subject for c in self.candidates if c.distance <= c.threshold))

    @property
    def headline(self) -> str:
        """The decision in one line, for people."""
        unchecked = "" if self.liveness.verdict == "live" else " (not checked for fakes)"
        return {
            "match": f"Match: {self.subject}" + (f", {self.hand} hand" if self.hand else "") + unchecked,
            "no_match": "No match: this is not that palm",
            "unknown": "Unknown: this palm is not enrolled",
            "ambiguous": f"Ambiguous: it matches {' and '.join(self.matching_subjects)}",
            "spoof": "Fake: this is not living skin",
            "unusable": "Unusable: no decision was made",
        }[self.decision]

    def summary(self) -> dict[str, Any]:
        """Return the answer as values ready for JSON."""
        return {
            "decision": self.decision,
            "subject": self.subject,
            "hand": self.hand,
            "reason": self.reason,
            "liveness": self.liveness.verdict,
            "liveness_reason": self.liveness.reason,
            "bands_nm": self.bands_nm,
            "candidates": [
                {
                    "subject": c.cube.subject,
                    "hand": c.cube.hand,
                    "distance": c.distance,
                    "threshold": c.threshold,
                }
                for c in self.candidates
            ],
            "simulated": self.simulated,
        }


def checked_rate(false_match_rate: float | None, claim: Claim | None) -> float:
    """Return the false-match rate, or the default for None. Raise `InputError` if it is out of range."""
    if false_match_rate is None:
        return VERIFY_FALSE_MATCH_RATE if claim else IDENTIFY_FALSE_MATCH_RATE
    check_rate(false_match_rate)
    return false_match_rate


def claimed_cubes(study: StudyFolder, claim: Claim) -> list[CubeRecord]:
    """Return the claimed palm's usable cubes. Raise `InputError` if it has none, or the hand is unclear."""
    subject = study.registry.volunteer(claim.subject).subject
    usable = [record for record in study.registry.cubes(subject) if record.usable]
    if claim.hand is None and len({record.hand for record in usable}) > 1:
        raise InputError(f"{subject} has two palms in this study.", Remedy.NAME_HAND)
    if claimed := [r for r in usable if claim.hand is None or r.hand in (claim.hand, None)]:
        return claimed
    raise InputError(
        f"{subject} has no usable cube of the {claim.hand or 'claimed'} hand. Capture one first."
    )
