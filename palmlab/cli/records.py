"""Commands that show, correct, protect and erase what a study holds."""

import gc
from dataclasses import asdict
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Literal

import typer

from palmlab.cli.console import (
    Console,
    HandOption,
    Json,
    Overwrite,
    StudyArgument,
    Subject,
    command,
    hand_of,
    has_terminal,
)
from palmlab.core.errors import InputError
from palmlab.study.folder import StudyFolder
from palmlab.study.listings import Listing, export_listing, listing
from palmlab.study.lock import announce_recovery

app = typer.Typer()

Csv = Annotated[Path | None, typer.Option(metavar="FILE", help="Write it to a CSV file instead.")]
CubeName = Annotated[str, typer.Argument(metavar="CUBE", help="Its path or file name, as `list` gives it.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why, for the audit trail.")]
_JSON_KEYS = {"log": "cubes", "roster": "volunteers", "audit": "entries"}
_LOG_COLUMNS = ["subject", "hand", "session", "sample", "bands", "status", "simulated", "path", "reason"]


@app.command("list")
def list_cubes(
    folder: StudyArgument, csv: Csv = None, overwrite: Overwrite = False, as_json: Json = False
) -> None:
    """List the stored cubes: the capture log."""
    with command("list", as_json) as console:
        _show(console, folder, "log", csv, overwrite)


@app.command()
def roster(
    folder: StudyArgument, csv: Csv = None, overwrite: Overwrite = False, as_json: Json = False
) -> None:
    """List the volunteers, their progress and who is due."""
    with command("roster", as_json) as console:
        _show(console, folder, "roster", csv, overwrite)


@app.command()
def audit(
    folder: StudyArgument, csv: Csv = None, overwrite: Overwrite = False, as_json: Json = False
) -> None:
    """List consents, corrections, withdrawals, backups and events of the lamps."""
    with command("audit", as_json) as console:
        _show(console, folder, "audit", csv, overwrite)


@app.command()
def settings(
    folder: StudyArgument,
    samples: Annotated[
        int | None, typer.Option(metavar="N", help="Cubes of each hand at each visit.")
    ] = None,
    revisit_days: Annotated[int | None, typer.Option(metavar="N", help="Between the two visits.")] = None,
    consent: Annotated[str | None, typer.Option(metavar="VERSION", help="The one the window offers.")] = None,
    fields: Annotated[
        str | None, typer.Option(metavar="A,B", help="What may be recorded of a volunteer.")
    ] = None,
    alternate_hands: Annotated[
        bool | None, typer.Option("--alternate-hands/--left-hand-first", help="The order in the window.")
    ] = None,
    target: Annotated[int | None, typer.Option(metavar="N", help="Volunteers wanted; 0 for none.")] = None,
    as_json: Json = False,
) -> None:
    """Show or change the study's protocol."""
    with command("settings", as_json) as console:
        from palmlab.study.settings import change_settings

        names = None if fields is None else tuple(name for name in fields.split(",") if name.strip())
        changed = change_settings(
            console.study(folder),
            samples_per_hand=samples,
            revisit_days=revisit_days,
            consent_version=consent,
            fields=names,
            alternate_hands=alternate_hands,
            target_volunteers=target,
        )
        console.report(asdict(changed))
        shown = [
            [name, ", ".join(map(str, v)) if isinstance(v, tuple) else v]
            for name, v in asdict(changed).items()
        ]
        console.table(["setting", "value"], shown)


@app.command()
def relabel(
    folder: StudyArgument,
    cube: CubeName,
    reason: Reason,
    subject: Annotated[str | None, typer.Option(metavar="ID", help="Whose it is.")] = None,
    hand: HandOption = None,
    session: Annotated[int | None, typer.Option(metavar="N", help="Which visit.")] = None,
    as_json: Json = False,
) -> None:
    """Correct a cube's label."""
    side = hand_of(hand)
    with command("relabel", as_json) as console:
        from palmlab.analysis.relabelling import correct_labels

        study = console.study(folder)
        (record,) = correct_labels(
            study, [cube], reason, console.monitor, subject=subject, hand=side, session=session
        )
        path = study.cube_path(record.cube_id)
        console.report(
            {"path": path, **asdict(record.label), "verdict": record.verdict},
            f"The cube is now {record.title} ({record.status}), in {path}. {record.reason}".rstrip(". "),
        )


