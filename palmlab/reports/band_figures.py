"""The band study's figures. Each takes the study and whether its palms are simulated."""

from collections.abc import Callable
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D

from palmlab.core.arrays import Floats
from palmlab.recognition.bands.result import BandStudy, Best, Curve
from palmlab.reports.band_paper import SINGLE_BANDS, paper_best, paper_cu

# Okabe and Ito's colours, which stay apart for colour-blind readers and show on light and dark pages.
_COLOURS = ("#e69f00", "#009e73", "#3a8fd0", "#cc79a7", "#d55e00")
_GREY = "#888888"
_RANK1 = "Rank-1 accuracy (%)"
_WAVELENGTH = "Wavelength (nm)"
_PAPER_STYLE: dict[str, Any] = {"marker": "D", "markerfacecolor": "none", "linestyle": "none"}


def accuracy_figure(study: BandStudy, simulated: bool) -> Figure:
    """Draw accuracy against wavelength (the paper's figure 3), with the points that its text gives."""
    figure = _figure("Accuracy of each band", simulated, (8, 4.2))
    axes = figure.subplots()
    keys = []
    for curve, colour, label in _series(study):
        keys += axes.plot(
            study.wavelengths_nm,
            100 * curve.band_rank1,
            "o" if study.parts else ".-",
            color=colour,
            label=label,
        )
        for point in (point for point in SINGLE_BANDS if point.cu == paper_cu(curve.cu) and not study.design):
            axes.plot(point.bands_nm, [100 * point.rank1], color=colour, **_PAPER_STYLE)
    if len(axes.lines) > len(keys):
        keys.append(Line2D([], [], color=_GREY, label="The paper's palms", **_PAPER_STYLE))
    axes.set(xlabel=_WAVELENGTH, ylabel=_RANK1)
    _finish(axes, keys)
    return figure


def sizes_figure(study: BandStudy, simulated: bool) -> Figure:
    """Draw the best accuracy against the number of bands."""
    figure = _figure("What each further band adds", simulated, (8, 4.2))
    axes = figure.subplots()
    keys = []
    for curve, colour, label in _series(study):
        winners = _winners(study, curve.cu)
        sizes = [best.size for best in winners]
        rank1, held_out = 100 * np.array([(best.rank1, best.held_out_rank1) for best in winners], float).T
        keys += axes.plot(sizes, rank1, "o-", color=colour, label=label)
        axes.plot(sizes, held_out, "x--", color=colour)
        for point in filter(None, (paper_best(curve.cu, size) for size in sizes if not study.design)):
            axes.plot([point.size], [100 * point.rank1], color=colour, **_PAPER_STYLE)
    if len(axes.lines) > 2 * len(keys):
        keys.append(Line2D([], [], color=_GREY, label="The paper's palms", **_PAPER_STYLE))
    if study.best[0].held_out_rank1 is not None:
        keys.append(Line2D([], [], color=_GREY, marker="x", linestyle="--", label="Held out"))
    axes.set(xlabel="Bands", ylabel=_RANK1, xticks=range(1, study.best[-1].size + 1))
    _finish(axes, keys)
    return figure


def pairs_figure(study: BandStudy, simulated: bool) -> Figure | None:
    """Draw every pair's accuracy at the recommended Cu. Return None if pairs were not searched."""
    cu = study.recommendation.cu
    accuracy = next(curve.pair_rank1 for curve in study.curves if curve.cu == cu)
    if accuracy is None:
        return None
    figure = _figure(f"Accuracy of every pair, {_label(study, cu)}", simulated, (5.6, 5))
    axes = figure.subplots()
    # The contest is among the good pairs; a scale that reached the worst would show those as one colour.
    top, quartile = np.quantile(100 * accuracy, [1, 0.25]).tolist()
    floor = max(min(quartile, top - 1), top - 15)
    image = _map(axes, study, 100 * accuracy, "viridis", floor, top)
    figure.colorbar(
        image, label=_RANK1, extend="min" if floor > 100 * accuracy.min() else "neither", shrink=0.8
    )
    best = _winners(study, cu)[1]
    label = f"Best: {_plain(best.title)}"
    cell = [study.parts.index(part) for part in best.parts] or np.searchsorted(
        study.wavelengths_nm, best.bands_nm
    ).tolist()
    axes.plot(cell, cell[::-1], "o", color="#e4002b", markerfacecolor="none", markersize=9, label=label)
    figure.legend(loc="outside lower center", frameon=False)
    return figure


