"""The raw file that takes a sweep's frames as they come, so that no crash loses an acknowledged one.

Every part has its own CRC and a place that follows from the header alone, so damage to one frame
cannot hide the next. docs/formats.md gives the layout.
"""

import io
import json
import math
import os
import struct
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np
from isal.isal_zlib import crc32

from palmlab.core.arrays import Array
from palmlab.core.bands import SAME_BAND_NM
from palmlab.core.cube import CubeInfo, Ending
from palmlab.core.errors import Remedy, StorageError
from palmlab.core.labels import parse_subject
from palmlab.core.limits import check_version
from palmlab.core.low_rank import LowRankStack
from palmlab.core.plan import Frame
from palmlab.core.references import STACK_NAMES, WHOLE, References
from palmlab.storage.atomic import (
    disk_errors,
    open_private,
    remove,
    require_free_space,
    sync_folder,
    write_all,
)
from palmlab.storage.checks import check_layout, check_references, reading
from palmlab.storage.description import RecordedCube, info_from_json, info_to_json
from palmlab.storage.spans import span

SPOOL_VERSION = 2

_MAGIC = b"PALMSPOL"
_PREFIX = struct.Struct("<8sIQI")  # Magic, version, header length, header CRC.
_CRC = struct.Struct("<I")
_BLOCK_BYTES = 4096  # Parts start on a disk block, so that a torn write cannot reach an earlier part.
_COUNTS = np.dtype("<u2")
_SPARE_BYTES = 2**20


class TornSpoolError(StorageError):
    """The writer stopped before its header was whole. No frame was acknowledged: the file may go."""


class SpoolWriter:
    """A new spool. Raises `PalmlabError` at once if the sweep could not be stored afterwards."""

    def __init__(
        self, path: Path, info: CubeInfo, frame_shape: tuple[int, int], references: References | None
    ) -> None:
        self.path = path
        self.frames = 0
        self._plan = info.plan
        self._frame_shape = tuple(frame_shape)
        # What could not be committed afterwards is refused now, before a hand is under the lamps.
        check_layout(path, (len(info.plan), *frame_shape), _COUNTS)
        if references:
            check_references(path, references, (len(info.plan), *frame_shape))
        if info.label:
            parse_subject(info.label.subject)
        header = _encode_header(info, frame_shape, references)
        self._ending_at = _whole_blocks(len(header))
        self._slot_bytes = _slot_bytes(frame_shape)
        spool_bytes = self._ending_at + len(info.plan) * self._slot_bytes
        require_free_space(path.parent, 2 * spool_bytes + _SPARE_BYTES)  # The cube may not compress.
        with disk_errors(path):
            self._file = io.FileIO(path, "xb", opener=open_private)
            try:
                # The ending's block is taken now, so that it can still be written when the disk is full.
                self._write(0, header.ljust(self._ending_at + _BLOCK_BYTES, b"\0"))
                sync_folder(path.parent)
            except BaseException:
                self.close()
                with suppress(OSError):
                    remove(path)
                raise

    def append(self, frame: Frame) -> None:
        """Write and sync the next frame. Raise `StorageError` if it is off the plan, or the disk fails."""
        self._check_is_next(frame)
        counts = np.ascontiguousarray(frame.counts, _COUNTS).data.cast("B")
        note = {
            "index": self.frames,
            "wavelength_nm": float(frame.wavelength_nm),
            "exposure_s": float(frame.exposure_s),
            "time_s": float(frame.time_s),
            "temperatures_c": {name: float(value) for name, value in frame.temperatures_c.items()},
            "crc": crc32(counts),
        }
        with disk_errors(self.path):
            at = self._ending_at + _BLOCK_BYTES + self.frames * self._slot_bytes
            self._write(at, _encode_note(note), counts)
        self.frames += 1

    def finish(self, ending: Ending, reason: str = "") -> None:
        """Record how the sweep ended, and close the file."""
        note = {"ending": ending, "reason": reason[:600], "frames": self.frames}
        try:
            with disk_errors(self.path):
                self._write(self._ending_at, _encode_note(note))
        finally:
            self.close()

    def close(self) -> None:
        """Close the file, with no ending recorded."""
        with suppress(OSError):  # All that was acknowledged is synced already.
            self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_is_next(self, frame: Frame) -> None:
        if self.frames == len(self._plan):
            fault = "comes after the plan's last"
        elif not (
            abs(frame.wavelength_nm - (planned_nm := self._plan[self.frames].wavelength_nm)) <= SAME_BAND_NM
        ):
            fault = f"came where the plan has {planned_nm:g} nm"
        elif frame.counts.shape != self._frame_shape or not np.can_cast(frame.counts.dtype, _COUNTS):
            fault = f"is {frame.counts.shape} {frame.counts.dtype}, not {self._frame_shape} uint16"
        elif not math.isfinite(frame.exposure_s + frame.time_s):
            fault = "has no finite exposure or time"
        else:
            return
        raise StorageError(
            f"A frame at {frame.wavelength_nm:g} nm {fault}, and was not stored in {self.path}.",
            Remedy.TEST_RIG,
        )

    def _write(self, at: int, *parts: bytes | memoryview) -> None:
        self._file.seek(at)
        for part in parts:
            write_all(self._file, part)
        os.fsync(self._file.fileno())
        self.path.stat()  # Writing to a deleted file succeeds, and keeps nothing.


