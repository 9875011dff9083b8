"""What the registry knows of the study's exports and backups, so that an erasure can list them."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from palmlab.core.records import utc_now
from palmlab.storage.audit import note
from palmlab.storage.database import Tables, connection, transaction
from palmlab.storage.forgetting import path_hash, take_copies_of_erased

_LAST_NUMBERS = (
    "SELECT total(seq * (name = 'volunteers')), total(seq * (name = 'cubes')) FROM sqlite_sequence"
)
# A backup by 0.1.0 has its path for an id, until it is next made or a withdrawal takes an ID out of that.
_LEARN_BACKUP = """
INSERT INTO backups SELECT ?1, ?2, ?3, ?4, ?5, ?6 WHERE ?1 NOT IN destroyed_backups
AND (?1 != ?2 OR NOT EXISTS (SELECT 1 FROM backups WHERE path = ?2 OR (id = path AND time_utc = ?4)))
ON CONFLICT DO UPDATE
SET time_utc = max(time_utc, ?4), last_volunteer = max(last_volunteer, ?5), last_slot = max(last_slot, ?6)
WHERE ?5 > last_volunteer OR ?6 > last_slot
"""


class Export(NamedTuple):
    """A file or folder, with the slots of the cubes and the numbers of the volunteers that it holds."""

    name: str
    slots: Sequence[int]
    volunteers: Sequence[int]


class KnownBackup(NamedTuple):
    """Where a backup was when it last ran, and how many erasures it has yet to follow."""

    backup_id: str
    folder: Path
    recipient: str  # The public key, or empty if it is not encrypted.
    time_utc: str
    erasures_behind: int


@dataclass(frozen=True)
class Copied:
    """What was copied out of a backup or a read-only study, which could not tell the study itself."""

    exports: Sequence[Export] = ()
    entries: Sequence[Sequence[Any]] = ()  # Rows of the audit trail.
    backups: Sequence[Sequence[Any]] = ()
    subjects: Sequence[str] = ()  # Everybody who was enrolled there.


class Copies(Tables):
    """The registry's tables of exports and backups."""

    def record_export(self, export: Export, detail: str) -> None:
        """Remember an export, with an audit entry. An earlier one under that name may have been moved."""
        with transaction(self.path, revise=False) as db:
            _add(db, export)
            only = export.volunteers[0] if len(export.volunteers) == 1 else None
            note(db, self.operator, "export", only, detail, changes_study=False)

    def copied(self) -> Copied:
        """Return all that this registry knows to have been copied."""
        with connection(self.path) as db:
            return Copied(
                [Export(name, *map(json.loads, held)) for name, *held in db.execute("SELECT * FROM copies")],
                db.execute("SELECT * FROM audit WHERE action = 'export'").fetchall(),
                db.execute("SELECT * FROM backups").fetchall(),
                [subject for (subject,) in db.execute("SELECT subject FROM volunteers")],
            )

    def learn(self, copied: Copied) -> list[str]:
        """Take in what was copied elsewhere. Return the new exports that hold somebody who is erased."""
        with transaction(self.path, revise=False, scrub=True) as db:
            for export in copied.exports:
                erased = "SELECT 1 FROM unwanted_files WHERE hash = ?"  # A newer report may have its name.
                if not db.execute(erased, [path_hash(export.name)]).fetchone():
                    _add(db, export)
            for backup in copied.backups:
                learn_backup(db, backup)
            known = set(db.execute("SELECT time_utc, user FROM audit WHERE action = 'export'"))
            for entry in copied.entries:
                if (entry[0], entry[5]) not in known:
                    db.execute(
                        "INSERT INTO audit SELECT ?, ?, ?3, ?, ?, ?, ? "
                        "WHERE ?3 IS NULL OR ?3 IN (SELECT id FROM volunteers)",
                        entry,
                    )
            return take_copies_of_erased(db, copied.subjects)

    def backups(self, erasure: str | None = None) -> list[KnownBackup]:
        """Return the backups, latest last; or only those that still hold what an erasure erased."""
        rows = self._rows(
            """SELECT id, path, recipient, time_utc, (SELECT count(*) FROM stale_backups WHERE backup = id)
            FROM backups WHERE ?1 IS NULL OR (?1, id) IN stale_backups ORDER BY time_utc""",
            erasure,
        )
        return [KnownBackup(backup_id, Path(path), *rest) for backup_id, path, *rest in rows]

    def backup_row(self, backup_id: str, folder: Path, recipient: str) -> list[Any]:
        """Return the row that says that a backup may hold everything so far."""
        return [backup_id, str(folder), recipient, utc_now(), *self._rows(_LAST_NUMBERS)[0]]

    def begin_backup(self, row: Sequence[Any]) -> None:
        """Remember a backup, before any of it is copied."""
        with transaction(self.path, revise=False) as db:
            # A backup by 0.1.0 had no id, and was known by its path.
            db.execute("DELETE FROM backups WHERE id = ?", row[1:2])
            db.execute("UPDATE OR REPLACE stale_backups SET backup = ? WHERE backup = ?", row[:2])
            db.execute("REPLACE INTO backups VALUES (?, ?, ?, ?, ?, ?)", row)

    def bound_backups(self) -> None:
        """Record that no backup holds anybody who is enrolled, or any cube that is stored, from now on."""
        with transaction(self.path, revise=False) as db:
            db.execute(
                "UPDATE backups SET last_volunteer = ?1, last_slot = ?2 "
                "WHERE last_volunteer > ?1 OR last_slot > ?2",
                db.execute(_LAST_NUMBERS).fetchone(),
            )

    def forget_backup(self, backup: KnownBackup) -> None:
        """Forget a backup that was destroyed, with an audit entry."""
        with transaction(self.path, revise=False) as db:
            db.execute("DELETE FROM backups WHERE id = ?", [backup.backup_id])
            db.execute("DELETE FROM stale_backups WHERE backup = ?", [backup.backup_id])
            db.execute("REPLACE INTO destroyed_backups VALUES (?)", [backup.backup_id])
            note(db, self.operator, "backup destroyed", None, str(backup.folder))

    def end_backup(self, backup_id: str, detail: str, *, followed_erasures: bool) -> None:
        """Audit a backup, or a restoring from it, and note whether it is rid of all that was erased."""
        with transaction(self.path, revise=False) as db:
            db.execute("DELETE FROM stale_backups WHERE backup = ? AND ?", [backup_id, followed_erasures])
            if detail:
                note(db, self.operator, "backup", None, detail, changes_study=False)


def learn_backup(db: sqlite3.Connection, row: Sequence[Any], followed: Sequence[str] = ()) -> None:
    """Take in a backup that the registry did not see made. It holds whatever it has not `followed`."""
    if db.execute(_LEARN_BACKUP, row).rowcount:
        db.execute(
            "REPLACE INTO stale_backups SELECT name, ? FROM erasures WHERE coalesce(volunteer, 0) <= ?",
            [row[0], row[4]],
        )
        db.executemany(
            "DELETE FROM stale_backups WHERE (erasure, backup) = (?, ?)", [[e, row[0]] for e in followed]
        )


def _add(db: sqlite3.Connection, export: Export) -> None:
    row = db.execute("SELECT slots, volunteers FROM copies WHERE path = ?", [export.name]).fetchone()
    before: Iterable[list[int]] = map(json.loads, row or ("[]", "[]"))
    after = tuple(json.dumps(sorted({*old, *new})) for old, new in zip(before, export[1:], strict=True))
    if after != row:
        db.execute("REPLACE INTO copies VALUES (?, ?, ?)", [export.name, *after])
