"""A matcher's accuracy on a study, by the paper's protocol or another."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from palmlab.analysis.answers import checked_rate
from palmlab.analysis.open_set import OpenSet, search_open_set
from palmlab.analysis.scores import FoldScores, write_scores
from palmlab.analysis.selection import IDENTIFYING_MATCHER, Selection, selected
from palmlab.analysis.suspects import Suspect, find_suspects
from palmlab.core.bands import require_bands
from palmlab.core.errors import InputError
from palmlab.core.labels import check_count
from palmlab.core.monitor import Monitor
from palmlab.recognition.accuracy import RANKS, Interval
from palmlab.recognition.comparison import Comparison
from palmlab.recognition.evaluation import Evaluation, evaluate, is_searched
from palmlab.recognition.matcher import Matcher
from palmlab.recognition.matchers.checked import CheckedMatcher
from palmlab.recognition.matchers.registry import make_matcher
from palmlab.recognition.outcomes import Outcomes
from palmlab.recognition.protocol import GALLERY_SAMPLES, Fold, Samples, all_against_all, folds
from palmlab.storage.atomic import disk_errors, refuse_to_replace
from palmlab.study.exports import exporting, require_outside_records, require_report_folder
from palmlab.study.folder import StudyFolder


@dataclass(frozen=True)
class Protocol:
    """Which comparisons are made. Raise `InputError` if the options contradict each other.

    `probe_bands_nm` takes the probes in other bands than the gallery, paired in ascending order. `open_set`
    also measures identification's own decisions, at `false_match_rate` or its default.
    """

    gallery_samples: int = GALLERY_SAMPLES
    all_against_all: bool = False
    probe_bands_nm: Sequence[float] | None = None
    open_set: bool = False
    false_match_rate: float | None = None

    def __post_init__(self) -> None:
        check_count(self.gallery_samples, "The number of gallery samples")
        checked_rate(self.false_match_rate, None)
        if self.all_against_all and (self.gallery_samples != GALLERY_SAMPLES or self.open_set):
            raise InputError(
                "All against all enrols every sample, so it has no gallery to size or to keep strangers from."
            )
        if self.open_set and self.probe_bands_nm is not None:
            raise InputError(
                "Identification compares a band with the same band, so an open set has no probe bands."
            )
        if self.false_match_rate is not None and not self.open_set:
            raise InputError("A false-match rate is for the decisions of an open set.", "Ask for one too.")

    def folds(self, samples: Samples) -> list[Fold]:
        """Return the folds of these samples. Raise `InputError` if there are too few."""
        return [all_against_all(samples)] if self.all_against_all else folds(samples, self.gallery_samples)


@dataclass(frozen=True)
class StudyEvaluation:
    """An evaluation, with each fold's `scores`, the study's `suspects`, and what else was asked for."""

    evaluation: Evaluation
    summary: dict[str, Any] = field(repr=False)  # Ready for JSON.
    scores: tuple[FoldScores, ...] = field(repr=False)
    suspects: tuple[Suspect, ...]
    open_set: OpenSet | None

    def rows(self) -> list[tuple[str, str, str]]:
        """Return each figure's name, value and confidence interval, for people."""
        overall, cross = self.evaluation.overall, self.evaluation.cross_session
        rows = [_row("Rank-1", overall.rank1, overall.rank1_interval)]
        rows += [_row(f"Rank-{rank}", overall.cmc[rank - 1]) for rank in RANKS[1:]]
        rows += [_row("EER", overall.eer, overall.eer_interval)]
        rows += [_row(f"FNMR at FMR {fmr:g}", *fnmr) for fmr, fnmr in overall.fnmr.items()]
        if cross:
            rows += [_row("Cross-session rank-1", cross.rank1, cross.rank1_interval)]
            rows += [_row("Cross-session EER", cross.eer, cross.eer_interval)]
        rows += [("Probes in a fold", f"{overall.probes:,.1f}".removesuffix(".0"), "")]
        if other := self.summary["comparison"]:
            for key, figure in [("rank1", "Rank-1"), ("eer", "EER")]:
                rows += [_row(f"{figure} of {other['matcher']}", other[key])]
                rows += [_row(f"{figure} less that", other[f"{key}_difference"], other[f"{key}_interval"])]
        return rows + (self.open_set.rows() if self.open_set else [])


