"""What a sweep is to take, and the frames that it gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # It loads NumPy, which a command that reads no pixels does not need.
    from palmlab.core.arrays import Counts

PAPER_BANDS_NM = tuple(float(nm) for nm in range(420, 1101, 10))
PAPER_FRAME_SHAPE = (1002, 1004)
ROI_SIZE_PX = 128
ROI_SHAPE = (ROI_SIZE_PX, ROI_SIZE_PX)


@dataclass(frozen=True)
class Step:
    """One band of a sweep."""

    wavelength_nm: float
    exposure_s: float
    # The wait that a calibration proved for the move from the step before. It is not stored with a cube.
    settling_s: float | None = field(default=None, compare=False)


Plan = tuple[Step, ...]


@dataclass(frozen=True, eq=False)
class Frame:
    """One exposure, with the wavelength that the filter confirmed and the exposure that the camera used."""

    counts: "Counts"
    wavelength_nm: float
    exposure_s: float
    time_s: float  # From the sweep's first tune to the start of this exposure.
    temperatures_c: Mapping[str, float] = field(default_factory=dict)
