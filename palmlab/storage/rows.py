"""The registry's rows of volunteers and cubes, as steps within one transaction."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from palmlab.core.errors import InputError
from palmlab.core.labels import Label, subject_key
from palmlab.core.records import CubeRecord, Verdict, utc_now
from palmlab.storage.audit import note

if TYPE_CHECKING:  # It loads NumPy, which a listing does not need.
    from palmlab.core.cube import CubeInfo

_SHARING = {None: "", True: "; may be shared", False: "; may not be shared"}


@dataclass(frozen=True)
class NewCube:
    """A cube whose file is safely on disk."""

    info: "CubeInfo"
    wavelengths_nm: tuple[float, ...]
    sha256: str
    verdict: Verdict = "pass"
    reason: str = ""
    digest: str | None = None
    came_from: str | None = None  # The id of the palmlab cube that was imported.
    resembles: tuple[str, ...] = ()  # The other volunteers whose palms its verdict took it for.


def enrol(
    db: sqlite3.Connection, operator: str, subject: str, consent_version: str, share: bool | None = None
) -> int:
    """Add a consent, and the volunteer if they are new. Return their number."""
    if find_volunteer(db, subject) is None:
        db.execute(
            "INSERT INTO volunteers VALUES (NULL, ?, ?, ?, '{}', '{}')",
            [subject_key(subject), subject, utc_now()],
        )
    volunteer = volunteer_id(db, subject)
    db.execute("INSERT INTO consents VALUES (?, ?, ?)", [volunteer, consent_version, utc_now()])
    note(db, operator, "consent", volunteer, consent_version + _SHARING[share])
    return volunteer


def add_cube(db: sqlite3.Connection, operator: str, cube: NewCube, consent_version: str | None) -> CubeRecord:
    """Register a cube. An unknown subject is enrolled under `consent_version`, or raises `InputError`."""
    info, label = cube.info, cube.info.label
    assert label is not None
    if consent_version and find_volunteer(db, label.subject) is None:
        enrol(db, operator, label.subject, consent_version)
    bands = json.dumps(cube.wavelengths_nm)
    db.execute("INSERT OR IGNORE INTO band_sets (wavelengths_nm) VALUES (?)", [bands])
    db.execute("DELETE FROM unwanted WHERE id = ?", [info.cube_id])
    volunteer = volunteer_id(db, label.subject)
    (subject,) = db.execute("SELECT subject FROM volunteers WHERE id = ?", [volunteer]).fetchone()
    described = (
        *(label.hand, label.session, label.sample, info.origin, info.simulated, info.complete),
        *(info.uncalibrated, cube.verdict, cube.reason, info.created_utc, cube.sha256),
    )
    replayed = info.origin == "replayed" and info.source
    imported_as = label.key if info.origin == "imported" else None
    slot = db.execute(
        """INSERT INTO cubes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,
        (SELECT id FROM band_sets WHERE wavelengths_nm = ?), (SELECT slot FROM cubes WHERE id = ?), ?, ?,
        NULL, ?)""",
        [info.cube_id, volunteer, *described, bands, replayed, cube.digest, imported_as, cube.came_from],
    ).lastrowid
    _link(db, slot, cube.resembles)
    return CubeRecord._make((slot, info.cube_id, subject, *described, cube.wavelengths_nm, None))


def set_verdict(
    db: sqlite3.Connection, slot: int, verdict: Verdict, reason: str, resembles: Sequence[str]
) -> None:
    """Set a cube's verdict, and note whose palm it was taken for."""
    db.execute("UPDATE cubes SET verdict = ?, reason = ? WHERE slot = ?", [verdict, reason, slot])
    _link(db, slot, resembles)


def _link(db: sqlite3.Connection, slot: int | None, subjects: Sequence[str]) -> None:
    for subject in subjects:
        db.execute(
            "REPLACE INTO resemblances SELECT ?, id FROM volunteers WHERE key = ?",
            [slot, subject_key(subject)],
        )


def not_enrolled(subject: str) -> InputError:
    """Return the error for an ID that nobody has."""
    return InputError(f"{subject[:80]} is not enrolled in this study. Enrol them, with their consent, first.")


def describe(slot: int, label: Label) -> str:
    """Name a cube for the audit trail, without its volunteer."""
    return f"cube {slot}, {label.hand or 'either'} hand, session {label.session}, sample {label.sample}"


def find_volunteer(db: sqlite3.Connection, subject: str) -> int | None:
    """Return a volunteer's number, or None."""
    row = db.execute("SELECT id FROM volunteers WHERE key = ?", [subject_key(subject)]).fetchone()
    return int(row[0]) if row else None


def volunteer_id(db: sqlite3.Connection, subject: str) -> int:
    """Return a volunteer's number. Raise `InputError` if they are not enrolled."""
    if (volunteer := find_volunteer(db, subject)) is None:
        raise not_enrolled(subject)
    return volunteer
