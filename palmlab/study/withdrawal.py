"""Erasing a volunteer or a single cube, and the receipt for it."""

from contextlib import suppress
from dataclasses import dataclass
from glob import escape
from pathlib import Path

from palmlab.core.errors import InputError, PalmlabError, Remedy
from palmlab.core.labels import parse_note, parse_subject, subject_key
from palmlab.core.records import Volunteer, utc_now
from palmlab.core.words import counted
from palmlab.storage.atomic import refuse_to_replace, replacing
from palmlab.storage.forgetting import DISCARDED
from palmlab.storage.mentions import Mentions
from palmlab.study.backup_checks import learn_from_backup
from palmlab.study.erasing import erase, other_files, owner_of
from palmlab.study.exports import learn_exports_made_here, require_outside_records
from palmlab.study.folder import StudyFolder
from palmlab.study.lock import changing, holding
from palmlab.study.scratch import empty_running_scratch

_SEARCHED_BYTES = 2**24


@dataclass(frozen=True)
class Withdrawal:
    """What was erased and when, and where copies are left."""

    cubes: int
    out_of_reach: tuple[str, ...]  # Exports, files too damaged to say whose they are, and files in use.
    backups: tuple[str, ...]  # Those that still hold what was erased, until they are next made.
    doubts: tuple[str, ...]  # What was left because it may be somebody else's.
    time_utc: str
    receipt: str  # For the volunteer. It names nobody else, and no path.

    @property
    def to_do(self) -> list[str]:
        """What is left for the user, a line at a time."""
        lists = {
            "Back up again to each of these, to erase it there too:": self.backups,
            "palmlab cannot reach these copies; delete them yourself:": self.out_of_reach,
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
            raise InputError(f"{subject} is not enrolled in this study, and has not withdrawn. Check the ID.")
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
    copies = study.registry.copies
    with suppress(PalmlabError):  # The next backup learns the same.
        learn_exports_made_here(study)
    for backup in copies.backups(name):
        with suppress(PalmlabError):
            learn_from_backup(study, backup.folder)
    erasure = study.registry.erasures.done(name)
    others = [volunteer.subject for volunteer in study.registry.volunteers()]
    mentions = Mentions(subject, others) if subject else None
    exports = [Path(mentions.unmask(path) if mentions else path) for path in sorted(erasure.copies)]
    left = [str(one) for path in exports for one in (path, *_half_written(study.folder / path))]
    left += [str(path) for path in [*study.spools(), *study.strays()] if _may_be_theirs(study, path)]
    naming = [path for path in other_files(study.folder) if mentions and _names(mentions, study, path)]
    study.registry.erasures.disown(map(study.name_of, naming))
    left += map(str, naming)
    left += empty_running_scratch(study)
    backups = [str(backup.folder) for backup in copies.backups(name) if backup.folder != study.folder]
    receipt = _receipt(study, subject, erasure.time_utc, erasure.cubes, len(backups), len(left))
    return Withdrawal(erasure.cubes, tuple(left), tuple(backups), tuple(doubts), erasure.time_utc, receipt)


def _half_written(path: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(path.parent.glob(f"{escape(path.name)}.*.tmp"))
    return []


def _may_be_theirs(study: StudyFolder, path: Path) -> bool:
    """Whether a file that the registry lacks is too damaged to name anybody who is enrolled."""
    return not study.registry.volunteers(owner_of(path)[0])


def _names(mentions: Mentions, study: StudyFolder, path: Path) -> bool:
    """Whether a file that somebody put in the study names them. It is theirs to delete."""
    with suppress(OSError), path.open("rb") as file:
        content = file.read(_SEARCHED_BYTES)
        # Without its zero bytes, UTF-16 reads as text, and so does the label in a cube or a database.
        text = f"{study.name_of(path)}\n" + content.replace(b"\0", b"").decode(errors="replace")
        return not path.name.startswith("study.lock") and any(
            mentions.erase(line) != line for line in text.splitlines()
        )
    return False


def _heading(study: StudyFolder, subject: str, time_utc: str) -> str:
    when = f"{time_utc[:16].replace('T', ' ')} UTC"
    return f"Receipt\nStudy: {study.folder.name}\nVolunteer: {subject or '-'}\nDate: {when}\n\n"


def _receipt(study: StudyFolder, subject: str, time_utc: str, cubes: int, backups: int, copies: int) -> str:
    rest = ", with your consent form's record and all that was noted or worked out about you" * bool(subject)
    lines = [f"The study has erased {counted(cubes, 'image cube')}{rest}."]
    if backups:
        lines += [f"Still to be erased, when each is next made: {counted(backups, 'backup')}."]
    if copies:
        lines += [f"Still to be deleted by the study's staff: {counted(copies, 'exported or damaged file')}."]
    if not (backups or copies):
        lines += ["No backup or export that the study knows of holds them."]
    return _heading(study, subject, time_utc) + "\n".join([*lines, f"As of {utc_now()[:10]}.", ""])
