"""The registry's SQLite file: its schema, its version and its transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from palmlab.core.errors import InputError, StorageError

SCHEMA_VERSION = 2

_DAMAGED = "It is damaged: restore it from a backup."
_REMEDIES = {
    "CORRUPT": _DAMAGED,
    "NOTADB": _DAMAGED,
    "FULL": "Free some space, then try again.",
    "READONLY": "The study is read-only. Make it writable, or work on a copy.",
    "BUSY": "Another program is using it. Close that, then try again.",
    "CONSTRAINT": "The study changed meanwhile. Try again.",
}

_SCHEMA = """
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
# `_SCHEMA` is version 1. A new registry takes the same step to version 2 as an old one.
_TO_VERSION_2 = (
    "CREATE TABLE lamp_times (volunteer INTEGER REFERENCES volunteers ON DELETE CASCADE, "
    "session INTEGER, seconds REAL NOT NULL, PRIMARY KEY (volunteer, session)) WITHOUT ROWID",
    "CREATE INDEX cubes_unjudged ON cubes (created_utc) WHERE verdict = 'unjudged'",
    "PRAGMA user_version = 2",
)


def create_database(path: Path, study_id: str) -> None:
    """Create an empty registry of the newest version, readable by its owner alone."""
    path.touch(0o600)
    with connection(path) as db:
        db.executescript(f"BEGIN; {_SCHEMA} {'; '.join(_TO_VERSION_2)};")
        db.execute("INSERT INTO study VALUES (?, ?, 0)", [study_id, '{"alternate_hands": true}'])
        db.commit()


def check_version(path: Path) -> None:
    """Raise `InputError` for a registry of a newer palmlab, and `StorageError` for a file that is none."""
    with connection(path) as db:
        (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > SCHEMA_VERSION:
        raise InputError(
            f"{path} was written by a newer palmlab (format {version}; this one reads up to "
            f"{SCHEMA_VERSION}). Upgrade palmlab."
        )
    if version < 1:
        raise StorageError(f"{path} is empty or is not a palmlab registry. Restore it from a backup.")


@contextmanager
def connection(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield a new connection, so that any thread or process may use the registry. Raise `StorageError`."""
    try:
        if not path.is_file():  # SQLite would make an empty one.
            raise sqlite3.OperationalError("it is gone")
        with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as db:
            yield db
    except sqlite3.Error as error:
        kind = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_").partition("_")[0]
        remedy = _REMEDIES.get(kind, "Check that its disk is connected, and that you may read and write it.")
        raise StorageError(f"Cannot use the registry {path}: {error}. {remedy}") from error


@contextmanager
def transaction(path: Path, *, revise: bool = True) -> Iterator[sqlite3.Connection]:
    """Yield a connection whose changes are committed together, or not at all. Raise `StorageError`.

    A registry of version 1 is migrated in the same transaction. `revise` raises the study's revision.
    """
    with connection(path) as db:
        # EXTRA also syncs the folder, so a commit cannot come undone after its spool is deleted.
        db.executescript(
            "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = EXTRA; "
            "BEGIN IMMEDIATE;"
        )
        if db.execute("PRAGMA user_version").fetchone() == (1,):
            for statement in _TO_VERSION_2:
                db.execute(statement)
        yield db
        db.execute("UPDATE study SET revision = revision + ?", [revise])
        db.commit()
