"""A study's usable cubes as galleries for the orientation code. Templates are made once, and kept."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from palmlab.analysis.enrolled import matching_bands, palm_numbers, usable_cubes
from palmlab.analysis.rois import StudyRois, hold_rois, load_rois, minding_withdrawals
from palmlab.core.arrays import Array, Integers
from palmlab.core.bands import find_band
from palmlab.core.errors import StorageError
from palmlab.core.monitor import Monitor
from palmlab.recognition.matchers.orientation import code as orientation_code
from palmlab.recognition.matchers.orientation.decisions import Gallery
from palmlab.storage.slot_file import SlotFile, crcs_of, remove_other_versions
from palmlab.study.folder import StudyFolder

_TEMPLATES_A_BATCH = 1024


@dataclass(frozen=True, eq=False)
class BandGallery:
    """The cubes that are matched on the same bands."""

    bands_nm: tuple[float, ...]
    rois: StudyRois
    palm: Integers
    templates: list[Array]

    @cached_property
    def whole(self) -> Gallery:
        """The gallery of all these cubes."""
        people: dict[str, int] = {}
        person = np.array([people.setdefault(record.subject, len(people)) for record in self.rois.records])
        return Gallery(self.templates, self.palm, partial(self.rois.views, self.bands_nm), person)


def load_galleries(
    study: StudyFolder,
    probe_bands_nm: Sequence[float] | None,
    monitor: Monitor,
    *,
    in_memory: bool = False,
    whole: bool = True,
) -> list[BandGallery]:
    """Return galleries of every usable cube that shares a band with the probe, or of all for None.

    Raise `StorageError` if the cache fails. `in_memory` is slower, but needs no working cache.
    A `whole` gallery raises it too for a cube that cannot be read, whose palm would pass for a stranger's.
    """
    settings = study.registry.settings()
    by_band_set = defaultdict(list)
    for record in usable_cubes(study):
        by_band_set[record.wavelengths_nm].append(record)
    groups = defaultdict(list)
    for band_set, records in by_band_set.items():
        wanted_nm = band_set if probe_bands_nm is None else probe_bands_nm
        if shared := [nm for nm in band_set if find_band(nm, wanted_nm) is not None]:
            groups[matching_bands(shared, settings)].extend(records)
    galleries = []
    for bands_nm, records in groups.items():
        with minding_withdrawals(study, records):
            rois = (hold_rois if in_memory else load_rois)(study, sorted(records), bands_nm, monitor)
            if whole:
                rois.require_readable()
            if rois.records:
                templates = [
                    orientation_code.encode(rois.band(nm)) if in_memory else _templates(rois, nm, monitor)
                    for nm in bands_nm
                ]
                galleries.append(BandGallery(bands_nm, rois, palm_numbers(rois.records), templates))
    return galleries


def _templates(rois: StudyRois, wavelength_nm: float, monitor: Monitor) -> Array:
    record = np.dtype([("code", orientation_code.TEMPLATE_DTYPE, orientation_code.TEMPLATE_SHAPE)])
    folder = rois.cache.folder / f"templates-{orientation_code.TEMPLATE_VERSION}"
    file = SlotFile(folder / f"{wavelength_nm:.2f}nm.slots", record)
    if not folder.exists():
        remove_other_versions(folder)

    def make(missing: Integers) -> None:
        for start in range(0, len(missing), _TEMPLATES_A_BATCH):
            monitor.report(f"Making templates at {wavelength_nm:g} nm", start, len(missing))
            batch = missing[start : start + _TEMPLATES_A_BATCH]
            file.write(rois.slots.pick(batch), orientation_code.encode(rois.some(batch, wavelength_nm)))

    try:
        make(np.flatnonzero(~file.has(rois.slots)))
        templates = file.read(rois.slots)
        if len(spoiled := np.flatnonzero(crcs_of(templates) != file.crcs(rois.slots))):
            make(spoiled)
            templates = file.read(rois.slots)
    except StorageError:
        if rois.study.writable:
            raise
        return orientation_code.encode(rois.band(wavelength_nm))
    return templates["code"]
