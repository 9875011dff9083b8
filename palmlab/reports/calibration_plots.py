"""A calibration's plots: signal and exposure in each band, and the check of the wavelengths."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from palmlab.storage.atomic import replacing
from palmlab_calibration.calibration import GOOD_SIGNAL_TO_NOISE, Calibration


def plot_signal_to_noise(calibration: Calibration, path: Path) -> None:
    """Plot the signal-to-noise ratio and the exposure, in the format that `path`'s extension names."""
    title = f"calibration {calibration.id}, {calibration.created_utc}"
    with _panels(title, calibration.simulated, path) as (above, below):
        nm = calibration.wavelengths_nm
        above.plot(nm, calibration.signal_to_noise, ".-", label="White target, one frame")
        above.axhline(GOOD_SIGNAL_TO_NOISE, color="0.3", linestyle="--", label="Weak below this line")
        above.set(ylabel="Signal-to-noise ratio of a pixel", ylim=(0, None))
        below.semilogy(nm, [s * 1e3 for s in calibration.exposures_s], ".-")
        below.set(xlabel="Wavelength (nm)", ylabel="Exposure (ms)")
        below.yaxis.set_major_formatter("{x:g}")


def plot_axis_check(calibration: Calibration, path: Path) -> None:
    """Plot the spectrum that the calibration's `axis` saw, and the error at each feature."""
    check = calibration.axis
    assert check is not None
    title = f"wavelengths against {check.against}, {check.created_utc}"
    with _panels(title, calibration.simulated, path) as (above, below):
        above.set_title(check.problem or check.finding, fontsize="small", wrap=True)
        nm, measured, expected = check.curves()
        above.plot(nm, expected, "--", color="0.4", label="Expected")
        above.plot(nm, measured, ".-", label="Measured")
        above.set(ylabel="Relative signal")
        below.axhline(0, color="0.4")
        below.plot(check.features_nm, check.errors_nm, "o")
        reach_nm = 1.3 * max([5.0, *map(abs, check.errors_nm)])
        below.set(xlabel="Stated wavelength (nm)", ylabel="True less stated (nm)", ylim=(-reach_nm, reach_nm))


@contextmanager
def _panels(title: str, simulated: bool, path: Path) -> Iterator[tuple[Axes, Axes]]:
    figure = Figure(figsize=(8, 5.5), dpi=120, layout="constrained")
    figure.suptitle("SIMULATED RIG: " * simulated + title, parse_math=False)
    above, below = figure.subplots(2, sharex=True, height_ratios=[2, 1])
    yield above, below
    above.legend()
    for axes in (above, below):
        axes.grid(alpha=0.3)
    with replacing(path) as temporary:
        figure.savefig(temporary, format=path.suffix[1:])
