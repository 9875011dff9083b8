"""A check of the filter's wavelengths: the spectrum that was seen, and the error at each feature."""

from pathlib import Path

from matplotlib.figure import Figure

from palmlab.storage.atomic import replacing
from palmlab_calibration.calibration import Calibration


def plot_axis_check(calibration: Calibration, path: Path) -> None:
    """Write a PNG of the calibration's `axis`."""
    check = calibration.axis
    assert check is not None
    figure = Figure(figsize=(8, 5.5), dpi=120, layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=[2, 1])
    mark = "SIMULATED RIG: " if calibration.simulated else ""
    figure.suptitle(f"{mark}wavelengths against {check.against}, {check.created_utc}", parse_math=False)
    above.set_title(check.problem or check.finding, fontsize="small", wrap=True)
    nm, measured, expected = check.curves()
    above.plot(nm, expected, "--", color="0.4", label="Expected")
    above.plot(nm, measured, ".-", label="Measured")
    above.set(ylabel="Relative signal")
    above.legend()
    below.axhline(0, color="0.4")
    below.plot(check.features_nm, check.errors_nm, "o")
    reach_nm = 1.3 * max([5.0, *map(abs, check.errors_nm)])
    below.set(xlabel="Stated wavelength (nm)", ylabel="True less stated (nm)", ylim=(-reach_nm, reach_nm))
    for axes in (above, below):
        axes.grid(alpha=0.3)
    with replacing(path) as temporary:
        figure.savefig(temporary, format="png")
