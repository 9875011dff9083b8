"""A study at a glance: its recruitment, who is due, its retakes, its lamps and its last backup."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from palmlab.core.errors import PalmlabError
from palmlab.core.labels import HANDS
from palmlab.core.records import Settings
from palmlab.study.folder import StudyFolder
from palmlab.study.rig_file import calibration_files
from palmlab.study.visits import VISITS, VisitProgress, local_time, roster

_MOST_CALIBRATIONS = 60


@dataclass(frozen=True)
class Overview:
    enrolled: int
    finished: int
    due: list[str]  # Those who are longest overdue come first.
    sweeps: int
    retakes: list[tuple[str, int]]  # By kind, commonest first.
    light: list[tuple[datetime, float]]  # At each calibration, as a share of that at the first of these.
    last_backup: datetime | None
    cubes_since_backup: int


def read_overview(study: StudyFolder) -> Overview:
    people, cubes = roster(study), study.registry.cubes()
    swept = [record for record in cubes if record.origin == "captured"]
    backup_utc = max((entry.time_utc for entry in study.registry.audit("backup")), default="")
    # That backup may have been destroyed since.
    backup_utc = min(backup_utc, max((one.time_utc for one in study.registry.copies.backups()), default=""))
    return Overview(
        len(people),
        sum(not progress.missing(VISITS[-1]) for progress in people),
        [p.volunteer.subject for p in sorted((p for p in people if p.is_due), key=lambda p: p.begun[1])],
        len(swept),
        Counter(study.registry.retake_kinds(swept)).most_common(),
        _light(study),
        local_time(backup_utc) if backup_utc else None,
        sum(record.created_utc > backup_utc for record in cubes),
    )


def volunteers_to_come(people: Iterable[VisitProgress], settings: Settings) -> float:
    """Return the cubes that the study still plans to take, in whole volunteers' worth."""
    missing = [sum(map(progress.missing, VISITS)) for progress in people]
    each = len(VISITS) * len(HANDS) * settings.samples_per_hand
    return sum(missing) / each + max(settings.target_volunteers - len(missing), 0)


def _light(study: StudyFolder) -> list[tuple[datetime, float]]:
    from palmlab_calibration.files import load_calibration

    calibrations = []
    for path in calibration_files(study)[-_MOST_CALIBRATIONS:]:
        with suppress(PalmlabError):  # Checking the study reports a damaged one.
            calibrations.append(load_calibration(path, pattern=False))
    trend: list[tuple[datetime, float]] = []
    first: dict[float, float] = {}
    for one in calibrations:
        if one.fingerprint == calibrations[-1].fingerprint:  # Another gain or binning is no change of light.
            counts = (one.references.white - one.references.dark).mean(axis=(1, 2)) / one.exposures_s
            rates = dict(zip(one.wavelengths_nm, counts.tolist(), strict=True))
            first = first or rates
            if shares := [rates[nm] / first[nm] for nm in rates.keys() & first.keys()]:
                trend.append((local_time(one.created_utc), float(np.median(shares))))
    return trend
