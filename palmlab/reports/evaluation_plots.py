"""The figures of an evaluation: DET, CMC and score distributions."""

from collections.abc import Sequence
from pathlib import Path
from statistics import NormalDist

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from palmlab.core.arrays import Floats
from palmlab.recognition.accuracy import Accuracy
from palmlab.recognition.evaluation import Evaluation
from palmlab.recognition.metrics import Scores
from palmlab.reports.page import save_figure
from palmlab.storage.atomic import disk_errors

_DET_TICKS = np.array([1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99])
_STYLES = ("C0-", "C1--")


def plot_evaluation(evaluation: Evaluation, matcher_title: str, folder: Path, simulated: bool) -> list[Path]:
    """Write det and cmc into `folder`, each as PNG and SVG, and return the paths. Raise `StorageError`."""
    with disk_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
    figures, formats = curve_figures(evaluation, matcher_title, simulated), ("png", "svg")
    for name, figure in figures.items():
        save_figure(figure, folder / name, formats)
    return [folder / f"{name}.{extension}" for name in figures for extension in formats]


def curve_figures(evaluation: Evaluation, matcher_title: str, simulated: bool) -> dict[str, Figure]:
    """Draw the DET and CMC curves."""
    curves = {"All probes": evaluation.overall}
    if evaluation.cross_session:
        curves["Other session only"] = evaluation.cross_session
    subject, figures = f"{matcher_title}, {evaluation.palms:,} {'SIMULATED ' * simulated}palms", {}
    for name, draw in (("det", _draw_det), ("cmc", _draw_cmc)):
        figures[name] = Figure(figsize=(5.4, 4.2), layout="constrained")
        axes = figures[name].add_subplot()
        axes.set_title(f"{name.upper()}: {subject}", parse_math=False, fontsize="medium")
        draw(axes, curves)
        axes.grid(alpha=0.3)
        axes.legend(frameon=False)
    return figures


def distributions_figure(folds: Sequence[Scores], simulated: bool) -> Figure:
    """Draw the genuine and impostor distances of all folds, on a scale that shows their tails."""
    kinds = {"Own palm": [fold.genuine for fold in folds], "Other palms": [fold.impostor for fold in folds]}
    every = [scores for kind in kinds.values() for scores in kind]
    ends = [float(scores.min(where=np.isfinite(scores), initial=np.inf)) for scores in every]
    ends += [float(scores.max(where=np.isfinite(scores), initial=-np.inf)) for scores in every]
    ends = [end for end in ends if np.isfinite(end)] or [0.0]
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    axes = figure.add_subplot(yscale="log", xlabel="Distance", ylabel="Comparisons")
    axes.set_title(f"Score distributions{' (SIMULATED)' * simulated}", fontsize="medium")
    for name, kind in kinds.items():
        histograms = [np.histogram(scores, 100, (min(ends), max(ends))) for scores in kind]
        counts = np.sum([counts for counts, _ in histograms], axis=0)
        axes.stairs(counts, histograms[0][1], fill=True, alpha=0.6, label=f"{name}: {counts.sum():,}")
    axes.set_ylim(0.5, None)
    axes.grid(alpha=0.3)
    axes.legend(frameon=False, loc="upper left")
    return figure


def _draw_det(axes: Axes, curves: dict[str, Accuracy]) -> None:
    # Normal deviates have no zero, so the frame lies below the least rate that one error would give.
    least_fnmr = min(0.25 / max(curve.probes for curve in curves.values()), 0.01)
    least_fmr = min(0.01, *(curve.det_fmr[0] for curve in curves.values()))
    for (name, curve), style in zip(curves.items(), _STYLES, strict=False):
        fmr, fnmr = _deviates(curve.det_fmr, least_fmr), _deviates(curve.det_fnmr, least_fnmr)
        axes.step(fmr, fnmr, style, where="post", label=f"{name}: EER {100 * curve.eer:.3g} %")
    for axis, least in ((axes.xaxis, least_fmr), (axes.yaxis, least_fnmr)):
        ticks = _DET_TICKS[least <= _DET_TICKS]
        axis.set_ticks(
            _deviates(ticks, least), [np.format_float_positional(100 * t, 5, trim="-") for t in ticks]
        )
    axes.tick_params("x", labelrotation=45)
    floor = _deviates(np.zeros(1), least_fnmr)[0]
    axes.set_ylim(floor - 0.1, None)
    axes.annotate("no errors", (0, floor), (4, 4), ("axes fraction", "data"), "offset points", color="0.4")
    axes.set(xlabel="False match rate (%)", ylabel="False non-match rate (%)")


def _draw_cmc(axes: Axes, curves: dict[str, Accuracy]) -> None:
    for (name, curve), style in zip(curves.items(), _STYLES, strict=False):
        label = f"{name}: rank-1 {100 * curve.rank1:.2f} %"
        axes.plot(np.arange(1, len(curve.cmc) + 1), 100 * curve.cmc, style, marker=".", label=label)
    span = max(100 * (1 - min(curve.rank1 for curve in curves.values())), 0.5)
    axes.set(xlabel="Rank", ylabel="Probes identified (%)", ylim=(100 - 1.1 * span, 100 + 0.05 * span))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.ticklabel_format(axis="y", useOffset=False)


def _deviates(rates: Floats, least: float) -> Floats:
    return np.array([NormalDist().inv_cdf(rate) for rate in np.clip(rates, least, _DET_TICKS[-1])])
