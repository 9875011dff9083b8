"""Carrying out erasures, in an order that survives a kill, a full disk and a registry that is put back.

An erasure begins as an empty file in `records/`, named after it. That takes no room and cannot be damaged,
and whoever next holds the study carries out any that the registry lacks.
"""

import json
import re
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from palmlab.core.errors import PalmlabError
from palmlab.core.labels import subject_key
from palmlab.storage.atomic import disk_errors, remove, remove_tree
from palmlab.storage.database import current_image
from palmlab.storage.erasures import Plan
from palmlab.storage.forgetting import OWN_NAMES, path_hash
from palmlab.storage.ledger import recall, stored_ledger, write_ledger
from palmlab.storage.schema import DISCARDED
from palmlab.study.checksums import is_intact
from palmlab.study.folder import StudyFolder, names_in

SET_ASIDE = "damaged-registry-"  # In `records/`: what a rebuild could not read.
_RESUMED = "It was finished after an interruption."
_LABEL = re.compile(rb'"label": \{"subject": ("(?:[^"\\]|\\.){1,400}")')
_REPORT_SUFFIXES = (".html", ".png", ".svg", ".csv", ".json")
_SEARCHED_BYTES = 2**22
_HALF_WRITTEN = re.compile(r"\.[0-9a-f]{8}\.tmp(-journal)?$")


def erase(study: StudyFolder, name: str, reason: str = "") -> None:
    """Begin or finish the erasure with this name. The caller holds the study."""
    _forget(study, name, reason)
    purge(study)


def finish_erasures(study: StudyFolder) -> None:
    """Make the registry, its ledger and the marks in `records/` agree, by erasing whatever any names."""
    for name in sorted(study.marked_erasures() ^ study.registry.erasures.names()):
        _forget(study, name, _RESUMED)
    purge(study)


def purge(study: StudyFolder, *, thorough: bool = False) -> None:
    """Delete unwanted and half-written files, and what the caches hold of erased cubes.

    The caches are searched only after an erasure, unless `thorough`. The caller holds the study.
    """
    from palmlab.study.scratch import erase_abandoned_scratch

    erasures = study.registry.erasures
    with study.turn:
        _recall_ledger(study)
        unwanted = erasures.unwanted()
        if there := unwanted & study.ids_on_disk() if unwanted else set():
            delete_cubes(study.folder, there - _stand_ins(study, there))
        for folder in (study.cubes_folder, study.calibrations_folder, study.rigs_folder):
            delete_half_written(folder)
        if searching := thorough or not erasures.all_purged():
            from palmlab.storage.slot_file import erase_slots

            erase_slots(study.cache_folder, erasures.slots())
            with disk_errors(study.folder):
                for path in unwanted_exports(study.folder, erasures.unwanted_files(purged_too=False)):
                    remove(path)
                    remove_empty_parents(path, study.folder)
        erase_abandoned_scratch(study)
        write_ledger(study.registry.path)
        if searching:
            erasures.mark_purged()


def delete_cubes(folder: Path, cube_ids: Collection[str]) -> None:
    """Delete these cubes' files and spools from a study or a backup, whole or half-written."""
    for subfolder in (folder / "cubes", folder / "spool"):
        for name in names_in(subfolder):
            if name.partition(".")[0] in cube_ids:
                with disk_errors(subfolder / name):
                    remove(subfolder / name)


def delete_half_written(folder: Path) -> None:
    """Delete the temporary files that kills left in one folder."""
    for name in names_in(folder):
        if name.endswith(("tmp", "journal")) and _HALF_WRITTEN.search(name):
            with disk_errors(folder / name):
                remove(folder / name)


def other_files(folder: Path) -> Iterator[Path]:
    """Yield the files in a study or a backup that a person may have written, such as reports."""
    for name in set(names_in(folder)) - ({*OWN_NAMES, "cache"} - {"rig.toml", "rigs"}):
        yield from filter(Path.is_file, [folder / name, *(folder / name).rglob("*")])


