"""A cache of equal-sized records, one a cube, laid side by side so that a whole band reads at once."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from palmlab.core.arrays import Array, Integers, Mask
from palmlab.core.records import CubeRecord
from palmlab.storage.atomic import disk_errors, remove

_OWNER = np.dtype("<u8")
_MAPS = sys.platform != "win32"  # There, a mapped file cannot be deleted, replaced or shortened.
_BLOCK_RECORDS = 64
_HEADER_ITEMS = 1  # Slots count from 1, so the owners' first item is free to hold the record size.


class Slots(NamedTuple):
    """Where records lie, and whose they must be: a stale cache can never speak for another cube."""

    numbers: Integers
    owners: Integers

    @classmethod
    def of(cls, records: Sequence[CubeRecord]) -> Self:
        """Return the slots of these cubes."""
        owners = np.frombuffer(bytes.fromhex("".join([record.cube_id[:16] for record in records])), _OWNER)
        return cls(np.array([record.slot for record in records], np.int64), owners)

    def pick(self, which: Array | Sequence[int] | slice) -> "Slots":
        """Return some of the slots, by index, mask or slice."""
        return Slots(self.numbers[which], self.owners[which])


@dataclass(frozen=True)
class SlotFile:
    """Records lie in `path`. Their owners are written beside it, and only once the records are on disk."""

    path: Path
    record: np.dtype[Any]

    def has(self, slots: Slots) -> Mask:
        """Return which slots hold a record of their owner."""
        owners = _read_owners(self.path)
        # A record that the file no longer reaches, as after a partial copy, counts as missing.
        stored = min(len(owners), self.path.stat().st_size // self.record.itemsize + 1) if len(owners) else 0
        found: Mask = slots.numbers < stored
        found[found] = owners[slots.numbers[found]] == slots.owners[found]
        return found

    def blocks(self, slots: Slots, most: int) -> Iterator[tuple[slice, Array]]:
        """Yield runs of neighbouring records, each with its place in `slots`, in one reused buffer.

        A disk that vanishes then gives a `StorageError`, where a mapped file would crash the process.
        """
        buffer = np.empty(most, self.record)
        breaks = (np.flatnonzero(np.diff(slots.numbers) != 1) + 1).tolist()
        with disk_errors(self.path), self.path.open("rb", buffering=0) as file:
            for first, end in pairwise([0, *breaks, len(slots.numbers)]):
                for start in range(first, end, most):
                    block = buffer[: min(most, end - start)]
                    file.seek(int(slots.numbers[start] - 1) * self.record.itemsize)
                    if file.readinto(block.view(np.uint8).data) != block.nbytes:
                        raise OSError("it was cut short while it was read")
                    yield slice(start, start + len(block)), block

    def read(self, slots: Slots) -> Array:
        """Return the slots' records. Neighbouring slots come back mapped, with no copy, but on Windows."""
        if not _MAPS:
            records = np.empty(len(slots.numbers), self.record)
            for place, block in self.blocks(slots, _BLOCK_RECORDS):
                records[place] = block
            return records
        rows = slots.numbers - 1
        with disk_errors(self.path):
            stored = np.asarray(np.memmap(self.path, self.record, "r", shape=int(rows.max()) + 1))
        return stored[rows[0] : rows[-1] + 1] if (np.diff(rows) == 1).all() else stored[rows]

    def write(self, slots: Slots, records: Iterable[Array]) -> None:
        """Store a record for each slot. Raise `StorageError` if the disk fails."""
        size = self.record.itemsize
        with disk_errors(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            _write_at(self.path, zip((slots.numbers - 1) * size, (r.tobytes() for r in records), strict=True))
            owners = zip(slots.numbers * _OWNER.itemsize, (o.tobytes() for o in slots.owners), strict=True)
            header = (0, np.array(size, _OWNER).tobytes())
            _write_at(_owners_path(self.path), [header, *owners], sync=False)


def remove_other_versions(folder: Path) -> None:
    """Delete the caches that `folder`, named KIND-VERSION, replaces."""
    for other in folder.parent.glob(folder.name.rpartition("-")[0] + "-*"):
        if other != folder:
            shutil.rmtree(other, ignore_errors=True)


def erase_all_but(folder: Path, kept_slots: set[int], last_slot: float = np.inf) -> None:
    """Overwrite every other record up to `last_slot`, in the slot files of whatever version are there."""
    kept = np.fromiter(kept_slots, np.int64)
    with disk_errors(folder):
        for path in folder.rglob("*.slots"):
            owners = _read_owners(path)
            if not len(owners) or not owners[0]:
                remove(path)
                continue
            size = int(owners[0])
            # Not only the owned ones: a crash may have come between a record and its owner.
            stored = np.arange(_HEADER_ITEMS, -(-path.stat().st_size // size) + 1)
            gone = np.setdiff1d(stored[stored <= last_slot], kept, assume_unique=True)
            erased = np.iinfo(_OWNER).max
            known = gone[gone < len(owners)]
            gone = np.setdiff1d(gone, known[owners[known] == erased], assume_unique=True)
            if len(gone):
                _write_at(path, (((slot - 1) * size, bytes(size)) for slot in gone))
                _write_at(
                    _owners_path(path), ((slot * _OWNER.itemsize, b"\xff" * _OWNER.itemsize) for slot in gone)
                )


def _owners_path(path: Path) -> Path:
    return path.with_suffix(".owners")


def _read_owners(path: Path) -> Integers:
    with disk_errors(path):
        if not (path.exists() and _owners_path(path).exists()):
            return np.zeros(0, _OWNER)
        return np.fromfile(_owners_path(path), _OWNER)


def _write_at(path: Path, pieces: Iterable[tuple[int, bytes]], *, sync: bool = True) -> None:
    path.touch(0o600)
    with path.open("r+b") as file:
        for offset, data in pieces:
            file.seek(offset)
            file.write(data)
        file.flush()
        if sync:
            os.fsync(file.fileno())
