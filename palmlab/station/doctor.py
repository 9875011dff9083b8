"""Is this study ready for volunteers: its rig, its calibration and its disk?"""

import shutil
import tempfile
from pathlib import Path

from palmlab.core.errors import PalmlabError
from palmlab.core.labels import HANDS
from palmlab.core.plan import ROI_SIZE_PX
from palmlab.rig.config import RigConfig
from palmlab.rig.doctor import Check, check_rig
from palmlab.storage.atomic import disk_errors
from palmlab.study.exports import require_outside_records
from palmlab.study.folder import StudyFolder
from palmlab.study.rig_file import newest_calibration, rig_config
from palmlab.study.visits import VISITS

_STORED_SHARE = 1 / 1.9  # Of a cube's raw size.
_CACHED_BYTES_A_BAND = 2 * ROI_SIZE_PX**2


def examine(study: StudyFolder, transcript: Path | None = None) -> list[Check]:
    """All problems at once. A missing calibration is not one: it is the next step."""
    if transcript:
        require_outside_records(Path(transcript).resolve())
    if not study.rig_file.exists() and study.rig_file.name not in study.registry.files():
        return [
            Check("Rig", True, "This study has none, so it only imports and analyses.", ""),
            _disk(study, None),
        ]
    return [*check_rig(study.rig_file, transcript), *study_checks(study)]


def study_checks(study: StudyFolder) -> list[Check]:
    """Return the checks that need no device: of the calibration and the disk."""
    try:
        config = rig_config(study)
    except PalmlabError:  # Reported among the rig's checks.
        return [_disk(study, None)]
    return [_calibration(study, config), _disk(study, config)]


def room_for_volunteers(study: StudyFolder, config: RigConfig) -> int:
    """For both visits of both hands, keeping back what one sweep needs while it is stored."""
    rows, columns = config.frame_shape
    bands = len(config.bands_nm)
    raw_bytes = 2 * rows * columns * bands
    cubes = len(VISITS) * len(HANDS) * study.registry.settings().samples_per_hand
    with disk_errors(study.folder):
        free_bytes = shutil.disk_usage(study.folder).free - 2 * raw_bytes
    return max(int(free_bytes / (cubes * (raw_bytes * _STORED_SHARE + bands * _CACHED_BYTES_A_BAND))), 0)


def _calibration(study: StudyFolder, config: RigConfig) -> Check:
    try:
        calibration = newest_calibration(study)
    except PalmlabError as error:
        return Check("Calibration", False, str(error), "Calibrate again.")
    if calibration is None:
        return Check("Calibration", True, "There is none yet.", "Calibrate before capturing.")
    try:
        calibration.require_fresh(config.fingerprint, calibration.identities, config.calibration.max_age_h)
    except PalmlabError as error:
        return Check("Calibration", True, error.cause, error.remedy)
    return Check("Calibration", True, f"It is {calibration.age_h():.1f} h old.", "")


def _disk(study: StudyFolder, config: RigConfig | None) -> Check:
    try:
        with disk_errors(study.folder), tempfile.TemporaryFile(dir=study.folder, buffering=0) as file:
            file.write(bytes(4096))
        room = config and room_for_volunteers(study, config)
    except PalmlabError as error:
        return Check("Disk", False, str(error), "Move the study to a disk that can be written.")
    if room == 0:
        return Check("Disk", False, "There is no room for another volunteer.", "Free some space.")
    return Check(
        "Disk", True, f"There is room for {room:,} more volunteers." if room else "It can be written.", ""
    )
