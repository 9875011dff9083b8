"""Commands for a volunteer at the rig."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from palmlab.cli.console import (
    Bands,
    Console,
    Cropped,
    HandOption,
    Json,
    StudyArgument,
    Subject,
    bands_of,
    command,
    hand_of,
)
from palmlab.core.errors import HandError, InputError
from palmlab.core.fakes import Fake
from palmlab.core.labels import MAX_COUNT, Hand

if TYPE_CHECKING:
    from palmlab.station.capture import Capture
    from palmlab.station.station import Station

app = typer.Typer()

CubeArgument = Annotated[
    Path | None, typer.Argument(metavar="[CUBE]", readable=False, help="Without one, a live capture.")
]
Wavelength = Annotated[float | None, typer.Option(metavar="NM", min=1, help="The band of a lone image.")]
Rate = Annotated[float | None, typer.Option(metavar="RATE", help="The false-match rate to hold.")]
ShownAs = Annotated[
    str | None, typer.Option("--as", metavar="SUBJECT", help="Whose hand a simulated rig shows.")
]
FakeOption = Annotated[Fake | None, typer.Option(help="A simulated rig shows this copy of it.")]


@app.command()
def enrol(
    folder: StudyArgument,
    consent: Annotated[str, typer.Option(metavar="VERSION", help="Of the consent form that they signed.")],
    subject: Annotated[str | None, typer.Argument(metavar="[SUBJECT]", help="An ID, never a name.")] = None,
    field: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="One of the study's fields.")
    ] = None,
    share: Annotated[
        bool | None, typer.Option("--share/--no-share", help="Whether their data may be shared.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Register a volunteer and their consent. With no ID, one is generated."""
    if not all("=" in pair for pair in field or ()):
        raise typer.BadParameter("Write each --field as NAME=VALUE.")
    with command("enrol", as_json) as console:
        from palmlab.study import volunteers

        study = console.study(folder, strays_allowed=subject is not None)
        known = subject is not None and bool(study.registry.volunteers(subject))
        fields = dict(pair.split("=", 1) for pair in field or ())
        volunteer = volunteers.enrol(study, subject, consent, fields, share=share)
        console.report(
            {"subject": volunteer.subject, "consent": volunteer.consent_version, "already_enrolled": known},
            f"{volunteer.subject} {'was enrolled already, and now has' if known else 'is enrolled, with'} "
            f"consent {volunteer.consent_version}.",
        )


@app.command()
def capture(
    folder: StudyArgument,
    subject: Subject,
    session: Annotated[int, typer.Option(metavar="N", min=1, max=MAX_COUNT, help="Which visit.")],
    hand: HandOption = None,
    count: Annotated[int, typer.Option(metavar="N", min=1, max=10_000, help="How many cubes.")] = 1,
    bands: Bands = None,
    replay: Annotated[
        Path | None, typer.Option(metavar="CUBE", readable=False, help="Send this through the simulators.")
    ] = None,
    uncalibrated: Annotated[
        bool, typer.Option("--uncalibrated", help="Marked, and never recognised.")
    ] = False,
    wavelength: Wavelength = None,
    shown_as: ShownAs = None,
    fake: FakeOption = None,
    as_json: Json = False,
) -> None:
    """Sweep a palm and store the cube."""
    side, bands_nm = hand_of(hand), bands_of(bands)
    if side is None and replay is None:
        raise typer.BadParameter("Say which hand with --hand left or --hand right.")
    if replay and (shown_as or fake):
        raise typer.BadParameter("--as and --fake are for a live capture. Leave them out, or --replay.")
    with command("capture", as_json) as console:
        from palmlab.cli.operator import AtTerminal, real_operator
        from palmlab.demo.simulated_operator import operator_for
        from palmlab.station import capture as capturing
        from palmlab.station import replay as replaying
        from palmlab.station.station import Station
        from palmlab.study.visits import roster

        study, monitor = console.study(folder), console.monitor
        (progress,) = roster(study, subject)
        subject = progress.volunteer.subject
        if not (replay or progress.has_current_consent):
            console.note(
                f"{subject} signed consent form {progress.volunteer.consent_version}, and the study now uses "
                f"{progress.settings.consent_version}. Record the new one with `palmlab enrol`."
            )
        if not replay and progress.resumed(session):
            console.note(f"{subject} began session {session} on {progress.begun[session]}, not today.")
        console.result["cubes"] = []
        pending: list[Capture] = []
        with Station(study) as station:
            operator = real_operator(console, station)
            if replay:
                take = partial(replaying.replay, station, replay, wavelength_nm=wavelength)
            else:
                operator = operator_for(station, operator, shown_as, None, fake)
                take = partial(capturing.capture, station, operator, uncalibrated=uncalibrated)
            try:
                while len(pending) + len(console.result["cubes"]) < count:
                    try:
                        pending.append(take(subject, side, session, monitor, bands_nm))
                    except HandError as error:
                        if not isinstance(operator, AtTerminal):
                            raise
                        console.note(str(error))  # They are asked to place it again.
                    # An operator needs the verdict before the next placement; a script does not wait for it.
                    while pending and (pending[0].stored.done() or isinstance(operator, AtTerminal)):
                        _tell(console, station, pending.pop(0))
            finally:
                while pending:
                    _tell(console, station, pending.pop(0))
        console.report({"simulated": any(cube["simulated"] for cube in console.result["cubes"])})


