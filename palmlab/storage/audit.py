"""Writing the audit trail."""

import getpass
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from palmlab.core.records import utc_now

OPERATOR_VARIABLE = "PALMLAB_OPERATOR"


def default_operator() -> str:
    """Return the operator's ID for a study that is opened now, or an empty string."""
    return "".join(filter(str.isprintable, os.environ.get(OPERATOR_VARIABLE, ""))).strip()[:64]


@contextmanager
def acting_as(operator: str) -> Iterator[None]:
    """Make this the default operator during the block, also in the processes that it starts."""
    before, os.environ[OPERATOR_VARIABLE] = os.environ.get(OPERATOR_VARIABLE, ""), operator
    try:
        yield
    finally:
        os.environ[OPERATOR_VARIABLE] = before


def login() -> str:
    """Return the name under which this process runs."""
    with suppress(OSError, KeyError, ImportError):  # A container may have a user with no name.
        return getpass.getuser()
    return "unknown"


def note(
    db: sqlite3.Connection,
    operator: str,
    action: str,
    volunteer: int | None,
    detail: str,
    reason: str = "",
    *,
    changes_study: bool = True,
) -> None:
    """Add an entry, and a mark in the history unless the study was only copied or examined."""
    entry = [utc_now(), action, volunteer, detail, reason, login(), operator]
    db.execute("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?)", entry)
    if changes_study:
        db.execute("INSERT INTO history VALUES (random())")
