"""The arrays in a MATLAB file of version 5 to 7, listed without being read.

SciPy loads a struct whole, allocates whatever a variable claims, and cannot list a file that has an object.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from palmlab.core.arrays import Array
from palmlab.core.errors import InputError
from palmlab.core.limits import MAX_BANDS
from palmlab.storage.formats.variables import Variable, unread

MAX_ARRAYS = 100_000

_HEADER_BYTES, _STEP_BYTES = 128, 2**18
_MATRIX, _COMPRESSED = 14, 15
_STORED = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_CELL, _STRUCT, _LOGICAL, _COMPLEX = 1, 2, 0x200, 0x800
_NUMBERS = dict(enumerate(("f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), 6))


def matlab_variables(path: Path) -> Iterator[tuple[str, Variable]]:
    """Yield each array of numbers, in structs and cells too. Raise `ValueError` if the file is damaged."""
    file, at, seen = _Bytes(path, 0, "<"), _HEADER_BYTES, count(1)
    file.order = "<" if file.read(at - 2, 2) == b"IM" else ">"
    while at < path.stat().st_size:
        kind, start, size, _ = file.tag(at)
        content = _Inflated(path, start, file.order) if kind == _COMPRESSED else _Bytes(path, at, file.order)
        yield from _members(content, 0, "", seen)
        at = start + size


class _Bytes:
    """A file from `start` on, as elements: each is a tag with its kind and size, and then its data."""

    def __init__(self, path: Path, start: int, order: str) -> None:
        self.path, self.start, self.order = path, start, order

    def read(self, at: int, size: int) -> bytes | bytearray:
        with self.path.open("rb") as file:
            file.seek(self.start + at)
            content = file.read(size)
        if len(content) < size:
            raise ValueError("it breaks off")
        return content

    def tag(self, at: int) -> tuple[int, int, int, int]:
        """The element's kind, where its data start, their size, and where the next element starts."""
        kind, size = struct.unpack(f"{self.order}II", self.read(at, 8))
        if kind >> 16:  # Up to four bytes of data lie in the tag itself.
            return kind & 0xFFFF, at + 4, kind >> 16, at + 8
        return kind, at + 8, size, at + 8 + -(-size // 8) * 8

    def small(self, at: int, dtype: str) -> tuple[Array, int]:
        """An element that describes an array, and where the next starts."""
        _, start, size, after = self.tag(at)
        if size > _STEP_BYTES:
            raise ValueError("an array's description is too long")
        return np.frombuffer(self.read(start, size), self.order + dtype), after


class _Inflated(_Bytes):
    """A compressed variable. Reading on is quick, and going back starts afresh."""

    _kept_at = math.inf

    def read(self, at: int, size: int) -> bytearray:
        if at < self._kept_at:
            self._inflater, self._packed_at = zlib.decompressobj(), self.start
            self._kept, self._kept_at = bytearray(), 0
        # A step more than is wanted, so that the checksum after a variable's last array is tested.
        while (end := self._kept_at + len(self._kept)) < at + size + 8 and not self._inflater.eof:
            if end <= at:
                self._kept, self._kept_at = bytearray(), end
            self._kept += self._inflater.decompress(self._packed(), _STEP_BYTES)
        offset = int(at - self._kept_at)
        if len(self._kept) < offset + size:
            raise ValueError("it breaks off")
        if size <= _STEP_BYTES:
            return self._kept[offset : offset + size]
        content, self._kept, self._kept_at = self._kept, self._kept[offset + size :], at + size
        del content[offset + size :], content[:offset]  # A cube is not copied.
        return content

    def _packed(self) -> bytes:
        if not (packed := self._inflater.unconsumed_tail):
            with self.path.open("rb") as file:
                file.seek(self._packed_at)
                if not (packed := file.read(_STEP_BYTES)):
                    raise ValueError("it breaks off")
            self._packed_at += len(packed)
        return packed


def _members(content: _Bytes, at: int, name: str, seen: Iterator[int]) -> Iterator[tuple[str, Variable]]:
    """The array at `at`, or a struct's fields and a cell array's cells, which are numbered from 1."""
    if next(seen) > MAX_ARRAYS:
        raise InputError(
            f"{content.path} is over the limit of {MAX_ARRAYS:,} arrays.",
            "Save the cube in a file of its own.",
        )
    kind, at, size, _ = content.tag(at)
    if kind != _MATRIX:
        raise ValueError("it holds something other than an array")
    if not size:
        return
    flags, at = content.small(at, "u4")
    kind = int(flags[0] & 0xFF)
    if kind not in (_CELL, _STRUCT, *_NUMBERS) or flags[0] & _LOGICAL:
        return
    lengths, at = content.small(at, "u4")
    own_name, at = content.small(at, "u1")
    shape = tuple(lengths.tolist())
    if not (name := name or _text(own_name)):  # MATLAB keeps its objects' data in a nameless array.
        return
    if kind in _NUMBERS:
        dtype = np.dtype(complex if flags[0] & _COMPLEX else _NUMBERS[kind])
        yield name, unread(shape, dtype, partial(_numbers, content, at, shape, dtype.str))
    elif (items := math.prod(shape)) <= MAX_BANDS:  # A longer one is a table of something else.
        fields = [""]
        if kind == _STRUCT:
            width, at = content.small(at, "u4")
            names, at = content.small(at, "u1")
            fields = [f"/{_text(field)}" for field in names.reshape(-1, max(width[0], 1))]
        for number in range(1, items + 1):
            for field in fields:
                after = content.tag(at)[3]
                yield from _members(content, at, name + f"/{number}" * (items > 1) + field, seen)
                at = after
        content.read(at, 0)  # This tests the checksum, which lies after the last field.


def _numbers(content: _Bytes, at: int, shape: tuple[int, ...], dtype: str) -> Array:
    kind, start, size, _ = content.tag(at)
    stored = np.dtype(content.order + _STORED[kind])  # Whole doubles may be stored as integers.
    if size != math.prod(shape) * stored.itemsize:
        raise ValueError("an array is not of the size that it states")
    return (
        np.frombuffer(content.read(start, size), stored).reshape(shape, order="F").astype(dtype, copy=False)
    )


def _text(letters: Array) -> str:
    return letters.tobytes().partition(b"\0")[0].decode(errors="replace")
