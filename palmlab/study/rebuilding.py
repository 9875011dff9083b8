"""Making the registry again from what the folder holds."""

import uuid
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import get_args

from palmlab.core.bands import band_keys
from palmlab.core.errors import PalmlabError, StorageError
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord, Verdict
from palmlab.core.words import counted
from palmlab.storage.atomic import disk_errors, remove_tree, rename, sha256_of
from palmlab.storage.content_digest import content_digest
from palmlab.storage.cube_file import CubeFile
from palmlab.storage.database import (
    COPY_NAME,
    DamagedRegistryError,
    current_image,
    examine,
    forget_loaded,
    install,
    new_image,
    salvaged,
    with_loss_noted,
)
from palmlab.storage.registry import LOST_CONSENT
from palmlab.storage.rows import NewCube
from palmlab.study.checksums import is_intact, mislabelled
from palmlab.study.corrections import write_relabelled
from palmlab.study.erasing import SET_ASIDE, purge
from palmlab.study.folder import StudyFolder, new_cube_id
from palmlab.study.kept_files import mend_rig_files
from palmlab.study.lock import recover

_ADOPTED = "It was found in the folder when the registry was rebuilt."


@dataclass
class Repairs:
    """What was put right, and what could not be."""

    done: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def rebuild_registry(study: StudyFolder, monitor: Monitor, repairs: Repairs) -> None:
    """Mend the registry from its copy, or else from the cubes, and register every cube that it lacks.

    Erasures are carried out again. The caller has locked the study. Nothing is deleted that was not erased.
    """
    _mend_registry(study, repairs)
    repairs.problems += recover(study).problems
    for record, label in mislabelled(study, monitor).items():
        study.registry.mend(record, record.sha256, label)
        repairs.done.append(f"Cube {record.cube_id} has the label in its file again.")
    _adopt_strays(study, monitor, repairs)
    _remake_relabelled(study, repairs)
    repairs.done += mend_rig_files(study)
    if lost := [name for name in study.registry.files() if not (study.folder / name).exists()]:
        study.registry.give_up_files(lost)
        repairs.problems += [
            f"{study.folder / name} is missing, and the study now does without it." for name in lost
        ]
    study.registry.copies.bound_backups()
    purge(study, thorough=True)
    detail = f"{counted(len(repairs.done), 'repair')}, {counted(len(repairs.problems), 'problem')}"
    study.registry.note("rebuild", detail, changes_study=False)


def _mend_registry(study: StudyFolder, repairs: Repairs) -> None:
    path = study.registry.path
    forget_loaded(path)
    try:
        fault = examine(path)[1]
    except DamagedRegistryError as error:
        fault = error.cause
    try:
        with salvaged(path) as good:
            image = current_image(good)
        repairs.done += [f"{fault} It was made again, with nothing lost."] * bool(fault)
    except DamagedRegistryError:
        image = with_loss_noted(new_image(study.marked_id() or uuid.uuid4().hex), "rebuilt from the cubes")
        with disk_errors(study.folder):
            remove_tree(study.cache_folder)  # Its slots will be other cubes'.
            study.records_folder.mkdir(exist_ok=True)
            for file in filter(Path.exists, [path, study.folder / COPY_NAME]):
                rename(file, study.records_folder / f"{SET_ASIDE}{new_cube_id()}")
        repairs.problems.append(
            "The registry had no good copy, so only what the cubes say of themselves came back. Consents, "
            "fields, overrulings, settings, the list of exports and the audit trail are lost, unless a "
            "backup has them. Record each volunteer's consent again."
        )
    install(path, image)


