"""The registry's tables. A new registry is made as version 1, and takes the same step as an old one."""

import json
import sqlite3
from pathlib import Path

SCHEMA_VERSION = 2
# An erasure is named withdrawn-NUMBER-HASH or discarded-CUBE. Version 1 kept no hash of a withdrawn ID.
WITHDRAWN, DISCARDED, NO_HASH = "withdrawn-", "discarded-", "0"
RECORDS_LOST = "records lost"  # The audit entry with which a rebuilt registry, or a backup's, takes over.

_VERSION_1 = """
CREATE TABLE study (id TEXT NOT NULL, settings TEXT NOT NULL, revision INTEGER NOT NULL);
CREATE TABLE volunteers (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    subject TEXT NOT NULL,
    enrolled_utc TEXT NOT NULL,
    fields TEXT NOT NULL
);
CREATE TABLE consents (
    volunteer INTEGER NOT NULL REFERENCES volunteers ON DELETE CASCADE,
    version TEXT NOT NULL,
    given_utc TEXT NOT NULL
);
CREATE INDEX consents_by_volunteer ON consents (volunteer);
CREATE TABLE band_sets (id INTEGER PRIMARY KEY, wavelengths_nm TEXT NOT NULL UNIQUE);
CREATE TABLE cubes (
    slot INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    volunteer INTEGER NOT NULL REFERENCES volunteers ON DELETE CASCADE,
    hand TEXT,
    session INTEGER NOT NULL,
    sample INTEGER NOT NULL,
    origin TEXT NOT NULL,
    simulated INTEGER NOT NULL,
    complete INTEGER NOT NULL,
    uncalibrated INTEGER NOT NULL,
    verdict TEXT NOT NULL,
    reason TEXT NOT NULL,
    created_utc TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    band_set INTEGER NOT NULL REFERENCES band_sets,
    replay_of INTEGER REFERENCES cubes ON DELETE CASCADE,
    digest TEXT,  -- Of the values, whatever the file's format.
    imported_as TEXT  -- The label under which it came.
);
CREATE INDEX cubes_by_volunteer ON cubes (volunteer);
CREATE INDEX cubes_by_source ON cubes (replay_of);
CREATE INDEX cubes_by_digest ON cubes (digest);
-- Cube files that must not outlive a crash: erased ones, and new ones not yet registered.
CREATE TABLE unwanted (id TEXT PRIMARY KEY, purged INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;
CREATE TABLE exports (
    cube INTEGER NOT NULL REFERENCES cubes ON DELETE CASCADE,
    path TEXT NOT NULL,
    PRIMARY KEY (cube, path)
) WITHOUT ROWID;
-- A roster or log names everybody up to the volunteer who was last enrolled when it was written.
CREATE TABLE listings (path TEXT PRIMARY KEY, last_volunteer INTEGER) WITHOUT ROWID;
CREATE TABLE audit (
    time_utc TEXT NOT NULL,
    action TEXT NOT NULL,
    volunteer INTEGER REFERENCES volunteers ON DELETE CASCADE,
    detail TEXT NOT NULL,
    reason TEXT NOT NULL
);
-- A random mark for each audited change. A copy with a mark that its source lacks is not merely older.
CREATE TABLE history (mark INTEGER NOT NULL);
"""
_TO_VERSION_2 = """
ALTER TABLE study ADD serial INTEGER NOT NULL DEFAULT 0;  -- Counts the writes.
-- Version 1 had no checksum, so its labels count only once they have been compared with the cubes' own.
ALTER TABLE study ADD labels_compared INTEGER NOT NULL DEFAULT 0;
ALTER TABLE volunteers ADD options TEXT NOT NULL DEFAULT '{}';  -- The optional fields of `Volunteer`.
ALTER TABLE cubes ADD gaps_px TEXT;
ALTER TABLE cubes ADD came_from TEXT;  -- The id of the palmlab cube that was imported.
ALTER TABLE unwanted ADD expected INTEGER NOT NULL DEFAULT 0;  -- About to be written, and never erased.
ALTER TABLE unwanted ADD slot INTEGER;  -- While a cube has this slot, this is its file before a relabelling.
ALTER TABLE unwanted ADD sha256 TEXT;
ALTER TABLE audit ADD user TEXT NOT NULL DEFAULT '';
ALTER TABLE audit ADD operator TEXT NOT NULL DEFAULT '';
CREATE INDEX cubes_by_original ON cubes (came_from) WHERE came_from IS NOT NULL;
CREATE INDEX IF NOT EXISTS cubes_unjudged ON cubes (created_utc) WHERE verdict = 'unjudged';
CREATE TABLE IF NOT EXISTS lamp_times (
    volunteer INTEGER REFERENCES volunteers ON DELETE CASCADE,
    session INTEGER,
    seconds REAL NOT NULL,
    PRIMARY KEY (volunteer, session)
) WITHOUT ROWID;
-- The other volunteers whose palms a verdict took a cube for.
CREATE TABLE resemblances (
    slot INTEGER REFERENCES cubes ON DELETE CASCADE,
    volunteer INTEGER REFERENCES volunteers ON DELETE CASCADE,
    PRIMARY KEY (slot, volunteer)
) WITHOUT ROWID;
-- Calibrations, rig files and reports, by their path in the study.
CREATE TABLE files (name TEXT PRIMARY KEY, sha256 TEXT NOT NULL, lost INTEGER NOT NULL) WITHOUT ROWID;
-- Erased exports that lay in the study, by a hash of their path, which may hold an ID.
CREATE TABLE unwanted_files (hash TEXT PRIMARY KEY, purged INTEGER NOT NULL) WITHOUT ROWID;
-- Exports, with the slots of the cubes and the numbers of the volunteers in them as JSON.
CREATE TABLE copies (path TEXT PRIMARY KEY, slots TEXT NOT NULL, volunteers TEXT NOT NULL);
CREATE TABLE backups (
    id TEXT PRIMARY KEY,
    path TEXT NOT NULL,
    recipient TEXT NOT NULL,
    time_utc TEXT NOT NULL,
    last_volunteer INTEGER NOT NULL,
    last_slot INTEGER NOT NULL
);
CREATE TABLE destroyed_backups (id TEXT PRIMARY KEY) WITHOUT ROWID;
-- Withdrawals, and discarded cubes. `copies` are the paths of their exports, with the ID masked.
CREATE TABLE erasures (
    name TEXT PRIMARY KEY,
    time_utc TEXT NOT NULL,
    volunteer INTEGER,
    slots TEXT NOT NULL,
    cubes INTEGER NOT NULL,
    copies TEXT NOT NULL
);
CREATE TABLE stale_backups (erasure TEXT, backup TEXT, PRIMARY KEY (erasure, backup)) WITHOUT ROWID;
PRAGMA user_version = 2;
"""


