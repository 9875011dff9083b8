"""What the registry knows of withdrawals and discarded cubes, and of the files that must go."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from palmlab.core.labels import subject_key
from palmlab.storage.database import Tables, connection, transaction
from palmlab.storage.forgetting import Target, cubes_of, doubts, fingerprint, forget, path_hash, target_of
from palmlab.storage.schema import WITHDRAWN


class Erasure(NamedTuple):
    """When something was erased, how many cubes went, and its exports with the ID masked."""

    time_utc: str
    cubes: int
    copies: list[str]


class Plan(NamedTuple):
    """What an erasure would take, and what it would leave for a person to judge."""

    target: Target
    cube_ids: list[str]
    doubts: list[str]


class EarlierFile(NamedTuple):
    """A cube's file from before it was relabelled."""

    slot: int
    sha256: str


class Erasures(Tables):
    """The registry's tables of erasures and unwanted files. An erasure has a name that holds no ID."""

    def names(self) -> set[str]:
        """Return the names of the erasures that are done."""
        return set(self._column("SELECT name FROM erasures"))

    def name_for(self, subject: str) -> str | None:
        """Return the name of an enrolled volunteer's withdrawal, or else of this ID's last one, or None."""
        with connection(self.path) as db:
            hashed = fingerprint(db, subject)
        for (number,) in self._rows("SELECT id FROM volunteers WHERE key = ?", subject_key(subject)):
            return f"{WITHDRAWN}{number}-{hashed}"
        done = self._rows("SELECT name FROM erasures WHERE name LIKE ? ORDER BY rowid", f"%-{hashed}")
        return str(done[-1][0]) if done else None

    def plan(self, name: str) -> Plan:
        """Return what the erasure with this name would do."""
        with connection(self.path) as db:
            target = target_of(db, name)
            return Plan(target, list(cubes_of(db, target)), doubts(db, target))

    def carry_out(self, name: str, unregistered: Sequence[str], reason: str) -> None:
        """Forget what an erasure names, and mark its files, with the `unregistered` ones, as unwanted."""
        with transaction(self.path, scrub=True) as db:
            forget(db, name, unregistered, self.operator, reason)

    def done(self, name: str) -> Erasure:
        """Return an erasure that has been carried out."""
        ((time_utc, cubes, copies),) = self._rows(
            "SELECT time_utc, cubes, copies FROM erasures WHERE name = ?", name
        )
        return Erasure(time_utc, cubes, json.loads(copies))

    def expect(self, cube_ids: Iterable[str]) -> None:
        """Mark cube files about to be written, so that a crash cannot leave one that nothing accounts for."""
        with transaction(self.path, revise=False) as db:
            db.executemany("INSERT INTO unwanted (id, expected) VALUES (?, 1)", zip(cube_ids))

    def unwanted(self) -> set[str]:
        """Return the ids of all cube files that were ever erased, replaced or abandoned."""
        return set(self._column("SELECT id FROM unwanted"))

    def took(self, cube_id: str) -> bool:
        """Return whether the cube that had this id was erased."""
        query = (
            "SELECT 1 FROM unwanted WHERE id = ? AND slot NOT NULL AND slot NOT IN (SELECT slot FROM cubes)"
        )
        return bool(self._rows(query, cube_id))

    def earlier_files(self) -> dict[str, EarlierFile]:
        """Return, by id, the files that relabelled cubes had before."""
        query = "SELECT unwanted.id, slot, unwanted.sha256 FROM unwanted JOIN cubes USING (slot)"
        return {cube_id: EarlierFile(*rest) for cube_id, *rest in self._rows(query)}

    def learn_earlier_files(self, files: Mapping[str, EarlierFile]) -> None:
        """Note which cube each of these was, which version 1 of the registry did not keep."""
        with transaction(self.path, revise=False) as db:
            db.executemany(
                "UPDATE unwanted SET slot = ?, sha256 = ? WHERE id = ? AND slot IS NULL",
                ([*file, cube_id] for cube_id, file in files.items()),
            )

    def slots(self) -> set[int]:
        """Return the slots of the erased cubes."""
        query = "SELECT slot FROM unwanted WHERE slot IS NOT NULL AND slot NOT IN (SELECT slot FROM cubes)"
        return set(self._column(query))

    def unwanted_files(self, *, purged_too: bool) -> set[str]:
        """Return the hashes of the paths of erased exports that lay in the study."""
        return set(self._column("SELECT hash FROM unwanted_files WHERE NOT purged OR ?", purged_too))

    def disown(self, names: Iterable[str]) -> None:
        """Keep these files of the study out of every backup. They are not palmlab's to delete here."""
        with transaction(self.path, revise=False, scrub=True) as db:
            for name in names:
                db.execute("DELETE FROM files WHERE name = ?", [name])
                db.execute("INSERT OR IGNORE INTO unwanted_files VALUES (?, 1)", [path_hash(name)])

    def all_purged(self) -> bool:
        """Return whether every unwanted file is known to be deleted."""
        return not self._rows(
            "SELECT 1 FROM unwanted WHERE NOT purged UNION SELECT 1 FROM unwanted_files WHERE NOT purged"
        )

    def mark_purged(self) -> None:
        """Record that every unwanted file is deleted."""
        with transaction(self.path, revise=False) as db:
            db.execute("DELETE FROM unwanted WHERE expected")
            for table in ("unwanted", "unwanted_files"):
                db.execute(f"UPDATE {table} SET purged = 1 WHERE NOT purged")
