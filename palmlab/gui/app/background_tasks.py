"""What the window runs in another process. Numba and Matplotlib load there, and plain values come back."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path
from typing import Any

from palmlab.analysis.answers import Answer, Claim
from palmlab.analysis.opening import open_study
from palmlab.core.arrays import Array
from palmlab.core.bands import describe_bands
from palmlab.core.errors import StorageError
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord
from palmlab.core.words import counted
from palmlab.gui.app.wording import name_of
from palmlab.storage.atomic import replacing
from palmlab.study.folder import StudyFolder

_PLOT_TITLES = {
    "accuracy": "Each band",
    "sizes": "How many",
    "budget": "Budget",
    "pairs": "All pairs",
    "wins": "Resampled",
    "correlation": "Correlation",
}
_SHOWN_NM = 580.0  # Creases are clearest here.
_LAST_BAND_STUDY = "last-band-study-1.json"  # In the cache, with its format's version.


@dataclass(frozen=True)
class Findings:
    headline: str
    detail: str
    header: list[str]
    rows: list[list[str]]
    plots: dict[str, str]  # Each one's title and file.
    simulated: bool
    report: str
    recommended_nm: list[float]  # Only what identification's own matcher scored, and so may adopt.
    by_another_matcher: bool = False


@dataclass(frozen=True, eq=False)
class ShownSuspect:
    kind: str
    subjects: str
    reason: str
    cubes: tuple[CubeRecord, ...]
    evidence: list[tuple[str, Array]]  # Captions and 8-bit pictures.


def recover(folder: Path, monitor: Monitor) -> list[str]:
    return open_study(folder)[1].announcements


def recognise(
    study: StudyFolder, path: Path, claim: Claim | None, monitor: Monitor, **options: Any
) -> Answer:
    from palmlab.analysis.identification import recognise_file

    return recognise_file(study, path, claim, monitor=monitor, **options)


def study_bands(
    study: StudyFolder, folder: Path, monitor: Monitor, lighting: dict[str, Any], **options: Any
) -> Findings:
    from palmlab.analysis.band_study import run_band_study
    from palmlab.analysis.device import Lighting

    result = run_band_study(study, monitor, report=folder, lighting=Lighting.asked_for(**lighting), **options)
    advice, plain = result.study.recommendation, not result.study.design
    plots = {title: folder / f"{name}.png" for name, title in _PLOT_TITLES.items()}
    header, rows = (
        ["Variance kept", "Best bands", "Rank-1", "On other people"],
        list(map(list, result.rows())),
    )
    if advice.cu is None:
        header, rows = header[1:], [cells[1:] for cells in rows]
    if not plain:
        header, rows = result.design_tables()[0]
    words = result.advice.replace("`", "")
    findings = Findings(
        "Too poor to rank bands" if advice.too_poor else f"Recommended: {advice.title}",
        f"{words} Matcher: {result.study.matcher_title}. {_left_out(result.summary)} Run on {date.today()}.",
        [name[0].upper() + name[1:] for name in header],
        rows,
        {title: str(path) for title, path in plots.items() if path.exists()},
        result.summary["simulated"],
        str(result.report),
        list(advice.bands_nm) if plain and result.by_identifying_matcher and not advice.too_poor else [],
        plain and not result.by_identifying_matcher,
    )
    with suppress(StorageError), replacing(study.cache_folder / _LAST_BAND_STUDY) as temporary:
        temporary.write_text(json.dumps(asdict(findings)), "utf-8")
    return findings


def last_band_study(study: StudyFolder) -> Findings | None:
    """Return what `study_bands` last found, if its report is still there."""
    with suppress(OSError, ValueError, TypeError):
        findings = Findings(**json.loads((study.cache_folder / _LAST_BAND_STUDY).read_text("utf-8")))
        if Path(findings.report).exists():
            return findings
    return None


def evaluate(study: StudyFolder, folder: Path, monitor: Monitor) -> Findings:
    from palmlab.analysis.evaluation import evaluate_study

    result = evaluate_study(study, monitor, report=folder)
    doubts = f" Review has {counted(len(result.suspects), 'suspect')} to look at." * bool(result.suspects)
    plots = {"DET": "det", "CMC": "cmc", "Scores": "distributions"}
    return Findings(
        f"Accuracy on {describe_bands(result.summary['bands_nm'])}",
        f"{_left_out(result.summary)} The report shows every error.{doubts}",
        ["Figure", "Value", "95 % interval"],
        list(map(list, result.rows())),
        {title: str(folder / f"{name}.png") for title, name in plots.items()},
        result.summary["simulated"],
        result.summary["report"],
        [],
    )


def find_suspects(study: StudyFolder, monitor: Monitor) -> tuple[int, list[ShownSuspect]]:
    """Return the study's revision, and its suspects as they were then."""
    from palmlab.analysis import suspects
    from palmlab.analysis.evidence import file_name, picture

    revision, shown = study.registry.revision(), []
    for one in suspects.find_suspects(study, monitor).suspects:
        monitor.check()
        evidence = [
            (f"{name_of(cube.label)}\n{file_name(study, cube)}", picture(study, cube, _SHOWN_NM))
            for cube in one.evidence
        ]
        shown.append(ShownSuspect(one.kind, ", ".join(one.subjects), one.reason, one.cubes, evidence))
    return revision, shown


def _left_out(summary: dict[str, Any]) -> str:
    text = f"Samples: {summary['samples']:,}. Failed to acquire: {summary['failed_to_acquire']:,}."
    for key, what in (("lacking_bands", "bands"), ("other_units", "units")):
        text += f" Left out, as taken in other {what}: {summary[key]:,}." * bool(summary[key])
    return text