def correlation_figure(study: BandStudy, simulated: bool) -> Figure:
    """Draw the correlation between bands (the paper's figure 4)."""
    figure = _figure("Correlation between bands", simulated, (5.6, 5))
    image = _map(figure.subplots(), study, study.correlation, "gray", min(study.correlation.min(), 0.99), 1)
    figure.colorbar(image, label="Pearson correlation", shrink=0.8)
    return figure


def wins_figure(study: BandStudy, simulated: bool) -> Figure | None:
    """Draw each band's wins under resampling, at the recommended Cu. Return None for one person."""
    cu = study.recommendation.cu
    shares = [best.band_wins for best in _winners(study, cu) if best.band_wins is not None]
    if not shares:
        return None
    title = f"How often each band wins when people are resampled, {_label(study, cu)}"
    figure = _figure(title, simulated, (8, 1.2 + 1.1 * len(shares)))
    rows = figure.subplots(len(shares), sharex=True, sharey=True, squeeze=False)[:, 0]
    width_nm = 0.8 * np.diff(np.unique(study.wavelengths_nm)).min(initial=20)
    for size, (axes, wins) in enumerate(zip(rows, shares, strict=True), 1):
        axes.bar(
            study.wavelengths_nm,
            100 * np.array(wins),
            max(width_nm, 4 * bool(study.parts)),
            color=_COLOURS[2],
        )
        axes.set(ylim=(0, 100), ylabel=f"Best {size} (%)")
        _finish(axes, [])
    rows[-1].set_xlabel(_WAVELENGTH)
    return figure


def budget_figure(study: BandStudy, simulated: bool) -> Figure | None:
    """Draw the best accuracy against the budget. Return None if nothing had a price."""
    if not (study.design and (sets := study.design.by_budget)):
        return None
    figure = _figure("What each budget buys", simulated, (8, 3.4))
    axes = figure.subplots()
    prices, rank1 = np.array([(one.price, 100 * one.rank1) for one in sets], float).T
    axes.step(prices, rank1, "o-", where="post", color=_COLOURS[2])
    axes.set(xlabel="Total price", ylabel=_RANK1)
    _finish(axes, [])
    return figure


FIGURES: dict[str, Callable[[BandStudy, bool], Figure | None]] = {
    "accuracy": accuracy_figure,
    "sizes": sizes_figure,
    "budget": budget_figure,
    "pairs": pairs_figure,
    "wins": wins_figure,
    "correlation": correlation_figure,
}


def _label(study: BandStudy, cu: float | None) -> str:
    return _plain(study.setting(cu))


def _plain(text: str) -> str:
    """Matplotlib would read the text between two dollar signs as mathematics."""
    return text.replace("$", r"\$")


def _winners(study: BandStudy, cu: float | None) -> list[Best]:
    return [best for best in study.best if best.cu == cu]


def _series(study: BandStudy) -> list[tuple[Curve, str, str]]:
    return [(curve, colour, _label(study, curve.cu)) for curve, colour in zip(study.curves, cycle(_COLOURS))]


def _figure(title: str, simulated: bool, size_in: tuple[float, float]) -> Figure:
    figure = Figure(figsize=size_in, layout="constrained")
    figure.suptitle(f"{title} (SIMULATED)" if simulated else title, fontsize="medium", fontweight="bold")
    return figure


def _finish(axes: Axes, keys: list[Line2D]) -> None:
    axes.grid(color=_GREY, alpha=0.25)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    if keys:
        axes.figure.legend(handles=keys, loc="outside lower center", ncols=5, frameon=False)


def _map(axes: Axes, study: BandStudy, values: Floats, colours: str, low: float, high: float) -> AxesImage:
    """A cell for each band, since chosen wavelengths need not be evenly spaced."""
    nm = study.wavelengths_nm
    ticks = range(0, len(nm), -(-len(nm) // (20 if study.parts else 7)))
    labels = [_plain(study.parts[band][:18]) if study.parts else f"{nm[band]:g}" for band in ticks]
    axes.set_xticks(ticks, labels, rotation=90 if study.parts else 0)
    axes.set_yticks(ticks, labels)
    if not study.parts:
        axes.set(xlabel=_WAVELENGTH, ylabel=_WAVELENGTH)
    return axes.imshow(values, cmap=colours, vmin=low, vmax=high, origin="lower", interpolation="none")
