"""Small pieces of English."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """Return a count with its noun.

    >>> counted(1, "cube"), counted(1200, "cube")
    ('1 cube', '1,200 cubes')
    """
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some_of(names: Sequence[str], most: int) -> str:
    """Return the first few names, and a count of the rest.

    >>> some_of(["A", "B", "C", "D"], 2)
    'A, B and 2 more'
    """
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
