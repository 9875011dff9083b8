"""The checksums of a study's calibrations, rig files and reports, and the earlier versions of its rig."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

from palmlab.core.errors import PalmlabError, Remedy, StorageError
from palmlab.storage.atomic import disk_errors, sha256_of, write_private
from palmlab.storage.forgetting import path_hash
from palmlab.storage.tables import WORKBOOK_SUFFIXES
from palmlab.study.checksums import damaged, is_intact
from palmlab.study.folder import StudyFolder

_MEANT = "If that was meant, use the rig, or give the study this rig file again. Otherwise rebuild the study."


@contextmanager
def recording_reports(study: StudyFolder, path: Path) -> Iterator[None]:
    """Record the checksums of the files that the block writes at `path`, if that lies in `reports/`."""

    def written() -> set[tuple[Path, int, int]]:
        files = _files_at(path) if study.writable and path.is_relative_to(study.reports_folder) else []
        with disk_errors(path):
            return {(file, file.stat().st_ino, file.stat().st_mtime_ns) for file in files}

    before = written()
    try:
        yield
    finally:
        if new := {study.name_of(file): sha256_of(file) for file, *_ in written() - before}:
            study.registry.record_files(new)


def survey(study: StudyFolder) -> tuple[dict[str, str], dict[str, str]]:
    """Return the checksum that each such file should have, and what is wrong with new ones, both by name.

    Sound files that are new, and a rig file that was edited, are recorded on the way if the study can be
    written. The caller holds it then.
    """
    known, new = study.registry.files(lost_too=True), {}
    problems, disowned = dict[str, str](), study.registry.erasures.unwanted_files(purged_too=True)
    for path in chain(*map(_files_at, (study.calibrations_folder, study.reports_folder, study.rigs_folder))):
        if (name := study.name_of(path)) not in known and path_hash(name) not in disowned:
            try:
                _require_sound(study, path)
                new[name] = sha256_of(path)
            except PalmlabError as error:
                problems[name] = str(error)
    for path, content in edited_rig_files(study).items():
        if fault := _fault_of_edit(study, path, content):
            problems[study.name_of(path)] = fault
        else:
            new[study.name_of(path)] = hashlib.sha256(content).hexdigest()
            with suppress(StorageError):  # It is tried again the next time.
                new |= _keep(study, path, content) if study.writable else {}
    if new and study.writable:
        edited = [name for name in new if name in known and "/" not in name]
        with suppress(StorageError):
            study.registry.record_files(new, "rig" if edited else "", f"edited by hand: {', '.join(edited)}")
    missed = study.registry.files()
    return {
        name: sha for name, sha in known.items() if name in missed or (study.folder / name).exists()
    } | new, problems


def require_file_intact(study: StudyFolder, name: str, sha256: str) -> None:
    """Raise `StorageError` if one of these files is missing, or differs from what was recorded."""
    if not is_intact(study.folder / name, sha256):
        raise damaged_file(study, name)


def damaged_file(study: StudyFolder, name: str) -> StorageError:
    """Return the error for one of these files that is not intact."""
    error = damaged(study.folder / name)
    given_up = f"{error.remedy} To do without it, delete what is left of it, and rebuild the study."
    return StorageError(
        error.cause, given_up if "/" in name and not name.startswith("rigs/") else Remedy.REBUILD
    )


def edited_rig_files(study: StudyFolder) -> dict[Path, bytes]:
    """Return the content of the rig file and of the tables that it names, where it is not as recorded."""
    known, files = study.registry.files(), _rig_files(study)
    return {
        p: content for p, content in files.items() if hashlib.sha256(content).hexdigest() != known.get(p.name)
    }


def record_rig(study: StudyFolder, detail: str = "") -> list[str]:
    """Take the rig file and its tables as they are, keep a copy of each, and audit that. Return what changed.

    The caller holds the study, and has found the rig file usable.
    """
    edited, known = edited_rig_files(study), study.registry.files()
    files = {path.name: hashlib.sha256(content).hexdigest() for path, content in edited.items()}
    changes = [
        f"{name} was changed by hand. Its last version is kept as {kept_name(name, known[name])}."
        for name in files
        if name in known
    ]
    for path, content in edited.items():
        files |= _keep(study, path, content)
    if files or detail:
        study.registry.record_files(files, "rig" if detail or changes else "", detail or " ".join(changes))
    return changes


def keep_rig_files(study: StudyFolder) -> None:
    """Keep a copy of a rig file or table that is about to be replaced, whatever state it is in."""
    for path, content in _rig_files(study).items():
        if content:
            study.registry.record_files(_keep(study, path, content))


def mend_rig_files(study: StudyFolder) -> list[str]:
    """Mend the rig file, its tables and their kept copies from each other, and return what was mended."""
    mended = []
    for name, sha256 in study.registry.files().items():
        if "/" not in name and not _is_disowned(study, kept_name(name, sha256)):
            pair = [study.folder / name, study.folder / kept_name(name, sha256)]
            for source, dest in (pair, pair[::-1]):
                if is_intact(source, sha256) and not is_intact(dest, sha256):
                    keep_rig_files(study)
                    with disk_errors(source):
                        write_private(dest, source.read_bytes())
                    study.registry.record_files({study.name_of(dest): sha256}, "repair", study.name_of(dest))
                    mended.append(f"{dest} was put back from {source}.")
    return mended


def kept_name(name: str, sha256: str) -> str:
    """Return where a version of the rig file, or of a table, is kept."""
    return f"rigs/{sha256[:12]}-{name}"


def tables_in(folder: Path, suffix: str = "") -> list[Path]:
    """Return the files beside a rig file that may be its voltage table. `suffix` is an encrypted copy's."""
    kinds = tuple(kind + suffix for kind in (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES))
    return [p for p in folder.iterdir() if p.name.lower().endswith(kinds) or p.name.startswith("voltages-")]


