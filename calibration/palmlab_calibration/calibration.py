"""What calibrating a rig found, and for how long it holds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

import numpy as np

from palmlab.core.arrays import Floats
from palmlab.core.errors import CalibrationError
from palmlab.core.plan import Plan, Step
from palmlab.core.references import References
from palmlab.devices import Devices

GOOD_SIGNAL_TO_NOISE = 30.0
MAX_STEP_GAP_H = 2.0
FIX_FILTER = "Correct the filter or its voltage table, then calibrate and check the wavelengths again."
_SAME_BAND_NM = 0.005
_CLOCK_SLACK_H = 0.1
_AGAIN = "Calibrate again."


@dataclass(frozen=True)
class Probe:
    """Two bands that look very different on the white target, and an exposure that saturates neither."""

    bright_nm: float
    dim_nm: float
    exposure_s: float


@dataclass(frozen=True, eq=False)
class WhiteStep:
    """What the white step measured, kept until the dark one."""

    created_utc: str
    setup: str  # The devices and the frame, which the dark step must find unchanged.
    fingerprint: str  # Of the rig's settings, if it was given.
    wavelengths_nm: tuple[float, ...]
    exposures_s: tuple[float, ...]
    noise_counts: tuple[float, ...]
    white_reflectance: float
    frames: int
    settling_s: float
    overlap: bool
    probe: Probe
    counts: Floats  # Means (band, row, column).
    step_settling_s: tuple[float, ...] = ()
    panel_counts: Floats | None = None  # Means of blocks, once the panel step has been taken.
    panel_noise_counts: tuple[float, ...] = ()

    def require_same_rig(self, devices: Devices, fingerprint: str) -> None:
        """Raise `CalibrationError` if the rig has changed since this step, or it is too long ago."""
        again = "Take the white reference again, then the other steps."
        if self.setup != setup_of(devices) or self.fingerprint not in ("", fingerprint):
            raise CalibrationError("The rig or its settings have changed since the white reference.", again)
        if (age_h := hours_since(self.created_utc)) > MAX_STEP_GAP_H:
            raise CalibrationError(
                f"The white reference is {age_h:.1f} h old, and the other steps must follow within "
                f"{MAX_STEP_GAP_H:g} h.",
                again,
            )


@dataclass(frozen=True)
class AxisCheck:
    """Where known features were seen. An error is the true wavelength less the stated one."""

    against: str
    created_utc: str
    problem: str  # Empty if the wavelengths are right.
    features_nm: tuple[float, ...]
    errors_nm: tuple[float, ...]
    wavelengths_nm: tuple[float, ...]  # As stated, for the two spectra.
    measured: tuple[float, ...]
    expected: tuple[float, ...]

    @classmethod
    def of(
        cls,
        against: str,
        created_utc: str,
        problem: str,
        errors: Sequence[tuple[float, float]],
        *curves: Floats,
    ) -> Self:
        """Make one from (feature, error) pairs, and the wavelengths and the two spectra as arrays."""
        features_nm, errors_nm = tuple(nm for nm, _ in errors), tuple(round(nm, 1) + 0.0 for _, nm in errors)
        return cls(
            against, created_utc, problem, features_nm, errors_nm, *(tuple(c.tolist()) for c in curves)
        )

    def curves(self) -> Floats:
        """Return the wavelengths and the two spectra as rows, with NaN across what was not scanned."""
        points = np.array([self.wavelengths_nm, self.measured, self.expected])
        steps_nm = np.diff(points[0])
        gaps = np.flatnonzero(steps_nm > 6 * np.median(steps_nm)) + 1 if len(steps_nm) else np.empty(0, int)
        return np.insert(points, gaps, points[:, gaps] * [[1], [np.nan], [np.nan]], axis=1)

    @property
    def worst_nm(self) -> float | None:
        """The largest error, or None if no feature was seen."""
        return max(self.errors_nm, key=abs, default=None)

    @property
    def finding(self) -> str:
        """The errors, in a sentence."""
        errors = (
            f"{error:+.1f} nm at {nm:g} nm"
            for nm, error in zip(self.features_nm, self.errors_nm, strict=True)
        )
        return f"Against {self.against}, the error is {', '.join(errors) or 'unknown'}."


@dataclass(frozen=True, eq=False)
class Calibration:
    """Each band's exposure and references, and the sweep's timing."""

    id: str
    created_utc: str  # When the white reference was taken.
    simulated: bool
    fingerprint: str  # Of the rig's settings.
    identities: Mapping[str, str]
    wavelengths_nm: tuple[float, ...]
    exposures_s: tuple[float, ...]
    references: References  # Block means, the pattern and the panel: the copy that goes in each cube.
    settling_s: float  # Enough for every move that was tested, and so the wait for any other.
    overlap: bool
    signal_to_noise: tuple[float, ...]  # Of one pixel in one frame of the white target.
    full_references: References | None = None  # Held only from measuring until saving.
    step_settling_s: tuple[float, ...] = ()  # Proved for the move to each band from the one before it.
    axis: AxisCheck | None = None  # The last check of the wavelengths. It has a file of its own.

    def plan(self, bands_nm: Iterable[float] | None = None) -> Plan:
        """Return a step for each band, or for all. Raise `CalibrationError` for one not calibrated."""
        bands = list(map(self._band_at, self.wavelengths_nm if bands_nm is None else bands_nm))
        proved_s = self.step_settling_s
        return tuple(
            Step(
                self.wavelengths_nm[band],
                self.exposures_s[band],
                proved_s[band] if proved_s and before == band - 1 else None,
            )
            for before, band in zip([None, *bands], bands, strict=False)
        )

    def references_for(self, plan: Plan) -> References:
        """Return the plan's references. Raise `CalibrationError` for another band or exposure."""
        bands = [self._band_at(step.wavelength_nm) for step in plan]
        for band, step in zip(bands, plan, strict=True):
            if step.exposure_s != self.exposures_s[band]:
                raise CalibrationError(
                    f"{step.wavelength_nm:g} nm was calibrated at {self.exposures_s[band] * 1e3:g} ms, not "
                    f"{step.exposure_s * 1e3:g} ms.",
                    "Use the calibrated exposure.",
                )
        return self.references.select(bands)

    def age_h(self) -> float:
        """Return the hours since the white step."""
        return hours_since(self.created_utc)

    def require_fresh(self, fingerprint: str, identities: Mapping[str, str], max_age_h: float) -> None:
        """Raise `CalibrationError` if the settings or devices differ, or it is too old or in the future."""
        if fingerprint != self.fingerprint:
            raise CalibrationError("The calibration is stale: the rig's settings have changed.", _AGAIN)
        for name in sorted({*identities, *self.identities}):
            was, now = (found.get(name, "absent") for found in (self.identities, identities))
            if was != now:
                raise CalibrationError(
                    f"The calibration is stale: the {name} was {was} and is now {now}.", _AGAIN
                )
        age_h = self.age_h()
        if age_h < -_CLOCK_SLACK_H:
            raise CalibrationError(
                f"The calibration is dated {self.created_utc}, in the future.",
                f"Check this computer's clock. {_AGAIN}",
            )
        if age_h > max_age_h:
            raise CalibrationError(
                f"The calibration is stale: it is {age_h:.1f} h old, and the limit is {max_age_h:g} h.",
                _AGAIN,
            )

    def _band_at(self, wavelength_nm: float) -> int:
        nearest_nm = min(self.wavelengths_nm, key=lambda nm: abs(nm - wavelength_nm))
        if abs(nearest_nm - wavelength_nm) <= _SAME_BAND_NM:
            return self.wavelengths_nm.index(nearest_nm)
        raise CalibrationError(
            f"{wavelength_nm:g} nm is not calibrated; the nearest band is {nearest_nm:g} nm.",
            "Choose that, or calibrate again with this band.",
        )


def setup_of(devices: Devices) -> str:
    """Describe the devices and the frame, which must not change between a calibration's steps."""
    return f"{devices.filter.identity}; {devices.camera.identity}; {devices.camera.shape}"


def hours_since(time_utc: str) -> float:
    """Return the hours since an ISO 8601 time."""
    return (datetime.now(UTC) - datetime.fromisoformat(time_utc)).total_seconds() / 3600
