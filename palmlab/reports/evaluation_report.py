"""An evaluation as one self-contained page, which shows every error beside its evidence."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from PIL import Image

from palmlab.core.arrays import Array
from palmlab.reports.page import Provenance, save_figures, write_page
from palmlab.storage.tables import write_table

MOST_SHOWN = 500  # Of each kind: about 10 MB of pictures.


@dataclass(frozen=True, eq=False)
class Shown:
    """A sample: the name of the user's file, its label, and what gives its 8-bit picture."""

    file: str
    title: str
    roi: Callable[[], Array]


@dataclass(frozen=True)
class Case:
    """What went wrong, and the samples that show it, each with its part in it."""

    finding: str
    samples: Sequence[tuple[str, Shown]]


@dataclass(frozen=True)
class Section:
    """The cases of one kind, worst first."""

    kind: str
    title: str
    explanation: str
    cases: Sequence[Case]


def write_evaluation_report(
    folder: Path,
    provenance: Provenance,
    figures: Mapping[str, Figure],
    sections: Sequence[Section],
    **values: Any,
) -> Path:
    """Write the page, its figures and errors.csv into `folder`, and return the page. Raise `StorageError`."""
    pictures, data = save_figures(figures, folder), "simulated" if provenance.simulated else "measured"
    rows = (
        (section.kind, number, case.finding, role, shown.file, shown.title, data)
        for section in sections
        for number, case in enumerate(section.cases, 1)
        for role, shown in case.samples
    )
    write_table(folder / "errors.csv", ("kind", "case", "finding", "role", "file", "sample", "data"), rows)
    shown = {"provenance": provenance, "pictures": pictures, "sections": sections, "tables": ["errors.csv"]}
    return write_page(
        "evaluation_report.html", folder, address=cache(_address), most_shown=MOST_SHOWN, **shown, **values
    )


def _address(shown: Shown) -> str:
    encoded = io.BytesIO()
    Image.fromarray(shown.roi()).save(encoded, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
