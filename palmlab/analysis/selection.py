"""Which samples and bands an analysis runs on. Nothing is left out quietly."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from palmlab.analysis.enrolled import palm_numbers
from palmlab.analysis.rois import StudyRois, load_rois, minding_withdrawals
from palmlab.core.arrays import Floats
from palmlab.core.bands import require_bands
from palmlab.core.errors import InputError, Remedy
from palmlab.core.monitor import Monitor
from palmlab.core.records import bands_in
from palmlab.recognition.protocol import Samples
from palmlab.study.folder import StudyFolder


@dataclass(frozen=True)
class Selection:
    rois: StudyRois
    samples: Samples
    bands_nm: tuple[float, ...]
    lacking_bands: int  # Usable cubes that were taken in other bands.

    @property
    def simulated(self) -> bool:
        return any(record.simulated for record in self.rois.records)

    def band_rois(self, band: int) -> Floats:
        return self.rois.band(self.bands_nm[band])

    def summary(self, study: StudyFolder) -> dict[str, Any]:
        return {
            "samples": len(self.samples),
            "failed_to_acquire": len(self.rois.failures),
            "failures": [
                {"path": str(study.cube_path(record.cube_id)), "sample": record.title, "reason": reason}
                for record, reason in self.rois.failures
            ],
            "lacking_bands": self.lacking_bands,
            "simulated": self.simulated,
        }


@contextmanager
def selected(
    study: StudyFolder,
    wanted_nm: Sequence[float] | None,
    monitor: Monitor,
    scheduler: str | None = None,
    default_bands: Callable[[tuple[float, ...]], tuple[float, ...]] = lambda bands: bands,
) -> Iterator[Selection]:
    """With no wanted bands, `default_bands` chooses among those in which most cubes were taken."""
    usable = [record for record in study.registry.cubes() if record.usable]
    if not usable:
        raise InputError(f"{study.folder} has no usable cubes. Capture, import or simulate some first.")
    band_sets = Counter(record.wavelengths_nm for record in usable)
    if wanted_nm is None:
        bands_nm = default_bands(tuple(sorted(max(band_sets, key=lambda s: (band_sets[s], len(s))))))
    else:
        bands_nm = require_bands(wanted_nm, bands_in(usable), "The study")
    fitting = {band_set for band_set in band_sets if set(bands_nm) <= set(band_set)}
    chosen = [record for record in usable if record.wavelengths_nm in fitting]
    with minding_withdrawals(study, chosen):
        rois = load_rois(study, chosen, bands_nm, monitor, scheduler)
        yield Selection(rois, _samples(rois), bands_nm, len(usable) - len(chosen))


def _samples(rois: StudyRois) -> Samples:
    if rois.failures and not rois.records:
        raise InputError(
            f"None of the {len(rois.failures)} samples gave an ROI. The first: {rois.failures[0][1]}",
            Remedy.IMPORT_CROPPED,
        )
    people: dict[str, int] = {}
    return Samples(
        palm=palm_numbers(rois.records),
        person=np.array(
            [people.setdefault(record.subject, len(people)) for record in rois.records], np.int64
        ),
        session=np.array([record.session for record in rois.records], np.int64),
        sample=np.array([record.sample for record in rois.records], np.int64),
    )
