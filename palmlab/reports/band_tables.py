"""The band study as CSV files, one observation a row."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

from palmlab.recognition.bands.result import BandStudy, Combination
from palmlab.reports.band_paper import paper_best
from palmlab.storage.atomic import disk_errors, remove
from palmlab.storage.tables import write_table

Row = Sequence[object]


def write_band_tables(
    study: BandStudy, folder: Path, simulated: bool, failures: Sequence[tuple[str, str]]
) -> list[str]:
    """Write the CSV files and return their names. Every row says whether it is simulated."""
    tables = {
        "best.csv": _best(study),
        "ranking.csv": _ranking(study),
        "bands.csv": _bands(study),
        "pairs.csv": _pairs(study),
        "wins.csv": _wins(study),
        "correlation.csv": _correlation(study),
        "failures.csv": iter([("sample", "reason"), *failures]),
    }
    for name, rows in [("sets.csv", _sets(study)), ("budgets.csv", _budgets(study))]:
        if study.design:
            tables[name] = rows
        else:
            with disk_errors(folder):  # An earlier report's table would pass for this one's.
                remove(folder / name)
    data = "simulated" if simulated else "measured"
    for name, rows in tables.items():
        header = [*map(str, next(rows)), "data"]
        if study.parts:
            header = [column.replace("wavelength_nm", "part").replace("_nm", "") for column in header]
        write_table(folder / name, header, ([*row, data] for row in rows))
    return list(tables)


def _listed(choice: Combination) -> str:
    """Joined so that no spreadsheet can read two wavelengths as one number."""
    return " + ".join(choice.parts or (f"{nm:g}" for nm in choice.bands_nm))


def _each(study: BandStudy) -> Sequence[str | float]:
    """Two parts may have one wavelength, so they go by name."""
    return study.parts or study.wavelengths_nm


def _sets(study: BandStudy) -> Iterator[Row]:
    figures = "price", "rank1", "held_out_rank1", "margin", "tolerance_rank1_loss", "tolerance_margin_loss"
    yield "size", "sources", *figures, "refuses_fakes"
    for one in study.design.sets if study.design else ():
        yield one.size, _listed(one), *(getattr(one, name) for name in figures), one.fakes.reason


def _budgets(study: BandStudy) -> Iterator[Row]:
    yield "price", "sources", "rank1", "margin"
    for one in study.design.by_budget if study.design else ():
        yield one.price, _listed(one), one.rank1, one.margin


def _best(study: BandStudy) -> Iterator[Row]:
    yield "cu", "size", "bands_nm", "rank1", "held_out_rank1", "tied", "paper_bands_nm", "paper_rank1"
    for best in study.best:
        paper = paper_best(best.cu, best.size)
        published = (_listed(paper), paper.rank1) if paper else (None, None)
        yield best.cu, best.size, _listed(best), best.rank1, best.held_out_rank1, best.tied, *published


def _ranking(study: BandStudy) -> Iterator[Row]:
    yield "cu", "size", "place", "bands_nm", "rank1"
    for best in study.best:
        for place, choice in enumerate([best, *best.runners_up], 1):
            yield best.cu, best.size, place, _listed(choice), choice.rank1


def _bands(study: BandStudy) -> Iterator[Row]:
    yield "cu", "wavelength_nm", "rank1"
    for curve in study.curves:
        for nm, rank1 in zip(_each(study), curve.band_rank1.tolist(), strict=True):
            yield curve.cu, nm, rank1


def _pairs(study: BandStudy) -> Iterator[Row]:
    yield "cu", "first_nm", "second_nm", "rank1"
    for curve in study.curves:
        if curve.pair_rank1 is not None:
            for (first, first_nm), (second, second_nm) in combinations(enumerate(_each(study)), 2):
                yield curve.cu, first_nm, second_nm, curve.pair_rank1[first, second]


def _wins(study: BandStudy) -> Iterator[Row]:
    yield "cu", "size", "wavelength_nm", "share_of_resamples"
    for best in study.best:
        for nm, share in zip(_each(study), best.band_wins or (), strict=False):
            yield best.cu, best.size, nm, share


def _correlation(study: BandStudy) -> Iterator[Row]:
    yield "first_nm", "second_nm", "correlation"
    for (first, first_nm), (second, second_nm) in combinations(enumerate(_each(study)), 2):
        yield first_nm, second_nm, study.correlation[first, second]
