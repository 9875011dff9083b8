"""Questions to, and changes of, a study's registry. Each change is one transaction."""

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

if TYPE_CHECKING:  # It loads NumPy, which a listing does not need.
    from palmlab.core.cube import CubeInfo

_CUBES = """
SELECT slot, cubes.id, subject, hand, session, sample, origin, simulated, complete, uncalibrated,
       verdict, reason, created_utc, sha256, band_set
FROM cubes JOIN volunteers ON volunteers.id = volunteer
"""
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
    import_key: str | None = None


@dataclass(frozen=True)
class Registry:
    path: Path

    def _rows(self, query: str, *values: object) -> list[Any]:
        with connection(self.path) as db:
            return db.execute(query, values).fetchall()

    def study_id(self) -> str:
        return str(self._rows("SELECT id FROM study")[0][0])

    def revision(self) -> int:
        """Rises with every change."""
        return int(self._rows("SELECT revision FROM study")[0][0])

    def settings(self) -> Settings:
        stored = json.loads(self._rows("SELECT settings FROM study")[0][0])
        values: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in stored.items()}
        return Settings(**values)

    def save_settings(self, settings: Settings, detail: str) -> None:
        with transaction(self.path) as db:
            db.execute("UPDATE study SET settings = ?", [json.dumps(asdict(settings))])
            _note(db, "settings", None, detail)

    def volunteers(self, subject: str | None = None) -> list[Volunteer]:
        rows = (
            self._rows(_VOLUNTEERS + "ORDER BY volunteers.id")
            if subject is None
            else self._rows(_VOLUNTEERS + "WHERE key = ?", subject_key(subject))
        )
        return [
            Volunteer(name, enrolled, version, given, json.loads(f))
            for name, enrolled, version, given, f in rows
        ]

    def volunteer(self, subject: str) -> Volunteer:
        for volunteer in self.volunteers(subject):
            return volunteer
        raise _not_enrolled(subject)

    def volunteers_ever(self) -> int:
        return int(self._rows("SELECT total(seq) FROM sqlite_sequence WHERE name = 'volunteers'")[0][0])

    def enrol(self, subject: str, consent_version: str, fields: Mapping[str, str]) -> None:
        """Add a volunteer, or a newer consent and fields to one who is there."""
        with transaction(self.path) as db:
            volunteer = _enrol(db, subject, consent_version)
            db.execute(
                "UPDATE volunteers SET fields = json_patch(fields, ?) WHERE id = ?",
                [json.dumps(fields), volunteer],
            )

    def cubes(self, subject: str | None = None, *, cube_id: str | None = None) -> list[CubeRecord]:
        """In the order stored."""
        where, values = "", []
        if subject is not None:
            where, values = "WHERE key = ?", [subject_key(subject)]
        elif cube_id is not None:
            where, values = "WHERE cubes.id = ?", [cube_id]
        rows = self._rows(f"{_CUBES} {where} ORDER BY slot", *values)
        bands = {key: tuple(json.loads(text)) for key, text in self._rows("SELECT * FROM band_sets")}
        make = CubeRecord._make
        return [
            make((*row[:7], row[7] == 1, row[8] == 1, row[9] == 1, *row[10:14], bands[row[14]]))
            for row in rows
        ]

    def import_keys(self) -> dict[str, str]:
        """Each imported cube's key, with its id."""
        return dict(self._rows("SELECT import_key, id FROM cubes WHERE import_key IS NOT NULL"))

    def expect(self, cube_ids: Iterable[str]) -> None:
        """Call before writing cube files, so that a crash cannot leave one that no withdrawal finds."""
        with transaction(self.path) as db:
            db.executemany("REPLACE INTO unwanted (id) VALUES (?)", [(cube_id,) for cube_id in cube_ids])

    def add_cubes(self, cubes: Sequence[NewCube], consent_version: str | None = None) -> list[CubeRecord]:
        """With `consent_version`, unknown subjects are enrolled under it."""
        with transaction(self.path) as db:
            return [_add_cube(db, cube, consent_version) for cube in cubes]

    def relabel(self, record: CubeRecord, cube_id: str, sha256: str, label: Label, reason: str) -> None:
        """Put the relabelled copy `cube_id` in the place of `record`."""
        with transaction(self.path) as db:
            before, after = _volunteer_id(db, record.subject), _volunteer_id(db, label.subject)
            db.execute(
                "UPDATE cubes SET id = ?, sha256 = ?, volunteer = ?, hand = ?, session = ?, sample "
                "= ? WHERE slot = ?",
                [cube_id, sha256, after, label.hand, label.session, label.sample, record.slot],
            )
            db.execute("UPDATE unwanted SET id = ? WHERE id = ?", [record.cube_id, cube_id])
            # One entry a volunteer, neither naming the other, so that a withdrawal takes its own.
            _note(db, "label removed", before, f"{_describe(record.slot, record.label)}: {reason}")
            _note(db, "label given", after, f"{_describe(record.slot, label)}: {reason}")

    def overrule(self, record: CubeRecord, verdict: Verdict, reason: str) -> None:
        with transaction(self.path) as db:
            db.execute(
                "UPDATE cubes SET verdict = ?, reason = ? WHERE slot = ?", [verdict, reason, record.slot]
            )
            was = f"{record.verdict} ({record.reason})" if record.reason else record.verdict
            detail = f"{_describe(record.slot, record.label)}: {was} became {verdict}: {reason}"
            _note(db, "verdict", _volunteer_id(db, record.subject), detail)

    def withdraw(self, subject: str, note: str) -> tuple[int, list[str]]:
        """Forget a volunteer and all replays of their cubes. Return the number of cubes and their exports."""
        with transaction(self.path) as db:
            volunteer = _volunteer_id(db, subject)
            theirs = """
            WITH RECURSIVE theirs (slot, id) AS (
                SELECT slot, id FROM cubes WHERE volunteer = ?
                UNION SELECT cubes.slot, cubes.id FROM cubes JOIN theirs ON replay_of = theirs.slot
            )"""
            cube_ids = db.execute(f"{theirs} SELECT id FROM theirs", [volunteer]).fetchall()
            exports = db.execute(
                f"{theirs} SELECT DISTINCT path FROM exports JOIN theirs ON cube = slot ORDER BY path",
                [volunteer],
            ).fetchall()
            exports += db.execute(
                "SELECT path FROM listings WHERE last_volunteer >= ?", [volunteer]
            ).fetchall()
            db.executemany("REPLACE INTO unwanted (id) VALUES (?)", cube_ids)
            # Other people's verdicts may name this volunteer as the owner of a palm.
            (printed,) = db.execute("SELECT subject FROM volunteers WHERE id = ?", [volunteer]).fetchone()
            for table, column in [("cubes", "reason"), ("audit", "detail")]:
                db.execute(
                    f"UPDATE {table} SET {column} = replace({column}, ?1, 'a withdrawn volunteer') "
                    f"WHERE instr({column}, ?1)",
                    [quoted(printed)],
                )
            db.execute("DELETE FROM volunteers WHERE id = ?", [volunteer])
            _note(db, "withdrawal", None, note)
        return len(cube_ids), [path for (path,) in exports]

    def unwanted(self, *, purged_too: bool = False) -> list[str]:
        return [row[0] for row in self._rows("SELECT id FROM unwanted WHERE NOT purged OR ?", purged_too)]

    def mark_purged(self) -> None:
        with transaction(self.path) as db:
            db.execute("UPDATE unwanted SET purged = 1 WHERE NOT purged")

    def record_export(self, records: Iterable[CubeRecord], path: Path) -> None:
        with transaction(self.path) as db:
            db.executemany(
                "REPLACE INTO exports VALUES (?, ?)", [(record.slot, str(path)) for record in records]
            )

    def record_listing(self, path: Path) -> None:
        with transaction(self.path) as db:
            db.execute("REPLACE INTO listings SELECT ?, max(id) FROM volunteers", [str(path)])

    def note(self, action: str, detail: str) -> None:
        with transaction(self.path) as db:
            _note(db, action, None, detail)

    def audit(self) -> list[AuditEntry]:
        query = """SELECT time_utc, action, coalesce(subject, ''), detail
        FROM audit LEFT JOIN volunteers ON volunteers.id = volunteer ORDER BY audit.rowid"""
        return [AuditEntry(*row) for row in self._rows(query)]

    def damage(self) -> list[str]:
        return [row[0] for row in self._rows("PRAGMA integrity_check") if row[0] != "ok"]

    def copy_to(self, path: Path) -> None:
        """A compact copy, which holds nothing of what was deleted."""
        self._rows("VACUUM INTO ?", str(path))


