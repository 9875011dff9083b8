"""Which samples and bands an analysis runs on. Nothing is left out quietly."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from palmlab.analysis.enrolled import matching_bands, palm_numbers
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
    """The samples and bands of one analysis."""

    study: StudyFolder
    rois: StudyRois
    samples: Samples
    bands_nm: tuple[float, ...]
    lacking_bands: int  # Usable cubes that were taken in other bands.

    @property
    def simulated(self) -> bool:
        return any(record.simulated for record in self.rois.records)

    def band_rois(self, band: int) -> Floats:
        """Return every sample's ROI in the band with this index."""
        return self.rois.band(self.bands_nm[band])

    def summary(self) -> dict[str, Any]:
        """Return what was used and what was left out, ready for JSON."""
        return {
            "samples": len(self.samples),
            "failed_to_acquire": len(self.rois.failures),
            "failures": [
                {"path": str(self.study.cube_path(record.cube_id)), "sample": record.title, "reason": reason}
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
    few_bands: bool = False,
) -> Iterator[Selection]:
    """Yield the ROIs of a study's usable cubes. Raise `InputError` if there are none, or a band is missing.

    With no `wanted_nm`, the bands are those in which most cubes were taken, or with `few_bands` the ones
    among them that identification uses.
    """
    usable = [record for record in study.registry.cubes() if record.usable]
    if not usable:
        raise InputError(f"{study.folder} has no usable cubes. Capture, import or simulate some first.")
    band_sets = Counter(record.wavelengths_nm for record in usable)
    if wanted_nm is None:
        bands_nm = tuple(sorted(max(band_sets, key=lambda s: (band_sets[s], len(s)))))
        bands_nm = matching_bands(bands_nm, study.registry.settings()) if few_bands else bands_nm
    else:
        bands_nm = require_bands(wanted_nm, bands_in(usable), "The study")
    fitting = {band_set for band_set in band_sets if set(bands_nm) <= set(band_set)}
    chosen = [record for record in usable if record.wavelengths_nm in fitting]
    with minding_withdrawals(study, chosen):
        rois = load_rois(study, chosen, bands_nm, monitor, scheduler)
        yield Selection(study, rois, _samples(rois), bands_nm, len(usable) - len(chosen))


def _samples(rois: StudyRois) -> Samples:
    if rois.failures and not rois.records:
        raise InputError(
            f"None of the {len(rois.failures)} samples gave an ROI. The first: {rois.failures[0][1]}",
            Remedy.IMPORT_CROPPED,
        )
    people: dict[str, int] = {}
    labels = [(people.setdefault(one.subject, len(people)), one.session, one.sample) for one in rois.records]
    return Samples(palm_numbers(rois.records), *np.array(labels, np.int64).reshape(-1, 3).T)
