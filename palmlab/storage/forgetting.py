"""Taking every trace of a volunteer, or of one cube, out of the registry."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from palmlab.core.labels import Label, subject_key
from palmlab.core.records import utc_now
from palmlab.storage.audit import note
from palmlab.storage.database import RECORDS_FOLDER, REGISTRY_NAME
from palmlab.storage.mentions import Mentions
from palmlab.storage.rows import describe
from palmlab.storage.schema import DISCARDED, NO_HASH

# What a study keeps under these names is its own, and never an export.
OWN_NAMES = (REGISTRY_NAME, RECORDS_FOLDER, "cubes", "spool", "calibrations", "rigs", "rig.toml")

# A palm that was taken for theirs is theirs unless somebody has passed it. Replays go with their source.
_THEIRS = """
WITH RECURSIVE theirs (slot, id, digest) AS (
    SELECT slot, id, digest FROM cubes
    WHERE volunteer = ?1 OR id = ?2 OR ((slot, ?1) IN resemblances AND verdict != 'pass')
    UNION SELECT cubes.slot, cubes.id, cubes.digest FROM theirs JOIN cubes
    ON origin = 'replayed' AND (replay_of = theirs.slot OR cubes.digest = theirs.digest)
) SELECT id, slot FROM theirs
"""
_TYPED = (
    ("cubes", "reason", "reason != ''"),
    ("audit", "reason", "reason != ''"),
    ("audit", "operator", "operator != ''"),
    ("audit", "detail", "action IN ('export', 'backup', 'backup destroyed', 'restore', 'settings')"),
)
# A backup by 0.1.0 has its path for an id.
_PATHS = [
    ("copies", "path"),
    ("backups", "path"),
    ("backups", "id"),
    ("stale_backups", "backup"),
    ("destroyed_backups", "id"),
]


class Target(NamedTuple):
    """What an erasure is of: a volunteer's number and ID, or a cube's id."""

    volunteer: int | None = None
    subject: str = ""
    cube_id: str = ""


def fingerprint(db: sqlite3.Connection, subject: str) -> str:
    """Return a hash by which an erasure is found again from the ID, in this study alone."""
    (study_id,) = db.execute("SELECT id FROM study").fetchone()
    return hashlib.sha256(f"{study_id} {subject_key(subject)}".encode()).hexdigest()[:24]


def path_hash(name: str) -> str:
    """Return what the registry keeps of the path of an erased export."""
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:32]


def target_of(db: sqlite3.Connection, name: str) -> Target:
    """Return what the erasure with this name is of. Its subject is empty if nobody enrolled fits."""
    if name.startswith(DISCARDED):
        return Target(cube_id=name.removeprefix(DISCARDED))
    _, number, hashed = name.split("-")
    for (subject,) in db.execute("SELECT subject FROM volunteers WHERE id = ?", [int(number)]).fetchall():
        if hashed in (fingerprint(db, subject), NO_HASH):
            return Target(int(number), subject)
    return Target()


def cubes_of(db: sqlite3.Connection, target: Target) -> dict[str, int]:
    """Return the ids and slots of the cubes that an erasure takes."""
    return dict(db.execute(_THEIRS, [target.volunteer, target.cube_id]))


def forget(
    db: sqlite3.Connection, name: str, unregistered: Sequence[str], operator: str, reason: str
) -> None:
    """Carry out the erasure with this name. `unregistered` are the ids of further files that it takes."""
    target = target_of(db, name)
    cubes = cubes_of(db, target)
    if target.cube_id in cubes:
        query = "SELECT volunteer, hand, session, sample FROM cubes WHERE id = ?"
        owner, *label = db.execute(query, [target.cube_id]).fetchone()
        note(db, operator, "discard", owner, describe(cubes[target.cube_id], Label("", *label)), reason)
    elif target.cube_id:
        note(db, operator, "discard", None, "a file that was not in the registry", reason)
    else:
        note(db, operator, "withdrawal", None, "A volunteer withdrew, and was erased.")
        _never_reuse(db, int(name.split("-")[1]))
    files = dict.fromkeys(filter(None, [*unregistered, target.cube_id])) | cubes
    db.executemany("REPLACE INTO unwanted (id, slot) VALUES (?, ?)", files.items())
    # Their files from before a relabelling must not be kept in place of the erased ones.
    db.executemany("UPDATE unwanted SET purged = 0, sha256 = NULL WHERE slot = ?", zip(cubes.values()))
    db.executemany("DELETE FROM cubes WHERE id = ?", zip(cubes))
    slots = sorted(cubes.values())
    db.execute(
        "INSERT INTO erasures VALUES (?, ?, ?, ?, ?, '[]')",
        [name, utc_now(), target.volunteer, json.dumps(slots), len(files)],
    )
    db.execute(
        "INSERT INTO stale_backups SELECT ?, id FROM backups "
        "WHERE last_volunteer >= ? OR last_slot >= ? OR ?",
        [name, target.volunteer, min(slots, default=None), len(files) > len(cubes)],
    )
    db.execute("DELETE FROM volunteers WHERE id = ?", [target.volunteer])
    take_copies_of_erased(db, [target.subject] if target.subject else [])


def take_copies_of_erased(db: sqlite3.Connection, subjects: Iterable[str]) -> list[str]:
    """Move exports of what is erased to the erasures' own lists, and return those that are new there.

    Any of `subjects` who has withdrawn is taken out of all text.
    """
    enrolled = [subject for (subject,) in db.execute("SELECT subject FROM volunteers")]
    gone = set(subjects) - set(enrolled)
    withdrawn = {fingerprint(db, subject): Mentions(subject, enrolled) for subject in gone}
    rows = db.execute("SELECT * FROM copies").fetchall()
    exports = {path: (set(json.loads(slots)), set(json.loads(people))) for path, slots, people in rows}
    new, changed = [], set()
    for name, volunteer, slots, listed in db.execute(
        "SELECT name, volunteer, slots, copies FROM erasures"
    ).fetchall():
        erased, copies = set(json.loads(slots)), json.loads(listed)
        mentions = withdrawn.get(name.rpartition("-")[2])
        for path, (held, people) in exports.items():
            if volunteer not in people and held.isdisjoint(erased):
                continue
            held -= erased
            people.discard(volunteer)
            changed.add(path)
            if not Path(path).is_absolute() and Path(path).parts[0] not in OWN_NAMES:
                held.clear()
                people.clear()
                db.execute("REPLACE INTO unwanted_files VALUES (?, 0)", [path_hash(path)])
                db.execute("DELETE FROM files WHERE name = ?1 OR instr(name, ?1 || '/') = 1", [path])
            elif (masked := mentions.mask(path) if mentions else path) not in copies:
                copies.append(masked)
                new.append(path)
                db.execute("UPDATE erasures SET copies = ? WHERE name = ?", [json.dumps(copies), name])
    for path in changed:
        left = [json.dumps(sorted(numbers)) for numbers in exports[path]]
        db.execute("UPDATE copies SET slots = ?, volunteers = ? WHERE path = ?", [*left, path])
        db.execute("DELETE FROM copies WHERE path = ? AND slots = '[]' AND volunteers = '[]'", [path])
    for subject in gone:
        _erase_mentions(db, subject, withdrawn[fingerprint(db, subject)])
    return new


def doubts(db: sqlite3.Connection, target: Target) -> list[str]:
    """Return what an erasure will leave that may be the volunteer's, for a person to judge."""
    if not target.subject:
        return []
    found = [
        f"Cube {cube_id} looked like their palm, but was passed as {subject}'s. Discard it if it is theirs."
        for cube_id, subject in db.execute(
            """SELECT cubes.id, subject FROM cubes JOIN volunteers ON volunteers.id = volunteer
            WHERE volunteer != ?1 AND origin != 'replayed'
            AND ((slot, ?1) IN resemblances AND verdict = 'pass'
                OR digest IN (SELECT digest FROM cubes WHERE volunteer = ?1 AND origin != 'replayed'))""",
            [target.volunteer],
        )
    ]
    found += [
        f"A cube under their ID matched {subject}'s palm. Make sure that {subject}'s cubes are not theirs."
        for (subject,) in db.execute(
            """SELECT DISTINCT subject FROM resemblances JOIN cubes USING (slot)
            JOIN volunteers ON volunteers.id = resemblances.volunteer
            WHERE cubes.volunteer = ?1 AND volunteers.id != ?1""",
            [target.volunteer],
        )
    ]
    unjudged = "SELECT id FROM cubes WHERE verdict = 'unjudged' AND volunteer != ?"
    found += [
        f"Cube {cube_id} is not judged yet, so it may show their palm."
        for (cube_id,) in db.execute(unjudged, [target.volunteer])
    ]
    others = [subject for (subject,) in db.execute("SELECT subject FROM volunteers")]
    mentions = Mentions(target.subject, others)
    texts = db.execute(
        """SELECT subject, reason FROM audit JOIN volunteers ON id = volunteer WHERE id != ?1 AND reason != ''
        UNION SELECT subject, value FROM volunteers, json_each(fields) WHERE volunteers.id != ?1""",
        [target.volunteer],
    )
    return found + [
        f'A note about {subject} was left as it is, though it may mean them: "{left}"'
        for subject, text in texts
        if mentions.might_be_in(left := mentions.erase(text))
    ]


