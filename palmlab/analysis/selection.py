"""Which samples and bands an analysis runs on. Nothing is left out quietly."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from palmlab.analysis.enrolled import matching_bands, palm_numbers
from palmlab.analysis.rois import StudyRois, load_rois, minding_withdrawals
from palmlab.analysis.screening import Flaw, Screening
from palmlab.core.arrays import Floats
from palmlab.core.bands import require_bands
from palmlab.core.errors import InputError, Remedy
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord, bands_in
from palmlab.core.version import __version__
from palmlab.recognition.protocol import Samples
from palmlab.recognition.roi.extract import ROI_VERSION
from palmlab.study.folder import StudyFolder

if TYPE_CHECKING:  # It loads Matplotlib.
    from palmlab.reports.page import Provenance

IDENTIFYING_MATCHER = "code"  # It reads signs alone, so the scale of the values is nothing to it.


@dataclass(frozen=True)
class Selection:
    """The samples and bands of one analysis."""

    study: StudyFolder
    rois: StudyRois
    samples: Samples
    bands_nm: tuple[float, ...]
    lacking_bands: int  # Usable cubes that were taken in other bands.
    units: dict[str, int]  # How many samples are in each.
    other_units: int  # Usable cubes in units that were not chosen.

    @property
    def simulated(self) -> bool:
        return any(record.simulated for record in self.rois.records)

    def band_rois(self, band: int) -> Floats:
        """Return every sample's ROI in the band with this index."""
        return self.rois.band(self.bands_nm[band])

    def summary(self, **settings: object) -> dict[str, Any]:
        """Return what was used and left out, and what it takes to repeat the result, ready for JSON."""
        return {
            "samples": len(self.samples),
            "failed_to_acquire": len(self.rois.failures),
            "failures": [
                {"path": str(self.study.cube_path(record.cube_id)), "sample": record.title, "reason": reason}
                for record, reason in self.rois.failures
            ],
            "lacking_bands": self.lacking_bands,
            "units": self.units,
            "other_units": self.other_units,
            "simulated": self.simulated,
            "provenance": account_of(self.study, self.rois.records, {"bands_nm": self.bands_nm, **settings}),
        }

    def provenance(self, summary: dict[str, Any], failures: Sequence[tuple[str, str]] = ()) -> "Provenance":
        """Return a report's account of the data. `failures` may word them otherwise than by their labels."""
        from palmlab.reports.page import Provenance

        return Provenance(
            study_name=self.study.folder.name,
            simulated=self.simulated,
            origins=Counter(record.origin for record in self.rois.records),
            people=len(set(self.samples.person.tolist())),
            palms=len(set(self.samples.palm.tolist())),
            failures=failures or [(record.title, reason) for record, reason in self.rois.failures],
            units=self.units,
            settings=summary["provenance"]["settings"],
            data_sha256=summary["provenance"]["data_sha256"],
        )


