"""Bringing a study, or what it has lost, back from either kind of backup."""

import io
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from palmlab.core.errors import InputError, PalmlabError, Remedy, StorageError
from palmlab.core.monitor import Monitor
from palmlab.core.words import counted, some_of
from palmlab.storage.atomic import disk_errors, require_free_space, sha256_of
from palmlab.storage.copying import Conversion, convert_file, copy_file, sync_disk, worth_one_sync
from palmlab.storage.database import (
    COPY_NAME,
    REGISTRY_NAME,
    DamagedRegistryError,
    current_image,
    held_in_memory,
    install,
    salvaged,
    with_loss_noted,
)
from palmlab.storage.registry import Registry
from palmlab.study.backup_folder import BACKUP_ID, PlainBackup
from palmlab.study.checksums import is_intact, problems_of_each
from palmlab.study.erasing import finish_erasures, unwanted_exports
from palmlab.study.folder import ENCRYPTED, StudyFolder, names_in
from palmlab.study.kept_files import keep_rig_files, survey, tables_in
from palmlab.study.lock import locked
from palmlab.study.rebuilding import Repairs

_FOLDERS = ("cubes", "spool", "calibrations", "rigs", "reports")
_MOST_NAMES = 50


@contextmanager
def restored_files(
    backup: Path, folder: Path, identity: Path | None, monitor: Monitor, repairs: Repairs
) -> Iterator[StudyFolder]:
    """Copy from a backup whatever `folder` lacks, and yield the study, locked and ready to be rebuilt.

    `folder` is new or empty, or is that same study, whose good files and newer records then stay. The backup
    is only read. Raise `InputError` for any other folder, or if an encrypted backup's key is not given.
    """
    source = _Source(Path(backup).expanduser().resolve(), identity)
    study = StudyFolder(Path(folder).expanduser().resolve())
    if study.folder.is_relative_to(source.folder) or source.folder.is_relative_to(study.folder):
        raise InputError(f"{study.folder} and the backup lie one inside the other. Name another folder.")
    if study.is_encrypted_backup or (
        PlainBackup(study.folder).marked(BACKUP_ID)
        and not source.marked(BACKUP_ID)
        and source.layout.marked_id()
    ):
        raise InputError(f"{study.folder} is a backup. Name the backup first, then the study.")
    image, history, study_id = source.registry()
    own_image, whose = None, {study.marked_id()} - {None}
    with suppress(DamagedRegistryError), salvaged(study.registry.path) as path:
        own_image, own_history = current_image(path), set(Registry(path).history())
        whose.add(Registry(path).study_id())
        if not history <= own_history:
            repairs.problems.append(
                "The backup has records that this study lacks, and only its files were restored. "
                "To have the records too, restore it to a new folder."
            )
    if whose - {study_id} and study_id:
        raise InputError(f"{study.folder} holds another study. Name a new folder, or this backup's study.")
    on_disk = study.ids_on_disk()
    is_new = not (whose or on_disk & source.cube_ids())
    if is_new:
        study.claim(study_id or uuid.uuid4().hex)
    with locked(study):
        study.make_folders()
        if kept := own_image or (image and with_loss_noted(image, "a backup's registry took over")):
            install(study.registry.path, kept)
            followed = study.marked_erasures() <= study.registry.erasures.names()  # By the backup's registry.
            for name in source.layout.marked_erasures():
                study.mark(name)
            finish_erasures(study)
            for backup_id in () if own_image else source.marked(BACKUP_ID):
                study.registry.copies.end_backup(backup_id, "", followed_erasures=followed)
            study.registry.note("restore", f"from {source.folder}", changes_study=False)
        if is_new:
            repairs.warnings.append(
                "This is the study as it was then. If anybody has withdrawn since, withdraw them again."
            )
        elif image and not own_image:
            repairs.problems += ["The registry is the backup's. Changes made since that backup are lost."]
            repairs.problems += _may_have_withdrawn(study, on_disk)
        _fetch_all(source, study, bool(kept), monitor, repairs)
        yield study


def _may_have_withdrawn(study: StudyFolder, on_disk: set[str]) -> list[str]:
    """A withdrawal leaves no trace if `records/` is lost too, or if 0.1.0 made it and was the last to run."""
    present = {record.subject for record in study.registry.cubes() if record.cube_id in on_disk}
    if not (absent := [one.subject for one in study.registry.volunteers() if one.subject not in present]):
        return []
    names = some_of(absent, _MOST_NAMES)
    return [f"The study had no cube of {names}, who came back. Withdraw again any who had withdrawn."]