def _never_reuse(db: sqlite3.Connection, number: int) -> None:
    if not db.execute("SELECT 1 FROM sqlite_sequence WHERE name = 'volunteers'").fetchone():
        db.execute("INSERT INTO sqlite_sequence VALUES ('volunteers', 0)")
    db.execute("UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = 'volunteers'", [number])


def _erase_mentions(db: sqlite3.Connection, subject: str, mentions: Mentions) -> None:
    db.execute(
        "UPDATE cubes SET imported_as = NULL WHERE instr(imported_as, ?) = 1", [f"{subject_key(subject)} "]
    )
    db.create_function("erased", 1, mentions.erase)
    db.create_function("starred", 1, lambda path: path if path.isalnum() else mentions.erase(path, "*"))
    for table, column, typed in _TYPED:
        db.execute(
            f"UPDATE {table} SET {column} = erased({column}) WHERE {typed} AND {column} != erased({column})"
        )
    for table, column in _PATHS:
        db.execute(
            f"UPDATE OR REPLACE {table} SET {column} = starred({column}) WHERE {column} != starred({column})"
        )
    for name, copies in db.execute("SELECT name, copies FROM erasures").fetchall():
        if (paths := [mentions.erase(path, "*") for path in json.loads(copies)]) != json.loads(copies):
            db.execute("UPDATE erasures SET copies = ? WHERE name = ?", [json.dumps(paths), name])
    for volunteer, fields in db.execute("SELECT id, fields FROM volunteers WHERE fields != '{}'").fetchall():
        if (left := {name: mentions.erase(v) for name, v in json.loads(fields).items()}) != json.loads(
            fields
        ):
            db.execute("UPDATE volunteers SET fields = ? WHERE id = ?", [json.dumps(left), volunteer])
