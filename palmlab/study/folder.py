"""A study: one folder, and where each thing lies in it."""

import os
import threading
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from palmlab.core.errors import InputError, Remedy
from palmlab.core.labels import Hand
from palmlab.core.records import CubeRecord
from palmlab.storage.atomic import disk_errors, replacing
from palmlab.storage.database import check_version, create_database
from palmlab.storage.registry import Registry

REGISTRY_NAME = "registry.sqlite"
PRIVATE_FOLDER = 0o700  # On Windows, Python turns exactly this mode into an owner-only access list.


class StudyFolder:
    """The paths and the registry of one study, and this process's hold on it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.registry = Registry(folder / REGISTRY_NAME)
        self.rig_file = folder / "rig.toml"
        self.cubes_folder = folder / "cubes"
        self.spool_folder = folder / "spool"
        self.calibrations_folder = folder / "calibrations"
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
        """Open a study, changing nothing. Raise `InputError` if there is none, or it is too new."""
        study = cls(Path(folder).expanduser().resolve())
        with disk_errors(study.folder):
            if not study.registry.path.is_file():
                raise InputError(f"There is no study in {study.folder}.", Remedy.CREATE_STUDY)
        check_version(study.registry.path)
        return study

    @classmethod
    def create(cls, folder: Path, study_id: str | None = None) -> Self:
        """Make an empty, private study. Raise `InputError` unless the folder is new or empty."""
        study = cls(Path(folder).expanduser().resolve())
        with disk_errors(study.folder):
            if study.registry.path.exists():
                raise InputError(f"{study.folder} is a study already. Open it, or name a new folder.")
            if study.folder.exists() and any(study.folder.iterdir()):
                raise InputError(f"{study.folder} is not empty. Name a new or empty folder.")
            study.folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
            study.folder.chmod(PRIVATE_FOLDER)
        with replacing(study.registry.path) as temporary:
            create_database(temporary, study_id or uuid.uuid4().hex)
        study.make_folders()
        return study

    @property
    def writable(self) -> bool:
        """Whether this user may change the study."""
        return os.access(self.folder, os.W_OK) and os.access(self.registry.path, os.W_OK)

    def record_export(self, records: Sequence[CubeRecord], path: Path) -> None:
        """Remember that `path` holds these cubes, unless the study is read-only."""
        if self.writable:
            self.registry.record_export(records, path)

    def make_folders(self) -> None:
        """Make the subfolders that are missing, as after a copy that left empty ones out."""
        with disk_errors(self.folder):
            for folder in (self.cubes_folder, self.spool_folder, self.calibrations_folder):
                folder.mkdir(PRIVATE_FOLDER, exist_ok=True)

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
