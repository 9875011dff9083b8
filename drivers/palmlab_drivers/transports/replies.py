"""Reply templates, written as a manual prints them: `WL={nm}`."""

import re
from dataclasses import dataclass
from functools import cache

_FIELD = re.compile(r"\{(\w+)\}")
_NUMBER = r"(?<![\d.+-])[-+]?(?:\d{1,12}(?:\.\d{0,12})?|\.\d{1,12})(?:e[-+]?\d\d?)?(?![\d.])"
_WILDCARDS = {"any": ".*?", "word": r"\S+(?!\S)"}
MAX_WILDCARDS = 4  # Each one multiplies the work on a line that does not match.


@dataclass(frozen=True)
class Reply:
    """A line that fitted a template, and the numbers in it by name."""

    text: str
    numbers: dict[str, float]


def fields(template: str) -> list[str]:
    """The names in braces.

    >>> fields("{any}WL={nm}")
    ['any', 'nm']
    """
    return _FIELD.findall(template)


def tidy(line: bytes) -> str:
    """A line as printable text, with single spaces."""
    return re.sub(r"[^ -~]", "\ufffd", b" ".join(line.split()).decode("ascii", "replace"))


def match(template: str, text: str) -> Reply | None:
    """Match a whole tidy line, whatever its case and spacing.

    `{any}` is any text, `{word}` is text with no space, and any other name is a number.

    >>> match("W {nm}", "w550.00").numbers
    {'nm': 550.0}
    >>> match("W {nm}", "W 55#.00")
    """
    found = _pattern(template).fullmatch(text)
    return Reply(text, {name: float(value) for name, value in found.groupdict().items()}) if found else None


@cache
def _pattern(template: str) -> re.Pattern[str]:
    parts = []
    for index, part in enumerate(_FIELD.split(template)):
        if index % 2:
            parts.append(_WILDCARDS.get(part, f"(?P<{part}>{_NUMBER})"))
        else:
            parts.extend(re.escape(word) for word in re.findall(r"\w+|\S", part))
    return re.compile(" ?".join(parts), re.IGNORECASE)


def is_usable(template: str) -> bool:
    """Return whether `match` can take the template: its numbers have names, each once, and few wildcards."""
    names = [name for name in fields(template) if name not in _WILDCARDS]
    named_once = len(set(names)) == len(names) and all(name.isidentifier() for name in names)
    return named_once and len(fields(template)) - len(names) <= MAX_WILDCARDS
