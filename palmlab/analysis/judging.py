"""Giving each sweep its verdict, whether it has just been taken or a crash left it."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from palmlab.analysis.rois import roi_cache
from palmlab.core.arrays import Array
from palmlab.core.errors import StorageError
from palmlab.core.records import CubeRecord, Verdict
from palmlab.storage.registry import NewCube
from palmlab.storage.roi_cache import pack
from palmlab.storage.spool import read_spool
from palmlab.study.commit import commit_spool
from palmlab.study.folder import StudyFolder


@dataclass(frozen=True, eq=False)
class Judgement:
    verdict: Verdict
    reason: str = ""
    packed_rois: Array | None = None  # For the cache, so that they are not cut again.


def judge(study: StudyFolder, spool: Path) -> Judgement:
    with read_spool(spool) as cube:
        if not cube.info.complete:
            return Judgement("retake", f"The sweep is incomplete. {cube.info.ending_reason}".strip())
        if cube.info.uncalibrated:
            return Judgement("pass", "Uncalibrated: not judged, and kept out of recognition.")
        try:
            from palmlab.analysis.verdicts import find_fault  # Loads Numba, which only the analyst needs.

            fault, rois = find_fault(study, cube)
        except Exception as error:  # No fault in the analysis may cost the cube.
            logging.getLogger(__name__).exception("A capture could not be judged")
            return Judgement("retake", f"The capture could not be judged: {error}")
    return Judgement("retake" if fault else "pass", fault, None if fault or rois is None else pack(rois))


def keep(
    study: StudyFolder, spool: Path, judgement: Judgement, run: Callable[[Callable[[], NewCube]], NewCube]
) -> CubeRecord:
    """Commit a judged spool, and cache its ROIs. `run` decides where the file is compressed."""
    with study.turn:
        record = commit_spool(study, spool, judgement.verdict, judgement.reason, run)
        if judgement.packed_rois is not None:
            with suppress(StorageError):  # The cube is safe, and a cache can be rebuilt.
                roi_cache(study).write([record], [judgement.packed_rois])
    return record
