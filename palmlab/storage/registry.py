"""Reading and changing a study's registry. Each change is one transaction."""

import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from palmlab.core.errors import InputError
from palmlab.core.labels import Label, subject_key
from palmlab.core.records import AuditEntry, CubeRecord, Settings, Verdict, Volunteer, utc_now
from palmlab.storage.database import connection, transaction
from palmlab.storage.forgetting import forget

if TYPE_CHECKING:  # It loads NumPy, which a listing does not need.
    from palmlab.core.cube import CubeInfo

_CUBES = """
SELECT slot, cubes.id, subject, hand, session, sample, origin, simulated, complete, uncalibrated,
       verdict, reason, created_utc, sha256, band_set
FROM cubes JOIN volunteers ON volunteers.id = volunteer
"""
_SET_VERDICT = "UPDATE cubes SET verdict = ?, reason = ? WHERE slot = ?"
_VOLUNTEERS = """
SELECT subject, enrolled_utc, version, given_utc, fields FROM volunteers JOIN consents
ON consents.rowid = (SELECT max(rowid) FROM consents WHERE volunteer = volunteers.id)
"""


@dataclass(frozen=True)
class NewCube:
    """A cube whose file is safely on disk."""

    info: "CubeInfo"
    wavelengths_nm: tuple[float, ...]
    sha256: str
    verdict: Verdict = "pass"
    reason: str = ""
    digest: str | None = None


