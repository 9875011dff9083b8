"""From a spool to a registered cube. The spool goes last, so a crash at any point loses nothing."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from palmlab.core.arrays import Array
from palmlab.core.bands import band_keys
from palmlab.core.errors import StorageError
from palmlab.core.records import CubeRecord, Verdict
from palmlab.storage.atomic import disk_errors
from palmlab.storage.cube_file import write_cube
from palmlab.storage.registry import NewCube
from palmlab.storage.roi_cache import pack
from palmlab.storage.spool import TornSpoolError, read_spool
from palmlab.workflows.fingerprints import content_digest
from palmlab.workflows.rois import roi_cache
from palmlab.workflows.study import Study


@dataclass(frozen=True, eq=False)
class Judgement:
    verdict: Verdict
    reason: str = ""
    packed_rois: Array | None = None  # For the cache, so that they are not cut again.


def judge(study: Study, spool: Path) -> Judgement:
    with read_spool(spool) as cube:
        if not cube.info.complete:
            return Judgement("retake", f"The sweep is incomplete. {cube.info.ending_reason}".strip())
        if cube.info.uncalibrated:
            return Judgement("pass", "Uncalibrated: not judged, and kept out of recognition.")
        try:
            from palmlab.workflows.verdicts import find_fault  # Loads Numba, which only the analyst needs.

            fault, rois = find_fault(study, cube)
        except Exception as error:  # No fault in the analysis may cost the cube.
            logging.getLogger(__name__).exception("A capture could not be judged")
            return Judgement("retake", f"The capture could not be judged: {error}")
    return Judgement("retake" if fault else "pass", fault, None if fault or rois is None else pack(rois))


def finish_spool(study: Study, spool: Path) -> CubeRecord | None:
    """Finish what a crash left. None if the spool holds nothing new."""
    if not study.registry.cubes(cube_id=spool.stem):
        with suppress(TornSpoolError):
            return keep(study, spool, judge(study, spool))
    with disk_errors(spool):
        spool.unlink()
    return None


def keep(
    study: Study,
    spool: Path,
    judgement: Judgement,
    run: Callable[[Callable[[], NewCube]], NewCube] = lambda work: work(),
) -> CubeRecord:
    """`run` decides where the file is compressed. Only the study's holder changes the registry."""
    cube_id = spool.stem
    with study.turn:
        study.registry.expect([cube_id])
        new = run(partial(_write, study, spool, Judgement(judgement.verdict, judgement.reason)))
        (record,) = study.registry.add_cubes([new])
        with disk_errors(spool):
            spool.unlink()
        if judgement.packed_rois is not None:
            with suppress(StorageError):  # The cube is safe, and a cache can be rebuilt.
                roi_cache(study).write([record], [judgement.packed_rois])
    logging.getLogger(__name__).info("Stored cube %s: %s", cube_id, record.status)
    return record


def _write(study: Study, spool: Path, judgement: Judgement) -> NewCube:
    with read_spool(spool) as cube:
        if cube.info.cube_id != spool.stem or cube.info.label is None:
            raise StorageError(f"{spool} was renamed. Give it back its name, {cube.info.cube_id}.spool.")
        sha256 = write_cube(study.cube_path(spool.stem), cube)
        bands_nm = band_keys(cube.wavelengths_nm)
        return NewCube(cube.info, bands_nm, sha256, judgement.verdict, judgement.reason, content_digest(cube))
