"""A cube as every layer sees it, wherever its pixels lie."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Self

import numpy as np

from palmlab.core.arrays import Array, Floats
from palmlab.core.labels import Label
from palmlab.core.light import Light, measure_light
from palmlab.core.plan import Plan
from palmlab.core.records import Origin
from palmlab.core.references import WHOLE, References
from palmlab.core.version import __version__

Ending = Literal["completed", "cancelled", "failed", "interrupted"]


@dataclass(frozen=True)
class CubeInfo:
    """What a cube says of itself. Another maker's file leaves most of it at the defaults."""

    origin: Origin = "imported"
    simulated: bool = False
    label: Label | None = None
    cube_id: str = ""
    created_utc: str = ""
    cropped: bool = False  # The pixels are an ROI already.
    values: Literal["counts", "reflectance"] = "counts"
    plan: Plan = ()
    ending: Ending = "completed"
    ending_reason: str = ""
    calibration_id: str = ""
    uncalibrated: bool = False
    full_scale_counts: int | None = None
    fwhm_nm: tuple[float, ...] = ()  # Each band's width, where another maker's file states it.
    bad_bands: tuple[int, ...] = ()  # Counted from 0. Only a converted copy keeps them.
    devices: Mapping[str, str] = field(default_factory=dict)
    source: str = ""  # What an import or a replay was made from.
    verdict: str = ""  # When the file was written. The registry has any later one.
    software: str = f"palmlab {__version__}"

    @property
    def complete(self) -> bool:
        return self.ending == "completed"


class Cube(ABC):
    """Values indexed (band, row, column). A missing pixel is NaN, as is a wavelength that is not given."""

    info: CubeInfo
    shape: tuple[int, int, int]
    dtype: np.dtype[np.generic]
    wavelengths_nm: Floats
    exposures_s: Floats | None = None
    references: References | None = None
    _relit: tuple[References, References] | None = None

    @abstractmethod
    def band(self, index: int, rows: slice = WHOLE, columns: slice = WHOLE) -> Array:
        """The stored values of one band, reading no more than the window needs."""

    @cached_property
    def light(self) -> Light | None:
        """The light against the calibration's, or None if no panel reference tells. It reads every band."""
        if self.references is None:
            return None
        return measure_light(self.references, map(self.band, range(self.shape[0])))

    def corrected(self, index: int, rows: slice = WHOLE, columns: slice = WHOLE) -> Floats:
        """Reflectance, allowing for small drift of the light; with no references, the values. As float32."""
        values = self.band(index, rows, columns)
        if self.references is None:
            return values.astype(np.float32)
        if self._relit is None or self._relit[0] is not self.references:
            self._relit = (
                self.references,
                self.light.relit(self.references) if self.light else self.references,
            )
        return self._relit[1].correct(values, index, rows.start or 0, columns.start or 0)

    def array(self) -> Array:
        values = np.empty(self.shape, self.dtype)
        for index in range(len(values)):
            values[index] = self.band(index)
        return values

    def nearest_band(self, wavelength_nm: float) -> int:
        return int(np.argmin(np.nan_to_num(np.abs(self.wavelengths_nm - wavelength_nm), nan=np.inf)))

    def close(self) -> None:  # noqa: B027
        """Release the file, if there is one."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class ArrayCube(Cube):
    def __init__(
        self,
        values: Array,
        wavelengths_nm: Floats,
        info: CubeInfo | None = None,
        exposures_s: Floats | None = None,
        references: References | None = None,
    ) -> None:
        self._values = values
        self.shape = (values.shape[0], values.shape[1], values.shape[2])
        self.dtype = values.dtype
        self.wavelengths_nm = np.asarray(wavelengths_nm, np.float64)
        self.info = info or CubeInfo()
        self.exposures_s = exposures_s
        self.references = references

    def band(self, index: int, rows: slice = WHOLE, columns: slice = WHOLE) -> Array:
        return self._values[index, rows, columns]
