"""The ROIs of a study's cubes: cut once, on every core, and kept."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from palmlab.analysis.pixel_references import with_pixel_references
from palmlab.analysis.screening import Screening, Screenings, screen
from palmlab.core.arrays import Array, Floats, Integers
from palmlab.core.cube import Cube
from palmlab.core.errors import InputError, PalmlabError, RoiError, StorageError
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord, Gaps, Verdict
from palmlab.jobs.pools import map_on_all_cores
from palmlab.recognition.matchers.orientation.camera import Views
from palmlab.recognition.roi.extract import ROI_VERSION, extract
from palmlab.recognition.roi.placement import Placement
from palmlab.storage.cube_file import CubeFile
from palmlab.storage.roi_cache import HeldRois, RoiCache, pack, unpack
from palmlab.storage.slot_file import Slots, erase_slots
from palmlab.study.checksums import damaged
from palmlab.study.folder import StudyFolder

Item = TypeVar("Item")
_ROIS_A_BATCH = 4096  # About 130 MB between syncs, which is also the most that an interruption costs.


@dataclass(frozen=True)
class StudyRois:
    """The cubes that gave an ROI, and why the others did not."""

    study: StudyFolder
    cache: RoiCache
    records: list[CubeRecord]
    failures: list[tuple[CubeRecord, str]]
    unreadable: list[CubeRecord]  # The failures that are the file's, and not the palm's.
    held: Mapping[int, Screening] | None = None  # By slot, if there is no cache to keep them in.

    @cached_property
    def slots(self) -> Slots:
        """Where the cubes lie in the cache."""
        return Slots.of(self.records)

    def screenings(self, records: Sequence[CubeRecord]) -> list[Screening]:
        """Return the screenings of some cubes. One that a rig has judged has no flaw."""
        if self.held is None:
            return Screenings(self.cache.folder).read(records)
        return [self.held.get(record.slot, Screening()) for record in records]

    def require_readable(self) -> None:
        """Raise `StorageError` if a usable cube was left out because its file is missing or damaged."""
        for record in (record for record in self.unreadable if record.usable):
            raise damaged(self.study.cube_path(record.cube_id), record.title)

    def band(self, wavelength_nm: float) -> Floats:
        """Return every cube's ROI in one band, as (cube, 128, 128)."""
        return self.some(np.arange(len(self.records)), wavelength_nm)

    def cubes(self, indices: Integers | Sequence[int], wavelengths_nm: Sequence[float]) -> Floats:
        """Return the ROIs of some cubes, as (cube, band, 128, 128)."""
        return self.views(wavelengths_nm, np.asarray(indices, np.int64)).rois

    def some(self, indices: Integers | Sequence[int], wavelength_nm: float) -> Floats:
        """Return the ROIs of some cubes in one band. What is damaged in the cache is cut again.

        Raise `PalmlabError` if the cube is damaged too.
        """
        return self._read(indices, wavelength_nm)[0]

    def views(self, wavelengths_nm: Sequence[float], indices: Integers) -> Views:
        """Return the ROIs of some cubes, with their places on the sensor."""
        rois, places = zip(*(self._read(indices, nm) for nm in wavelengths_nm), strict=True)
        return Views(np.stack(rois, axis=1), np.stack(places, axis=1))

    def _read(self, indices: Integers | Sequence[int], wavelength_nm: float) -> tuple[Floats, Array]:
        rois, places, spoiled = self.cache.read(wavelength_nm, self.slots.pick(indices))
        records = [self.records[indices[index]] for index in spoiled]
        for index, record, cut in zip(spoiled, records, _cut(self.study, records, Monitor()), strict=True):
            if not isinstance(packed := cut.rois if isinstance(cut, Cut) else cut, np.ndarray):
                raise StorageError(f"{record.title} must be cut again, and cannot be. {packed}")
            logging.getLogger(__name__).warning("The cache of cube %s was damaged", record.cube_id)
            band = packed[record.wavelengths_nm.index(wavelength_nm)]
            rois[index], places[index] = unpack(band), band["place"]
            with suppress(StorageError), minding_withdrawals(self.study, [record]):
                self.cache.write([record], [packed])
        return rois, places


def roi_cache(study: StudyFolder) -> RoiCache:
    """Return the study's cache for this version of the ROI."""
    return RoiCache(study.cache_folder / f"rois-{ROI_VERSION}")


class Cut(NamedTuple):
    """What the cache keeps of a cube: its packed ROIs, or why it has none, and an import's screening."""

    rois: Array | str
    screening: Screening = Screening()

    def verdict(self, cube: Cube) -> tuple[Verdict, str]:
        """Return the verdict for a cube that comes from no rig, and its reason."""
        if isinstance(self.rois, str):
            return "retake", f"The palm was not found. {self.rois}"
        return self.screening.verdict(cube.info.label.hand if cube.info.label else None)


def cut_rois(cube: Cube, gaps_px: Gaps | None = None) -> Cut:
    """Cut a cube's ROIs, and screen it if it is imported."""
    try:
        extraction = extract(cube, Placement(*gaps_px) if gaps_px else None)
    except RoiError as error:
        return Cut(str(error), screen(cube, None))
    screening = screen(cube, extraction) if cube.info.origin == "imported" else Screening()
    return Cut(pack(extraction.rois, extraction.places), screening)


