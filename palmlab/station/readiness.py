"""The rig, its calibration and the disk at a glance."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from palmlab.core.errors import PalmlabError
from palmlab.rig.config import RigConfig
from palmlab.station.capture import expected_sweep_s
from palmlab.station.doctor import room_for_volunteers
from palmlab.station.station import Station
from palmlab.study.overview import volunteers_to_come
from palmlab.study.visits import roster
from palmlab_calibration.calibration import Calibration


@dataclass(frozen=True)
class Readiness:
    config: RigConfig | None = None  # None with no rig, or with a rig file that cannot be read.
    rig_problem: str = ""
    devices: Mapping[str, str] = field(default_factory=dict)
    calibration: Calibration | None = None
    calibration_problem: str = ""
    room: int = 0  # For volunteers.
    to_come: float = 0.0  # What the study still plans to take, in volunteers' worth.
    has_target: bool = False
    sweep_s: float = 0.0


def read_readiness(station: Station) -> Readiness:
    """Open the rig if it is not open, and say what stands between it and a capture. Never raise."""
    found = Readiness()
    if station.rig_lent or not station.study.rig_file.exists():
        return found
    rig = None
    try:
        found = replace(found, config=station.config)
        found = replace(found, room=room_for_volunteers(station.study, station.config))
        settings = station.study.registry.settings()
        to_come = volunteers_to_come(roster(station.study), settings)
        found = replace(found, to_come=to_come, has_target=settings.target_volunteers > 0)
        rig = station.run(lambda opened: opened)
        found = replace(found, devices=rig.identities)
    except PalmlabError as error:
        found = replace(found, rig_problem=str(error))
    try:
        found = replace(found, calibration=station.calibration)
        if found.calibration is None:
            return replace(found, calibration_problem="There is none yet.")
        if rig:
            fresh = station.fresh_calibration(rig)
            found = replace(found, sweep_s=expected_sweep_s(rig, fresh.plan(), fresh))
    except PalmlabError as error:
        found = replace(found, calibration_problem=str(error))
    return found