class SpoolCube(RecordedCube):
    """The whole frames of a spool. `damaged_frames` counts acknowledged ones that failed their CRC."""

    def __init__(self, path: Path, file: io.BufferedIOBase) -> None:
        self.path = path
        self.dtype = _COUNTS
        self._file = file
        self._lock = threading.Lock()
        info, frame_shape, references = _read_header(path, file)
        self._ending_at = _whole_blocks(file.tell())
        self.shape = (0, *frame_shape)
        self._notes = [note for step in range(len(info.plan)) if (note := self._whole_frame(step))]
        steps = [note["index"] for note in self._notes]
        self.shape = (len(steps), *frame_shape)
        self.wavelengths_nm, self.exposures_s, self.times_s = (
            np.array([note[key] for note in self._notes], np.float64)
            for key in ("wavelength_nm", "exposure_s", "time_s")
        )
        self.temperatures_c = tuple(note["temperatures_c"] for note in self._notes)
        self.references = references and references.select(steps)
        recorded = self._note_at(self._ending_at) or {}
        self.damaged_frames = max(recorded.get("frames", 0), steps[-1] + 1 if steps else 0) - len(steps)
        self.info = self._with_ending(info, recorded)

    def band(self, index: int, rows: slice = WHOLE, columns: slice = WHOLE) -> Array:
        note = self._notes[index]
        down, step = span(rows, self.shape[1])
        with disk_errors(self.path):
            counts = self._rows(note["index"], down.start, len(down))
        if counts is None or (len(counts) == self.shape[1] and crc32(counts.data) != note["crc"]):
            raise StorageError(f"{self.path} changed while it was read. Check the disk, then try again.")
        return counts[::step, columns]

    def close(self) -> None:
        self._file.close()

    def _with_ending(self, info: CubeInfo, recorded: dict[str, Any]) -> CubeInfo:
        if self.shape[0] == len(info.plan):
            return replace(info, ending="completed", ending_reason="")
        ending = recorded.get("ending", "interrupted")
        reason = str(recorded.get("reason", ""))
        if self.damaged_frames:
            reason = f"{reason} {self.damaged_frames} of its frames were damaged on the disk.".strip()
        if ending == "completed" or ending not in get_args(Ending):
            return replace(info, ending="interrupted", ending_reason=reason)
        return replace(info, ending=ending, ending_reason=reason)

    def _slot_at(self, step: int) -> int:
        return self._ending_at + _BLOCK_BYTES + step * _slot_bytes(self.shape[1:])

    def _whole_frame(self, step: int) -> dict[str, Any] | None:
        note = self._note_at(self._slot_at(step))
        if note is None or note.get("index") != step:
            return None
        counts = self._rows(step, 0, self.shape[1])
        return note if counts is not None and crc32(counts.data) == note["crc"] else None

    def _note_at(self, at: int) -> dict[str, Any] | None:
        self._file.seek(at)
        text = _unsealed(self._file.read(_BLOCK_BYTES), _BLOCK_BYTES)
        return None if text is None else dict(json.loads(text))

    def _rows(self, step: int, first: int, count: int) -> Array | None:
        counts = np.empty((count, self.shape[2]), _COUNTS)
        with self._lock:
            self._file.seek(self._slot_at(step) + _BLOCK_BYTES + first * self.shape[2] * _COUNTS.itemsize)
            return counts if self._file.readinto(counts.data) == counts.nbytes else None


