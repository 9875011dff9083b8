"""Small pieces of English."""


def counted(count: int, noun: str) -> str:
    """Return a count with its noun.

    >>> counted(1, "cube"), counted(1200, "cube")
    ('1 cube', '1,200 cubes')
    """
    return f"{count:,} {noun}{'s' * (count != 1)}"
