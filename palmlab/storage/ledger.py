"""The ledger: a study's backups and erased cubes, kept beside the registry so that they outlive it.

Without it, a registry that is rebuilt or put back would call a volunteer gone whom a backup still holds,
and a restore would bring their cubes back.
"""

from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from palmlab.storage.atomic import disk_errors, remove
from palmlab.storage.copies import learn_backup
from palmlab.storage.database import RECORDS_FOLDER, connection, transaction
from palmlab.storage.sealed_json import read_sealed, write_sealed

LEDGER_NAME = f"{RECORDS_FOLDER}/ledger"
_VERSION = 1
_EVERYBODY = 2**62  # Volunteers and cubes may have been numbered anew.


class Ledger(NamedTuple):
    backups: list[list[Any]]  # Each one's id, path, key and time, and the erasures that it has followed.
    erased: list[str]  # Cubes' ids.
    replaced: list[str]  # The ids of other files that are no longer wanted, as after a relabelling.


def stored_ledger(registry: Path) -> Ledger:
    """Return the ledger beside a registry. One that is missing or damaged is empty."""
    stored = read_sealed(registry.parent / LEDGER_NAME, _VERSION) or {}
    return Ledger(*(stored.get(name, []) for name in Ledger._fields))


def current_ledger(registry: Path) -> Ledger:
    """Return what the ledger should say."""
    followed = "SELECT name FROM erasures WHERE (name, ?) NOT IN stale_backups ORDER BY name"
    with connection(registry) as db:
        backups = [
            [*row, [name for (name,) in db.execute(followed, row[:1])]]
            for row in db.execute("SELECT id, path, recipient, time_utc FROM backups ORDER BY id").fetchall()
        ]
        files = db.execute(
            "SELECT id, slot NOT NULL AND slot NOT IN (SELECT slot FROM cubes) "
            "FROM unwanted WHERE NOT expected"
        ).fetchall()
    return Ledger(backups, *([name for name, erased in files if erased == kind] for kind in (True, False)))


def recall(registry: Path, ledger: Ledger, on_disk: Collection[str]) -> None:
    """Teach the registry what only the ledger knows. A replaced file `on_disk` may be a cube's last copy."""
    now = current_ledger(registry)
    times = {backup[0]: backup[3] for backup in now.backups}
    backups = [backup for backup in ledger.backups if backup[3] > times.get(backup[0], "")]
    files = {*ledger.erased, *set(ledger.replaced).difference(on_disk)} - {*now.erased, *now.replaced}
    if backups or files:
        with transaction(registry, revise=False) as db:
            for *row, followed in backups:
                learn_backup(db, [*row, _EVERYBODY, _EVERYBODY], followed)
            db.executemany(
                "INSERT OR IGNORE INTO unwanted (id) SELECT ?1 WHERE ?1 NOT IN (SELECT id FROM cubes)",
                zip(files),
            )


def write_ledger(registry: Path) -> None:
    """Bring the ledger up to date. The caller holds the study, and has had the registry `recall` it."""
    path, now = registry.parent / LEDGER_NAME, current_ledger(registry)
    with disk_errors(path):
        for leftover in list(path.parent.glob(f"{path.name}.*.tmp")):  # A backup's path may hold an ID.
            remove(leftover)
        if not any(now):
            remove(path)
    if any(now) and now != stored_ledger(registry):
        write_sealed(path, _VERSION, now._asdict())