def evaluate_study(
    study: StudyFolder,
    monitor: Monitor,
    *,
    matcher: str | Matcher = IDENTIFYING_MATCHER,
    cu: float | None = None,
    bands_nm: Sequence[float] | None = None,
    protocol: Protocol | None = None,
    against: str | Matcher | None = None,
    units: str | None = None,
    plots: Path | None = None,
    report: Path | None = None,
    scores: Path | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
) -> StudyEvaluation:
    """Measure a matcher's accuracy on a study, and compare it with the matcher `against` on the same probes.

    With no `bands_nm` it uses all bands, or those of identification if a matcher needs few. `plots` and
    `report` are folders to write, and `scores` a CSV file. Raise `InputError` if the study cannot give a
    gallery and probes, `MatcherError` if a matcher fails, and `StorageError` if a file cannot be written.
    """
    protocol, asked = protocol or Protocol(), [matcher] if against is None else [matcher, against]
    methods = [make_matcher(one, cu) for one in asked]
    if protocol.open_set and matcher != IDENTIFYING_MATCHER:
        raise InputError(
            f"An open set is decided as identification decides, by the matcher {IDENTIFYING_MATCHER!r}."
        )
    if protocol.probe_bands_nm is not None and len(protocol.probe_bands_nm) != len(bands_nm or ()):
        raise InputError(
            "Each of the probes' bands is compared with one of the gallery's.", "Name as many of each."
        )
    report, scores = _writable(report, True), _writable(scores, overwrite)
    if report:
        require_report_folder(study, report, shows_palms=True)
    if plots:
        require_outside_records(Path(plots).expanduser().resolve())
    if scores and scores.is_dir():
        raise InputError(f"{scores} is a folder.", "Name a file for the scores.")
    wanted_nm = bands_nm and [*bands_nm, *(protocol.probe_bands_nm or ())]
    few_bands, any_units = (
        any(m.needs_few_bands for m in methods),
        all(m == IDENTIFYING_MATCHER for m in asked),
    )
    with selected(
        study, wanted_nm, monitor, scheduler, few_bands, units=units, any_units=any_units
    ) as selection:
        gallery_nm = require_bands(bands_nm or selection.bands_nm, selection.bands_nm, "The study")
        probe_nm = require_bands(protocol.probe_bands_nm or gallery_nm, selection.bands_nm, "The study")
        trial = _Trial(selection, protocol.folds(selection.samples), gallery_nm, probe_nm, monitor)
        evaluation, by_fold = trial.run(methods[0])
        comparison = None if against is None else _comparison(evaluation, trial.run(methods[1])[0])
        open_set = None
        if protocol.open_set:
            open_set = search_open_set(selection, trial.folds, protocol.false_match_rate, monitor)
        # A damaged cube is among the failures, and would stop the check of the labels.
        suspects = () if selection.rois.unreadable else find_suspects(study, monitor).suspects
        settings = {"matcher": methods[0].name, "cu": methods[0].cu, "bands_nm": gallery_nm}
        summary = evaluation.summary() | settings | _breakdown(by_fold)
        summary |= selection.summary(
            **settings, **asdict(protocol), against=comparison and comparison["matcher"], units=units
        )
        summary |= {
            "probe_bands_nm": probe_nm,
            "comparison": comparison,
            "open_set": open_set and open_set.summary(),
            "suspects": None if selection.rois.unreadable else len(suspects),
            "aligned": is_searched(methods[0]) and not protocol.all_against_all,
            "first_stage": is_searched(methods[0]) and protocol.all_against_all,
        }
        result = StudyEvaluation(evaluation, summary, by_fold, suspects, open_set)
        _write(result, selection, methods[0].title, monitor, plots, report, scores)
    return result


