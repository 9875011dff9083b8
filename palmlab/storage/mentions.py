"""Finding a volunteer's ID in text that people typed, without mistaking a number or a word for it."""

import re
from collections.abc import Callable, Iterable

from palmlab.core.labels import subject_key

SOMEBODY = "a withdrawn volunteer"

_NAMING = re.compile(
    r"""(\b(volunteer|subject|participant|id|as|of|with|not)\b[\s:#]*|\#|["'])$""", re.IGNORECASE
)
_CERTAINLY_NAMING = re.compile(r"(\b(volunteer|subject|participant|id)\b[\s:#]*|\#)$", re.IGNORECASE)
_THEIR_HAND = re.compile(r"_(left|right|[lr]\b|[lr]_)|['’]s\b", re.IGNORECASE)  # noqa: RUF001
_CLAUSE_END = re.compile(r"""\s*([.,;:!?)"']|$)""")
_MASKED = re.compile("\0([^\0]*)\0")


class Mentions:
    """The places where one ID is meant.

    >>> Mentions("S0-0001").erase("swapped with s0-0001_left, not S0-00012")
    'swapped with a withdrawn volunteer_left, not S0-00012'
    >>> Mentions("2").erase("moved 2 mm, like volunteer 2")
    'moved 2 mm, like volunteer a withdrawn volunteer'
    """

    def __init__(self, subject: str, others: Iterable[str] = ()) -> None:
        self._subject = subject
        key = subject_key(subject)
        # An ID that could be a measurement or a short word counts only where the words about it say so.
        self._distinct = (
            len(key) >= 5 or (len(key) >= 3 and key[0] == "0") if key.isdigit() else len(key) >= 3
        )
        self._distinct |= key[0].isalpha() and key[-1].isdigit()
        self._pattern = _pattern(subject)
        self._longer = [_pattern(other) for other in others if key in subject_key(other) != key]

    def erase(self, text: str, instead: str = SOMEBODY) -> str:
        """Return the text with other words in the place of the ID."""
        return self._replace(text, lambda _: instead)

    def might_be_in(self, text: str) -> bool:
        """Return whether the text holds the ID's characters as a word, whatever they mean there."""
        return any(self._alone(found) for found in self._pattern.finditer(text))

    def mask(self, path: str) -> str:
        """Return a path with only the case and spacing left of the ID, for `unmask` to fill in."""

        def shape(found: str) -> str:
            return "\0" + "".join(c if c == " " else "U" if c.isupper() else "l" for c in found) + "\0"

        return self._replace(path, shape)

    def unmask(self, path: str) -> str:
        """Undo `mask`."""

        def spell(found: re.Match[str]) -> str:
            letters = list(self._subject.replace(" ", ""))
            if len(letters) != len(found[1].replace(" ", "")):
                return self._subject
            cases = {"U": str.upper, "l": str.lower}
            return "".join(c if c == " " else cases[c](letters.pop(0)) for c in found[1])

        return _MASKED.sub(spell, path)

    def _replace(self, text: str, instead: Callable[[str], str]) -> str:
        return self._pattern.sub(lambda found: instead(found[0]) if self._meant(found) else found[0], text)

    def _alone(self, found: re.Match[str]) -> bool:
        """Whether it is no part of another volunteer's ID, as V1 is of V1-2."""
        longer = (other for pattern in self._longer for other in pattern.finditer(found.string))
        return not any(other.start() <= found.start() and found.end() <= other.end() for other in longer)

    def _meant(self, found: re.Match[str]) -> bool:
        before, after = found.string[: found.start()], found.string[found.end() :]
        return self._alone(found) and bool(
            self._distinct
            or _CERTAINLY_NAMING.search(before)
            or _THEIR_HAND.match(after)
            or (_NAMING.search(before) and _CLAUSE_END.match(after))
        )


def _pattern(subject: str) -> re.Pattern[str]:
    spellings = dict.fromkeys([subject_key(subject), subject.replace(" ", "")])
    spaced = "|".join(" *".join(map(re.escape, spelling)) for spelling in spellings)
    # No letter or digit may adjoin it, nor the rest of a decimal number. After a digit, a word may: P007left.
    before = r"(?<![^\W_])" + r"(?<!\d\.)" * subject[0].isdigit()
    numbered = subject[-1].isdigit()
    after = r"(?!\d|\.\d)" if numbered and len(subject) >= 4 and not subject.isdigit() else r"(?![^\W_]|\.\d)"
    return re.compile(f"{before}(?:{spaced}){after}", re.IGNORECASE)