def create_tables(db: sqlite3.Connection, study_id: str) -> None:
    """Make an empty registry of the newest version."""
    db.executescript(f"PRAGMA page_size = 1024; {_VERSION_1}")
    db.execute("INSERT INTO study VALUES (?, ?, 0)", [study_id, '{"alternate_hands": true}'])
    migrate(db, Path())
    db.execute("UPDATE study SET labels_compared = 1")


def migrate(db: sqlite3.Connection, folder: Path) -> None:
    """Bring the version 1 registry of the study in `folder` to version 2."""
    db.executescript(_TO_VERSION_2)
    exports = db.execute("""
        SELECT path, json_group_array(slot), json_group_array(DISTINCT volunteer) FROM (
            SELECT path, slot, volunteer FROM exports JOIN cubes ON cube = slot
            UNION SELECT path, NULL, id FROM listings JOIN volunteers ON id <= last_volunteer
        ) GROUP BY path""").fetchall()
    for path, slots, volunteers in exports:
        known = json.dumps(list(filter(None, json.loads(slots))))
        db.execute(
            "REPLACE INTO copies VALUES (?, ?, ?)", [export_name(folder, Path(path)), known, volunteers]
        )
    db.executescript("DROP TABLE exports; DROP TABLE listings;")
    # Volunteers' numbers were never reused, so each gap is a withdrawal, if the trail counts as many.
    db.execute(
        """WITH RECURSIVE numbers (n) AS (
            SELECT seq FROM sqlite_sequence WHERE name = 'volunteers' AND seq BETWEEN 1 AND 1000000
            UNION SELECT n - 1 FROM numbers WHERE n > 1)
        INSERT INTO erasures SELECT ? || n || '-' || ?, '', n, '[]', 0, '[]' FROM numbers
        WHERE n NOT IN (SELECT id FROM volunteers)
        AND (SELECT count(*) FROM numbers) = (SELECT count(*) FROM volunteers)
            + (SELECT count(*) FROM audit WHERE action = 'withdrawal')""",
        [WITHDRAWN, NO_HASH],
    )
    # Version 1 kept whose palm a retake showed, and its backups, only in these fixed sentences.
    db.execute("""INSERT INTO resemblances SELECT slot, volunteers.id FROM cubes CROSS JOIN volunteers
        WHERE verdict = 'retake' AND instr(reason, 'already enrolled as "' || subject || '"')""")
    for time_utc, detail in db.execute(
        "SELECT time_utc, detail FROM audit WHERE action = 'backup'"
    ).fetchall():
        db.execute(
            """REPLACE INTO backups SELECT ?1, ?1, '', ?2, total(max_id), total(max_slot)
            FROM (SELECT max(id) AS max_id FROM volunteers), (SELECT max(slot) AS max_slot FROM cubes)""",
            [detail.partition(" copied to ")[2].rpartition("; ")[0], time_utc],
        )


def export_name(folder: Path, path: Path) -> str:
    """Return how the study in `folder` records an export: relative if it lies within, so that it can move."""
    return path.relative_to(folder).as_posix() if folder in path.parents else str(path)