@dataclass(frozen=True)
class _Trial:
    """The comparisons that every matcher is put through."""

    selection: Selection
    folds: list[Fold]
    gallery_nm: tuple[float, ...]
    probe_nm: tuple[float, ...]
    monitor: Monitor

    def run(self, matcher: CheckedMatcher) -> tuple[Evaluation, tuple[FoldScores, ...]]:
        rois, samples, kept = self.selection.rois, self.selection.samples, list[Outcomes]()
        across = self.probe_nm != self.gallery_nm
        evaluation = evaluate(
            lambda band: rois.band(self.gallery_nm[band]),
            len(self.gallery_nm),
            samples,
            matcher,
            self.monitor,
            protocol=self.folds,
            views=None if across else partial(rois.views, self.gallery_nm),
            probe_rois=(lambda band: rois.band(self.probe_nm[band])) if across else None,
            on_fold=lambda fold, table, scores: kept.append(Outcomes.of(fold, table, scores, samples.palm)),
        )
        return evaluation, tuple(FoldScores(outcomes, rois.records) for outcomes in kept)


def _writable(path: Path | None, overwrite: bool) -> Path | None:
    """Fails now, and not after the work."""
    if path is None:
        return None
    path = Path(path).expanduser().resolve()
    require_outside_records(path)
    refuse_to_replace(path, overwrite)
    with disk_errors(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _write(
    result: StudyEvaluation,
    selection: Selection,
    title: str,
    monitor: Monitor,
    plots: Path | None,
    report: Path | None,
    scores: Path | None,
) -> None:
    if scores:
        with exporting(selection.study, scores, selection.rois.records, "scores"):
            write_scores(result.scores, scores, monitor)
        result.summary["scores"] = str(scores)
    if plots:
        from palmlab.reports.evaluation_plots import plot_evaluation

        paths = plot_evaluation(result.evaluation, title, Path(plots).resolve(), selection.simulated)
        result.summary["plots"] = [str(path) for path in paths]
    if report:
        from palmlab.analysis.error_cases import write_report

        page = write_report(
            selection,
            result.evaluation,
            result.scores,
            result.suspects,
            result.open_set,
            result.summary,
            result.rows(),
            title,
            report,
            monitor,
        )
        result.summary["report"] = str(page)


def _comparison(first: Evaluation, second: Evaluation) -> dict[str, Any]:
    found = Comparison.of(first.overall, second.overall)
    figures = {"matcher": second.matcher, "rank1": second.overall.rank1, "eer": second.overall.eer}
    return figures | asdict(found) | {"finding": found.finding(first.matcher, second.matcher)}


def _breakdown(by_fold: Sequence[FoldScores]) -> dict[str, list[dict[str, Any]]]:
    """Rank-1 for each pair of sessions and for each hand, over the probes of all folds."""
    sessions, hands = defaultdict(list), defaultdict(list)
    for fold in by_fold:
        enrolled = None if fold.outcomes.fold.all_against_all else fold.gallery[0].session
        for probe, right in zip(fold.probes, (fold.rank == 1).tolist(), strict=True):
            sessions[enrolled, probe.session].append(right)
            hands[probe.hand].append(right)

    def figures(right: list[bool]) -> dict[str, Any]:
        return {"probes": len(right), "wrong": right.count(False), "rank1": float(np.mean(right))}

    return {
        "by_session": [
            {"gallery_session": key[0], "session": key[1], **figures(sessions[key])}
            for key in sorted(sessions)
        ],
        "by_hand": [{"hand": hand, **figures(hands[hand])} for hand in sorted(hands, key=str)],
    }


def _row(name: str, rate: float, interval: Interval | None = None) -> tuple[str, str, str]:
    return name, f"{rate:.3%}", f"{interval[0]:.3%} to {interval[1]:.3%}" if interval else ""
