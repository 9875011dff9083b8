"""The paper's protocol over a study."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from palmlab.analysis.selection import selected
from palmlab.core.monitor import Monitor
from palmlab.recognition.accuracy import RANKS, Interval
from palmlab.recognition.evaluation import Evaluation, evaluate
from palmlab.recognition.matcher import Matcher
from palmlab.recognition.matchers.registry import make_matcher
from palmlab.study.folder import StudyFolder


@dataclass(frozen=True)
class StudyEvaluation:
    """An evaluation, and its summary with the samples that were left out."""

    evaluation: Evaluation
    summary: dict[str, Any]  # Ready for JSON.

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
        return [*rows, ("Probes in a fold", f"{overall.probes:g}", "")]


def evaluate_study(
    study: StudyFolder,
    monitor: Monitor,
    *,
    matcher: str | Matcher = "code",
    cu: float | None = None,
    bands_nm: Sequence[float] | None = None,
    plots: Path | None = None,
    scheduler: str | None = None,
) -> StudyEvaluation:
    """Measure a matcher's accuracy on a study, and write DET and CMC plots into `plots`.

    With no `bands_nm` it uses all bands, or those of identification if the matcher needs few. Raise
    `InputError` if the study cannot give a gallery and probes, and `MatcherError` if the matcher fails.
    """
    method = make_matcher(matcher, cu)
    with selected(
        study, bands_nm, monitor, scheduler, method.needs_few_bands, any_units=matcher == "code"
    ) as selection:
        evaluation = evaluate(
            selection.band_rois,
            len(selection.bands_nm),
            selection.samples,
            method,
            monitor,
            views=partial(selection.rois.views, selection.bands_nm),
        )
    summary = evaluation.summary() | selection.summary() | {"cu": method.cu, "bands_nm": selection.bands_nm}
    if plots:
        from palmlab.reports.evaluation_plots import plot_evaluation

        paths = plot_evaluation(evaluation, method.title, Path(plots).resolve(), selection.simulated)
        summary["plots"] = [str(path) for path in paths]
    return StudyEvaluation(evaluation, summary)


def _row(name: str, rate: float, interval: Interval | None = None) -> tuple[str, str, str]:
    return name, f"{rate:.3%}", f"{interval[0]:.3%} to {interval[1]:.3%}" if interval else ""
