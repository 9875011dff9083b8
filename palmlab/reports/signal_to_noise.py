"""A calibration's signal-to-noise ratio and exposure, plotted against wavelength."""

from pathlib import Path

from matplotlib.figure import Figure

from palmlab.storage.atomic import replacing
from palmlab_calibration.calibration import GOOD_SIGNAL_TO_NOISE, Calibration


def plot_signal_to_noise(calibration: Calibration, path: Path) -> None:
    """The extension of `path` chooses the format."""
    figure = Figure(figsize=(8, 5.5), dpi=120, layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=[2, 1])
    mark = "SIMULATED RIG: " if calibration.simulated else ""
    figure.suptitle(f"{mark}calibration {calibration.id}, {calibration.created_utc}", parse_math=False)

    above.plot(calibration.wavelengths_nm, calibration.signal_to_noise, ".-", label="White target, one frame")
    above.axhline(GOOD_SIGNAL_TO_NOISE, color="0.3", linestyle="--", label="Weak below this line")
    above.set(ylabel="Signal-to-noise ratio of a pixel")
    above.set_ylim(bottom=0)
    above.legend()
    below.semilogy(calibration.wavelengths_nm, [s * 1e3 for s in calibration.exposures_s], ".-")
    below.set(xlabel="Wavelength (nm)", ylabel="Exposure (ms)")
    below.yaxis.set_major_formatter("{x:g}")
    for axes in (above, below):
        axes.grid(alpha=0.3)
    with replacing(path) as temporary:
        figure.savefig(temporary, format=path.suffix.lstrip(".").lower() or "png")
