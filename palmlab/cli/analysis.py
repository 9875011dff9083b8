"""Commands that measure recognition and choose bands."""

from pathlib import Path
from typing import Annotated, Any

import typer

from palmlab.cli.console import Bands, Console, Json, Scheduler, StudyArgument, bands_of, command
from palmlab.core.bands import describe_bands
from palmlab.core.records import Settings

app = typer.Typer()


def _installed(name: str) -> str:
    from palmlab.recognition.matchers.registry import matcher_names

    if name not in (names := matcher_names()):
        raise typer.BadParameter(f"There is no matcher called {name!r}. Choose one of: {', '.join(names)}.")
    return name


_MATCHERS = "2dpca (the paper's), code (the orientation code), or a plug-in's name."
MatcherOption = Annotated[str, typer.Option(metavar="NAME", help=_MATCHERS, callback=_installed)]


@app.command()
def evaluate(
    folder: StudyArgument,
    matcher: MatcherOption = "code",
    cu: Annotated[float | None, typer.Option(help="The share of the variance kept; 0.95 in 2dpca.")] = None,
    bands: Bands = None,
    plots: Annotated[Path | None, typer.Option(metavar="DIR", help="Write DET and CMC plots here.")] = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Measure recognition by the paper's protocol."""
    bands_nm = bands_of(bands)
    with command("evaluate", as_json) as console:
        from palmlab.analysis.evaluation import evaluate_study

        result = evaluate_study(
            console.study(folder),
            console.monitor,
            matcher=matcher,
            cu=cu,
            bands_nm=bands_nm,
            plots=plots,
            scheduler=scheduler,
        )
        console.say(f"Matcher {result.evaluation.matcher} on {describe_bands(result.summary['bands_nm'])}")
        console.table(["figure", "value", "95 % interval"], result.rows())
        _tell_left_out(console, result.summary)
        console.report(result.summary, "\n".join(f"Wrote {path}" for path in result.summary.get("plots", ())))


@app.command()
def bands(
    folder: StudyArgument,
    max_bands: Annotated[int, typer.Option(metavar="N", min=1, help="The largest combination.")] = 3,
    cu: Annotated[str, typer.Option(metavar="A,B", help="Shares of the variance.")] = "0.85,0.90,0.95",
    matcher: MatcherOption = "2dpca",
    only: Bands = None,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the page, figures and CSV here.")
    ] = None,
    adopt: Annotated[
        bool, typer.Option("--adopt", help="Identify by the recommended bands from now on.")
    ] = False,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Find which bands, and how many, are enough."""
    only_nm = bands_of(only)
    try:
        cus = [float(part) for part in cu.split(",")]
    except ValueError:
        raise typer.BadParameter(f"{cu!r} is not a list of shares, such as 0.85,0.90,0.95.") from None
    with command("bands", as_json) as console:
        from palmlab.analysis.band_study import run_band_study
        from palmlab.study.settings import adopt_bands

        study = console.study(folder)
        result = run_band_study(
            study,
            console.monitor,
            matcher=matcher,
            cu=cus,
            max_bands=max_bands,
            only_nm=only_nm,
            report=report,
            scheduler=scheduler,
        )
        console.say(f"Matcher {result.study.matcher}")
        console.table(["cu", "bands", "rank-1", "rank-1 held out"], result.rows())
        recommendation = result.study.recommendation
        console.say(recommendation.reason)
        _tell_left_out(console, result.summary)
        console.report(result.summary, f"Report: {result.report}" if result.report else "")
        if adopt:
            _tell_adopted(console, adopt_bands(study, recommendation.bands_nm))


@app.command()
def adopt(
    folder: StudyArgument,
    bands: Annotated[str, typer.Argument(metavar="NM,NM|default", help="As in 700,960.")],
    check_fakes: Annotated[bool, typer.Option(help="Also sweep the few bands that this check needs.")] = True,
    as_json: Json = False,
) -> None:
    """Choose the bands that identification sweeps and matches."""
    bands_nm = () if bands == "default" else bands_of(bands) or ()
    with command("adopt", as_json) as console:
        from palmlab.study.settings import adopt_bands

        _tell_adopted(console, adopt_bands(console.study(folder), bands_nm, check_fakes=check_fakes))


def _tell_adopted(console: Console, settings: Settings) -> None:
    bands_nm = settings.adopted_bands_nm
    console.report(
        {"adopted_bands_nm": bands_nm, "check_fakes": settings.check_fakes},
        f"Identification now uses {describe_bands(bands_nm) if bands_nm else 'its default bands'}, "
        f"{'plus those of' if settings.check_fakes else 'and sweeps none for'} the check for fakes.",
    )


def _tell_left_out(console: Console, summary: dict[str, Any]) -> None:
    console.say(f"Samples: {summary['samples']}. Failed to acquire: {summary['failed_to_acquire']}.")
    for failure in summary["failures"][:10]:
        console.note(f"  {failure['sample']}: {failure['reason']}")
    if summary["lacking_bands"]:
        console.note(f"Left out: {summary['lacking_bands']} cubes that were taken in other bands.")