def unwanted_exports(folder: Path, hashes: Collection[str]) -> list[Path]:
    """Return the files in a study or a backup that belong to the erased exports with these hashes."""

    def unwanted(path: Path) -> bool:
        name = _HALF_WRITTEN.sub("", path.relative_to(folder).as_posix()).removesuffix(".age")
        file = PurePosixPath(name)
        # A report's folder may also hold what somebody has put there since.
        of_a_report = file.suffix in _REPORT_SUFFIXES and path_hash(str(file.parent)) in hashes
        return of_a_report or path_hash(name) in hashes

    return list(filter(unwanted, other_files(folder))) if hashes else []


def remove_empty_parents(path: Path, top: Path) -> None:
    """Delete the folders below `top` that a deleted file has left empty: their names may hold an ID."""
    for parent in path.parents:
        if parent == top or names_in(parent):
            return
        remove_tree(parent)


def owner_of(path: Path) -> tuple[str, str]:
    """Return the ID in a cube or a spool and what it was replayed from, or "" for what cannot be read."""
    from palmlab.storage.cube_file import CubeFile  # Slow to load, and seldom needed.
    from palmlab.storage.spool import read_spool

    try:
        with read_spool(path) if path.suffix == ".spool" else CubeFile(path) as cube:
            return cube.info.label.subject if cube.info.label else "", cube.info.source
    except PalmlabError:
        pass
    try:  # A damaged file has usually kept its description.
        with path.open("rb") as file:
            found = _LABEL.search(file.read(_SEARCHED_BYTES))
        return json.loads(found[1]) if found else "", ""
    except (OSError, ValueError):
        return "", ""


def _forget(study: StudyFolder, name: str, reason: str) -> None:
    study.mark(name)
    if name not in study.registry.erasures.names():
        plan = study.registry.erasures.plan(name)
        unregistered = _unregistered_of(study, plan)
        _make_room(study, plan.cube_ids)
        with disk_errors(study.records_folder):
            for damaged in list(study.records_folder.glob(f"{SET_ASIDE}*")) if plan.target.subject else ():
                remove(damaged)
        study.registry.erasures.carry_out(name, unregistered, reason)


def _recall_ledger(study: StudyFolder) -> None:
    """An older registry may have an erased cube under an id or a label that no mark names."""
    ledger = stored_ledger(study.registry.path)
    if forgotten := {*ledger.erased, *ledger.replaced} - study.registry.erasures.unwanted():
        for cube_id in sorted(forgotten.intersection(ledger.erased, study.registry.cube_ids())):
            _forget(study, DISCARDED + cube_id, _RESUMED)
    recall(study.registry.path, ledger, study.ids_on_disk() if forgotten else ())


def _unregistered_of(study: StudyFolder, plan: Plan) -> list[str]:
    theirs = []
    for path in [*study.spools(), *study.strays()]:
        subject, source = owner_of(path)
        if source in plan.cube_ids or (subject and subject_key(subject) == subject_key(plan.target.subject)):
            theirs.append(path.name.partition(".")[0])
    return theirs


def _stand_ins(study: StudyFolder, unwanted: set[str]) -> set[str]:
    """The files from before a relabelling that are the last good copies of their cubes."""
    earlier = {
        name: file for name, file in study.registry.erasures.earlier_files().items() if name in unwanted
    }
    records = {record.slot: record for record in study.registry.cubes()} if earlier else {}
    return {
        name
        for name, file in earlier.items()
        if not is_intact(study.cube_path(records[file.slot].cube_id), records[file.slot].sha256)
        and is_intact(study.cube_path(name), file.sha256)
    }


def _make_room(study: StudyFolder, cube_ids: list[str]) -> None:
    """Free the room for a new registry, first from what is to go anyway, and then from the cache."""

    needed_bytes = 2 * len(current_image(study.registry.path)) + 2**16

    def too_full() -> bool:
        return shutil.disk_usage(study.folder).free < needed_bytes

    with disk_errors(study.folder):
        if too_full():
            delete_cubes(study.folder, set(cube_ids))
        for band in list(study.cache_folder.rglob("*.slots")) if too_full() else ():
            remove(band)
            if not too_full():
                break