@app.command()
def overrule(
    folder: StudyArgument,
    cube: CubeName,
    verdict: Annotated[Literal["pass", "retake"], typer.Argument(metavar="pass|retake")],
    reason: Reason,
    as_json: Json = False,
) -> None:
    """Change a cube's verdict, and so whether analysis uses it."""
    with command("overrule", as_json) as console:
        from palmlab.study import corrections

        record = corrections.overrule(console.study(folder), cube, verdict, reason)
        console.report({"verdict": record.verdict}, f"{record.title}: {record.verdict.upper()}.")


@app.command()
def check(folder: StudyArgument, as_json: Json = False) -> None:
    """Store and judge unfinished captures, and verify every checksum."""
    with command("check", as_json) as console:
        from palmlab.analysis.check import check_study

        study = StudyFolder.open(folder)
        result = check_study(study, console.monitor)
        for record in result.recovered:
            console.note(announce_recovery(record))
        console.report(
            {
                "ok": not result.problems,
                "problems": result.problems,
                "checked": result.cubes,
                "recovered": [study.cube_path(record.cube_id) for record in result.recovered],
            },
            f"Checked {result.cubes} cubes. Problems: {len(result.problems) or 'none'}.",
        )
        console.fail(result.problems)


@app.command()
def backup(
    folder: StudyArgument,
    dest: Annotated[Path, typer.Argument(metavar="DEST", help="A new folder, or this study's backup.")],
    quick: Annotated[bool, typer.Option("--quick", help="Do not read earlier copies again.")] = False,
    as_json: Json = False,
) -> None:
    """Make or update a verified copy, which opens as a study."""
    with command("backup", as_json) as console:
        from palmlab.study.backup import back_up

        result = back_up(console.study(folder), dest, console.monitor, reread=not quick)
        console.report(
            asdict(result),
            f"{result.folder} holds {result.cubes} cubes: {result.copied} copied now, "
            f"{result.erased} erased. Problems: {len(result.problems) or 'none'}.",
        )
        console.fail(result.problems)


@app.command()
def withdraw(
    folder: StudyArgument,
    subject: Subject,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    as_json: Json = False,
) -> None:
    """Erase a volunteer for good."""
    with command("withdraw", as_json) as console:
        from palmlab.study import withdrawal

        study = console.study(folder)
        subject = study.registry.volunteer(subject).subject
        warning = f"This erases {subject} and their {len(study.registry.cubes(subject))} cubes for good."
        if not (
            yes or (has_terminal() and console.ask(f"{warning} Type yes to go on:").strip().lower() == "yes")
        ):
            raise InputError(f"{warning} Nothing was erased; to go on, add --yes.")
        result = withdrawal.withdraw(study, subject)
        console.report(
            {"erased": result.cubes, "out_of_reach": result.out_of_reach},
            f"Erased {subject} and {result.cubes} cubes. Run `palmlab backup` to erase them from "
            "each backup too.",
        )
        if result.out_of_reach:
            console.note(
                "palmlab cannot reach these copies; delete them yourself:\n" + "\n".join(result.out_of_reach)
            )


def _show(console: Console, folder: Path, which: Listing, csv: Path | None, overwrite: bool) -> None:
    study = console.study(folder)
    if csv:
        path = export_listing(study, which, csv, overwrite=overwrite)
        console.report({"path": path}, f"Wrote {path}")
        return
    gc.disable()  # A large study is many small objects, none of them garbage.
    try:
        header, rows = listing(study, which)
        if console.as_json:
            console.report({_JSON_KEYS[which]: [dict(zip(header, row, strict=True)) for row in rows]})
        else:
            shown = _LOG_COLUMNS if which == "log" else header
            console.table(shown, list(map(itemgetter(*map(header.index, shown)), rows)))
    finally:
        gc.enable()
