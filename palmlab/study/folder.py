"""A study: one folder, and where each thing lies in it."""

import os
import re
import threading
import uuid
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from palmlab.core.errors import InputError, Remedy
from palmlab.core.labels import Hand
from palmlab.core.records import CubeRecord
from palmlab.storage.atomic import PRIVATE_FILE, PRIVATE_FOLDER, disk_errors, sync_folder
from palmlab.storage.database import COPY_NAME, RECORDS_FOLDER, REGISTRY_NAME, install, new_image
from palmlab.storage.registry import Registry
from palmlab.storage.schema import DISCARDED, WITHDRAWN

ENCRYPTED = "encrypted-to-"  # With its public key, the mark of an encrypted backup.
_STUDY = "study-"
_ERASURE = re.compile(rf"{WITHDRAWN}[0-9]{{1,12}}-[0-9a-f]+|{DISCARDED}[^.]+")


class StudyFolder:
    """The paths and the registry of one study, and this process's hold on it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.registry = Registry(folder / REGISTRY_NAME)
        self.rig_file = folder / "rig.toml"
        self.cubes_folder = folder / "cubes"
        self.spool_folder = folder / "spool"
        self.calibrations_folder = folder / "calibrations"
        self.records_folder = folder / RECORDS_FOLDER
        self.rigs_folder = folder / "rigs"
        self.reports_folder = folder / "reports"
        self.cache_folder = folder / "cache"
        self.scratch_folder = self.cache_folder / "scratch"
        # The threads of one process share its hold on the folder, and change cube files in turn.
        self.turn = threading.RLock()
        self.holders = 0
        self.held = ExitStack()

    def __reduce__(self) -> tuple[type[Self], tuple[Path]]:
        """A worker process gets the folder, never the hold on it."""
        return type(self), (self.folder,)

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Open a study, changing nothing.

        Raise `InputError` if there is none or it is too new, and `StorageError` if its registry is damaged.
        """
        study = cls.at(folder)
        study.registry.study_id()
        return study

    @classmethod
    def at(cls, folder: Path) -> Self:
        """Return the study in a folder, whatever state its registry is in. Raise `InputError` for none."""
        study = cls(Path(folder).expanduser().resolve())
        with disk_errors(study.folder):
            if study.is_encrypted_backup:
                raise InputError(f"{study.folder} is an encrypted backup. Restore it to a new folder first.")
            if not (study.has_registry or study.marked_id() or study.ids_on_disk()):
                raise InputError(f"There is no study in {study.folder}.", Remedy.CREATE_STUDY)
        return study

    @classmethod
    def holding_cube(cls, path: Path) -> Self | None:
        """Open the study or plain backup in whose `cubes/` a file lies, if any. Raise as `open` does."""
        study = cls(Path(path).resolve().parent.parent)
        return cls.open(study.folder) if path.parent.name == "cubes" and study.has_registry else None

    @classmethod
    def create(cls, folder: Path) -> Self:
        """Make an empty, private study. Raise `InputError` unless the folder is new or empty."""
        study, study_id = cls(Path(folder).expanduser().resolve()), uuid.uuid4().hex
        if study.registry.path.exists():
            raise InputError(f"{study.folder} is a study already. Open it, or name a new folder.")
        study.claim(study_id)
        install(study.registry.path, new_image(study_id))
        study.make_folders()
        return study

    def claim(self, study_id: str) -> None:
        """Make a private folder for a study or its backup. Raise `InputError` unless it is new or empty."""
        if set(names_in(self.folder)) - {RECORDS_FOLDER} or names_in(self.records_folder):
            raise InputError(f"{self.folder} is not empty. Name a new or empty folder.")
        with disk_errors(self.folder):
            self.folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
            self.folder.chmod(PRIVATE_FOLDER)
        self.mark_id(study_id)

    def mark(self, name: str) -> None:
        """Keep a fact as the name of an empty file, which takes no room and cannot be damaged."""
        with disk_errors(self.records_folder):
            if not (self.records_folder / name).exists():
                self.records_folder.mkdir(PRIVATE_FOLDER, exist_ok=True)
                (self.records_folder / name).touch(PRIVATE_FILE)
                sync_folder(self.records_folder)

    def mark_id(self, study_id: str) -> None:
        """Mark the folder as this study's, so that it is known without its registry."""
        self.mark(_STUDY + study_id)

    def marked_id(self) -> str | None:
        """Return the id that the folder is marked with, if any."""
        return next((path.name.removeprefix(_STUDY) for path in self.records_folder.glob(f"{_STUDY}*")), None)

    def marked_erasures(self) -> set[str]:
        """Return the names of the erasures that were begun."""
        return set(filter(_ERASURE.fullmatch, names_in(self.records_folder)))

    @property
    def has_registry(self) -> bool:
        """Whether the registry or its copy is there, in whatever state."""
        return self.registry.path.exists() or (self.folder / COPY_NAME).exists()

    @property
    def is_encrypted_backup(self) -> bool:
        """Whether the folder holds encrypted files in the place of a study's."""
        encrypted = any((self.folder / f"{name}.age").exists() for name in (REGISTRY_NAME, COPY_NAME))
        return encrypted or any(self.records_folder.glob(f"{ENCRYPTED}*"))

    @property
    def writable(self) -> bool:
        """Whether this user may change the study."""
        return os.access(self.folder, os.W_OK) and (
            os.access(self.registry.path, os.W_OK) or not self.registry.path.exists()
        )

    def make_folders(self) -> None:
        """Make the subfolders that are missing, as after a copy that left empty ones out."""
        with disk_errors(self.folder):
            for folder in (self.cubes_folder, self.spool_folder, self.calibrations_folder):
                folder.mkdir(PRIVATE_FOLDER, exist_ok=True)

    def name_of(self, path: Path) -> str:
        """Return a path in the study as the registry and a backup have it."""
        return path.relative_to(self.folder).as_posix()

    def cube_path(self, cube_id: str) -> Path:
        """Return where a cube's file lies."""
        return self.cubes_folder / f"{cube_id}.h5"

    def calibration_path(self, calibration_id: str) -> Path:
        """Return where a calibration's file lies."""
        return self.calibrations_folder / f"{calibration_id}.h5"

    def spool_path(self, cube_id: str) -> Path:
        """Return where a cube's frames lie until it is committed."""
        return self.spool_folder / f"{cube_id}.spool"

    def spools(self) -> list[Path]:
        """Return the spools that are not yet committed."""
        with disk_errors(self.spool_folder):
            return sorted(self.spool_folder.glob("*.spool"))

    def ids_on_disk(self) -> set[str]:
        """Return the ids of all cube files and spools, whole or not."""
        return {name.partition(".")[0] for name in names_in(self.cubes_folder) + names_in(self.spool_folder)}

    def bytes_of(self, cube_ids: Iterable[str]) -> int:
        """Return the total size of those of these cubes' files that exist."""
        total = 0
        for cube_id in cube_ids:
            with suppress(OSError):
                total += os.stat(f"{self.cubes_folder}/{cube_id}.h5").st_size  # noqa: PTH116
        return total

    def strays(self) -> list[Path]:
        """Return the cube files that the registry does not account for."""
        # In this order, so that a cube which another process is storing is found at each stage.
        ids = {name[:-3] for name in names_in(self.cubes_folder) if name.endswith(".h5") and name[0] != "."}
        ids -= {spool.stem for spool in self.spools()}
        return [self.cube_path(cube_id) for cube_id in sorted(ids - self.registry.known_ids())]

    def record(self, cube: Path | str) -> CubeRecord:
        """Return the cube with this path, file name or id. Raise `InputError` if there is none."""
        for record in self.registry.cubes(cube_id=Path(cube).stem):
            return record
        raise InputError(f"{cube} is not a cube of this study.", Remedy.LIST_CUBES)

    def next_sample(self, subject: str, hand: Hand | None, session: int) -> int:
        """Return the next sample number. Rejected cubes keep theirs, so no two share a label."""
        taken = [r.sample for r in self.registry.cubes(subject) if (r.hand, r.session) == (hand, session)]
        return max(taken, default=0) + 1


def new_cube_id() -> str:
    """Return a random id, so that no file name says anything of a volunteer."""
    return os.urandom(8).hex()


def names_in(folder: Path) -> list[str]:
    """Return the names in a folder, or none if it is absent. Raise `StorageError` if it is unreadable."""
    with disk_errors(folder):
        try:
            return os.listdir(folder)  # noqa: PTH208
        except FileNotFoundError:
            return []