def cache_cuts(study: StudyFolder, records: Sequence[CubeRecord], cuts: Sequence[Cut]) -> None:
    """Store what was cut from these cubes. Raise `StorageError` if the cache fails."""
    cache = roi_cache(study)
    cache.write(records, [cut.rois for cut in cuts])
    Screenings(cache.folder).write(records, [cut.screening for cut in cuts])


@contextmanager
def minding_withdrawals(study: StudyFolder, records: Sequence[CubeRecord]) -> Iterator[None]:
    """Raise `InputError` after the block if any of these cubes was withdrawn during it.

    This is for work that does not hold the study. What it cached of such a cube is erased.
    """
    try:
        yield
    finally:
        mine, registered = {record.slot for record in records}, study.registry.slots()
        if not mine <= registered:
            erase_slots(study.cache_folder, mine - registered)
            raise InputError("A volunteer withdrew while this was running. Run it again.")


def load_rois(
    study: StudyFolder,
    records: Sequence[CubeRecord],
    wavelengths_nm: Sequence[float],
    monitor: Monitor,
    scheduler: str | None = None,
) -> StudyRois:
    """Return the cubes' ROIs, cutting those not yet cached. Raise `StorageError` if the cache fails.

    An unreadable cube is a failure now, and is tried again next time.
    """
    cache = roi_cache(study)
    known = cache.knows(Slots.of(records), wavelengths_nm) & ~Screenings(cache.folder).lacking(records)
    missing = list(compress(records, ~known))
    if missing and not study.writable:
        return hold_rois(study, records, wavelengths_nm, monitor)
    outcomes = _cut(study, missing, monitor, scheduler)
    reasons: dict[int, str] = {}
    pairs = zip(missing, outcomes, strict=True)
    for batch in in_batches((pair, len(pair[0].wavelengths_nm)) for pair in pairs):
        reasons |= {record.slot: str(error) for record, error in batch if isinstance(error, PalmlabError)}
        if read := [(record, outcome) for record, outcome in batch if not isinstance(outcome, PalmlabError)]:
            cache_cuts(study, [record for record, _ in read], [outcome for _, outcome in read])
    unreadable = [record for record in missing if record.slot in reasons]
    readable = [record for record in records if record.slot not in reasons]
    reasons |= {readable[index].slot: reason for index, reason in cache.failures(Slots.of(readable)).items()}
    failures = [(record, reasons[record.slot]) for record in records if record.slot in reasons]
    return StudyRois(
        study, cache, [record for record in records if record.slot not in reasons], failures, unreadable
    )


def hold_rois(
    study: StudyFolder, records: Sequence[CubeRecord], wavelengths_nm: Sequence[float], monitor: Monitor
) -> StudyRois:
    """Return the same ROIs as `load_rois`, in memory: from the cache where it can be read, else cut again."""
    cache = roi_cache(study)
    held, failures, unreadable = HeldRois(cache.folder, {}), [], []
    stored, screenings = Screenings(cache.folder), dict[int, Screening]()
    for done, record in enumerate(records):
        monitor.report("Cutting ROIs", done, len(records))
        slots = Slots.of([record])
        with suppress(StorageError, OSError):
            if cache.knows(slots, wavelengths_nm)[0] and not (
                cache.failures(slots) or stored.lacking([record])[0]
            ):
                cached = {nm: cache.read(nm, slots) for nm in wavelengths_nm}
                if not any(len(spoiled) for *_, spoiled in cached.values()):
                    (screenings[record.slot],) = stored.read([record])
                    held.rois[record.slot] = {
                        nm: (rois[0], places[0]) for nm, (rois, places, _) in cached.items()
                    }
                    continue
        cut = _from_file((study.cube_path(record.cube_id), record.gaps_px))
        if isinstance(cut, Cut) and record.origin == "imported":
            screenings[record.slot] = cut.screening
        if isinstance(packed := cut.rois if isinstance(cut, Cut) else cut, np.ndarray):
            by_band = dict(zip(record.wavelengths_nm, packed, strict=True))
            held.rois[record.slot] = {
                nm: (unpack(by_band[nm]), by_band[nm]["place"].copy()) for nm in wavelengths_nm
            }
        else:
            failures.append((record, str(packed)))
            unreadable += [record] * isinstance(packed, PalmlabError)
    kept = [record for record in records if record.slot in held.rois]
    return StudyRois(study, held, kept, failures, unreadable, screenings)


def in_batches(items_and_bands: Iterable[tuple[Item, int]]) -> Iterator[list[Item]]:
    """Group work for the disk. What was done before an error or a cancellation is handed over first."""
    batch: list[Item] = []
    rois = 0
    try:
        for item, bands in items_and_bands:
            batch.append(item)
            rois += max(bands, 8)  # However few its bands, a cube has a cost.
            if rois >= _ROIS_A_BATCH:
                yield batch
                batch, rois = [], 0
    except PalmlabError:
        if batch:
            yield batch
        raise
    if batch:
        yield batch


def _cut(
    study: StudyFolder, records: Sequence[CubeRecord], monitor: Monitor, scheduler: str | None = None
) -> Iterator[Cut | PalmlabError]:
    jobs = [(study.cube_path(record.cube_id), record.gaps_px) for record in records]
    return map_on_all_cores(_from_file, jobs, monitor, "Cutting ROIs", scheduler)


def _from_file(job: tuple[Path, Gaps | None]) -> Cut | PalmlabError:
    try:
        with CubeFile(job[0]) as cube:
            return cut_rois(with_pixel_references(cube, job[0]), job[1])
    except PalmlabError as error:
        return error
