"""What the reports share: the account of their data, their figures' files, and the page itself."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from palmlab.core.bands import describe_bands
from palmlab.core.version import __version__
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
    units: Mapping[str, int] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    data_sha256: str = ""


def save_figures(figures: Mapping[str, Figure | None], folder: Path) -> dict[str, list[str]]:
    """Write each figure in every format, and return its data addresses for a light page and a dark one."""
    pictures = {}
    with disk_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name, figure in figures.items():
            if figure:
                save_figure(figure, folder / name)
                pictures[name] = _light_and_dark((folder / f"{name}.svg").read_text(encoding="utf-8"))
            else:
                for extension in FORMATS:  # An earlier report's figure would pass for this one's.
                    remove(folder / f"{name}.{extension}")
    return pictures


def save_figure(figure: Figure, stem: Path, formats: Sequence[str] = FORMATS) -> None:
    """Write a figure as `stem` with each extension. Raise `StorageError`."""
    figure.draw_without_rendering()
    figure.set_layout_engine("none")  # Laid out once, and not again for each format.
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # Journals refuse the default, Type 3.
        for extension in formats:
            with replacing(stem.with_suffix(f".{extension}")) as temporary:
                figure.savefig(temporary, format=extension, dpi=150)


def write_page(template: str, folder: Path, **values: Any) -> Path:
    """Fill a template, write it as the folder's index.html, and return that. Raise `StorageError`."""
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
    page = environment.get_template(template).render(version=__version__, today=date.today(), **values)
    with replacing(folder / "index.html") as temporary:
        temporary.write_text(page, encoding="utf-8")
    return folder / "index.html"


def _light_and_dark(svg: str) -> list[str]:
    """Matplotlib leaves text at SVG's default fill, so the dark one sets that."""
    light = svg.replace("fill: #ffffff", "fill: none")
    dark = light.replace("#000000", "#dddddd").replace("<svg ", '<svg fill="#dddddd" ', 1)
    return [f"data:image/svg+xml;base64,{base64.b64encode(text.encode()).decode()}" for text in (light, dark)]
