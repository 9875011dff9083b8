"""Commands that bring data in and take it out."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from palmlab.cli.console import (
    Bands,
    Cropped,
    Json,
    Overwrite,
    StudyArgument,
    Units,
    bands_of,
    command,
    parsed,
)
from palmlab.cli.remedies import REMEDIES
from palmlab.core.words import counted
from palmlab.storage.formats.options import ReadOptions, parse_options

if TYPE_CHECKING:
    from palmlab.exchange.importing import Failure

app = typer.Typer()

Wavelengths = Annotated[
    str | None,
    typer.Option(
        metavar="LIST",
        help="For files that state none, in their bands' order: 700,960 or 420-720:10 or red=660,nir=880. "
        "Three make a colour image's channels its bands.",
    ),
]
Dataset = Annotated[str | None, typer.Option(metavar="NAME", help="Which array of a MATLAB or HDF5 file.")]
Axes = Annotated[str | None, typer.Option(metavar="ORDER", help="Of that array, as in row,column,band.")]


@app.command("import")
def import_(
    folder: StudyArgument,
    source: Annotated[
        Path,
        typer.Argument(
            metavar="MANIFEST", readable=False, help="A CSV or Excel file, or a folder with --pattern."
        ),
    ],
    roi: Cropped = False,
    pattern: Annotated[
        str | None, typer.Option(help="As in {subject}_{hand}_{wavelength_nm}_{sample}.jpg")
    ] = None,
    wavelengths: Wavelengths = None,
    dataset: Dataset = None,
    axes: Axes = None,
    relabel: Annotated[
        bool, typer.Option("--relabel", help="Let palmlab's own cubes take other labels.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the labels, and import nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Take in images or cubes. Importing twice adds nothing."""
    options = _read_options(wavelengths, dataset, axes)
    with command("import", as_json) as console:
        from palmlab.exchange.importing import find_samples, import_samples, missing_files

        study = console.study(folder)
        samples, unmatched = find_samples(source, pattern, options)
        if unmatched:
            console.note(f"{len(unmatched)} images do not fit the pattern, such as {unmatched[0]}")
        console.report({"unmatched": unmatched})
        if dry_run:
            header = ["subject", "hand", "session", "sample", "files", "path"]
            rows = [[*asdict(s.label).values(), len(s.files), s.files[0][0]] for s in samples]
            missing = missing_files(samples)
            console.table(header, rows)
            console.report({"samples": [dict(zip(header, row, strict=True)) for row in rows]})
            console.report(
                {"imported": 0, "failed": _worded(missing)},
                f"Found {counted(len(samples), 'sample')}. Nothing was imported.",
            )
            console.fail([failure.reason for failure in missing])
            return
        result = import_samples(study, (samples, unmatched), console.monitor, cropped=roi, relabel=relabel)
        console.report(
            asdict(result) | {"failed": _worded(result.failed)},
            f"Imported {counted(result.imported, 'cube')} ({result.without_roi} with no ROI); "
            f"{result.already_there} were there already, and {len(result.failed)} failed.",
        )
        if result.retakes or result.doubtful:
            console.note(
                f"Left out of analysis as retakes: {result.retakes}. Doubtful, but used: {result.doubtful}. "
                "`palmlab list` says why."
            )
        console.fail([failure.line(REMEDIES) for failure in result.failed])


def _read_options(wavelengths: str | None, dataset: str | None, axes: str | None) -> ReadOptions:
    return parsed(lambda _: parse_options(wavelengths, dataset, axes), "")


def _worded(failures: Sequence["Failure"]) -> list[dict[str, str]]:
    return [{"path": str(failure.path), "reason": failure.worded(REMEDIES)} for failure in failures]


@app.command()
def convert(
    source: Annotated[Path, typer.Argument(metavar="IN", readable=False)],
    dest: Annotated[Path, typer.Argument(metavar="OUT", help="Ends in .h5, .hdr or .ome.tif.")],
    roi: Annotated[bool, typer.Option("--roi", help="Write only the palm's 128x128 ROI.")] = False,
    reflectance: Annotated[
        bool, typer.Option("--reflectance", help="Write reflectance, not counts.")
    ] = False,
    wavelengths: Wavelengths = None,
    dataset: Dataset = None,
    axes: Axes = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Convert or export one cube."""
    options = _read_options(wavelengths, dataset, axes)
    with command("convert", as_json) as console:
        from palmlab.exchange import convert as exports

        written = exports.convert(
            source, dest, roi=roi, reflectance=reflectance, overwrite=overwrite, options=options
        )
        console.report({"files": written}, "\n".join(f"Wrote {path}" for path in written))


@app.command()
def inspect(
    cube: Annotated[Path, typer.Argument(metavar="CUBE", readable=False)],
    roi: Cropped = False,
    wavelengths: Wavelengths = None,
    dataset: Dataset = None,
    axes: Axes = None,
    as_json: Json = False,
) -> None:
    """Give any cube's verdict and the figures behind it. No study is needed."""
    options = _read_options(wavelengths, dataset, axes)
    with command("inspect", as_json) as console:
        from palmlab.analysis.inspection import inspect_file

        found = inspect_file(cube, options, roi, console.monitor)
        figures = (f"  {name:<18}{finding}" for name, finding in found.findings().items())
        console.report(
            found.summary(), "\n".join([f"{found.verdict.upper()}. {found.reason}".strip(), *figures])
        )


@app.command()
def export(
    folder: StudyArgument,
    dest: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    bands: Bands = None,
    fresh_ids: Annotated[bool, typer.Option("--fresh-ids", help="Replace the IDs with random ones.")] = False,
    units: Units = None,
    as_json: Json = False,
) -> None:
    """Export all ROIs, with labels, as NumPy and CSV files."""
    bands_nm = bands_of(bands)
    with command("export", as_json) as console:
        from palmlab.exchange.roi_export import declining, export_rois

        study = console.study(folder)
        path, count = export_rois(study, dest, console.monitor, bands_nm, fresh_ids=fresh_ids, units=units)
        console.report({"declined": (declined := len(declining(study)))})
        if declined:
            console.note(f"Volunteers left out, because their data may not be shared: {declined}.")
        console.report(
            {"path": path, "samples": count},
            f"Wrote {counted(count, 'sample')} to {path}, with labels beside it.",
        )


@app.command()
def simulate(
    folder: StudyArgument,
    palms: Annotated[int, typer.Option(metavar="N", min=1, help="Two to a person.")] = 20,
    samples: Annotated[int, typer.Option(metavar="N", min=1, help="Of each palm in each session.")] = 7,
    seed: Annotated[int, typer.Option(metavar="N", min=0)] = 0,
    roi: Annotated[bool, typer.Option("--roi", help="Make 128x128 ROIs, not whole frames.")] = False,
    bands: Bands = None,
    population: Annotated[
        Literal["all", "light", "medium", "dark"], typer.Option(help="Every skin tone, or one.")
    ] = "all",
    as_json: Json = False,
) -> None:
    """Make a new synthetic study of two sessions."""
    bands_nm = bands_of(bands)
    with command("simulate", as_json) as console:
        from palmlab.demo.synthetic_study import simulate_study

        study = simulate_study(
            folder,
            palms,
            samples,
            seed,
            console.monitor,
            cropped=roi,
            bands_nm=bands_nm,
            population=population,
        )
        cubes = len(study.registry.cubes())
        console.report(
            {"study": study.folder, "cubes": cubes, "simulated": True},
            f"Made {counted(cubes, 'cube')} in {study.folder}",
        )
