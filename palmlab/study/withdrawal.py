"""Erasing a volunteer or a single cube, and the receipt for it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from glob import escape
from pathlib import Path

from palmlab.core.errors import InputError, PalmlabError, Remedy
from palmlab.core.labels import parse_note, parse_subject, subject_key
from palmlab.core.records import Volunteer, utc_now
from palmlab.core.words import counted
from palmlab.storage.atomic import refuse_to_replace, replacing
from palmlab.storage.mentions import Mentions
from palmlab.storage.schema import DISCARDED, RECORDS_LOST
from palmlab.study.backup_checks import learn_from_backup
from palmlab.study.erasing import erase, other_files, owner_of
from palmlab.study.exports import learn_copies_made_here, require_outside_records
from palmlab.study.folder import StudyFolder
from palmlab.study.lock import changing, holding
from palmlab.study.scratch import empty_running_scratch

_SEARCHED_BYTES = 2**24
_CHANNEL = re.compile(r"\bv\d\b", re.IGNORECASE)
_LOST = (
    "The registry was rebuilt or restored on {}. It may not know of every export or backup from before then, "
    "or of a retake that showed this palm under another ID. Replace any backup that refuses to be updated."
)


@dataclass(frozen=True)
class Withdrawal:
    """What was erased and when, and where copies are left."""

    cubes: int
    out_of_reach: tuple[str, ...]  # Exports, and files that name them, are in use or are too damaged to tell.
    backups: tuple[str, ...]  # Those that still hold what was erased, until they are next made.
    doubts: tuple[str, ...]  # What was left because it may be somebody else's.
    time_utc: str
    receipt: str  # For the volunteer. It names nobody else, and no path.

    @property
    def to_do(self) -> list[str]:
        """What is left for the user, a line at a time."""
        lists = {
            "Back up again to each of these, to erase it there too:": self.backups,
            "palmlab cannot erase these; delete each yourself, or take the ID out of it:": self.out_of_reach,
            "Look at these:": self.doubts,
        }
        return [line for heading, items in lists.items() if items for line in (heading, *items)]


def withdraw(study: StudyFolder, subject: str) -> Withdrawal:
    """Erase a volunteer and all that the study holds of them, even under another's label.

    For an ID that has withdrawn, finish what was interrupted and report again, as things stand now.
    Raise `InputError` for any other ID that is not enrolled.
    """
    subject = parse_subject(subject)
    with changing(study):
        name = study.registry.erasures.name_for(subject)
        if name is None:
            raise InputError(
                f"{subject} is not enrolled, and the study has no record of them.", "Check the ID."
            )
        plan = study.registry.erasures.plan(name)
        for path in () if plan.target.subject else [*study.spools(), *study.strays()]:
            if subject_key(owner_of(path)[0]) == subject_key(subject):
                erase(study, DISCARDED + path.name.partition(".")[0], "It came back after a withdrawal.")
        return _erase(study, name, plan.target.subject or subject, "", plan.doubts)


def discard(study: StudyFolder, cube: Path | str, reason: str) -> Withdrawal:
    """Erase one cube with its replays, as a withdrawal would. `cube` is its path, file name or id.

    It may be missing, damaged, or unknown to the registry. Raise `InputError` if there is no such cube.
    """
    reason, cube_id = parse_note(reason, "The reason"), Path(cube).name.partition(".")[0]
    with changing(study):
        name = DISCARDED + cube_id
        known = study.registry.cube_ids() | study.ids_on_disk()
        if not (cube_id and (cube_id in known or name in study.marked_erasures())):
            raise InputError(f"{cube} is not a cube of this study.", Remedy.LIST_CUBES)
        own_names = (cube_id, f"{cube_id}.h5", f"{cube_id}.spool")
        if Path(cube).name not in own_names and cube_id in study.registry.cube_ids():
            raise InputError(
                f"{cube} is a copy that another program made of a cube. Nothing was erased.",
                f"Delete that copy yourself, or name {cube_id}.h5 to erase both.",
            )
        return _erase(study, name, "", reason, [])


def stop(study: StudyFolder, subject: str) -> tuple[Volunteer, str]:
    """Record that a volunteer takes no further part but lets their data stay. Return them, and a receipt.

    They are never due, and cannot be captured until they consent again. Raise `InputError` if not enrolled.
    """
    with holding(study):
        if not study.registry.volunteer(subject).stopped_utc:
            detail = "They take no further part, and their data stay."
            study.registry.change_volunteer(subject, "stopped", detail, stopped_utc=utc_now())
        volunteer = study.registry.volunteer(subject)
    return volunteer, (
        f"{_heading(study, volunteer.subject, volunteer.stopped_utc)}"
        "You take no further part in this study. The data taken so far are kept, as you allowed.\n"
        "You may still ask for them to be erased.\n"
    )


def save_receipt(receipt: str, path: Path, *, overwrite: bool = False) -> Path:
    """Write a receipt to a private text file, and return its path. It holds the ID, so no study may."""
    path = receipt_path(path, overwrite=overwrite)
    with replacing(path) as temporary:
        temporary.write_text(receipt, "utf-8")
    return path


def receipt_path(path: Path, *, overwrite: bool = False) -> Path:
    """Return where a receipt would be saved. Raise `PalmlabError` if it may not be."""
    path = Path(path).expanduser().resolve()
    require_outside_records(path)
    if any(StudyFolder(parent).marked_id() for parent in path.parents):
        raise InputError(f"{path} lies in a study, which must not keep the ID. Save it somewhere else.")
    refuse_to_replace(path, overwrite)
    return path


def _erase(study: StudyFolder, name: str, subject: str, reason: str, doubts: list[str]) -> Withdrawal:
    erase(study, name, reason)
    registry = study.registry
    with suppress(PalmlabError):  # The next backup learns the same.
        learn_copies_made_here(study)
    for backup in registry.copies.backups(name):
        with suppress(PalmlabError):
            learn_from_backup(study, backup.folder)
    erasure = registry.erasures.done(name)
    mentions = Mentions(subject, [one.subject for one in registry.volunteers()]) if subject else None
    exports = [Path(mentions.unmask(path) if mentions else path) for path in sorted(erasure.copies)]
    left = [str(one) for path in exports for one in (path, *_half_written(study.folder / path))]
    left += [str(path) for path in [*study.spools(), *study.strays()] if _may_be_theirs(study, path)]
    left += _files_naming(study, mentions) if mentions else []
    left += empty_running_scratch(study)
    backups = [
        str(backup.folder) for backup in registry.copies.backups(name) if backup.folder != study.folder
    ]

    rest = ", with your consent form's record and all that was noted or worked out about you" * bool(subject)
    lines = [f"The study has erased {counted(erasure.cubes, 'image cube')}{rest}."]
    if backups:
        lines += [f"Still to be erased, when each is next made: {counted(len(backups), 'backup')}."]
    if left:
        lines += [f"Still to be deleted or edited by the study's staff: {counted(len(left), 'file')}."]
    for loss in registry.audit(RECORDS_LOST)[-1:]:
        day = loss.time_utc[:10]
        lines += [f"The study's records were rebuilt on {day}, so its staff must look for older copies."]
        doubts = [*doubts, _LOST.format(day)]
    if len(lines) == 1:
        lines += ["No backup or export that the study knows of holds them."]
    receipt = _heading(study, subject, erasure.time_utc) + "\n".join([*lines, f"As of {utc_now()[:10]}.", ""])
    return Withdrawal(erasure.cubes, tuple(left), tuple(backups), tuple(doubts), erasure.time_utc, receipt)


def _half_written(path: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(path.parent.glob(f"{escape(path.name)}.*.tmp"))
    return []


def _may_be_theirs(study: StudyFolder, path: Path) -> bool:
    """Whether a file that the registry lacks is too damaged to name anybody who is enrolled."""
    return not study.registry.volunteers(owner_of(path)[0])


def _files_naming(study: StudyFolder, mentions: Mentions) -> list[str]:
    """The files that are the user's to edit or delete. Of these, backups keep only the rig in use."""
    rig = {study.rig_file.name, *(name for name in study.registry.files() if "/" not in name)}
    names = [
        name for name in map(study.name_of, other_files(study.folder)) if not name.startswith("study.lock")
    ]
    naming = [
        name
        for name in sorted(names)
        if any(
            mentions.erase(line) != line
            for line in _typed_in(study, name, name in rig or name.startswith("rigs/"))
        )
    ]
    study.registry.erasures.disown(set(naming) - rig)
    return [str(study.folder / name) for name in naming]


def _typed_in(study: StudyFolder, name: str, of_the_rig: bool) -> list[str]:
    """A file's name and lines. A rig's settings, and a voltage table's headings such as V1, name nobody."""
    with suppress(OSError), (study.folder / name).open("rb") as file:
        # Without its zero bytes, UTF-16 reads as text, and so does the label in a cube or a database.
        text = file.read(_SEARCHED_BYTES).replace(b"\0", b"").decode(errors="replace")
        if not of_the_rig:
            return [name, *text.splitlines()]
        return re.findall(r"#+(.*)", text) if name.endswith(".toml") else _CHANNEL.sub("", text).splitlines()
    return []


def _heading(study: StudyFolder, subject: str, time_utc: str) -> str:
    when = f"{time_utc[:16].replace('T', ' ')} UTC"
    return f"Receipt\nStudy: {study.folder.name}\nVolunteer: {subject or '-'}\nDate: {when}\n\n"