def quoted(subject: str) -> str:
    """An ID as it stands inside a stored sentence, where a withdrawal can find it."""
    return f'"{subject}"'


def _not_enrolled(subject: str) -> InputError:
    return InputError(f"{subject[:80]} is not enrolled in this study. Enrol them, with their consent, first.")


def _describe(slot: int, label: Label) -> str:
    return f"cube {slot}, {label.hand or 'either'} hand, session {label.session}, sample {label.sample}"


def _note(db: sqlite3.Connection, action: str, volunteer: int | None, detail: str) -> None:
    db.execute("INSERT INTO audit VALUES (?, ?, ?, ?)", [utc_now(), action, volunteer, detail])


def _find_volunteer(db: sqlite3.Connection, subject: str) -> int | None:
    row = db.execute("SELECT id FROM volunteers WHERE key = ?", [subject_key(subject)]).fetchone()
    return int(row[0]) if row else None


def _volunteer_id(db: sqlite3.Connection, subject: str) -> int:
    volunteer = _find_volunteer(db, subject)
    if volunteer is None:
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
    slot = db.execute(
        """INSERT INTO cubes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,
        (SELECT id FROM band_sets WHERE wavelengths_nm = ?), (SELECT slot FROM cubes WHERE id = ?), ?)""",
        [
            info.cube_id,
            volunteer,
            *described,
            bands,
            info.origin == "replayed" and info.source,
            cube.import_key,
        ],
    ).lastrowid
    return CubeRecord._make((slot, info.cube_id, subject, *described, cube.wavelengths_nm))
