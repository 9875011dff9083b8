"""Commands that measure recognition and choose bands."""

from pathlib import Path
from typing import Annotated, Any

import typer

from palmlab.cli.console import (
    Bands,
    Console,
    Json,
    Overwrite,
    Scheduler,
    StudyArgument,
    Units,
    bands_of,
    command,
)
from palmlab.core.bands import describe_bands
from palmlab.core.records import Settings
from palmlab.core.words import counted

app = typer.Typer()


def _installed(name: str | None) -> str | None:
    from palmlab.recognition.matchers.registry import matcher_names

    if name is not None and name not in (names := matcher_names()):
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
    gallery_samples: Annotated[
        int, typer.Option(metavar="N", help="How many of each palm are enrolled.", min=1)
    ] = 3,
    all_against_all: Annotated[
        bool, typer.Option("--all-against-all", help="Compare each sample with every other.")
    ] = False,
    probe_bands: Annotated[
        str | None, typer.Option(metavar="NM,NM", help="Take the probes in other bands than --bands.")
    ] = None,
    open_set: Annotated[
        bool, typer.Option("--open-set", help="Also count what `identify` answers, with strangers.")
    ] = False,
    false_match_rate: Annotated[
        float | None, typer.Option(metavar="RATE", help="For --open-set; as in `identify`.")
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Compare with this matcher, by a paired test.", callback=_installed
        ),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A private page that shows every error.")
    ] = None,
    scores: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Each probe's distance to each palm.")
    ] = None,
    plots: Annotated[
        Path | None, typer.Option(metavar="DIR", help="DET and CMC plots alone, with no palms.")
    ] = None,
    overwrite: Overwrite = False,
    units: Units = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Measure recognition, by the paper's protocol or another."""
    bands_nm, probe_nm = bands_of(bands), bands_of(probe_bands)
    with command("evaluate", as_json) as console:
        from palmlab.analysis.evaluation import Protocol, evaluate_study

        result = evaluate_study(
            console.study(folder),
            console.monitor,
            matcher=matcher,
            cu=cu,
            bands_nm=bands_nm,
            protocol=Protocol(gallery_samples, all_against_all, probe_nm, open_set, false_match_rate),
            against=against,
            units=units,
            plots=plots,
            report=report,
            scores=scores,
            overwrite=overwrite,
            scheduler=scheduler,
        )
        summary = result.summary
        across = f", with probes at {describe_bands(summary['probe_bands_nm'])}" if probe_nm else ""
        console.say(f"Matcher {result.evaluation.matcher} on {describe_bands(summary['bands_nm'])}{across}")
        console.table(["figure", "value", "95 % interval"], result.rows())
        if summary["comparison"]:
            console.say(summary["comparison"]["finding"])
        _tell_left_out(console, summary)
        if result.suspects:
            console.note(
                f"The study has {counted(len(result.suspects), 'suspect')}: labels or samples that look "
                "wrong, and may distort these figures. `palmlab suspects` lists them."
            )
        written = [
            *summary.get("plots", ()),
            *(summary[key] for key in ("scores", "report") if key in summary),
        ]
        console.report(summary, "\n".join(f"Wrote {path}" for path in written))


@app.command()
def suspects(folder: StudyArgument, as_json: Json = False) -> None:
    """List the labels and samples that look wrong."""
    with command("suspects", as_json) as console:
        from palmlab.analysis.suspects import find_suspects

        found = find_suspects(console.study(folder), console.monitor)
        summary = found.summary()
        for entry in summary["suspects"]:
            files = [f"  {name}: {path}" for name, path in zip(entry["files"], entry["paths"], strict=True)]
            more = [f"  and {len(files) - 4:,} more"] if len(files) > 5 else files[4:]
            console.say("\n".join([f"{entry['kind']}: {entry['reason']}", *files[:4], *more]))
        advice = " Correct them with `relabel` or `overrule`, or in the window's Review." * bool(
            found.suspects
        )
        console.report(
            summary,
            f"{counted(len(found.suspects), 'suspect')} among {summary['samples']:,} samples.{advice}",
        )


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
        bool,
        typer.Option("--adopt", help="Identify from now on by the bands that suit `code`, which identifies."),
    ] = False,
    fwhm: Annotated[
        float | None, typer.Option(metavar="NM", help="Search sources of this width, such as LEDs.")
    ] = None,
    parts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Search a table of parts, with spectra and prices.")
    ] = None,
    budget: Annotated[
        float | None, typer.Option(metavar="PRICE", help="The most that the parts may cost together.")
    ] = None,
    camera: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of the device camera's response.")
    ] = None,
    snr: Annotated[
        float | None, typer.Option(metavar="RATIO", help="That camera's signal over noise in a pixel.")
    ] = None,
    tolerance: Annotated[
        float | None, typer.Option(metavar="NM", help="How far a source may be off; 5 by default.")
    ] = None,
    units: Units = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Find which bands or light sources, and how many, are enough."""
    only_nm = bands_of(only)
    try:
        cus = [float(part) for part in cu.split(",")]
    except ValueError:
        raise typer.BadParameter(f"{cu!r} is not a list of shares, such as 0.85,0.90,0.95.") from None
    with command("bands", as_json) as console:
        from palmlab.analysis.band_study import run_band_study
        from palmlab.analysis.device import Lighting

        study = console.study(folder)
        lighting = Lighting.asked_for(
            fwhm_nm=fwhm, parts=parts, camera=camera, snr=snr, budget=budget, tolerance_nm=tolerance
        )
        result = run_band_study(
            study,
            console.monitor,
            matcher=matcher,
            cu=cus,
            max_bands=max_bands,
            only_nm=only_nm,
            lighting=lighting,
            units=units,
            report=report,
            adopt=adopt,
            scheduler=scheduler,
        )
        console.say(f"Matcher {result.study.matcher}")
        console.table(["cu", "bands", "rank-1", "rank-1 held out"], result.rows())
        for header, rows in result.design_tables():
            console.say("")
            console.table(header, rows)
        console.say(result.advice)
        _tell_left_out(console, result.summary)
        console.report(result.summary, f"Report: {result.report}" if result.report else "")
        if adoption := result.summary["adoption"]:
            if not result.by_identifying_matcher:
                console.say(
                    f"Identification is by `code`, so the search was repeated with it. {adoption['reason']}"
                )
            if adoption["adopted"]:
                _tell_adopted(console, study.registry.settings())
            else:
                console.result["error"] = (
                    "Nothing was adopted. See `palmlab suspects`, or name bands with `palmlab adopt`."
                )
                console.fail([f"Error: {console.result['error']}"])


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
    if summary["other_units"]:
        console.note(f"Left out: {summary['other_units']} cubes in other units.")
    if len(summary["units"]) > 1:
        console.note(
            f"The samples are in {' and '.join(summary['units'])}. This matcher reads only signs, not values."
        )