@dataclass(frozen=True)
class Registry:
    """A study's SQLite registry. Every method raises `StorageError` if the file cannot be used."""

    path: Path

    def _rows(self, query: str, *values: object) -> list[Any]:
        with connection(self.path) as db:
            return db.execute(query, values).fetchall()

    def _column(self, query: str, *values: object) -> list[Any]:
        return [row[0] for row in self._rows(query, *values)]

    def _change(self, statement: str, *rows: Sequence[object]) -> None:
        with transaction(self.path) as db:
            db.executemany(statement, rows)

    def study_id(self) -> str:
        """Return the random id that a study shares with its backups."""
        return str(self._rows("SELECT id FROM study")[0][0])

    def revision(self) -> int:
        """Return a number that rises with every change but a lamp time."""
        return int(self._rows("SELECT revision FROM study")[0][0])

    def settings(self) -> Settings:
        """Return the study's settings."""
        stored = json.loads(self._rows("SELECT settings FROM study")[0][0])
        values: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in stored.items()}
        return Settings(**values)

    def save_settings(self, settings: Settings, detail: str) -> None:
        """Store the settings, with `detail` as their audit entry."""
        with transaction(self.path) as db:
            db.execute("UPDATE study SET settings = ?", [json.dumps(asdict(settings))])
            _note(db, "settings", None, detail)

    def volunteers(self, subject: str | None = None) -> list[Volunteer]:
        """Return all volunteers in the order enrolled, or the one with this ID if there is one."""
        where, keys = ("", []) if subject is None else ("WHERE key = ?", [subject_key(subject)])
        rows = self._rows(f"{_VOLUNTEERS} {where} ORDER BY volunteers.id", *keys)
        return [Volunteer(name, since, form, given, json.loads(f)) for name, since, form, given, f in rows]

    def volunteer(self, subject: str) -> Volunteer:
        """Return one volunteer. Raise `InputError` if they are not enrolled."""
        for volunteer in self.volunteers(subject):
            return volunteer
        raise _not_enrolled(subject)

    def volunteers_ever(self) -> int:
        """Return how many were ever enrolled, counting those who withdrew."""
        return int(self._rows("SELECT total(seq) FROM sqlite_sequence WHERE name = 'volunteers'")[0][0])

    def enrol(self, subject: str, consent_version: str, fields: Mapping[str, str]) -> None:
        """Add a volunteer, or a newer consent and fields to one who is there."""
        with transaction(self.path) as db:
            values = [json.dumps(fields), _enrol(db, subject, consent_version)]
            db.execute("UPDATE volunteers SET fields = json_patch(fields, ?) WHERE id = ?", values)

    def cubes(self, subject: str | None = None, *, cube_id: str | None = None) -> list[CubeRecord]:
        """Return every cube, one volunteer's, or the one with an id, in the order stored."""
        if subject is not None:
            return self._cubes("WHERE key = ? ORDER BY slot", subject_key(subject))
        return self._cubes("ORDER BY slot") if cube_id is None else self._cubes("WHERE cubes.id = ?", cube_id)

    def unjudged(self) -> list[CubeRecord]:
        """Return the cubes that still need a verdict, in the order taken."""
        return self._cubes("WHERE verdict = 'unjudged' ORDER BY created_utc, sample")

    def _cubes(self, clause: str, *values: object) -> list[CubeRecord]:
        rows = self._rows(f"{_CUBES} {clause}", *values)
        bands = {key: tuple(json.loads(text)) for key, text in self._rows("SELECT * FROM band_sets")}
        make = CubeRecord._make
        return [
            make((*row[:7], row[7] == 1, row[8] == 1, row[9] == 1, *row[10:14], bands[row[14]]))
            for row in rows
        ]

    def slots(self) -> set[int]:
        """Return every cube's slot."""
        return set(self._column("SELECT slot FROM cubes"))

    def imports(self) -> dict[int, tuple[str, str]]:
        """Return, by slot, the key of the label under which each imported cube came, and its digest."""
        rows = self._rows("SELECT slot, imported_as, digest FROM cubes WHERE imported_as IS NOT NULL")
        return {slot: (label_key, digest) for slot, label_key, digest in rows}

    def cube_with_digest(self, digest: str) -> str | None:
        """Return the id of the first cube with these values, or None."""
        return next(iter(self._column("SELECT id FROM cubes WHERE digest = ? ORDER BY slot", digest)), None)

    def expect(self, cube_ids: Iterable[str]) -> None:
        """Mark cube files about to be written, so that a crash cannot leave one that no withdrawal finds."""
        self._change("REPLACE INTO unwanted (id) VALUES (?)", *([cube_id] for cube_id in cube_ids))

    def add_cubes(self, cubes: Sequence[NewCube], consent_version: str | None = None) -> list[CubeRecord]:
        """Register cubes, and return their records.

        Unknown subjects are enrolled under `consent_version`; with none, they raise `InputError`.
        """
        with transaction(self.path) as db:
            return [_add_cube(db, cube, consent_version) for cube in cubes]

    def relabel(self, record: CubeRecord, cube_id: str, sha256: str, label: Label, reason: str) -> None:
        """Put the relabelled copy `cube_id` in the place of `record`."""
        with transaction(self.path) as db:
            before, after = _volunteer_id(db, record.subject), _volunteer_id(db, label.subject)
            db.execute(
                "UPDATE cubes SET (id, sha256, volunteer, hand, session, sample) = (?, ?, ?, ?, ?, ?) "
                "WHERE slot = ?",
                [cube_id, sha256, after, label.hand, label.session, label.sample, record.slot],
            )
            db.execute("UPDATE unwanted SET id = ? WHERE id = ?", [record.cube_id, cube_id])
            # One entry a volunteer, neither naming the other, so that a withdrawal takes its own.
            _note(db, "label removed", before, _describe(record.slot, record.label), reason)
            _note(db, "label given", after, _describe(record.slot, label), reason)

    def set_verdict(self, record: CubeRecord, verdict: Verdict, reason: str) -> None:
        """Give a cube its first verdict. It leaves no mark in the history, so a backup may be judged too."""
        self._change(_SET_VERDICT, [verdict, reason, record.slot])

    def overrule(self, record: CubeRecord, verdict: Verdict, reason: str) -> None:
        """Change a cube's verdict, with an audit entry."""
        with transaction(self.path) as db:
            db.execute(_SET_VERDICT, [verdict, reason, record.slot])
            detail = f"{_describe(record.slot, record.label)}: {record.verdict} became {verdict}"
            before = f" (before: {record.reason})" if record.reason else ""
            _note(db, "verdict", _volunteer_id(db, record.subject), detail, reason + before)

    def withdraw(self, subject: str) -> tuple[int, list[str]]:
        """Forget a volunteer. Return the number of cubes forgotten, and the exports that name them."""
        with transaction(self.path) as db:
            _note(db, "withdrawal", None, "A volunteer withdrew, and was erased.")
            return forget(db, _volunteer_id(db, subject))

    def volunteer_ids(self) -> set[int]:
        """Return the volunteers' row ids, which are never reused."""
        return set(self._column("SELECT id FROM volunteers"))

    def keep_only_volunteers(self, volunteer_ids: set[int]) -> int:
        """In a backup, repeat its source's withdrawals. Returns the number of cubes forgotten."""
        withdrawn = self.volunteer_ids() - volunteer_ids
        with transaction(self.path) as db:
            return sum(forget(db, volunteer)[0] for volunteer in withdrawn)

    def restore_files(self, records: Sequence[CubeRecord]) -> None:
        """In a backup, point these slots back at the files that they had."""
        with transaction(self.path) as db:
            for slot, cube_id, sha256 in ((r.slot, r.cube_id, r.sha256) for r in records):
                db.execute("UPDATE cubes SET id = ?, sha256 = ? WHERE slot = ?", [cube_id, sha256, slot])
                db.execute("DELETE FROM unwanted WHERE id = ?", [cube_id])

    def history(self) -> set[int]:
        """Return the random marks of all audited changes."""
        return set(self._column("SELECT mark FROM history"))

    def unwanted(self, *, purged_too: bool = False) -> list[str]:
        """Return the ids of the cube files that are to be deleted."""
        return self._column("SELECT id FROM unwanted WHERE NOT purged OR ?", purged_too)

    def mark_purged(self) -> None:
        """Record that every unwanted file is deleted."""
        self._change("UPDATE unwanted SET purged = 1 WHERE NOT purged", [])

    def record_export(self, records: Iterable[CubeRecord], path: Path) -> None:
        """Remember that `path` holds these cubes, so that a withdrawal can list it."""
        self._change("REPLACE INTO exports VALUES (?, ?)", *([record.slot, str(path)] for record in records))

    def record_listing(self, path: Path) -> None:
        """Remember that `path` names everybody enrolled so far."""
        self._change("REPLACE INTO listings SELECT ?, max(id) FROM volunteers", [str(path)])

    def add_lamp_time(self, subject: str, session: int, seconds: float) -> None:
        """Add to a volunteer's time under the lamps at one visit. Do nothing if they are not enrolled."""
        with transaction(self.path, revise=False) as db:  # A new revision would reload the galleries.
            db.execute(
                """INSERT INTO lamp_times SELECT id, ?, ? FROM volunteers WHERE key = ?
                ON CONFLICT (volunteer, session) DO UPDATE SET seconds = seconds + excluded.seconds""",
                [session, seconds, subject_key(subject)],
            )

    def lamp_times_s(self) -> dict[tuple[str, int], float]:
        """Return the time under the lamps by (subject as printed, session)."""
        if self._rows("PRAGMA user_version") == [(1,)]:
            return {}
        rows = self._rows(
            "SELECT subject, session, seconds FROM lamp_times JOIN volunteers ON id = volunteer"
        )
        return {(subject, session): seconds for subject, session, seconds in rows}

    def note(self, action: str, detail: str, subject: str | None = None) -> None:
        """Add an audit entry, tied to `subject` if they are enrolled, so that their withdrawal erases it.

        `detail` must name no volunteer.
        """
        with transaction(self.path) as db:
            _note(db, action, _find_volunteer(db, subject or ""), detail)

    def note_backup(self, detail: str) -> None:
        """Add an audit entry with no mark in the history: being copied does not change a study."""
        self._change("INSERT INTO audit VALUES (?, 'backup', NULL, ?, '')", [utc_now(), detail])

    def audit(self, action: str | None = None) -> list[AuditEntry]:
        """Return the audit trail, or only the entries of one action, oldest first."""
        query = """SELECT time_utc, action, coalesce(subject, ''), detail, reason
        FROM audit LEFT JOIN volunteers ON volunteers.id = volunteer
        WHERE action = coalesce(?, action) ORDER BY audit.rowid"""
        return [AuditEntry(*row) for row in self._rows(query, action)]

    def damage(self) -> list[str]:
        """Return the faults that SQLite's integrity check finds."""
        return [fault for fault in self._column("PRAGMA integrity_check") if fault != "ok"]

    def copy_to(self, path: Path) -> None:
        """Write a compact copy, which holds nothing of what was deleted."""
        self._rows("VACUUM INTO ?", str(path))


