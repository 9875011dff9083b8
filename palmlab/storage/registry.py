"""Reading and changing a study's registry. Each change is one transaction."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from palmlab.core.errors import InputError
from palmlab.core.labels import Label, subject_key
from palmlab.core.records import AuditEntry, CubeRecord, Gaps, Settings, Verdict, Volunteer
from palmlab.storage import rows
from palmlab.storage.audit import note
from palmlab.storage.copies import Copies, Export
from palmlab.storage.database import Tables, transaction
from palmlab.storage.erasures import Erasures
from palmlab.storage.rows import NewCube

LOST_CONSENT = "unknown: lost with the registry"
_CUBES = """
SELECT slot, cubes.id, subject, hand, session, sample, origin, simulated, complete, uncalibrated,
       verdict, reason, created_utc, sha256, band_set, gaps_px
FROM cubes JOIN volunteers ON volunteers.id = volunteer
"""
_VOLUNTEERS = """
SELECT subject, enrolled_utc, version, given_utc, fields, options FROM volunteers JOIN consents
ON consents.rowid = (SELECT max(rowid) FROM consents WHERE volunteer = volunteers.id)
"""


class Registry(Tables):
    """A study's SQLite registry."""

    @property
    def copies(self) -> Copies:
        """The study's exports and backups."""
        return Copies(self.path, self.operator)

    @property
    def erasures(self) -> Erasures:
        """The study's withdrawals, discarded cubes and unwanted files."""
        return Erasures(self.path, self.operator)

    def _change(self, statement: str, *values: Sequence[object]) -> None:
        with transaction(self.path) as db:
            db.executemany(statement, values)

    def study_id(self) -> str:
        """Return the random id that a study shares with its backups."""
        return str(self._rows("SELECT id FROM study")[0][0])

    def revision(self) -> int:
        """Return a number that rises with every change that could change an answer."""
        return int(self._rows("SELECT revision FROM study")[0][0])

    def settings(self) -> Settings:
        """Return the study's settings."""
        return Settings(**_keywords(self._rows("SELECT settings FROM study")[0][0]))

    def save_settings(self, settings: Settings, detail: str) -> None:
        """Store the settings, with `detail` as their audit entry."""
        with transaction(self.path) as db:
            db.execute("UPDATE study SET settings = ?", [json.dumps(asdict(settings))])
            note(db, self.operator, "settings", None, detail)

    def volunteers(self, subject: str | None = None) -> list[Volunteer]:
        """Return all volunteers in the order enrolled, or the one with this ID if there is one."""
        where, keys = ("", []) if subject is None else ("WHERE key = ?", [subject_key(subject)])
        found = self._rows(f"{_VOLUNTEERS} {where} ORDER BY volunteers.id", *keys)
        return [
            Volunteer(name, since, form, given, json.loads(f), **_keywords(o))
            for name, since, form, given, f, o in found
        ]

    def volunteer(self, subject: str) -> Volunteer:
        """Return one volunteer. Raise `InputError` if they are not enrolled."""
        for volunteer in self.volunteers(subject):
            return volunteer
        raise rows.not_enrolled(subject)

    def volunteers_ever(self) -> int:
        """Return how many were ever enrolled, counting those who withdrew."""
        return int(self._rows("SELECT total(seq) FROM sqlite_sequence WHERE name = 'volunteers'")[0][0])

    def enrol(
        self, subject: str, consent_version: str, fields: Mapping[str, str], share: bool | None
    ) -> None:
        """Add a volunteer, or a newer consent and fields to one who is there. A `share` of None stays."""
        with transaction(self.path) as db:
            volunteer = rows.enrol(db, self.operator, subject, consent_version, share)
            options = {"stopped_utc": None} | ({} if share is None else {"share": share})
            db.execute(
                "UPDATE volunteers SET fields = json_patch(fields, ?), options = json_patch(options, ?) "
                "WHERE id = ?",
                [json.dumps(fields), json.dumps(options), volunteer],
            )

    def change_volunteer(self, subject: str, action: str, detail: str, **options: object) -> None:
        """Set optional fields of `Volunteer`, with an audit entry. None restores a field's default."""
        with transaction(self.path) as db:
            volunteer = rows.volunteer_id(db, subject)
            changes = [json.dumps(options), volunteer]
            db.execute("UPDATE volunteers SET options = json_patch(options, ?) WHERE id = ?", changes)
            note(db, self.operator, action, volunteer, detail)

    def cubes(self, subject: str | None = None, *, cube_id: str | None = None) -> list[CubeRecord]:
        """Return every cube, one volunteer's, or the one with an id, in the order stored."""
        if subject is not None:
            return self._cubes("WHERE key = ? ORDER BY slot", subject_key(subject))
        return self._cubes("ORDER BY slot") if cube_id is None else self._cubes("WHERE cubes.id = ?", cube_id)

    def unjudged(self) -> list[CubeRecord]:
        """Return the cubes that still need a verdict, in the order taken."""
        return self._cubes("WHERE verdict = 'unjudged' ORDER BY created_utc, sample")

    def _cubes(self, clause: str, *values: object) -> list[CubeRecord]:
        found = self._rows(f"{_CUBES} {clause}", *values)
        bands = {key: tuple(json.loads(text)) for key, text in self._rows("SELECT * FROM band_sets")}
        return [
            CubeRecord._make(
                (*r[:7], r[7] == 1, r[8] == 1, r[9] == 1, *r[10:14], bands[r[14]], r[15] and _gaps(r[15]))
            )
            for r in found
        ]

    def slots(self) -> set[int]:
        """Return every cube's slot."""
        return set(self._column("SELECT slot FROM cubes"))

    def cube_ids(self) -> set[str]:
        """Return every cube's id."""
        return set(self._column("SELECT id FROM cubes"))

    def known_ids(self) -> set[str]:
        """Return the id of every cube file that is registered, expected or unwanted."""
        return set(self._column("SELECT id FROM cubes UNION ALL SELECT id FROM unwanted"))

    def imports(self) -> dict[int, tuple[str, str]]:
        """Return, by slot, the key of the label under which each imported cube came, and its digest."""
        found = self._rows("SELECT slot, imported_as, digest FROM cubes WHERE imported_as IS NOT NULL")
        return {slot: (label_key, digest) for slot, label_key, digest in found}

    def cube_with_digest(self, digest: str) -> str | None:
        """Return the id of the first cube with these values, or None."""
        return next(iter(self._column("SELECT id FROM cubes WHERE digest = ? ORDER BY slot", digest)), None)

    def holding_original(self, cube_id: str, digest: str | None) -> list[CubeRecord]:
        """Return the cubes, replays apart, that are or came from this palmlab cube, or have its values."""
        return self._cubes(
            """WHERE origin != 'replayed' AND (cubes.id = ?1 OR came_from = ?1 OR digest = ?2
            OR slot = (SELECT slot FROM unwanted WHERE id = ?1))""",
            cube_id,
            digest,
        )

    def add_cubes(self, cubes: Sequence[NewCube], consent_version: str | None = None) -> list[CubeRecord]:
        """Register cubes, and return their records.

        Unknown subjects are enrolled under `consent_version`; with none, they raise `InputError`.
        """
        with transaction(self.path) as db:
            return [rows.add_cube(db, self.operator, cube, consent_version) for cube in cubes]

    def relabel(self, record: CubeRecord, cube_id: str, sha256: str, label: Label, reason: str) -> None:
        """Put the relabelled copy `cube_id` in the place of `record`."""
        with transaction(self.path) as db:
            before, after = rows.volunteer_id(db, record.subject), rows.volunteer_id(db, label.subject)
            db.execute(
                "UPDATE cubes SET (id, sha256, volunteer, hand, session, sample) = (?, ?, ?, ?, ?, ?) "
                "WHERE slot = ?",
                [cube_id, sha256, after, label.hand, label.session, label.sample, record.slot],
            )
            db.execute("DELETE FROM unwanted WHERE id = ?", [cube_id])
            earlier = [record.cube_id, record.slot, record.sha256]
            db.execute("INSERT INTO unwanted (id, slot, sha256) VALUES (?, ?, ?)", earlier)
            # One entry a volunteer, neither naming the other, so that a withdrawal takes its own.
            note(db, self.operator, "label removed", before, rows.describe(record.slot, record.label), reason)
            note(db, self.operator, "label given", after, rows.describe(record.slot, label), reason)

    def mend(self, record: CubeRecord, sha256: str, label: Label) -> None:
        """Make a cube's checksum and label those of its file."""
        with transaction(self.path) as db:
            volunteer = rows.find_volunteer(db, label.subject) or rows.enrol(
                db, self.operator, label.subject, LOST_CONSENT
            )
            db.execute(
                "UPDATE cubes SET (sha256, volunteer, hand, session, sample) = (?, ?, ?, ?, ?) "
                "WHERE slot = ?",
                [sha256, volunteer, label.hand, label.session, label.sample, record.slot],
            )
            detail = f"{rows.describe(record.slot, label)}: as its file has it"
            note(db, self.operator, "repair", volunteer, detail, changes_study=False)

    def labels_compared(self) -> bool:
        """Return whether the labels are known to be those in the cubes' files."""
        return bool(self._rows("SELECT labels_compared FROM study")[0][0])

    def mark_labels_compared(self) -> None:
        """Record that they are."""
        self._change("UPDATE study SET labels_compared = 1", [])

    def set_verdict(
        self, record: CubeRecord, verdict: Verdict, reason: str, resembles: Sequence[str] = ()
    ) -> None:
        """Give a cube its first verdict. It leaves no mark in the history, so a backup may be judged too."""
        with transaction(self.path) as db:
            rows.set_verdict(db, record.slot, verdict, reason, resembles)

    def overrule(
        self, record: CubeRecord, verdict: Verdict, reason: str, resembles: Sequence[str] = ()
    ) -> None:
        """Change a cube's verdict, with an audit entry."""
        with transaction(self.path) as db:
            rows.set_verdict(db, record.slot, verdict, reason, resembles)
            detail = f"{rows.describe(record.slot, record.label)}: {record.verdict} became {verdict}"
            before = f" (before: {record.reason})" if record.reason else ""
            note(db, self.operator, "verdict", rows.volunteer_id(db, record.subject), detail, reason + before)

    def note_retake(self, record: CubeRecord, kind: str) -> None:
        """Note in the audit trail what kind of fault made a cube a retake."""
        with transaction(self.path, revise=False) as db:
            volunteer = rows.volunteer_id(db, record.subject)
            note(db, self.operator, "retake", volunteer, f"cube {record.slot}", kind, changes_study=False)

    def retake_kinds(self, records: Iterable[CubeRecord]) -> list[str]:
        """Return the kind that was noted for each retake, or else its whole reason."""
        noted = dict(self._rows("SELECT detail, reason FROM audit WHERE action = 'retake'"))
        return [noted.get(f"cube {r.slot}", r.reason) for r in records if r.verdict == "retake"]

    def place_gaps(self, record: CubeRecord, gaps_px: Gaps | None, reason: str) -> None:
        """Store where a cube's finger gaps were placed by hand, or None, with an audit entry."""
        with transaction(self.path) as db:
            db.execute(
                "UPDATE cubes SET gaps_px = ? WHERE slot = ?", [gaps_px and json.dumps(gaps_px), record.slot]
            )
            placed = " and ".join(f"({x:g}, {y:g})" for x, y in gaps_px) if gaps_px else "found automatically"
            detail = f"{rows.describe(record.slot, record.label)}: {placed}"
            note(db, self.operator, "finger gaps", rows.volunteer_id(db, record.subject), detail, reason)

    def files(self, *, lost_too: bool = False) -> dict[str, str]:
        """Return the SHA-256 of each calibration, rig file and report, by its path in the study."""
        return dict(self._rows("SELECT name, sha256 FROM files WHERE NOT lost OR ?", lost_too))

    def record_files(self, sha256s: Mapping[str, str], action: str = "", detail: str = "") -> None:
        """Store files' checksums, with an audit entry if there is an `action`."""
        with transaction(self.path, revise=False) as db:
            db.executemany("REPLACE INTO files VALUES (?, ?, 0)", sha256s.items())
            if action:
                note(db, self.operator, action, None, detail, changes_study=action != "repair")

    def give_up_files(self, names: Iterable[str]) -> None:
        """Stop missing these files. Their checksums stay, in case a backup has them."""
        self._change("UPDATE files SET lost = 1 WHERE name = ?", *zip(names))

    def history(self) -> list[int]:
        """Return the random marks of all audited changes, oldest first."""
        return self._column("SELECT mark FROM history ORDER BY rowid")

    def export_of(self, name: str, records: Iterable[CubeRecord] | None) -> Export:
        """Describe an export that holds these cubes, or with None every volunteer's ID."""
        numbers = dict(self._rows("SELECT subject, id FROM volunteers"))
        if records is None:
            return Export(name, [], sorted(numbers.values()))
        subjects = {record.slot: record.subject for record in records}
        if not subjects.keys() <= self.slots():
            raise InputError("A volunteer withdrew while this was running. Run it again.")
        return Export(name, sorted(subjects), sorted({numbers[s] for s in subjects.values() if s in numbers}))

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
        found = self._rows(
            "SELECT subject, session, seconds FROM lamp_times JOIN volunteers ON id = volunteer"
        )
        return {(subject, session): seconds for subject, session, seconds in found}

    def note(
        self, action: str, detail: str, subject: str | None = None, *, changes_study: bool = True
    ) -> None:
        """Add an audit entry, tied to `subject` if they are enrolled, so that their withdrawal erases it.

        `detail` must name no volunteer. A backup in which an entry `changes_study` cannot be updated again.
        """
        with transaction(self.path) as db:
            volunteer = rows.find_volunteer(db, subject or "")
            note(db, self.operator, action, volunteer, detail, changes_study=changes_study)

    def audit(self, action: str | None = None) -> list[AuditEntry]:
        """Return the audit trail, or only the entries of one action, oldest first."""
        query = """SELECT time_utc, action, coalesce(subject, ''), detail, reason, user, operator
        FROM audit LEFT JOIN volunteers ON volunteers.id = volunteer
        WHERE action = coalesce(?, action) ORDER BY audit.rowid"""
        return [AuditEntry(*row) for row in self._rows(query, action)]


def _keywords(stored: str) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in json.loads(stored).items()}


def _gaps(stored: str) -> Gaps:
    (left_x, left_y), (right_x, right_y) = json.loads(stored)
    return (left_x, left_y), (right_x, right_y)
