"""Commands that show and correct what a study holds."""

import gc
from dataclasses import asdict
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from palmlab.cli.console import HandOption, Json, Overwrite, StudyArgument, command, hand_of

if TYPE_CHECKING:
    from palmlab.study.listings import Listing

app = typer.Typer()

Csv = Annotated[Path | None, typer.Option(metavar="FILE", help="Write it to a CSV file instead.")]
CubeName = Annotated[str, typer.Argument(metavar="CUBE", help="Its path or file name, as `list` gives it.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why, for the audit trail.")]
_LOG_COLUMNS = ["subject", "hand", "session", "sample", "bands", "status", "simulated", "path", "reason"]


def _add_listing(name: str, which: "Listing", key: str, description: str) -> None:
    @app.command(name, help=description)
    def show(
        folder: StudyArgument, csv: Csv = None, overwrite: Overwrite = False, as_json: Json = False
    ) -> None:
        with command(name, as_json) as console:
            from palmlab.study.listings import export_listing, listing

            study = console.study(folder)
            if csv:
                path = export_listing(study, which, csv, overwrite=overwrite)
                console.report({"path": path}, f"Wrote {path}")
                return
            gc.disable()  # A large study is many small objects, none of them garbage.
            try:
                header, rows = listing(study, which)
                if as_json:
                    console.report({key: [dict(zip(header, row, strict=True)) for row in rows]})
                else:
                    shown = _LOG_COLUMNS if which == "log" else header
                    console.table(shown, list(map(itemgetter(*map(header.index, shown)), rows)))
            finally:
                gc.enable()


_add_listing("list", "log", "cubes", "List the stored cubes: the capture log.")
_add_listing("roster", "roster", "volunteers", "List the volunteers, their progress and who is due.")
_add_listing("audit", "audit", "entries", "List who changed, exported or backed up what.")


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
    retain_until: Annotated[
        str | None, typer.Option(metavar="YYYY-MM-DD", help="The last day that the data may be kept.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show or change the study's protocol."""
    with command("settings", as_json) as console:
        from palmlab.study.settings import change_settings

        changed = change_settings(
            console.study(folder),
            samples_per_hand=samples,
            revisit_days=revisit_days,
            consent_version=consent,
            fields=fields,
            alternate_hands=alternate_hands,
            target_volunteers=target,
            retain_until=retain_until,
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