@app.command()
def identify(
    folder: StudyArgument,
    cube: CubeArgument = None,
    shown_as: ShownAs = None,
    hand: HandOption = None,
    fake: FakeOption = None,
    roi: Cropped = False,
    wavelength: Wavelength = None,
    false_match_rate: Rate = None,
    as_json: Json = False,
) -> None:
    """Say whose palm this is. A stranger is named in 1 of 1,000 searches."""
    side = hand_of(hand)
    with command("identify", as_json) as console:
        _recognise(console, folder, cube, None, side, shown_as, fake, roi, wavelength, false_match_rate)


@app.command()
def verify(
    folder: StudyArgument,
    subject: Subject,
    cube: CubeArgument = None,
    hand: HandOption = None,
    shown_as: ShownAs = None,
    fake: FakeOption = None,
    roi: Cropped = False,
    wavelength: Wavelength = None,
    false_match_rate: Rate = None,
    as_json: Json = False,
) -> None:
    """Say whether it is this palm. An impostor passes in 1 of 100,000 tries."""
    side = hand_of(hand)
    with command("verify", as_json) as console:
        _recognise(console, folder, cube, subject, side, shown_as, fake, roi, wavelength, false_match_rate)


def _tell(console: Console, station: "Station", taken: "Capture") -> None:
    record = taken.record()
    path = station.study.cube_path(record.cube_id)
    console.result["cubes"].append(
        {
            "path": path,
            "verdict": record.verdict,
            "reason": record.reason,
            "sweep_s": taken.timing.sweep_s,
            "limit_s": taken.timing.limit_s,
            **{name: getattr(record, name) for name in ("subject", "hand", "session", "sample", "simulated")},
        }
    )
    console.say(
        f"{record.title}: {record.verdict.upper()}. {record.reason}".rstrip()
        + f"\n  {taken.timing.sweep_s:.2f} s (the rig allows {taken.timing.limit_s:.2f} s), {path}"
    )


def _recognise(
    console: Console,
    folder: Path,
    cube: Path | None,
    subject: str | None,
    hand: Hand | None,
    shown_as: str | None,
    fake: Fake | None,
    cropped: bool,
    wavelength_nm: float | None,
    rate: float | None,
) -> None:
    from palmlab.analysis.answers import Claim

    study = console.study(folder)
    claim = None if subject is None else Claim(subject, hand)
    if cube:
        if shown_as or fake:
            raise typer.BadParameter("--as and --fake are for a live capture. Leave them out, or the cube.")
        from palmlab.analysis.identification import recognise_file

        answer = recognise_file(
            study,
            cube,
            claim,
            cropped=cropped,
            wavelength_nm=wavelength_nm,
            false_match_rate=rate,
            monitor=console.monitor,
        )
    else:
        from palmlab.cli.operator import real_operator
        from palmlab.demo.simulated_operator import operator_for
        from palmlab.station.identify import recognise_live
        from palmlab.station.station import Station

        with Station(study) as station:
            if station.config.camera.simulated and not (shown_as or subject):
                raise InputError(
                    "The rig is simulated.", "Say whose hand it shows with --as SUBJECT, or give a cube."
                )
            operator = operator_for(station, real_operator(console, station), shown_as, hand, fake)
            answer = recognise_live(station, operator, console.monitor, claim, rate)
    skin = "" if answer.liveness.reason == answer.reason else answer.liveness.reason
    liveness = f"Liveness: {answer.liveness.verdict.replace('_', ' ')}. {skin}".rstrip()
    console.report(answer.summary(), f"{answer.headline}\n{answer.reason}\n{liveness}")
