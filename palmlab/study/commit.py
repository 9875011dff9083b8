"""Turning a spool into a registered cube. The spool is deleted last, so a crash loses nothing."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from palmlab.core.bands import band_keys
from palmlab.core.errors import StorageError
from palmlab.core.records import CubeRecord, Verdict
from palmlab.storage.atomic import disk_errors, remove
from palmlab.storage.content_digest import content_digest
from palmlab.storage.cube_file import write_cube
from palmlab.storage.rows import NewCube
from palmlab.storage.spool import TornSpoolError, read_spool
from palmlab.study.checksums import damaged, is_intact
from palmlab.study.folder import StudyFolder


def finish_spool(study: StudyFolder, spool: Path) -> CubeRecord | None:
    """Store a spool that a crash left as an unjudged cube. Return None if it holds nothing new.

    Raise `PalmlabError`, and keep the spool, if it cannot be read or stored.
    """
    records = study.registry.cubes(cube_id=spool.stem)
    if records and not is_intact(study.cube_path(spool.stem), records[0].sha256):  # This is its last copy.
        new = _write(study, spool, records[0].verdict, "")
        study.registry.mend(records[0], new.sha256, records[0].label)
    if not records:
        with suppress(TornSpoolError):
            return commit_spool(study, spool, "unjudged", "It was stored after an interruption.")
    with disk_errors(spool):
        remove(spool)
    return None


def commit_spool(
    study: StudyFolder,
    spool: Path,
    verdict: Verdict,
    reason: str,
    run: Callable[[Callable[[], NewCube]], NewCube] = lambda work: work(),
    resembles: tuple[str, ...] = (),
) -> CubeRecord:
    """Write a spool's cube, register it, delete the spool, and return the record. The caller holds the study.

    `run` decides where the file is compressed. After any `PalmlabError` the spool is still there.
    """
    cube_id = spool.stem
    with study.turn:
        new = run(partial(_write, study, spool, verdict, reason))
        (record,) = study.registry.add_cubes([replace(new, resembles=resembles)])
        with suppress(OSError):  # The cube is stored. The next recovery deletes a spool that is left.
            remove(spool)
    logging.getLogger(__name__).info("Stored cube %s: %s", cube_id, record.status)
    return record


def _write(study: StudyFolder, spool: Path, verdict: Verdict, reason: str) -> NewCube:
    with read_spool(spool) as cube:
        if cube.info.cube_id != spool.stem or cube.info.label is None:
            raise StorageError(f"{spool} was renamed. Give it back its name, {cube.info.cube_id}.spool.")
        cube.info = replace(cube.info, verdict=verdict)
        if cube.damaged_frames and study.registry.cubes(cube_id=spool.stem):
            raise damaged(study.cube_path(spool.stem))
        sha256 = write_cube(study.cube_path(spool.stem), cube)
        bands_nm = band_keys(cube.wavelengths_nm)
        return NewCube(cube.info, bands_nm, sha256, verdict, reason, content_digest(cube))