class _Source(PlainBackup):
    def __init__(self, folder: Path, identity: Path | None) -> None:
        super().__init__(folder)
        self._decrypt: Conversion | None = None
        if not self.layout.is_encrypted_backup:
            StudyFolder.at(folder)
            return
        if identity is None:
            raise InputError(f"{folder} is encrypted.", Remedy.GIVE_IDENTITY)
        from palmlab.storage.age import decryption, public_keys

        identity = Path(identity).expanduser()
        self.suffix, self._decrypt = ".age", decryption(identity)
        self._wrong_key = InputError(f"The key in {identity} does not open {folder}.", Remedy.GIVE_IDENTITY)
        self._key_fits = bool(set(self.marked(ENCRYPTED)) & set(public_keys(identity)))

    def registry(self) -> tuple[bytes | None, set[int], str | None]:
        """Return the registry's bytes if there is a good copy, with its history and its study's id."""
        for name in (REGISTRY_NAME, COPY_NAME):
            with suppress(DamagedRegistryError, OSError, ValueError), self._opened(name) as path:
                return current_image(path), set(Registry(path).history()), Registry(path).study_id()
        if self._decrypt and not self._key_fits:
            raise self._wrong_key
        return None, set(), self.layout.marked_id()

    @contextmanager
    def _opened(self, name: str) -> Iterator[Path]:
        if self._decrypt:
            self._decrypt(io.BytesIO(self.path(name).read_bytes()), plain := io.BytesIO())
        with (
            held_in_memory(plain.getvalue()) if self._decrypt else salvaged(self.layout.registry.path) as path
        ):
            yield path

    def names(self) -> set[str]:
        """Return the study's name for each file here."""
        found = {f"cubes/{cube_id}.h5" for cube_id in self.cube_ids()}
        with disk_errors(self.folder):
            paths = [path for folder in _FOLDERS[1:] for path in (self.folder / folder).rglob("*")]
            paths += [*self.folder.glob(f"rig.toml{self.suffix}"), *tables_in(self.folder, self.suffix)]
            files = (self.layout.name_of(path) for path in paths if path.is_file() and path.suffix != ".tmp")
            return found | {name.removesuffix(self.suffix) for name in files if name.endswith(self.suffix)}

    def fetch(self, name: str, sha256: str, study: StudyFolder, *, sync: bool) -> None:
        """Copy a file into the study. With no checksum on record, it is taken as it is."""
        source, dest = f"{self.folder}/{name}{self.suffix}", f"{study.folder}/{name}"
        if not name.startswith("cubes/"):
            PlainBackup(study.folder).make_folder_for(name)
        if self._decrypt:
            convert_file(source, dest, self._decrypt, written=sha256, sync=sync)
        else:
            copy_file(source, dest, sha256 or sha256_of(source), sync=sync)


def _fetch_all(
    source: _Source, study: StudyFolder, has_registry: bool, monitor: Monitor, repairs: Repairs
) -> None:
    offered, sha256s, earlier = source.names(), dict[str, str](), dict[int, dict[str, str]]()
    slots, given_up, unwanted = dict[str, int](), set[str](), set[str]()
    if has_registry:
        erasures, records = study.registry.erasures, study.registry.cubes()
        survey(study)  # So that a rig file which was edited since is not taken for damaged.
        keep_rig_files(study)
        given_up = study.registry.files(lost_too=True).keys() - study.registry.files().keys()
        slots = {f"cubes/{record.cube_id}.h5": record.slot for record in records}
        sha256s = study.registry.files(lost_too=True) | {f"cubes/{r.cube_id}.h5": r.sha256 for r in records}
        for cube_id, file in erasures.earlier_files().items():
            earlier.setdefault(file.slot, {})[f"cubes/{cube_id}.h5"] = file.sha256
        erased = unwanted_exports(source.folder, erasures.unwanted_files(purged_too=True))
        offered -= {
            source.layout.name_of(path).removesuffix(source.suffix) for path in erased
        } - sha256s.keys()
        unwanted = erasures.unwanted()
    spools = {f"cubes/{Path(name).stem}.h5": name for name in offered if name.startswith("spool/")}
    spools = {cube: spool for cube, spool in spools.items() if cube in slots}
    unrecorded = {name for name in offered - sha256s.keys() if Path(name).stem not in unwanted}
    fetched, is_new = [], not names_in(study.cubes_folder)
    together = is_new and worth_one_sync(len(slots))  # What a power cut then spoils, the next run finds.

    def fetch(name: str) -> None:
        dest = f"{study.folder}/{name}"  # Making a Path takes as long as copying a small cube.
        if is_intact(dest, sha256s[name]) if name in sha256s else Path(dest).exists():
            return
        # Failing its own file, a cube can be made again from an earlier one, or from its spool.
        choices = {name: sha256s.get(name, "")} | earlier.get(slots.get(name, 0), {})
        choices |= {spools[name]: ""} if name in spools else {}
        failure: PalmlabError | None = None
        for choice in filter(offered.__contains__, choices):
            try:
                source.fetch(choice, choices[choice], study, sync=not (together and choice in slots))
                fetched.append(name)
                return
            except StorageError as error:
                failure = error
        if failure and name not in given_up:
            raise StorageError(f"{dest} could not be restored. {failure}")

    if is_new:
        with disk_errors(source.folder):
            require_free_space(study.folder, sum(source.path(name).stat().st_size for name in offered))
    wanted = sorted(sha256s.keys() | unrecorded.difference(spools.values()))
    repairs.problems += problems_of_each(fetch, wanted, monitor, "Restoring")
    if together:
        sync_disk(study.folder)
    repairs.done += [f"Copied {counted(len(fetched), 'file')} from the backup."] * bool(fetched)
