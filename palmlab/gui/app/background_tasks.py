"""What the window runs in another process. Numba and Matplotlib load there, and plain values come back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from palmlab.analysis.answers import Answer, Claim
from palmlab.analysis.opening import open_study
from palmlab.core.bands import describe_bands
from palmlab.core.monitor import Monitor
from palmlab.study.folder import StudyFolder

_PLOT_TITLES = {
    "accuracy": "Each band",
    "sizes": "How many",
    "pairs": "All pairs",
    "wins": "Resampled",
    "correlation": "Correlation",
}


@dataclass(frozen=True)
class Findings:
    headline: str
    detail: str
    rows: list[tuple[str, ...]]
    plots: dict[str, Path]
    simulated: bool
    report: Path  # The page, or else the folder.
    recommended_nm: tuple[float, ...] = ()


def recover(folder: Path, monitor: Monitor) -> list[str]:
    return open_study(folder)[1].announcements


def recognise(
    study: StudyFolder, path: Path, claim: Claim | None, monitor: Monitor, **options: Any
) -> Answer:
    from palmlab.analysis.identification import recognise_file

    return recognise_file(study, path, claim, monitor=monitor, **options)


def study_bands(study: StudyFolder, folder: Path, monitor: Monitor, **options: Any) -> Findings:
    from palmlab.analysis.band_study import run_band_study

    result = run_band_study(study, monitor, report=folder, **options)
    recommendation = result.study.recommendation
    plots = {title: folder / f"{name}.png" for name, title in _PLOT_TITLES.items()}
    return Findings(
        f"Recommended: {describe_bands(recommendation.bands_nm)}",
        f"{recommendation.reason} Matcher: {result.study.matcher_title}. {_left_out(result.summary)}",
        list(result.rows()),
        {title: path for title, path in plots.items() if path.exists()},
        result.summary["simulated"],
        result.report or folder,
        recommendation.bands_nm,
    )


def evaluate(study: StudyFolder, folder: Path, monitor: Monitor) -> Findings:
    from palmlab.analysis.evaluation import evaluate_study

    result = evaluate_study(study, monitor, plots=folder)
    paths = map(Path, result.summary["plots"])
    return Findings(
        f"Accuracy on {describe_bands(result.summary['bands_nm'])}",
        _left_out(result.summary),
        list(result.rows()),
        {path.stem.upper(): path for path in paths if path.suffix == ".png"},
        result.summary["simulated"],
        folder,
    )


def _left_out(summary: dict[str, Any]) -> str:
    text = f"Samples: {summary['samples']:,}. Failed to acquire: {summary['failed_to_acquire']:,}."
    lacking = summary["lacking_bands"]
    return f"{text} Left out, as taken in other bands: {lacking:,}." if lacking else text
