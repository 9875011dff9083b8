"""Writing palms or IDs to a file or a folder: privately, and so that a withdrawal knows of it."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import Any

from palmlab.core.errors import InputError
from palmlab.core.records import CubeRecord, utc_now
from palmlab.core.user_folders import user_folder
from palmlab.storage.atomic import PRIVATE_FOLDER, disk_errors, remove, write_private
from palmlab.storage.audit import login
from palmlab.storage.copies import Copied, Export
from palmlab.storage.database import REGISTRY_NAME
from palmlab.storage.forgetting import OWN_NAMES
from palmlab.storage.schema import export_name
from palmlab.study.folder import StudyFolder, new_cube_id
from palmlab.study.kept_files import recording_reports


@contextmanager
def exporting(
    study: StudyFolder, path: Path, records: Iterable[CubeRecord] | None, what: str, *, folder: bool = False
) -> Iterator[Path]:
    """Record and audit an export before any of it exists, and yield its absolute path.

    `records` are the cubes that it shows or names; None means every volunteer's ID. `what` is for the audit
    trail. With `folder`, a private folder is made. Write each file through `atomic.replacing`, which makes it
    private. Raise `InputError` for a place that a study keeps for itself.
    """
    path = Path(path).expanduser().resolve()
    require_outside_records(path)
    export = study.registry.export_of(export_name(study.folder, path), records)
    if study.writable:
        study.registry.copies.record_export(export, f"{what} to {path}")
    else:
        remember_here(study, f"{what} to {path}", export=export._replace(name=str(path)))
    if folder:
        with disk_errors(path):
            path.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    with recording_reports(study, path):
        yield path


def require_outside_records(path: Path) -> None:
    """Raise `InputError` if writing to this absolute path could harm any study or backup."""
    for place in (path, *path.parents):
        if place.name in (*OWN_NAMES, "cache") and (place.parent / REGISTRY_NAME).exists():
            kind = "folder" if place.is_dir() else "file"
            raise InputError(f"{place} is a study's own {kind}.", "Write the copy somewhere else.")


def require_report_folder(study: StudyFolder, folder: Path, *, shows_palms: bool) -> None:
    """Raise `InputError` if a report in this absolute folder could cost the user a file of their own.

    In a study, a report that shows palms is erased with any of them, so it needs a folder to itself.
    """
    require_outside_records(folder)
    page = folder / "index.html"
    with disk_errors(folder):
        ours = page.is_file() and b"palmlab" in page.read_bytes()
        shared = folder in (study.folder, study.reports_folder) or (not ours and any(folder.glob("*")))
    if (page.exists() and not ours) or (shows_palms and shared and folder.is_relative_to(study.folder)):
        raise InputError(f"{folder} holds other files, or is meant to.", "Name a new folder for the report.")


def retention_problem(study: StudyFolder) -> str:
    """Return a warning if the study's retention date has passed, or else an empty string."""
    until = study.registry.settings().retain_until
    if not until or date.today().isoformat() <= until:
        return ""
    return (
        f"This study was to be kept only until {until}. Delete it with its backups and exports, "
        "or record the later date that was approved."
    )


def remember_here(
    study: StudyFolder, detail: str, *, export: Export | None = None, backup: Sequence[Any] = ()
) -> None:
    """Note an export, or a backup's row, in this user's own folder, because the study cannot be written."""
    from palmlab.storage.mentions import Mentions

    named = [v.subject for v in study.registry.volunteers() if Mentions(v.subject).might_be_in(detail)]
    entry = export and [utc_now(), "export", None, detail, "", login(), study.registry.operator]
    noted = json.dumps([export, entry, named, *filter(None, [backup])])
    write_private(_notes(study) / f"{new_cube_id()}.json", noted.encode())


def learn_copies_made_here(study: StudyFolder) -> None:
    """Move into the registry what `remember_here` has noted."""
    for path in sorted(_notes(study).glob("*.json")):
        with disk_errors(path), suppress(ValueError):
            export, entry, subjects, *backups = json.loads(path.read_text("utf-8"))
            exports, entries = ([Export(*export)], [entry]) if export else ([], [])
            study.registry.copies.learn(Copied(exports, entries, backups, subjects))
            remove(path)


def _notes(study: StudyFolder) -> Path:
    return user_folder("state") / "exports" / study.registry.study_id()
