"""A cache of equal-sized records, one a cube, laid side by side so that a whole band reads at once."""

import hashlib
import os
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from isal.isal_zlib import crc32

from palmlab.core.arrays import Array, Integers, Mask
from palmlab.core.records import CubeRecord
from palmlab.storage.atomic import PRIVATE_FILE, PRIVATE_FOLDER, disk_errors, remove

_OWNER = np.dtype("<u8")
_MAPS = sys.platform != "win32"  # There, a mapped file cannot be deleted, replaced or shortened.
_BLOCK_RECORDS = 64
# One for each slot. Slots count from 1, so the first is free to hold the record size, twice over.
_SEAL = np.dtype([("owner", _OWNER), ("crc", _OWNER)])


class Slots(NamedTuple):
    """Where records lie, and whose they must be: a stale cache can never speak for another cube."""

    numbers: Integers
    owners: Integers

    @classmethod
    def of(cls, records: Sequence[CubeRecord]) -> Self:
        """Return the slots of these cubes."""
        tokens = [_token(record) if record.gaps_px else record.cube_id[:16] for record in records]
        owners = np.frombuffer(bytes.fromhex("".join(tokens)), _OWNER)
        return cls(np.array([record.slot for record in records], np.int64), owners)

    def pick(self, which: Array | Sequence[int] | slice) -> "Slots":
        """Return some of the slots, by index, mask or slice."""
        return Slots(self.numbers[which], self.owners[which])


@dataclass(frozen=True)
class SlotFile:
    """Records lie in `path`. Their owners and CRCs are written beside it, once the records are on disk."""

    path: Path
    record: np.dtype[Any]

    def has(self, slots: Slots) -> Mask:
        """Return which slots hold a record of their owner."""
        return self.crcs(slots) >= 0

    def has_intact(self, slots: Slots) -> Mask:
        """As `has`, but read and verify the records too: for small ones."""
        crcs = self.crcs(slots)
        if (found := crcs >= 0).any():
            found[found] = crcs_of(self.read(slots.pick(found))) == crcs[found]
        return found

    def crcs(self, slots: Slots) -> Integers:
        """Return what `crcs_of` must give for the slots' records; -1 for those that are absent."""
        first = int(slots.numbers.min()) if len(slots.numbers) else 0
        seals = _read_seals(self.path, first, int(slots.numbers.max(initial=0)) + 1)
        rows, crcs = slots.numbers - first, np.full(len(slots.numbers), -1)
        there = np.flatnonzero(rows < len(seals))
        there = there[seals["owner"][rows[there]] == slots.owners[there]]
        crcs[there] = seals["crc"][rows[there]]
        return crcs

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
        size, seals_path, sealed = self.record.itemsize, _seals_path(self.path), []

        def pieces() -> Iterator[tuple[int, bytes]]:
            for slot, owner, record in zip(slots.numbers, slots.owners, records, strict=True):
                data = record.tobytes()
                sealed.append((slot * _SEAL.itemsize, np.array((owner, crc32(data)), _SEAL).tobytes()))
                yield (slot - 1) * size, data

        with disk_errors(self.path):
            self.path.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
            # Writing past the end of a file that was cut short would bring its lost records back, as zeros.
            reached_bytes = (
                _SEAL.itemsize * (self.path.stat().st_size // size + 1) if self.path.exists() else 0
            )
            if seals_path.exists() and seals_path.stat().st_size > reached_bytes:
                os.truncate(seals_path, reached_bytes)
            _write_at(self.path, pieces())
            _write_at(seals_path, [(0, np.array((size, size), _SEAL).tobytes()), *sealed], sync=False)


def crcs_of(records: Array) -> Integers:
    """Return each record's CRC-32."""
    rows = records.view(np.uint8).reshape(len(records), records.itemsize)
    return np.fromiter(map(crc32, rows), np.int64, len(rows))


def remove_other_versions(folder: Path) -> None:
    """Delete the caches that `folder`, named KIND-VERSION, replaces."""
    for other in folder.parent.glob(folder.name.rpartition("-")[0] + "-*"):
        if other != folder:
            shutil.rmtree(other, ignore_errors=True)


def erase_slots(folder: Path, slots: Collection[int]) -> None:
    """Overwrite these slots' records in every slot file below `folder`, without taking any more room."""
    with disk_errors(folder):
        for path in list(folder.rglob("*.slots")):
            try:
                if not _erase(path, sorted(slots)):
                    remove(path)
            except OSError:  # A file system that copies on write needs room even for this.
                remove(path)


def drop_damaged(path: Path) -> int:
    """Verify every record of a slot file. Return how many are damaged, and count those as absent from now."""
    seals = _read_seals(path)
    numbers = np.flatnonzero(seals["owner"])[1:]
    if not len(numbers):
        return 0
    file = SlotFile(path, np.dtype([("bytes", np.uint8, int(seals[0]["owner"]))]))
    blocks = file.blocks(Slots(numbers, numbers), 16)
    damaged = numbers[np.concatenate([crcs_of(block) for _, block in blocks]) != seals["crc"][numbers]]
    if len(damaged):
        with suppress(OSError):  # Every reader verifies what it reads.
            _write_at(_seals_path(path), ((slot * _SEAL.itemsize, bytes(_SEAL.itemsize)) for slot in damaged))
    return len(damaged)


def _erase(path: Path, slots: Sequence[int]) -> bool:
    """Return False if the file does not say how large its records are."""
    if not len(seals := _read_seals(path)):
        return False
    size = int(seals[0]["owner"])
    owned = [slot for slot in slots if slot < len(seals) and seals[slot]["owner"]]
    with path.open("rb") as file:
        # Not only the owned ones: a crash may have come between a record and its seal.
        held = ((file.seek((slot - 1) * size), file.read(size)) for slot in slots)
        filled = [(offset, len(data)) for offset, data in held if data.strip(b"\0")]
    if owned or filled:
        _write_at(_seals_path(path), ((slot * _SEAL.itemsize, bytes(_SEAL.itemsize)) for slot in owned))
        _write_at(path, ((offset, bytes(length)) for offset, length in filled))
    return True


def _token(record: CubeRecord) -> str:
    """What was cut from other gaps is another cube's, as far as a cache knows."""
    return hashlib.sha256(f"{record.cube_id} {record.gaps_px}".encode()).hexdigest()[:16]


def _seals_path(path: Path) -> Path:
    return path.with_suffix(".seals")


def _read_seals(path: Path, first: int = 0, end: int = sys.maxsize) -> Array:
    """Return the seals from slot `first` to `end` that the file reaches; none if their header is damaged."""
    with disk_errors(path), suppress(FileNotFoundError), _seals_path(path).open("rb") as file:
        size, again = np.frombuffer(file.read(_SEAL.itemsize).ljust(_SEAL.itemsize, b"\0"), _OWNER).tolist()
        if 0 < size == again:
            file.seek(first * _SEAL.itemsize)
            data = file.read(max(min(end, path.stat().st_size // size + 1) - first, 0) * _SEAL.itemsize)
            return np.frombuffer(data, _SEAL, len(data) // _SEAL.itemsize)
    return np.zeros(0, _SEAL)


def _write_at(path: Path, pieces: Iterable[tuple[int, bytes]], *, sync: bool = True) -> None:
    path.touch(PRIVATE_FILE)
    with path.open("r+b") as file:
        for offset, data in pieces:
            file.seek(offset)
            file.write(data)
        file.flush()
        if sync:
            os.fsync(file.fileno())
