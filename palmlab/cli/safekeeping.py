"""Commands that protect, mend and erase what a study holds."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from palmlab.cli.console import Console, Json, Overwrite, StudyArgument, Subject, command, has_terminal
from palmlab.cli.records import CubeName, Reason
from palmlab.core.errors import InputError
from palmlab.core.words import counted

if TYPE_CHECKING:
    from palmlab.analysis.check import Mended
    from palmlab.study.withdrawal import Withdrawal

app = typer.Typer()


@app.command()
def check(folder: StudyArgument, as_json: Json = False) -> None:
    """Store and judge unfinished captures, and verify every file."""
    with command("check", as_json) as console:
        from palmlab.analysis.check import check_study
        from palmlab.storage.database import DamagedRegistryError
        from palmlab.study.folder import StudyFolder
        from palmlab.study.lock import announce_recovery

        study = StudyFolder.at(folder)
        try:
            result = check_study(study, console.monitor)
        except DamagedRegistryError as error:
            console.report({"ok": False, "problems": [str(error)], "checked": 0, "recovered": []})
            raise
        for record in result.recovered:
            console.note(announce_recovery(record))
        console.report(
            {
                "ok": not result.problems,
                "problems": result.problems,
                "checked": result.cubes,
                "recovered": [study.cube_path(record.cube_id) for record in result.recovered],
            },
            f"Checked {counted(result.cubes, 'cube')}. Problems: {len(result.problems) or 'none'}.",
        )
        _fail(console, result.problems)


@app.command()
def backup(
    folder: StudyArgument,
    dest: Annotated[Path, typer.Argument(metavar="DEST", help="A new folder, or this study's backup.")],
    recipient: Annotated[
        str | None, typer.Option(metavar="AGE_PUBLIC_KEY", help="Encrypt a new backup to this key.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Do not read earlier copies again.")] = False,
    gone: Annotated[bool, typer.Option("--gone", help="Only record that this backup was destroyed.")] = False,
    as_json: Json = False,
) -> None:
    """Make or update a verified copy, plain or encrypted."""
    with command("backup", as_json) as console:
        from palmlab.study.backup import back_up, forget_backup
        from palmlab.study.folder import StudyFolder

        study = StudyFolder.open(folder)
        if gone:
            console.report({"folder": forget_backup(study, dest)}, f"{dest} no longer counts as a backup.")
            return
        result = back_up(study, dest, console.monitor, reread=not quick, recipient=recipient)
        console.report(
            asdict(result),
            f"{result.folder} holds {counted(result.cubes, 'cube')}{', encrypted' * result.encrypted}: "
            f"{result.copied} copied now, {result.erased} erased. "
            f"Problems: {len(result.problems) or 'none'}.",
        )
        if result.out_of_reach:
            console.note(
                "\n".join(["These exports hold somebody who withdrew. Delete them:", *result.out_of_reach])
            )
        _fail(console, result.problems, result.warnings)


@app.command()
def make_key(
    path: Annotated[Path, typer.Argument(metavar="AGE_KEY_FILE", help="A new file, kept off this computer.")],
    as_json: Json = False,
) -> None:
    """Make a key for encrypted backups."""
    with command("make-key", as_json) as console:
        from palmlab.study import backup

        recipient = backup.make_key(path)
        console.report(
            {"recipient": recipient, "identity": path.resolve()},
            f"Back up with --recipient {recipient}\nOnly {path} opens such a backup. Keep two copies of it, "
            "away from this computer and from the backup.",
        )


@app.command()
def restore(
    source: Annotated[Path, typer.Argument(metavar="BACKUP", readable=False)],
    folder: Annotated[Path, typer.Argument(metavar="STUDY", help="A new folder, or the study to mend.")],
    identity: Annotated[
        Path | None, typer.Option(metavar="AGE_KEY_FILE", help="The secret key of an encrypted backup.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Make a study from a backup, or mend one from it."""
    with command("restore", as_json) as console:
        from palmlab.analysis import check

        _report_mended(console, check.restore(source, folder, console.monitor, identity))


@app.command()
def rebuild(folder: StudyArgument, as_json: Json = False) -> None:
    """Make the registry again from what the folder holds."""
    with command("rebuild", as_json) as console:
        from palmlab.analysis import check

        _report_mended(console, check.rebuild(folder, console.monitor))


@app.command()
def withdraw(
    folder: StudyArgument,
    subject: Subject,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    keep_data: Annotated[bool, typer.Option("--keep-data", help="They stop, and their data stay.")] = False,
    receipt: Annotated[Path | None, typer.Option(metavar="FILE", help="Save their receipt as text.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Erase a volunteer for good. Run it again to see which copies are left."""
    with command("withdraw", as_json) as console:
        from palmlab.study import withdrawal

        study = console.study(folder, strays_allowed=True)
        receipt = receipt and withdrawal.receipt_path(receipt, overwrite=overwrite)
        if keep_data:
            volunteer, text = withdrawal.stop(study, subject)
            console.report({"erased": 0, "out_of_reach": [], "stopped_utc": volunteer.stopped_utc})
        else:
            for volunteer in study.registry.volunteers(subject):
                cubes = counted(len(study.registry.cubes(subject)), "cube")
                _confirm(console, yes, f"This erases {volunteer.subject} and their {cubes} for good.")
            result = withdrawal.withdraw(study, subject)
            text = result.receipt
            _report_erased(console, result)
        console.report({"receipt": text}, text)
        if receipt:
            withdrawal.save_receipt(text, receipt, overwrite=overwrite)


@app.command()
def discard(folder: StudyArgument, cube: CubeName, reason: Reason, as_json: Json = False) -> None:
    """Erase one cube for good, such as a stranger's."""
    with command("discard", as_json) as console:
        from palmlab.study import withdrawal

        result = withdrawal.discard(console.study(folder, strays_allowed=True), cube, reason)
        console.say(f"Erased {counted(result.cubes, 'cube')}.")
        _report_erased(console, result)


def _confirm(console: Console, yes: bool, warning: str) -> None:
    if not (
        yes or (has_terminal() and console.ask(f"{warning} Type yes to go on:").strip().lower() == "yes")
    ):
        raise InputError(f"{warning} Nothing was erased; to go on, add --yes.")


def _report_erased(console: Console, result: "Withdrawal") -> None:
    lists = {"backups": result.backups, "out_of_reach": result.out_of_reach, "doubts": result.doubts}
    console.report({"erased": result.cubes, "erased_utc": result.time_utc, **lists})
    if result.to_do:
        console.note("\n".join(result.to_do))


def _report_mended(console: Console, result: "Mended") -> None:
    summary = (
        f"{result.folder} holds {counted(result.cubes, 'cube')}. Problems: {len(result.problems) or 'none'}."
    )
    console.report(asdict(result), "\n".join([*result.repairs, summary]))
    _fail(console, result.problems, result.warnings)


def _fail(console: Console, problems: tuple[str, ...], warnings: tuple[str, ...] = ()) -> None:
    for warning in warnings:
        console.note(f"Warning: {warning}")
    console.fail(problems)
    if problems:
        console.note("A study is mended by `palmlab restore BACKUP STUDY`, or by `palmlab rebuild STUDY`.")
