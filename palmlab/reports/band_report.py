"""The band study as one self-contained page, with its figures and tables as files beside it."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import jinja2
import matplotlib
from matplotlib.figure import Figure

from palmlab.core.bands import describe_bands
from palmlab.core.version import __version__
from palmlab.recognition.bands import result
from palmlab.recognition.bands.result import BandStudy
from palmlab.reports import band_paper
from palmlab.reports.band_figures import FIGURES
from palmlab.reports.band_tables import write_band_tables
from palmlab.storage.atomic import disk_errors, remove, replacing

FORMATS = ("svg", "pdf", "png")


@dataclass(frozen=True)
class Provenance:
    """A report's data. `origins` counts samples by source; `failures` are (label, reason) with no ROI."""

    study_name: str
    simulated: bool
    origins: Mapping[str, int]
    people: int
    palms: int
    failures: Sequence[tuple[str, str]]


def write_band_report(study: BandStudy, folder: Path, provenance: Provenance) -> Path:
    """Write the page, tables and figures into `folder`, and return the page. Raise `StorageError`."""
    with disk_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        pictures = {}
        for name, draw in FIGURES.items():
            if figure := draw(study, provenance.simulated):
                _save(figure, folder / name)
                pictures[name] = _light_and_dark((folder / f"{name}.svg").read_text(encoding="utf-8"))
            else:
                for extension in FORMATS:  # An earlier report's figure would pass for this one's.
                    remove(folder / f"{name}.{extension}")
    tables = write_band_tables(study, folder, provenance.simulated, provenance.failures)
    page = _template().render(study=study, provenance=provenance, pictures=pictures, tables=tables)
    with replacing(folder / "index.html") as temporary:
        temporary.write_text(page, encoding="utf-8")
    return folder / "index.html"


def _save(figure: Figure, stem: Path) -> None:
    figure.draw_without_rendering()
    figure.set_layout_engine("none")  # Laid out once, and not again for each format.
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # Journals refuse the default, Type 3.
        for extension in FORMATS:
            with replacing(stem.with_suffix(f".{extension}")) as temporary:
                figure.savefig(temporary, format=extension, dpi=150)


def _light_and_dark(svg: str) -> list[str]:
    """Two data addresses. Matplotlib leaves text at SVG's default fill, so the dark one sets that."""
    light = svg.replace("fill: #ffffff", "fill: none")
    dark = light.replace("#000000", "#dddddd").replace("<svg ", '<svg fill="#dddddd" ', 1)
    return [f"data:image/svg+xml;base64,{base64.b64encode(text.encode()).decode()}" for text in (light, dark)]


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("palmlab.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        bands=describe_bands,
        thousands="{:,}".format,
        percent=lambda rate: "–" if rate is None else f"{100 * rate:.2f}",
    )
    environment.globals.update(paper=band_paper, method=result, version=__version__, today=date.today())
    return environment.get_template("band_report.html")
