"""The registry's file: checksummed, kept twice, read into memory and replaced whole.

SQLite notices few flipped bits, and leaves deleted rows in its journals. So it works only in memory here,
and each change writes two new files: the registry, then its copy. A reader needs no lock.
"""

import io
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from isal.isal_zlib import crc32

from palmlab.core.errors import BusyError, InputError, Remedy, StorageError
from palmlab.core.records import utc_now
from palmlab.storage.atomic import PRIVATE_FOLDER, disk_errors, read_whole, remove, replacing
from palmlab.storage.audit import default_operator, note
from palmlab.storage.schema import RECORDS_LOST, SCHEMA_VERSION, create_tables, migrate

REGISTRY_NAME = "registry.sqlite"
RECORDS_FOLDER = "records"
COPY_NAME = f"{RECORDS_FOLDER}/copy-of-registry"

_MAGIC = b"SQLite format 3\0"
_HEADER_BYTES = 100
_VERSION, _SEAL = slice(60, 64), slice(68, 72)  # SQLite's user_version, and its application_id.
_KEPT_LOADED = 3
_PROGRESS = """SELECT mark FROM history UNION ALL SELECT id FROM cubes
UNION ALL SELECT id FROM unwanted WHERE NOT expected"""


@dataclass
class Tables:
    """Some of the tables of the registry at `path`. Every method raises as `connection` does."""

    path: Path
    operator: str = field(default_factory=default_operator)  # For the audit trail.

    def _rows(self, query: str, *values: object) -> list[Any]:
        with connection(self.path) as db:
            return db.execute(query, values).fetchall()

    def _column(self, query: str, *values: object) -> list[Any]:
        return [row[0] for row in self._rows(query, *values)]


class DamagedRegistryError(StorageError):
    """A registry's file is missing, or is not what was written."""


@dataclass
class _Loaded:
    db: sqlite3.Connection
    signature: object = None
    in_step: bool = True  # Both files hold exactly this.
    fault: str = ""  # Why not, unless a kill or a migration explains it.
    lock: threading.RLock = field(default_factory=threading.RLock)

    def __del__(self) -> None:
        self.db.close()


_loaded: dict[Path, _Loaded] = {}
_lent_out: dict[Path, _Loaded] = {}
_loading = threading.Lock()


def new_image(study_id: str) -> bytes:
    """Return the bytes of an empty registry."""
    with closing(_in_memory()) as db:
        create_tables(db, study_id)
        return _sealed(db)


def with_loss_noted(image: bytes, detail: str) -> bytes:
    """Return a registry's bytes with the audit entry that says that it may not know of every copy."""
    with closing(_in_memory(image)) as db:
        note(db, default_operator(), RECORDS_LOST, None, detail, changes_study=False)
        return _sealed(db)


def current_image(path: Path) -> bytes:
    """Return the registry's verified bytes."""
    with connection(path) as db:
        return _sealed(db)


def salvaged(path: Path) -> AbstractContextManager[Path]:
    """Yield a path under which the better of a registry and its copy can be read, though one is damaged.

    Raise `DamagedRegistryError` if neither is good.
    """
    return _lent(_read_both(path, salvage=True))


def held_in_memory(image: bytes) -> AbstractContextManager[Path]:
    """Yield a path under which a registry's bytes can be read. Raise `DamagedRegistryError`."""
    return _lent(_Loaded(_open(Path(REGISTRY_NAME), image)))


def install(path: Path, image: bytes) -> None:
    """Replace the registry and its copy with a verified `image`."""
    with _writing(path):
        _write(path, image)


def examine(path: Path) -> tuple[bool, str]:
    """Return whether the registry and its copy are the same and up to date, and any fault to report."""
    loaded = _load(path)
    return loaded.in_step, loaded.fault


def forget_loaded(path: Path) -> None:
    """Make the next use read and verify both files again."""
    with _loading:
        _loaded.pop(path, None)


