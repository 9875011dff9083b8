"""The band study of a study's cubes, and its report."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from palmlab.analysis.selection import Selection, selected
from palmlab.core.bands import describe_bands
from palmlab.core.monitor import Monitor
from palmlab.recognition.bands.result import BandStudy
from palmlab.recognition.bands.study import study_bands
from palmlab.recognition.matcher import Matcher
from palmlab.recognition.matchers.registry import make_matcher
from palmlab.storage.atomic import PRIVATE_FOLDER, disk_errors
from palmlab.study.exports import exporting, require_outside_records
from palmlab.study.folder import StudyFolder
from palmlab.study.scratch import scratch_space


@dataclass(frozen=True)
class BandResult:
    """A band study, its summary with the samples that were left out, and its report's page."""

    study: BandStudy
    summary: dict[str, Any]  # Ready for JSON.
    report: Path | None

    def rows(self) -> list[tuple[str, str, str, str]]:
        """Return each winner's Cu, bands, accuracy, and accuracy on people that it was not chosen on."""
        return [
            (
                "" if best.cu is None else f"{best.cu:g}",
                describe_bands(best.bands_nm),
                f"{best.rank1:.2%}",
                "" if best.held_out_rank1 is None else f"{best.held_out_rank1:.2%}",
            )
            for best in self.study.best
        ]


def run_band_study(
    study: StudyFolder,
    monitor: Monitor,
    *,
    matcher: str | Matcher = "2dpca",
    cu: Sequence[float] = (0.85, 0.90, 0.95),
    max_bands: int = 3,
    only_nm: Sequence[float] | None = None,
    report: Path | None = None,
    scheduler: str | None = None,
) -> BandResult:
    """Score every combination of up to `max_bands` of a study's bands, and write a page into `report`.

    A matcher that has no Cu is searched once. Raise `InputError` if the study cannot be searched as asked,
    `MatcherError` if the matcher fails, and `StorageError` if the report cannot be written.
    """
    method = make_matcher(matcher)
    if report:
        report = Path(report).expanduser().resolve()
        require_outside_records(report)
        with disk_errors(report):  # Fail now, not after the search.
            report.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    with selected(study, only_nm, monitor, scheduler) as selection, scratch_space(study) as scratch:
        found = study_bands(
            selection.band_rois,
            selection.bands_nm,
            selection.samples,
            matcher=method,
            cu=cu,
            max_bands=max_bands,
            cube_rois=lambda indices: selection.rois.cubes(indices, selection.bands_nm),
            scratch=scratch,
            monitor=monitor,
        )
    page = _write_report(found, selection, report, monitor) if report else None
    return BandResult(found, found.summary() | selection.summary() | {"report": page and str(page)}, page)


def _write_report(found: BandStudy, selection: Selection, folder: Path, monitor: Monitor) -> Path:
    from palmlab.reports.band_report import Provenance, write_band_report

    monitor.report("Writing the report", 0, 1)
    study, samples = selection.study, selection.samples
    provenance = Provenance(
        study_name=study.folder.name,
        simulated=selection.simulated,
        origins=Counter(record.origin for record in selection.rois.records),
        people=len(set(samples.person.tolist())),
        palms=len(set(samples.palm.tolist())),
        failures=[(record.title, reason) for record, reason in selection.rois.failures],
    )
    named = [record for record, _ in selection.rois.failures]
    with exporting(study, folder, named, "a band study's report", folder=True):
        return write_band_report(found, folder, provenance)