def _adopt_strays(study: StudyFolder, monitor: Monitor, repairs: Repairs) -> None:
    strays, found = study.strays(), []
    records, on_disk = study.registry.cubes(), study.ids_on_disk()
    missing = {record.sha256: record for record in records if record.cube_id not in on_disk}
    for done, path in enumerate(strays):
        monitor.report("Reading cubes", done, len(strays))
        try:
            sha256 = sha256_of(path)
            if record := missing.pop(sha256, None):
                with disk_errors(path):
                    rename(path, study.cube_path(record.cube_id))
                repairs.done.append(f"{path} has its own name again, {record.cube_id}.h5.")
            else:
                found.append(_described(study, path, sha256))
        except PalmlabError as error:
            repairs.problems.append(f"{path} cannot be registered. {error}")
    taken, new = {record.label.key for record in records if record.cube_id in on_disk}, []
    enrolled = {volunteer.subject for volunteer in study.registry.volunteers()}
    found.sort(
        key=lambda c: (c.info.origin == "replayed", c.info.created_utc, c.info.label and c.info.label.sample)
    )
    for cube in found:
        label = cube.info.label
        assert label is not None
        before = study.registry.holding_original(cube.info.cube_id, cube.digest) if missing else []
        if record := next(
            (one for one in before if one.sha256 in missing and cube.info.origin != "replayed"), None
        ):
            del missing[record.sha256]
            study.registry.mend(record, record.sha256, label)
            study.registry.relabel(record, cube.info.cube_id, cube.sha256, label, _ADOPTED)
        elif label.key in taken:
            new.append(replace(cube, verdict="retake", reason=f"{_ADOPTED} Another cube has its label."))
        else:
            new.append(cube)
        taken.add(label.key)
    study.registry.add_cubes(new, LOST_CONSENT)
    repairs.done += [f"{counted(len(found), 'cube')} that the registry lacked were registered."] * bool(found)
    if records:  # Otherwise it has been said of everybody.
        repairs.problems += [
            f"{volunteer.subject} has cubes, and no consent on record. Record it again, or withdraw them."
            for volunteer in study.registry.volunteers()
            if volunteer.subject not in enrolled
        ]


def _described(study: StudyFolder, path: Path, sha256: str) -> NewCube:
    try:
        with CubeFile(path) as cube:
            info, digest, bands_nm = cube.info, content_digest(cube), band_keys(cube.wavelengths_nm)
    except PalmlabError as error:
        raise StorageError(error.cause, "Move it out of the study, or discard it.") from error
    if info.label is None or info.cube_id != path.stem:
        raise StorageError("It is no cube that palmlab stored under this name.", "Move it out of the study.")
    if not study.registry.volunteers(info.label.subject) and study.registry.erasures.name_for(
        info.label.subject
    ):
        raise StorageError(
            "It carries the ID of somebody who withdrew.",
            "Withdraw that ID again to erase it. If they have come back, enrol them and rebuild again.",
        )
    verdict: Verdict = "unjudged" if info.origin == "captured" else "pass"
    verdict = next((known for known in get_args(Verdict) if known == info.verdict), verdict)
    return NewCube(info, bands_nm, sha256, verdict, _ADOPTED * (verdict != "pass"), digest)


def _remake_relabelled(study: StudyFolder, repairs: Repairs) -> None:
    """Make a relabelled cube that is lost from its file before that, as a backup may have kept it."""
    earlier = study.registry.erasures.earlier_files()
    by_slot: dict[int, CubeRecord] = {record.slot: record for record in study.registry.cubes()}
    for cube_id in sorted(earlier.keys() & study.ids_on_disk()):
        record = by_slot[earlier[cube_id].slot]
        source, dest = study.cube_path(cube_id), study.cube_path(record.cube_id)
        if not is_intact(dest, record.sha256) and is_intact(source, earlier[cube_id].sha256):
            with suppress(PalmlabError):  # The check that follows names it.
                if (sha256 := write_relabelled(source, dest, record.label)) != record.sha256:
                    study.registry.mend(record, sha256, record.label)
                by_slot[record.slot] = record._replace(sha256=sha256)
                repairs.done.append(f"{record.title} was made again from its file before it was relabelled.")
