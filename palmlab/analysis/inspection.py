"""The verdict on a cube by itself, and the figures behind it. No study is needed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from palmlab.analysis.pixel_references import with_pixel_references
from palmlab.analysis.screening import Flaw, screen
from palmlab.core.arrays import Floats
from palmlab.core.cube import Cube
from palmlab.core.labels import Hand
from palmlab.core.monitor import Monitor
from palmlab.core.records import Fault, FaultKind
from palmlab.recognition.liveness import Liveness
from palmlab.recognition.living_skin import LivingSkin, living_skin_of
from palmlab.recognition.quality import Assessment, assess, saturated_shares, sharpness
from palmlab.storage.formats.opening import open_cube
from palmlab.storage.formats.options import ReadOptions

FIGURES = ("Sharpness", "Movement", "Saturation", "Light", "Wavelength error", "Liveness")
_MOST_COVERED = 0.1  # Less than a probe may have, since a stored ROI is kept whole.


@dataclass(frozen=True, eq=False)
class Inspection:
    """A verdict with its figures. Each array has a value for each band, NaN where it cannot be told."""

    verdict: Literal["pass", "retake"]
    reason: str  # One line, and empty for a pass.
    liveness: Liveness
    simulated: bool
    wavelengths_nm: Floats
    wavelength_error_nm: float | None  # The true wavelength less the stated one.
    repeated_nm: tuple[float, ...]  # The bands in which the filter stuck.
    sharpness: Floats  # One over the edges' blur in pixels.
    movement_px: Floats  # Since the first band.
    saturation: Floats  # The share of the ROI at full scale.
    light: Floats  # As a share of that in calibration.

    def summary(self) -> dict[str, Any]:
        """Return the inspection as values ready for JSON, with None for NaN."""
        by_band = {
            name: [None if np.isnan(value) else round(value, 4) for value in values.tolist()]
            for name, values in vars(self).items()
            if isinstance(values, np.ndarray)
        }
        return (
            vars(self)
            | by_band
            | {"liveness": self.liveness.verdict, "liveness_reason": self.liveness.reason}
        )

    def findings(self) -> dict[str, str]:
        """Return each figure in a few words, by its name."""
        error_nm, light = self.wavelength_error_nm, self.light[np.isfinite(self.light)]
        no_panel = "Cannot be told without the empty panel, in the calibration and in view"
        no_skin = "Cannot be told: these bands show too little of skin's spectrum"
        findings = (
            self._worst(-self.sharpness, lambda value: f"{-value:.2f} per px at least"),
            self._worst(self.movement_px, lambda value: f"{value:.1f} px at most"),
            self._worst(self.saturation, lambda value: f"{value:.1%} of the ROI at most"),
            f"{np.median(light):.1%} of that in calibration" if len(light) else no_panel,
            no_skin if error_nm is None else f"{error_nm:+.1f} nm",
            f"{self.liveness.verdict.replace('_', ' ').capitalize()}. {self.liveness.reason}",
        )
        return dict(zip(FIGURES, findings, strict=True))

    def _worst(self, values: Floats, words: Callable[[float], str]) -> str:
        if np.isnan(values).all():
            return "Cannot be told"
        if not values[band := np.nanargmax(values)]:
            return "None"
        nm = self.wavelengths_nm[band]
        return words(values[band]) + (f", at {nm:g} nm" if nm > 0 else "")


def inspect_file(
    path: Path, options: ReadOptions, cropped: bool, monitor: Monitor | None = None
) -> Inspection:
    """Inspect a file, which with `cropped` is an ROI. Raise `PalmlabError` if it cannot be read."""
    with open_cube(path, options) as cube:
        cube.info = replace(cube.info, cropped=cropped or cube.info.cropped)
        return inspect_cube(with_pixel_references(cube, path), monitor)


def inspect_cube(cube: Cube, monitor: Monitor | None = None) -> Inspection:
    """Judge a cube as a capture is judged, but for whose palm it is. Raise `Cancelled` if `monitor` asks."""
    monitor, info, unknown = monitor or Monitor(), cube.info, np.full(cube.shape[0], np.nan)
    incomplete = "" if info.complete else f"The sweep is incomplete. {info.ending_reason}".strip()
    liveness = Liveness("not_checked", "No palm was found.")
    if not cube.shape[0]:
        return Inspection("retake", incomplete, liveness, info.simulated, unknown, None, (), *[unknown] * 4)
    monitor.report("Inspecting the cube", 0, 2)
    assessment = assess(cube, expected_hand(cube))
    extraction = assessment.extraction
    skin = living_skin_of(cube, extraction) if extraction else None
    reason, shift = incomplete or own_fault(assessment, skin).reason, assessment.rig.shift
    if skin and not reason and not (shift or skin.liveness.verdict == "live"):  # It may be anything.
        seen = screen(cube, extraction)
        reason = seen.reason if seen.flaw >= Flaw.NO_SKIN else ""
    monitor.report("Inspecting the cube", 1, 2)
    return Inspection(
        "retake" if reason else "pass",
        " ".join(reason.split()),
        skin.liveness if skin else liveness,
        info.simulated,
        cube.wavelengths_nm,
        shift.error_nm if shift else None,
        tuple(cube.wavelengths_nm[assessment.rig.repeated].tolist()),
        sharpness(cube, extraction),
        extraction.moved_px if extraction and extraction.placement else unknown,
        saturated_shares(cube, extraction) if extraction else unknown,
        cube.light.levels if cube.light else unknown,
    )


def expected_hand(cube: Cube) -> Hand | None:
    """Return the hand that a capture was meant to show. A replay or an import claims nothing."""
    return cube.info.label.hand if cube.info.label and cube.info.origin == "captured" else None


def own_fault(assessment: Assessment, skin: LivingSkin | None) -> Fault:
    """Return the one fault to put right first, of those that need no other cube to be seen."""
    if assessment.rig.problem:  # A faulty rig makes living skin look like a copy.
        return Fault(assessment.rig.problem, kind=FaultKind.RIG)
    if skin and skin.liveness.verdict == "spoof":  # Or a dark copy would be blamed on the lamps.
        return Fault(f"Fake: this is not living skin. {skin.liveness.reason}", kind=FaultKind.NOT_SKIN)
    for kind, problem in assessment.findings.items():
        if problem:
            return Fault(problem, kind=kind)
    if skin and skin.covered > _MOST_COVERED:
        problem = f"{skin.covered:.0%} of the palm is not living skin. Uncover it, or dry it if it shines."
        return Fault(problem, kind=FaultKind.NOT_SKIN)
    return (
        Fault(skin.liveness.reason, kind=FaultKind.NOT_SKIN) if skin and skin.liveness.unusable else Fault()
    )