def _rig_files(study: StudyFolder) -> dict[Path, bytes]:
    with disk_errors(study.rig_file):
        if not study.rig_file.exists():
            return {}
        rig = study.rig_file.read_bytes()
        text = rig.replace(b"\0", b"").decode(errors="replace")  # Notepad may have saved it as UTF-16.
        return {study.rig_file: rig} | {p: p.read_bytes() for p in tables_in(study.folder) if p.name in text}


def _keep(study: StudyFolder, path: Path, content: bytes) -> dict[str, str]:
    sha256 = hashlib.sha256(content).hexdigest()
    if _is_disowned(study, name := kept_name(path.name, sha256)):
        return {}
    write_private(study.folder / name, content)
    return {name: sha256}


def _is_disowned(study: StudyFolder, name: str) -> bool:
    """Whether this version of a rig file names somebody who withdrew, and so is kept no longer."""
    return path_hash(name) in study.registry.erasures.unwanted_files(purged_too=True)


def _fault_of_edit(study: StudyFolder, path: Path, content: bytes) -> str:
    """People edit these files, so a change counts as damage only if it looks like damage."""
    from palmlab.rig.typed_toml import read_toml

    try:
        tables = read_toml(path).values if path == study.rig_file and content.strip() else {}
        if not content.strip() or (path == study.rig_file and not {"filter", "camera"} <= set(tables)):
            return f"{path} is empty or incomplete. Rebuild the study, or give it a rig."
    except PalmlabError as error:
        return str(error)
    before, sha256 = b"", study.registry.files().get(path.name)
    if not sha256 or _is_disowned(study, kept := kept_name(path.name, sha256)):
        return ""
    with suppress(OSError):
        before = (study.folder / kept).read_bytes()
    if not before:
        return f"{path} has changed, and its last version is lost. {_MEANT}"
    if before.startswith(content):
        return f"{path} has lost its end. {_MEANT}"
    if len(before) == len(content) and (int.from_bytes(before) ^ int.from_bytes(content)).bit_count() == 1:
        return f"{path} has changed by a single bit. {_MEANT}"
    return ""


def _require_sound(study: StudyFolder, path: Path) -> None:
    """Before a file has a checksum, only its own content can vouch for it."""
    if path.parent == study.rigs_folder and not path.name.startswith(sha256_of(path)[:12]):
        raise damaged(path)
    if path.suffix == ".png":
        from PIL import Image

        try:
            with Image.open(path) as image:
                image.verify()
        except (OSError, SyntaxError, ValueError):
            raise damaged(path) from None
    if path.parent == study.calibrations_folder and path.suffix == ".h5":
        from palmlab_calibration.files import load_full_references

        try:
            load_full_references(path)
        except PalmlabError:
            raise damaged(path) from None


def _files_at(path: Path) -> list[Path]:
    return sorted(file for file in (path, *path.rglob("*")) if file.is_file() and file.suffix != ".tmp")
