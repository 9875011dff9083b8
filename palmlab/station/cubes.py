"""Describing the frames that a rig takes as a cube."""

from collections.abc import Sequence

import numpy as np

from palmlab.core.cube import ArrayCube, Cube, CubeInfo
from palmlab.core.labels import Label
from palmlab.core.plan import Frame, Plan
from palmlab.core.records import utc_now
from palmlab.core.references import References
from palmlab.rig.opening import Rig
from palmlab.study.folder import new_cube_id
from palmlab_calibration.calibration import Calibration


def describe(
    rig: Rig, plan: Plan, calibration: Calibration | None, label: Label | None
) -> tuple[CubeInfo, References | None]:
    """Return the description and the references of a cube that is about to be taken."""
    info = CubeInfo(
        origin="captured",
        simulated=rig.simulated,
        label=label,
        cube_id=new_cube_id(),
        created_utc=utc_now(),
        plan=plan,
        calibration_id=calibration.id if calibration else "",
        uncalibrated=calibration is None,
        full_scale_counts=rig.devices.camera.full_scale_counts,
        devices=rig.identities,
    )
    return info, calibration.references_for(plan) if calibration else None


def cube_of(frames: Sequence[Frame], info: CubeInfo, references: References | None) -> Cube:
    wavelengths_nm, exposures_s = np.array([(frame.wavelength_nm, frame.exposure_s) for frame in frames]).T
    return ArrayCube(
        np.stack([frame.counts for frame in frames]), wavelengths_nm, info, exposures_s, references
    )
