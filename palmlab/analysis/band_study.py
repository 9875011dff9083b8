"""The band study of a study's cubes, its report, and adopting its bands."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from palmlab.analysis.device import Lighting
from palmlab.analysis.selection import IDENTIFYING_MATCHER, Selection, selected
from palmlab.core.errors import InputError
from palmlab.core.monitor import Monitor
from palmlab.recognition.bands.result import BandStudy, Recommendation
from palmlab.recognition.bands.study import study_bands
from palmlab.recognition.matcher import Matcher
from palmlab.recognition.matchers.registry import make_matcher
from palmlab.storage.atomic import PRIVATE_FOLDER, disk_errors
from palmlab.study.exports import exporting, require_report_folder
from palmlab.study.folder import StudyFolder
from palmlab.study.scratch import scratch_space
from palmlab.study.settings import adopt_bands

Table = tuple[list[str], list[list[str]]]  # A header, and rows.


@dataclass(frozen=True)
class BandResult:
    """A band study, its summary with the samples that were left out, and its report's page."""

    study: BandStudy = field(repr=False)
    summary: dict[str, Any]  # Ready for JSON.
    report: Path | None
    by_identifying_matcher: bool

    @property
    def advice(self) -> str:
        """The recommendation in words, with what it does not cover."""
        staged = " The search used the matcher's first stage; each winner's rank-1 was then measured in full."
        other = " These bands suit this matcher, and perhaps not `code`, by which palmlab identifies."
        caveats = staged * self.study.first_stage + other * (not self.by_identifying_matcher)
        settings = self.summary["provenance"]["settings"]
        if lighting := settings["lighting"]:
            apart_nm = float(np.median(np.diff(settings["bands_nm"])))
            if lighting["fwhm_nm"] and apart_nm > lighting["fwhm_nm"]:
                caveats += (
                    f" The study's bands are {apart_nm:g} nm apart, too far to show what this width changes."
                )
            if "reflectance" not in self.summary["units"]:
                caveats += (
                    " The cubes are not in reflectance, so the rig's lamp and exposures colour each source."
                )
        return self.study.recommendation.reason + caveats

    def design_tables(self) -> list[Table]:
        """Return the best light sources of each number, and for each budget; nothing for plain bands."""
        if not (design := self.study.design):
            return []
        sets = [
            [
                one.title,
                f"{one.rank1:.2%}",
                f"{one.margin:.2f}",
                f"{one.tolerance_rank1_loss:.2%}",
                one.fakes.reason,
            ]
            for one in design.sets
        ]
        buys = [
            [f"{one.price:g}", one.title, f"{one.rank1:.2%}", f"{one.margin:.2f}"] for one in design.by_budget
        ]
        tables = [
            (["sources", "rank-1", "margin", f"lost at {design.tolerance_nm:g} nm", "refuses fakes"], sets)
        ]
        return tables + [(["from a budget of", "parts", "rank-1", "margin"], buys)] * bool(buys)

    def rows(self) -> list[tuple[str, str, str, str]]:
        """Return each winner's Cu, bands, accuracy, and accuracy on people that it was not chosen on."""
        return [
            (
                "" if best.cu is None else f"{best.cu:g}",
                best.title,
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
    lighting: Lighting | None = None,
    units: str | None = None,
    report: Path | None = None,
    adopt: bool = False,
    scheduler: str | None = None,
) -> BandResult:
    """Score every combination of up to `max_bands` bands or light sources, and write a page into `report`.

    A matcher that has no Cu is searched once. With `adopt`, identification takes the bands that suit its own
    matcher, which searches too if it is not `matcher`, unless that is too poor on these palms to rank bands.
    Raise `InputError` if the study cannot be searched as asked, `MatcherError` if the matcher fails, and
    `StorageError` if the report cannot be written.
    """
    if adopt and lighting:
        raise InputError("Identification sweeps the rig's own bands, so light sources cannot be adopted.")
    method, identifying = make_matcher(matcher), matcher == IDENTIFYING_MATCHER
    if report:
        report = Path(report).expanduser().resolve()
        require_report_folder(study, report, shows_palms=False)
        with disk_errors(report):  # Fail now, not after the search.
            report.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    # A source's image is a sum of bands, in which the units count whatever the matcher.
    wanted_nm, any_units = (None, False) if lighting else (only_nm, identifying)
    with (
        selected(study, wanted_nm, monitor, scheduler, units=units, any_units=any_units) as selection,
        scratch_space(study) as scratch,
    ):
        search = partial(
            study_bands,
            selection.band_rois,
            selection.bands_nm,
            selection.samples,
            cu=cu,
            max_bands=max_bands,
            cube_rois=lambda indices: selection.rois.cubes(indices, selection.bands_nm),
            scratch=scratch,
            monitor=monitor,
            device=lighting.device(selection.bands_nm, only_nm) if lighting else None,
            views=lambda bands, some: selection.rois.views(
                [selection.bands_nm[band] for band in bands], some
            ),
        )
        found = search(matcher=method)
        summary = found.summary() | selection.summary(
            matcher=method.name,
            cu=[curve.cu for curve in found.curves],
            max_bands=max_bands,
            only_nm=only_nm,
            units=units,
            lighting=lighting and lighting.settings(),
        )
        page = _write_report(found, selection, summary, report, monitor) if report else None
        own = search(matcher=make_matcher(IDENTIFYING_MATCHER)) if adopt and not identifying else found
    summary |= {
        "report": page and str(page),
        "adoption": _adoption(study, own.recommendation) if adopt else None,
    }
    return BandResult(found, summary, page, identifying)


def _adoption(study: StudyFolder, advice: Recommendation) -> dict[str, Any]:
    if not advice.too_poor:
        adopt_bands(study, advice.bands_nm)
    found = {"bands_nm": list(advice.bands_nm), "rank1": advice.rank1, "reason": advice.reason}
    return {"adopted": not advice.too_poor, "matcher": IDENTIFYING_MATCHER, **found}


def _write_report(
    found: BandStudy, selection: Selection, summary: dict[str, Any], folder: Path, monitor: Monitor
) -> Path:
    from palmlab.reports.band_report import write_band_report

    monitor.report("Writing the report", 0, 1)
    named = [record for record, _ in selection.rois.failures]
    with exporting(selection.study, folder, named, "a band report", folder=True):
        return write_band_report(found, folder, selection.provenance(summary))
