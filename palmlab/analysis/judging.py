"""Giving each sweep its verdict, whether it has just been taken or a crash left it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from palmlab.analysis.pixel_references import with_pixel_references
from palmlab.analysis.rois import roi_cache
from palmlab.core.arrays import Array
from palmlab.core.cube import Cube
from palmlab.core.errors import StorageError
from palmlab.core.records import CubeRecord, FaultKind, Verdict
from palmlab.jobs.log import explain
from palmlab.recognition.liveness import missing_bands
from palmlab.recognition.roi.extract import begin_extracting
from palmlab.storage.cube_file import CubeFile
from palmlab.storage.roi_cache import pack
from palmlab.storage.rows import NewCube
from palmlab.storage.spool import read_spool
from palmlab.study.commit import commit_spool
from palmlab.study.folder import StudyFolder


@dataclass(frozen=True, eq=False)
class Judgement:
    """A verdict, and the reason for it in the operator's words."""

    verdict: Verdict
    reason: str = ""
    packed_rois: Array | None = None  # For the cache, so that they are not cut again.
    resembles: tuple[str, ...] = ()  # As in `Fault`.
    kind: FaultKind | None = None


def begin_judging(spool: Path) -> None:
    """Cut what ROIs can be cut from a sweep that is under way, which saves `judge` that time."""
    with read_spool(spool) as cube:
        begin_extracting(cube)


def judge(study: StudyFolder, spool: Path) -> Judgement:
    """Judge a sweep; any fault in reading or analysing it gives the verdict "unjudged"."""
    return _judge_file(study, read_spool, spool)


def judge_again(study: StudyFolder, record: CubeRecord) -> CubeRecord:
    """Judge a stored, unjudged cube, and return its new record. The caller holds the study."""
    judgement = _judge_file(study, CubeFile, study.cube_path(record.cube_id))
    study.registry.set_verdict(record, judgement.verdict, judgement.reason, judgement.resembles)
    return _keep_findings(study, study.record(record.cube_id), judgement)


def unjudged(error: Exception) -> Judgement:
    """Log a fault of the analysis, and return the judgement that keeps the cube for another try."""
    return Judgement("unjudged", f"The capture could not be judged. {explain(error, {})}")


def keep(
    study: StudyFolder, spool: Path, judgement: Judgement, run: Callable[[Callable[[], NewCube]], NewCube]
) -> CubeRecord:
    """Commit a judged spool as `commit_spool` does, and cache its ROIs."""
    with study.turn:
        record = commit_spool(study, spool, judgement.verdict, judgement.reason, run, judgement.resembles)
        return _keep_findings(study, record, judgement)


def _judge_file(study: StudyFolder, open_cube: Callable[[Path], Cube], path: Path) -> Judgement:
    try:
        with open_cube(path) as cube:
            return _judge(study, with_pixel_references(cube, path, study))
    except Exception as error:  # No fault in the analysis may cost the cube.
        return unjudged(error)


def _judge(study: StudyFolder, cube: Cube) -> Judgement:
    if not cube.info.complete:
        return Judgement("retake", f"The sweep is incomplete. {cube.info.ending_reason}".strip())
    if cube.info.uncalibrated:
        return Judgement("pass", "Uncalibrated: not judged, and kept out of recognition.")
    from palmlab.analysis.verdicts import find_fault  # Loads Numba, which only the analyst needs.

    fault, cut = find_fault(study, cube)
    if fault.reason:
        return Judgement("retake", fault.reason, resembles=fault.resembles, kind=fault.kind)
    return Judgement("pass", _unchecked(study, cube), None if cut is None else pack(cut.rois, cut.places))


def _unchecked(study: StudyFolder, cube: Cube) -> str:
    missing = missing_bands(cube.wavelengths_nm)
    if missing and cube.info.origin == "captured" and study.registry.settings().check_fakes:
        return f"Not checked for fakes: there is no band in {' or '.join(map(str, missing))}."
    return ""


def _keep_findings(study: StudyFolder, record: CubeRecord, judgement: Judgement) -> CubeRecord:
    with suppress(StorageError, OSError):  # The cube is safe, and a cache can be rebuilt.
        if judgement.kind:
            study.registry.note_retake(record, judgement.kind)
        if judgement.packed_rois is not None:
            roi_cache(study).write([record], [judgement.packed_rois])
    return record