def read_spool(path: Path) -> SpoolCube:
    """Open a spool. Raise `TornSpoolError` if nothing was acknowledged; after any other error, keep it."""
    with reading(path, "a spool"):
        file = io.BufferedReader(io.FileIO(path), _BLOCK_BYTES)
        try:
            return SpoolCube(path, file)
        except BaseException:
            file.close()
            raise


def _whole_blocks(size_bytes: int) -> int:
    return -(-size_bytes // _BLOCK_BYTES) * _BLOCK_BYTES


def _slot_bytes(frame_shape: tuple[int, int]) -> int:
    return _BLOCK_BYTES + _whole_blocks(frame_shape[0] * frame_shape[1] * _COUNTS.itemsize)


def _sealed(content: bytes) -> bytes:
    return content + _CRC.pack(crc32(content))


def _unsealed(sealed: bytes, size_bytes: int) -> bytes | None:
    content = sealed[: -_CRC.size]
    return content if len(sealed) == size_bytes and _sealed(content) == sealed else None


def _encode_note(note: dict[str, Any]) -> bytes:
    text = json.dumps(note, ensure_ascii=False).encode(errors="replace")
    if len(text) > _BLOCK_BYTES - _CRC.size:
        raise StorageError("A frame came with too many temperatures to store. Report fewer from the driver.")
    return _sealed(text.ljust(_BLOCK_BYTES - _CRC.size))


def _encode_header(info: CubeInfo, frame_shape: tuple[int, int], references: References | None) -> bytes:
    body = io.BytesIO()
    body.write(f"{info_to_json(info)}\n".encode())
    np.save(body, np.array([*frame_shape, references.bin_px if references else 0]))
    if references:
        for array in (references.dark, references.white, references.bad_pixels):
            np.save(body, array, allow_pickle=False)
        stacks = references.stacks
        np.save(body, np.array([stacks[name].bin_px if name in stacks else 0 for name in STACK_NAMES]))
        for stack in stacks.values():
            np.save(body, stack.weights, allow_pickle=False)
            np.save(body, stack.images, allow_pickle=False)
    header = body.getvalue()
    return _sealed(_PREFIX.pack(_MAGIC, SPOOL_VERSION, len(header), crc32(header))) + header


def _read_header(path: Path, file: io.BufferedIOBase) -> tuple[CubeInfo, tuple[int, int], References | None]:
    torn = TornSpoolError(f"{path} was cut off before its first frame, and holds nothing. Delete it.")
    damaged = StorageError(
        f"The header of the spool {path} is damaged, though frames may follow it. "
        "Keep the file, and check the disk."
    )
    size_bytes = os.fstat(file.fileno()).st_size
    sealed_bytes = _PREFIX.size + _CRC.size
    prefix = _unsealed(file.read(sealed_bytes), sealed_bytes)
    if prefix is None or not prefix.startswith(_MAGIC):
        # A power cut can leave a file with its length but only zeros in it.
        blank = not any(block.strip(b"\0") for block in iter(lambda: file.read(2**20), b""))
        raise torn if blank else damaged
    _, version, header_bytes, header_crc = _PREFIX.unpack(prefix)
    check_version(path, version, SPOOL_VERSION)
    header = file.read(min(header_bytes, size_bytes))
    if len(header) < header_bytes or crc32(header) != header_crc:
        raise torn if size_bytes <= _whole_blocks(sealed_bytes + header_bytes) + _BLOCK_BYTES else damaged
    body = io.BytesIO(header)
    info = info_from_json(body.readline())
    rows, columns, bin_px = np.load(body).tolist()
    check_layout(path, (len(info.plan), rows, columns), _COUNTS)
    if not bin_px:
        return info, (rows, columns), None
    dark, white, bad_pixels = np.load(body), np.load(body), np.load(body)
    sides = zip(STACK_NAMES, np.load(body).tolist(), strict=True) if version > 1 else ()
    stacks = {name: LowRankStack(np.load(body), np.load(body), side) for name, side in sides if side}
    return info, (rows, columns), References(dark, white, bin_px, bad_pixels, **stacks)
