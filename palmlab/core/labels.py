"""Whose palm a cube shows."""

import re
import unicodedata
from dataclasses import dataclass
from numbers import Integral
from typing import Literal, SupportsInt

from palmlab.core.errors import InputError

Hand = Literal["left", "right"]
HANDS: tuple[Hand, Hand] = ("left", "right")
MAX_ID_CHARACTERS = 64
MAX_NOTE_CHARACTERS = 500
MAX_COUNT = 1_000_000


@dataclass(frozen=True)
class Label:
    subject: str
    hand: Hand | None
    session: int
    sample: int

    @property
    def key(self) -> str:
        return f"{subject_key(self.subject)} {self.hand} {self.session} {self.sample}"


def parse_subject(text: str) -> str:
    """Return an ID as it is printed. It is never a path, and cannot start a spreadsheet formula."""
    subject = unicodedata.normalize("NFC", text).strip()
    if len(subject) > MAX_ID_CHARACTERS or not re.fullmatch(r"\w[\w .\-]*", subject):
        raise InputError(
            f"{text[:80]!r} cannot be a volunteer's ID. Use 1 to {MAX_ID_CHARACTERS} letters, digits, "
            "spaces, dots, hyphens or underscores, starting with a letter or digit."
        )
    return subject


def subject_key(subject: str) -> str:
    """IDs that differ only in case or spaces have one key.

    >>> subject_key(" P 007") == subject_key("p007")
    True
    """
    return "".join(unicodedata.normalize("NFKC", subject).casefold().split())


def parse_hand(text: str) -> Hand:
    for hand in HANDS:
        if text.strip().casefold() in (hand, hand[0]):
            return hand
    raise InputError(f"{text[:80]!r} is not a hand. Write left or right (or L or R).")


def parse_note(text: str, what: str) -> str:
    """Free text that a user typed, on one line."""
    note = " ".join(text.split())
    if not 0 < len(note) <= MAX_NOTE_CHARACTERS or not note.isprintable():
        raise InputError(f"{what} must be 1 to {MAX_NOTE_CHARACTERS} printable characters. Type it again.")
    return note


def check_count(value: SupportsInt, what: str, most: int = MAX_COUNT) -> int:
    if not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(f"{what} must be a whole number from 1 to {most:,}, not {value!r}.")
    return int(value)
