"""Backing a study up to a verified, incremental copy, plain or encrypted."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from palmlab.core.errors import InputError, PalmlabError, Remedy, StorageError
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord
from palmlab.core.words import counted
from palmlab.storage.atomic import disk_errors, remove, require_free_space, sha256_of
from palmlab.storage.copies import Copied
from palmlab.storage.copying import BadSourceError, sync_disk, worth_one_sync
from palmlab.storage.database import DamagedRegistryError, current_image, forget_loaded, salvaged
from palmlab.storage.ledger import LEDGER_NAME, write_ledger
from palmlab.storage.registry import Registry
from palmlab.study.backup_checks import learn_from_backup, open_backup, require_older
from palmlab.study.backup_folder import BACKUP_ID, LAST_CHANGE, UNFINISHED, PlainBackup
from palmlab.study.checksums import damaged, label_problems, problems_of_each, require_intact
from palmlab.study.erasing import (
    delete_cubes,
    delete_half_written,
    purge,
    remove_empty_parents,
    unwanted_exports,
)
from palmlab.study.exports import learn_copies_made_here, remember_here, require_outside_records
from palmlab.study.folder import StudyFolder, names_in
from palmlab.study.kept_files import damaged_file, kept_name, require_file_intact, survey
from palmlab.study.lock import Recovery, changing, locked
from palmlab.study.scratch import erase_abandoned_scratch

_SAME_DISK = "{} is on the same disk as the study, so one fault can take both. Back up to another disk too."


@dataclass(frozen=True)
class Backup:
    """What a backup holds, how many cubes this run copied and erased, and what went wrong."""

    folder: Path
    cubes: int
    copied: int
    erased: int
    problems: tuple[str, ...]
    encrypted: bool
    warnings: tuple[str, ...]
    out_of_reach: tuple[str, ...]  # Exports that were made from it, of volunteers who have since withdrawn.


def back_up(
    study: StudyFolder, folder: Path, monitor: Monitor, *, reread: bool = True, recipient: str | None = None
) -> Backup:
    """Update the backup in `folder`: erase what was withdrawn, then copy what is new.

    With `recipient`, an age public key, a new backup is encrypted; it stays so without being told again.
    Each new copy is read back. So is each older one, with its original, unless `reread` is false. Damage
    never replaces a good copy. Raise `InputError` if `folder` holds anything but an older copy of this study.
    """
    with ExitStack() as held:
        forget_loaded(study.registry.path)
        recovery = held.enter_context(changing(study)) if study.writable else Recovery()
        if study.marked_erasures() - study.registry.erasures.names():
            raise StorageError(f"{study.folder} has an unfinished erasure.", "Make it writable, and open it.")
        for error in label_problems(study, monitor):
            raise error
        copy, backup_id = open_backup(study, Path(folder).expanduser().resolve(), recipient)
        held.enter_context(locked(copy.layout))
        require_older(study, copy)
        run = _Run(study, copy, monitor, reread or bool(copy.marked(UNFINISHED)), [*recovery.problems])
        files, unsound = survey(study)
        run.problems += [*copy.problems, *unsound.values()]
        out_of_reach = run.begin(backup_id)
        # First, so that neither a full disk nor a cancellation keeps a withdrawn volunteer.
        erased = run.erase()
        run.copy_registry()
        records = study.registry.cubes()
        try:
            run.copy_cubes(records)
            run.copy_files(files)
        except BaseException:
            with suppress(StorageError):
                run.settle()
            raise
        run.settle()
        whole = run.drop_what_is_replaced(records)
        copy.unmark(UNFINISHED)
        run.end(backup_id, followed_erasures=whole)
    warnings = (_SAME_DISK.format(copy.folder),) * on_same_disk(study.folder, copy.folder)
    counts, problems = (len(records), len(run.copied), erased), tuple(dict.fromkeys(run.problems))
    return Backup(copy.folder, *counts, problems, bool(copy.recipient), warnings, tuple(out_of_reach))


def forget_backup(study: StudyFolder, folder: Path) -> Path:
    """Record that the backup which was at `folder` no longer exists, so that no withdrawal lists it.

    Of several that were there in turn, any that is there now stays. Raise `InputError` if that leaves none.
    """
    folder = Path(folder).expanduser().resolve()
    here = PlainBackup(folder).marked(BACKUP_ID) or [str(folder)] * StudyFolder(folder).has_registry
    with changing(study):
        gone = [
            one
            for one in study.registry.copies.backups()
            if one.folder == folder and one.backup_id not in here
        ]
        if not gone:
            raise InputError(f"{folder} still holds a backup, or the study knows of none there.")
        study.registry.copies.forget_backup(gone[0])
        write_ledger(study.registry.path)
    return folder


def make_key(path: Path, study: StudyFolder | None = None, backup: Path | None = None) -> str:
    """Write a new secret key to a private file, and return its public key.

    Raise `PalmlabError` if the file exists, or lies in the study or the backup that it is to protect.
    """
    from palmlab.storage.age import write_key

    path = Path(path).expanduser().resolve()
    require_outside_records(path)
    named = [study.folder] if study else []
    named += [Path(backup).expanduser().resolve()] if backup else []
    for folder in path.parents:
        if folder in named or StudyFolder(folder).marked_id():
            raise InputError(f"{path} lies in {folder}.", "Keep the key apart from the study and its backup.")
    return write_key(path)


def on_same_disk(one: Path, other: Path) -> bool:
    """Return whether two places, which need not exist yet, are on one volume."""
    with suppress(OSError, StopIteration):
        first, second = (next(filter(Path.exists, (path, *path.parents))) for path in (one, other))
        return first.stat().st_dev == second.stat().st_dev
    return False


@dataclass
class _Run:
    study: StudyFolder
    copy: PlainBackup
    monitor: Monitor
    reread: bool
    problems: list[str]
    copied: list[str] = field(default_factory=list)
    good: set[str] = field(default_factory=set)  # The cubes that have a good copy.
    unsynced: bool = False
    only_there: Copied | None = None  # What the backup knows and the study could not be told.

    def begin(self, backup_id: str) -> list[str]:
        """Tell the study of the backup before it holds anything, so that a withdrawal will list it."""
        study, copy, found = self.study, self.copy, []
        row = study.registry.copies.backup_row(backup_id, copy.folder, copy.recipient)
        try:
            if study.writable:
                found = learn_from_backup(study, copy.folder)
                learn_copies_made_here(study)
                study.registry.copies.begin_backup(row)
                purge(study)
            else:
                remember_here(study, str(copy.folder), backup=row)
        except StorageError as error:  # A study on a full disk is in most need of a backup.
            self.problems.append(f"The study could not record this backup. {error}")
            with suppress(StorageError):
                remember_here(study, str(copy.folder), backup=row)
        if (self.problems or not study.writable) and copy.layout.has_registry:
            with suppress(DamagedRegistryError), salvaged(copy.layout.registry.path) as path:
                self.only_there = Registry(path).copies.copied()
        if copy.path("rig.toml").is_file() and not (copy.recipient or copy.marked(BACKUP_ID)):
            # 0.1.0 kept no earlier rig file, and no checksum that could tell which of two is the good one.
            copy.duplicate("rig.toml", kept_name("rig.toml", sha256_of(copy.path("rig.toml"))))
        copy.layout.mark_id(study.registry.study_id())
        copy.layout.mark(BACKUP_ID + backup_id)
        return found

    def erase(self) -> int:
        copy, erasures = self.copy, self.study.registry.erasures
        for folder in [copy.folder, *filter(Path.is_dir, copy.folder.iterdir())]:
            delete_half_written(folder)
        gone = erasures.unwanted() - erasures.earlier_files().keys()
        erased = len(gone & copy.cube_ids())
        delete_cubes(copy.folder, gone)
        files = self.study.registry.files()
        with disk_errors(copy.folder):
            remove(copy.folder / LEDGER_NAME)  # From when it was opened as a study.
            for path in unwanted_exports(copy.folder, erasures.unwanted_files(purged_too=True)):
                name = copy.layout.name_of(path).removesuffix(copy.suffix)
                if not (name in files and copy.holds(name, files[name])):  # A newer report has its name.
                    remove(path)
                    remove_empty_parents(path, copy.folder)
            for path in list(copy.layout.reports_folder.rglob("*.tmp")):
                remove(path)
        if names_in(copy.layout.cache_folder):
            from palmlab.storage.slot_file import erase_slots

            erase_slots(copy.layout.cache_folder, erasures.slots())
            erase_abandoned_scratch(copy.layout)
        return erased

    def copy_registry(self) -> None:
        copy, registry = self.copy, self.study.registry
        copy.layout.mark(UNFINISHED)
        copy.put_registry(current_image(registry.path))
        if self.only_there:
            copy.layout.registry.copies.learn(self.only_there)
        for name in () if copy.recipient else registry.erasures.names():
            copy.layout.mark(name)
        last = [str(mark) for mark in registry.history()[-1:]]
        for mark in last:
            copy.layout.mark(LAST_CHANGE + mark)
        for mark in set(copy.marked(LAST_CHANGE)) - set(last):
            copy.unmark(LAST_CHANGE + mark)

    def copy_cubes(self, records: list[CubeRecord]) -> None:
        study, copy = self.study, self.copy
        there, on_disk = copy.cube_ids(), study.ids_on_disk()
        new = [record for record in records if record.cube_id not in there]
        copy.make_folder_for("cubes/any")
        require_free_space(copy.folder, study.bytes_of(record.cube_id for record in new))
        self.unsynced = worth_one_sync(len(new))
        earlier = {
            name: file for name, file in study.registry.erasures.earlier_files().items() if name in there
        }
        relabelled = {file.slot for file in earlier.values()}

        def copy_cube(record: CubeRecord) -> None:
            name, is_new = f"cubes/{record.cube_id}.h5", record.cube_id not in there
            if not is_new and copy.holds(
                name, record.sha256, reread=self.reread or record.slot in relabelled
            ):
                self.good.add(record.cube_id)
                if self.reread or record.cube_id not in on_disk:
                    require_intact(study, record)
                return
            try:
                copy.put(f"{study.folder}/{name}", name, record.sha256, sync=not (is_new and self.unsynced))
            except BadSourceError:
                self._remake(record, [old for old, file in earlier.items() if file.slot == record.slot])
                raise damaged(study.cube_path(record.cube_id), record.title) from None
            self.good.add(record.cube_id)
            self.copied.append(record.cube_id)

        self.problems += problems_of_each(copy_cube, records, self.monitor, "Backing up")

    def _remake(self, record: CubeRecord, earlier_ids: list[str]) -> None:
        """Make a relabelled cube from the backup's file of it, which carries a label that may have to go."""
        from palmlab.study.corrections import write_relabelled

        layout = self.copy.layout
        for source in map(layout.cube_path, () if self.copy.recipient else earlier_ids):
            with suppress(PalmlabError):
                if write_relabelled(source, layout.cube_path(record.cube_id), record.label) == record.sha256:
                    self.good.add(record.cube_id)
                    return

    def copy_files(self, files: dict[str, str]) -> None:
        study, copy = self.study, self.copy

        def copy_one(name: str) -> None:
            reread = self.reread or not name.startswith("calibrations/")
            if copy.path(name).exists() and copy.holds(name, files[name], reread=reread):
                if reread or not (study.folder / name).exists():
                    require_file_intact(study, name, files[name])
                return
            copy.make_folder_for(name)
            try:
                copy.put(f"{study.folder}/{name}", name, files[name])
            except BadSourceError:
                raise damaged_file(study, name) from None

        for kept, sha256 in files.items():  # The rig file that is about to be replaced may be its last copy.
            name = kept.partition("-")[2]
            if kept == kept_name(name, sha256) and copy.holds(name, sha256) and not copy.holds(kept, sha256):
                copy.duplicate(name, kept)
        self.problems += problems_of_each(copy_one, sorted(files), self.monitor, "Backing up other files")
        unregistered = [*study.spools(), *study.strays()]
        self.problems += problems_of_each(
            self._copy_unregistered, unregistered, self.monitor, "Backing up spools"
        )
        self.problems += [f"{path} is not in the registry. {Remedy.REBUILD}" for path in study.strays()]

    def _copy_unregistered(self, path: Path) -> None:
        """With no checksum on record, it replaces its copy only if it is a sound spool that has grown."""
        from palmlab.storage.spool import read_spool

        name, sha256, copy = self.study.name_of(path), sha256_of(path), self.copy
        if path.stem in self.study.registry.erasures.unwanted():
            return
        if copy.path(name).exists():
            if copy.holds(name, sha256):
                return
            sound = False
            with suppress(PalmlabError, OSError), read_spool(path) as spool:
                sound = not spool.damaged_frames and path.stat().st_size >= copy.size_bytes(name)
            if not sound:
                raise StorageError(f"{path} is damaged, or its copy in the backup is. Both are kept.")
        copy.make_folder_for(name)
        copy.put(str(path), name, sha256)

    def settle(self) -> None:
        if self.unsynced:
            sync_disk(self.copy.folder)
        self.copy.save()

    def drop_what_is_replaced(self, records: list[CubeRecord]) -> bool:
        """Delete spools and earlier files of cubes that have a good copy. Return whether all went."""
        copy, there = self.copy, self.copy.cube_ids()
        earlier = {
            name: f.slot for name, f in self.study.registry.erasures.earlier_files().items() if name in there
        }
        waiting = {record.slot: record for record in records if record.cube_id not in self.good}
        kept = {name for name, slot in earlier.items() if slot in waiting}
        delete_cubes(copy.folder, earlier.keys() - kept)
        for name in names_in(copy.layout.spool_folder):
            if name.partition(".")[0] in self.good:
                with disk_errors(copy.folder):
                    remove(copy.layout.spool_folder / name)
        self.problems += [
            f"{copy.path(f'cubes/{name}.h5')} is kept under its old label, as the last good copy of "
            f"{waiting[earlier[name]].title}. Restore the study from this backup, and back up again."
            for name in sorted(kept)
        ]
        return not kept

    def end(self, backup_id: str, *, followed_erasures: bool) -> None:
        detail = f"{counted(len(self.copied), 'cube')} copied to {self.copy.folder}; "
        detail += counted(len(set(self.problems)), "problem")
        try:
            if self.study.writable:
                self.study.registry.copies.end_backup(backup_id, detail, followed_erasures=followed_erasures)
                write_ledger(self.study.registry.path)
        except StorageError as error:
            self.problems.append(f"The study could not record this backup. {error}")
