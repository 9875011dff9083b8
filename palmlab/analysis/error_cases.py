"""Gathers an evaluation's errors, with the samples that explain them, for its report."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from palmlab.analysis.evidence import file_name, picture
from palmlab.analysis.open_set import OpenSet
from palmlab.analysis.scores import FoldScores
from palmlab.analysis.selection import Selection
from palmlab.analysis.suspects import Suspect
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord
from palmlab.recognition.evaluation import Evaluation
from palmlab.reports.evaluation_plots import curve_figures, distributions_figure
from palmlab.reports.evaluation_report import Case, Section, Shown, write_evaluation_report
from palmlab.study.exports import exporting

REFUSING_RATE = 1e-4  # Of false matches, for one comparison.

_CLOSEST_STRANGERS = 6


def write_report(
    selection: Selection,
    evaluation: Evaluation,
    scores: Sequence[FoldScores],
    suspects: Sequence[Suspect],
    open_set: OpenSet | None,
    summary: dict[str, Any],
    rows: Sequence[Sequence[str]],
    matcher_title: str,
    folder: Path,
    monitor: Monitor,
) -> Path:
    """Write an evaluation's private page into `folder`, and return it. Raise `StorageError`."""
    monitor.report("Writing the report", 0, 1)
    album = _Album(selection, summary["bands_nm"][0], summary["probe_bands_nm"][0], monitor)
    sections = [
        Section(
            "suspect",
            "Suspects",
            "Labels and samples that look wrong, whatever the protocol.",
            [Case(one.reason, [("", album.shown(cube)) for cube in one.evidence]) for one in suspects],
        ),
        *_closed_set(scores, album),
    ]
    if open_set:
        explanation = (
            "What identification itself answered, where that was not the right name or, for a stranger, none."
        )
        cases = [Case(miss.finding, album.trio(miss.probe, miss.own, miss.rival)) for miss in open_set.misses]
        sections.append(Section("open_set", "Open-set errors", explanation, cases))
    failures = [(f"{file_name(selection.study, r)} ({r.title})", why) for r, why in selection.rois.failures]
    figures = curve_figures(evaluation, matcher_title, selection.simulated)
    figures["distributions"] = distributions_figure(
        [fold.outcomes.scores for fold in scores], selection.simulated
    )
    named = [*album.cubes, *(record for record, _ in selection.rois.failures)]
    # The scores rest on everybody's palms, so everybody's withdrawal lists the page.
    with exporting(
        selection.study, folder, {*named, *selection.rois.records}, "an evaluation report", folder=True
    ):
        provenance = selection.provenance(summary, failures)
        values = {"summary": summary, "rows": rows, "matcher_title": matcher_title}
        return write_evaluation_report(folder, provenance, figures, sections, **values)


class _Album:
    """The samples on the page. Each file is opened once, and a picture is made only if it is shown."""

    def __init__(self, selection: Selection, gallery_nm: float, probe_nm: float, monitor: Monitor) -> None:
        self._study, self._nm, self._monitor = selection.study, (gallery_nm, probe_nm), monitor
        self._shown: dict[tuple[CubeRecord, float], Shown] = {}

    @property
    def cubes(self) -> list[CubeRecord]:
        return [cube for cube, _ in self._shown]

    def shown(self, cube: CubeRecord, probe: bool = False) -> Shown:
        if (key := (cube, self._nm[probe])) not in self._shown:
            self._monitor.check()
            self._shown[key] = Shown(
                file_name(self._study, cube), cube.title, partial(picture, self._study, *key)
            )
        return self._shown[key]

    def trio(
        self, probe: CubeRecord, own: CubeRecord | None, rival: CubeRecord | None
    ) -> list[tuple[str, Shown]]:
        others = [(role, self.shown(cube)) for role, cube in [("Own", own), ("Rival", rival)] if cube]
        return [("Probe", self.shown(probe, probe=True)), *others]


def _closed_set(scores: Sequence[FoldScores], album: _Album) -> Iterator[Section]:
    wrong, refused, close = [], [], []
    for number, fold in enumerate(scores):
        found, limit = fold.outcomes, fold.outcomes.refusing_from(REFUSING_RATE)
        own, rival = found.own_distance, found.rival_distance
        wrong += [(rival[p] - own[p], number, p) for p in np.flatnonzero(fold.rank > 1).tolist()]
        refused += [
            (limit - own[p], number, p) for p in np.flatnonzero((fold.rank == 1) & (own >= limit)).tolist()
        ]
        right = np.flatnonzero(fold.rank == 1)
        close += [
            (rival[p], number, p) for p in right[np.argsort(rival[right])[:_CLOSEST_STRANGERS]].tolist()
        ]

    def case(_: float, number: int, place: int) -> Case:
        fold, found = scores[number], scores[number].outcomes
        cubes = (fold.records[samples[place]] for samples in (found.fold.probes, found.own, found.rival))
        finding = (
            f"Fold {number + 1}, rank {fold.rank[place]}. Own palm at {found.own_distance[place]:.2f}, "
            f"rival at {found.rival_distance[place]:.2f}."
        )
        return Case(finding, album.trio(*cubes))

    for kind, title, explanation, found_cases in [
        ("wrong", "Wrong probes", "Another palm was nearer than their own.", sorted(wrong)),
        (
            "refused",
            "Refused probes",
            "Their own palm was nearest, but too far off for a threshold that admits "
            f"1 in {1 / REFUSING_RATE:,.0f} comparisons with other palms.",
            sorted(refused),
        ),
        (
            "close",
            "Closest strangers",
            "These probes were right, but their rivals set the threshold.",
            sorted(close)[:_CLOSEST_STRANGERS],
        ),
    ]:
        yield Section(kind, title, explanation, [case(*one) for one in found_cases])
