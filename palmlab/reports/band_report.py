"""The band study as one self-contained page, with its figures and tables as files beside it."""

from pathlib import Path

from palmlab.recognition.bands import result
from palmlab.recognition.bands.result import BandStudy
from palmlab.reports import band_paper
from palmlab.reports.band_figures import FIGURES
from palmlab.reports.band_tables import write_band_tables
from palmlab.reports.page import Provenance, save_figures, write_page


def write_band_report(study: BandStudy, folder: Path, provenance: Provenance) -> Path:
    """Write the page, tables and figures into `folder`, and return the page. Raise `StorageError`."""
    pictures = save_figures(
        {name: draw(study, provenance.simulated) for name, draw in FIGURES.items()}, folder
    )
    tables = write_band_tables(study, folder, provenance.simulated, provenance.failures)
    shown = {"study": study, "provenance": provenance, "pictures": pictures, "tables": tables}
    return write_page("band_report.html", folder, paper=band_paper, method=result, **shown)