@contextmanager
def connection(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield the verified registry, for reading, in any thread.

    Raise `DamagedRegistryError`, `StorageError` if the disk fails, or `InputError` for a newer format.
    """
    loaded = _load(path)
    with loaded.lock, _sqlite_errors(path):
        yield loaded.db


@contextmanager
def transaction(path: Path, *, revise: bool = True, scrub: bool = False) -> Iterator[sqlite3.Connection]:
    """Yield a connection whose changes are stored together, or not at all. Raise as `connection` does.

    It also stores a migration, and mends the copy. `revise` raises the study's revision, and `scrub`
    leaves no byte of what was deleted.
    """
    with _writing(path), _sqlite_errors(path):
        before = _load(path)
        with before.lock:
            after = _Loaded(_in_memory(before.db.serialize()))
        db = after.db
        db.execute("BEGIN")
        yield db
        if before.in_step and not db.total_changes:
            return
        if before.fault:
            mended = [utc_now(), f"{before.fault} It was written again."]
            db.execute("INSERT INTO audit VALUES (?, 'repair', NULL, ?, '', '', '')", mended)
        # By the clock, so that a study that was rolled back never repeats a revision.
        db.execute("UPDATE study SET revision = max(revision + 1, ?) WHERE ?", [time.time_ns(), revise])
        db.execute("UPDATE study SET serial = serial + 1")
        db.commit()
        if scrub:
            db.execute("VACUUM")
        _write(path, _sealed(db))
        after.signature = _signature(path)
        _keep(path, after)


@contextmanager
def _lent(loaded: _Loaded) -> Iterator[Path]:
    path = Path(f"registry {id(loaded)} in memory")
    _lent_out[path] = loaded
    try:
        yield path
    finally:
        del _lent_out[path]


def _load(path: Path) -> _Loaded:
    if path in _lent_out:
        return _lent_out[path]
    signature, loaded = _signature(path), _loaded.get(path)
    if loaded is None or loaded.signature != signature:
        loaded = _read_both(path, salvage=False)
        loaded.signature = signature
        _keep(path, loaded)
    return loaded


def _keep(path: Path, loaded: _Loaded) -> None:
    with _loading:
        _loaded.pop(path, None)
        _loaded[path] = loaded
        for oldest in list(_loaded)[:-_KEPT_LOADED]:
            del _loaded[oldest]


def _signature(path: Path) -> object:
    found: list[object] = []
    for name in (str(path), str(path).removesuffix(REGISTRY_NAME) + COPY_NAME):  # Paths are slow to make.
        with suppress(OSError), io.FileIO(name) as file:
            stat = os.fstat(file.fileno())
            found += [name, file.read(_HEADER_BYTES), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
    return found


def _both(path: Path) -> Sequence[Path]:
    return path, path.parent / COPY_NAME


def _read_both(path: Path, *, salvage: bool) -> _Loaded:
    copy_path = _both(path)[1]
    copy_image = b""
    with suppress(StorageError):  # First, because a writer replaces it last.
        copy_image = _read(copy_path)
    try:
        image = _read(path)
        db = _open(path, image)
    except StorageError:
        if not (salvage and copy_image):
            raise
        return _Loaded(_open(copy_path, copy_image))
    unsealed = not any(image[_SEAL])
    if image == copy_image:
        return _Loaded(db, in_step=not unsealed)
    own = _Loaded(db, in_step=False)
    try:
        copy = _Loaded(_open(copy_path, copy_image), in_step=False)
    except (DamagedRegistryError, InputError):
        just_made = not copy_image and db.execute("SELECT serial <= 1 FROM study").fetchone()[0]
        own.fault = "" if just_made else f"The registry's copy, {COPY_NAME}, was damaged or missing."
        return own
    if _study_id(db) != _study_id(copy.db):
        if salvage:
            return copy
        raise DamagedRegistryError(f"{path} is the registry of another study.", Remedy.REBUILD)
    if _is_ahead(copy.db, db):
        copy.fault = f"{REGISTRY_NAME} was older than its copy, as if it had been put back from a backup."
        return copy
    return own


def _study_id(db: sqlite3.Connection) -> object:
    return db.execute("SELECT id FROM study").fetchone()


def _is_ahead(one: sqlite3.Connection, other: sqlite3.Connection) -> bool:
    ours, theirs = set(one.execute(_PROGRESS)), set(other.execute(_PROGRESS))
    if ours != theirs:
        return not ours < theirs
    serial = "SELECT serial FROM study"
    return bool(one.execute(serial).fetchone() > other.execute(serial).fetchone())


def _read(path: Path) -> bytes:
    with disk_errors(path):
        try:
            return read_whole(path)
        except FileNotFoundError:
            remedy = Remedy.REBUILD if path.parent.exists() else "Check that its disk is connected."
            raise DamagedRegistryError(f"The registry {path} is missing.", remedy) from None


def _open(path: Path, image: bytes) -> sqlite3.Connection:
    cause = f"The registry {path} is damaged, or another program has changed it."
    damaged = DamagedRegistryError(cause, Remedy.REBUILD)
    if not image.startswith(_MAGIC) or len(image) < _HEADER_BYTES:
        raise damaged
    version = int.from_bytes(image[_VERSION])
    if image[_SEAL] == _checksum(image):  # It is reckoned with this version, whatever the file says.
        if version != SCHEMA_VERSION:
            raise damaged
        return _in_memory(image)
    if version > SCHEMA_VERSION:
        raise InputError(
            f"{path} was written by a newer palmlab (format {version}; this one reads up to "
            f"{SCHEMA_VERSION}).",
            "Upgrade palmlab.",
        )
    if any(image[_SEAL]) or not 1 <= version <= SCHEMA_VERSION:
        raise damaged
    db = _in_memory()
    try:
        with closing(sqlite3.connect(path, timeout=30)) as file:  # It undoes what a killed 0.1.0 left.
            file.execute("PRAGMA schema_version")
            file.backup(db)
        faults = [*db.execute("PRAGMA integrity_check"), *db.execute("PRAGMA foreign_key_check")]
        if faults != [("ok",)]:
            raise damaged
        migrate(db, path.parent)
        for table in ("study", "volunteers", "consents", "cubes", "band_sets", "audit"):
            db.execute(f"SELECT * FROM {table}").fetchall()  # Raises if any text is no longer text.
        return _in_memory(db.serialize())
    except (sqlite3.Error, ValueError, TypeError) as error:
        raise damaged from error
    finally:
        db.close()


def _in_memory(image: bytes = b"") -> sqlite3.Connection:
    db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    if image:
        db.deserialize(image)
    db.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;")
    return db


def _checksum(image: bytes | bytearray) -> bytes:
    header = bytearray(image[:_HEADER_BYTES])
    header[_VERSION], header[_SEAL] = SCHEMA_VERSION.to_bytes(4), bytes(4)
    return (crc32(memoryview(image)[_HEADER_BYTES:], crc32(header)) or 1).to_bytes(4)


def _sealed(db: sqlite3.Connection) -> bytes:
    image = db.serialize()
    return b"".join([image[: _SEAL.start], _checksum(image), memoryview(image)[_SEAL.stop :]])


def _write(path: Path, image: bytes) -> None:
    with ExitStack() as stack:  # Both are written before either is renamed, so a full disk changes nothing.
        for file in reversed(_both(path)):
            stack.enter_context(replacing(file)).write_bytes(image)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    records = path.parent / RECORDS_FOLDER
    with ExitStack() as stack:
        with disk_errors(path):
            records.mkdir(PRIVATE_FOLDER, exist_ok=True)
            try:
                stack.enter_context(FileLock(records / "writing.lock", timeout=60))
            except Timeout:
                raise BusyError(f"Another palmlab is writing {path}.", "Try again.") from None
            for file in _both(path):  # What a kill left holds IDs.
                for leftover in list(file.parent.glob(f"{file.name}.*.tmp*")):
                    remove(leftover)
        yield
        with disk_errors(path):
            if (journal := path.with_name(f"{path.name}-journal")).exists() and any(_read(path)[_SEAL]):
                remove(journal)


@contextmanager
def _sqlite_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.IntegrityError as error:
        raise StorageError(f"The study in {path.parent} changed meanwhile.", "Try again.") from error
    except sqlite3.Error as error:
        raise DamagedRegistryError(f"Cannot use the registry {path}: {error}.", Remedy.REBUILD) from error