def _not_enrolled(subject: str) -> InputError:
    return InputError(f"{subject[:80]} is not enrolled in this study. Enrol them, with their consent, first.")


def _describe(slot: int, label: Label) -> str:
    return f"cube {slot}, {label.hand or 'either'} hand, session {label.session}, sample {label.sample}"


def _note(db: sqlite3.Connection, action: str, volunteer: int | None, detail: str, reason: str = "") -> None:
    db.execute("INSERT INTO audit VALUES (?, ?, ?, ?, ?)", [utc_now(), action, volunteer, detail, reason])
    db.execute("INSERT INTO history VALUES (random())")


def _find_volunteer(db: sqlite3.Connection, subject: str) -> int | None:
    row = db.execute("SELECT id FROM volunteers WHERE key = ?", [subject_key(subject)]).fetchone()
    return int(row[0]) if row else None


def _volunteer_id(db: sqlite3.Connection, subject: str) -> int:
    if (volunteer := _find_volunteer(db, subject)) is None:
        raise _not_enrolled(subject)
    return volunteer


def _enrol(db: sqlite3.Connection, subject: str, consent_version: str) -> int:
    if _find_volunteer(db, subject) is None:
        db.execute(
            "INSERT INTO volunteers VALUES (NULL, ?, ?, ?, '{}')", [subject_key(subject), subject, utc_now()]
        )
    volunteer = _volunteer_id(db, subject)
    db.execute("INSERT INTO consents VALUES (?, ?, ?)", [volunteer, consent_version, utc_now()])
    _note(db, "consent", volunteer, consent_version)
    return volunteer


