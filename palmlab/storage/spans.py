"""Turning any slice into an unbroken run that a file can be read in."""


def span(wanted: slice, length: int) -> tuple[range, int]:
    """Return the run that covers a slice, and the step that picks the slice out of it.

    >>> span(slice(8, 1, -3), 10)
    (range(2, 9), -3)
    """
    picked = range(length)[wanted]
    if not picked:
        return range(0), 1
    return range(min(picked[0], picked[-1]), max(picked[0], picked[-1]) + 1), picked.step