@contextmanager
def selected(
    study: StudyFolder,
    wanted_nm: Sequence[float] | None,
    monitor: Monitor,
    scheduler: str | None = None,
    few_bands: bool = False,
    *,
    units: str | None = None,
    any_units: bool = False,
) -> Iterator[Selection]:
    """Yield the ROIs of a study's usable cubes. Raise `InputError` if there are none, or a band is missing.

    With no `wanted_nm`, the bands are those in which most cubes were taken, or with `few_bands` the ones
    among them that identification uses. `units` keeps the cubes in those units alone. A mixture is refused,
    unless `any_units` says that the work does not depend on the scale of the values.
    """
    # An import that was rejected for showing no palm is a failure to acquire, since nobody can retake it.
    tried = [r for r in study.registry.cubes() if r.usable or is_rejected_import(r)]
    if not tried:
        raise InputError(f"{study.folder} has no usable cubes. Capture, import or simulate some first.")
    band_sets = Counter(record.wavelengths_nm for record in [r for r in tried if r.usable] or tried)
    if wanted_nm is None:
        bands_nm = tuple(sorted(max(band_sets, key=lambda s: (band_sets[s], len(s)))))
        bands_nm = matching_bands(bands_nm, study.registry.settings()) if few_bands else bands_nm
    else:
        bands_nm = require_bands(wanted_nm, bands_in(tried), "The study")
    fitting = {band_set for band_set in {r.wavelengths_nm for r in tried} if set(bands_nm) <= set(band_set)}
    chosen = [record for record in tried if record.wavelengths_nm in fitting]
    lacking = sum(record.usable for record in tried) - sum(record.usable for record in chosen)
    with minding_withdrawals(study, chosen):
        cut = load_rois(study, chosen, bands_nm, monitor, scheduler)
        screened = list(zip(cut.records, cut.screenings(cut.records), strict=True))
        failures = [*cut.failures, *((r, found.reason) for r, found in screened if shows_no_palm(r, found))]
        sound = [(r, found.units.word) for r, found in screened if r.usable and not shows_no_palm(r, found)]
        if not sound:
            raise _nothing_left(failures, bool(cut.failures))
        used = _in_units(sound, units, any_units)
        rois = replace(cut, records=[record for record, _ in used], failures=sorted(failures))
        counts = dict(Counter(word for _, word in used))
        yield Selection(study, rois, _samples(rois), bands_nm, lacking, counts, len(sound) - len(used))


def account_of(
    study: StudyFolder, records: Sequence[CubeRecord], settings: dict[str, object]
) -> dict[str, Any]:
    """Return what it takes to repeat a result. The same import gives the same hash in any study."""
    imports = study.registry.imports()
    lines = sorted(
        f"{r.label.key} {r.wavelengths_nm} {imports.get(r.slot, ('', ''))[1] or r.sha256}" for r in records
    )
    return {
        "version": __version__,
        "settings": {**settings, "roi_version": ROI_VERSION},
        "data_sha256": hashlib.sha256("\n".join(lines).encode()).hexdigest(),
    }


def shows_no_palm(record: CubeRecord, screening: Screening) -> bool:
    """Whether screening found no palm in a cube, and nobody has overruled that.

    An import that an earlier palmlab passed has no reason beside its verdict, and an overruled one has.
    """
    return screening.flaw >= Flaw.BLANK and not (record.usable and record.reason)


def is_rejected_import(record: CubeRecord) -> bool:
    """Whether a cube was imported, and is a retake."""
    return (record.origin, record.status) == ("imported", "retake")


def _nothing_left(failures: Sequence[tuple[CubeRecord, str]], unlocated: bool) -> InputError:
    if not failures:
        return InputError("There are no usable cubes in these bands. Capture or import some first.")
    cause = f"None of the {len(failures)} samples gave an ROI. The first: {failures[0][1]}"
    return InputError(cause, Remedy.IMPORT_CROPPED if unlocated else "")


def _in_units(
    samples: list[tuple[CubeRecord, str]], wanted: str | None, any_units: bool
) -> list[tuple[CubeRecord, str]]:
    counts, example = Counter(word for _, word in samples), {word: r for r, word in reversed(samples)}
    found = " and ".join(f"{n:,} in {word} (such as {example[word].title})" for word, n in counts.items())
    if wanted is not None and wanted not in counts:
        raise InputError(f"No sample is in {wanted[:40]!r}. The study has {found}.", Remedy.CHOOSE_UNITS)
    if wanted is None and len(counts) > 1 and not any_units:
        raise InputError(f"The samples are in unlike units: {found}.", Remedy.CHOOSE_UNITS)
    return [sample for sample in samples if wanted in (None, sample[1])]


def _samples(rois: StudyRois) -> Samples:
    people: dict[str, int] = {}
    labels = [(people.setdefault(one.subject, len(people)), one.session, one.sample) for one in rois.records]
    return Samples(palm_numbers(rois.records), *np.array(labels, np.int64).reshape(-1, 3).T)