def _add_cube(db: sqlite3.Connection, cube: NewCube, consent_version: str | None) -> CubeRecord:
    info, label = cube.info, cube.info.label
    assert label is not None
    if consent_version and _find_volunteer(db, label.subject) is None:
        _enrol(db, label.subject, consent_version)
    bands = json.dumps(cube.wavelengths_nm)
    db.execute("INSERT OR IGNORE INTO band_sets (wavelengths_nm) VALUES (?)", [bands])
    db.execute("DELETE FROM unwanted WHERE id = ?", [info.cube_id])
    volunteer = _volunteer_id(db, label.subject)
    (subject,) = db.execute("SELECT subject FROM volunteers WHERE id = ?", [volunteer]).fetchone()
    described = (
        *(label.hand, label.session, label.sample, info.origin, info.simulated, info.complete),
        *(info.uncalibrated, cube.verdict, cube.reason, info.created_utc, cube.sha256),
    )
    replayed = info.origin == "replayed" and info.source
    imported_as = label.key if info.origin == "imported" else None
    slot = db.execute(
        """INSERT INTO cubes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,
        (SELECT id FROM band_sets WHERE wavelengths_nm = ?), (SELECT slot FROM cubes WHERE id = ?), ?, ?)""",
        [info.cube_id, volunteer, *described, bands, replayed, cube.digest, imported_as],
    ).lastrowid
    return CubeRecord._make((slot, info.cube_id, subject, *described, cube.wavelengths_nm))
