"""Every cube's ROIs, a band a file, so that an analysis need not open a cube twice."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from palmlab.core.arrays import Array, Floats, Integers, Mask
from palmlab.core.plan import ROI_SHAPE
from palmlab.core.records import CubeRecord
from palmlab.storage.slot_file import SlotFile, Slots, crcs_of, remove_other_versions

_LEVELS = 65535
_ROI = np.dtype([("offset", "<f4"), ("step", "<f4"), ("place", "<c8", 2), ("levels", "<u2", ROI_SHAPE)])
_OUTCOME = np.dtype([("failure", "S256")])  # Empty where there is an ROI.


def pack(rois: Floats, places: Array | None = None) -> Array:
    """Return ROIs at 16 bits a pixel. It is exact for 8- and 16-bit images: each step is a power of two.

    `places` are an `Extraction`'s. Without them, the ROIs are the whole image.
    """
    packed = np.empty(len(rois), _ROI)
    packed["place"] = (0, 1) if places is None else places
    low, high = rois.min(axis=(1, 2)), rois.max(axis=(1, 2))
    step = np.exp2(np.ceil(np.log2(np.maximum((high.astype(float) - low) / _LEVELS, 1e-30)))).astype(
        np.float32
    )
    levels = rois - low[:, None, None]
    levels /= step[:, None, None]
    packed["offset"], packed["step"], packed["levels"] = low, step, np.rint(levels, out=levels)
    return packed


def unpack(packed: Array, out: Floats | None = None) -> Floats:
    """Return packed ROIs as float32, in `out` if it is given."""
    rois: Floats = np.multiply(packed["levels"], packed["step"][..., None, None], out=out)
    rois += packed["offset"][..., None, None]
    return rois


@dataclass(frozen=True)
class RoiCache:
    """The cached ROIs in one folder. Its methods raise `StorageError` if the disk fails."""

    folder: Path

    def _band(self, wavelength_nm: float) -> SlotFile:
        return SlotFile(self.folder / f"{wavelength_nm:.2f}nm.slots", _ROI)

    @property
    def _outcomes(self) -> SlotFile:
        return SlotFile(self.folder / "outcomes.slots", _OUTCOME)

    def knows(self, slots: Slots, wavelengths_nm: Sequence[float]) -> Mask:
        """Return which cubes have these bands cached, or are known to give no ROI."""
        known = self._outcomes.has_intact(slots)
        found = np.flatnonzero(known)[self._failures(slots.pick(known)) == b""]
        for wavelength_nm in wavelengths_nm:
            known[found] &= self._band(wavelength_nm).has(slots.pick(found))
        return known

    def failures(self, slots: Slots) -> dict[int, str]:
        """Return why known cubes gave no ROI, by their index in `slots`."""
        reasons = self._failures(slots)
        return {int(i): reasons[i].decode(errors="ignore") for i in np.flatnonzero(reasons != b"")}

    def _failures(self, slots: Slots) -> Array:
        return self._outcomes.read(slots)["failure"] if len(slots.numbers) else np.zeros(0, "S1")

    def read(self, wavelength_nm: float, slots: Slots) -> tuple[Floats, Array, Integers]:
        """Return one band's float32 (cube, 128, 128) ROIs, their places, and the indices of the damaged."""
        file, rois = self._band(wavelength_nm), np.empty((len(slots.numbers), *ROI_SHAPE), np.float32)
        crcs, places = np.empty(len(rois), np.int64), np.empty((len(rois), 2), np.complex64)
        with np.errstate(all="ignore"):  # A damaged record may hold any number.
            for part, packed in file.blocks(slots, 16):  # As many as the processor caches.
                crcs[part], places[part] = crcs_of(packed), packed["place"]
                unpack(packed, rois[part])
        return rois, places, np.flatnonzero(crcs != file.crcs(slots))

    def write(self, records: Sequence[CubeRecord], outcomes: Sequence[Array | str]) -> None:
        """Store each cube's outcome: its packed ROIs, or the reason why it has none."""
        if not self.folder.exists():
            remove_other_versions(self.folder)
        slots = Slots.of(records)
        by_band: dict[float, dict[int, Array]] = defaultdict(dict)
        for index, (record, outcome) in enumerate(zip(records, outcomes, strict=True)):
            if not isinstance(outcome, str):
                for band, wavelength_nm in enumerate(record.wavelengths_nm):
                    by_band[wavelength_nm][index] = outcome[band : band + 1]
        for wavelength_nm, packed in by_band.items():
            self._band(wavelength_nm).write(slots.pick(list(packed)), packed.values())
        reasons = [outcome.encode() if isinstance(outcome, str) else b"" for outcome in outcomes]
        self._outcomes.write(slots, (np.array((reason,), _OUTCOME) for reason in reasons))


@dataclass(frozen=True)
class HeldRois(RoiCache):
    """A stand-in for a cache whose disk has failed, which reads from memory."""

    rois: dict[int, dict[float, tuple[Floats, Array]]]  # An ROI and its place, by slot and wavelength.

    def read(self, wavelength_nm: float, slots: Slots) -> tuple[Floats, Array, Integers]:
        rois, places = zip(*(self.rois[slot][wavelength_nm] for slot in slots.numbers), strict=True)
        return np.stack(rois), np.stack(places), np.zeros(0, np.int64)
