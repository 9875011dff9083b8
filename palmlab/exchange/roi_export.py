"""A whole study's ROIs with their labels, for a colleague's own experiments."""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from palmlab.analysis.selection import Selection, selected
from palmlab.core.errors import InputError
from palmlab.core.monitor import Monitor
from palmlab.core.plan import ROI_SHAPE
from palmlab.core.records import CubeRecord, Volunteer
from palmlab.storage.atomic import disk_errors, replacing, require_free_space
from palmlab.storage.registry import LOST_CONSENT
from palmlab.storage.tables import write_table
from palmlab.study.exports import exporting, retention_problem
from palmlab.study.folder import StudyFolder

_LABELS = ("subject", "hand", "session", "sample", "simulated")


def export_rois(
    study: StudyFolder,
    folder: Path,
    monitor: Monitor,
    bands_nm: Sequence[float] | None = None,
    *,
    fresh_ids: bool = False,
    units: str | None = None,
) -> tuple[Path, int]:
    """Write a float32 (sample, band, 128, 128) array with CSV labels, and return its path and length.

    Volunteers who declined sharing are left out. `fresh_ids` gives the others random IDs, in a random order,
    and keeps no key to them. Raise `InputError` if `folder` is not empty or lies in the study, if there is
    nothing to export, or if the study's retention date has passed.
    """
    if overdue := retention_problem(study):
        raise InputError(overdue)
    folder = Path(folder).expanduser().resolve()
    with disk_errors(folder):
        if folder.is_relative_to(study.folder) or (folder.exists() and any(folder.iterdir())):
            raise InputError(f"{folder} is not empty, or lies in the study. Name a new folder outside it.")
    with selected(study, bands_nm, monitor, units=units) as selection:
        declined = {volunteer.subject for volunteer in declining(study)}
        rois = selection.rois
        rois.require_readable()
        indices = [index for index, record in enumerate(rois.records) if record.subject not in declined]
        failures = [(record, reason) for record, reason in rois.failures if record.subject not in declined]
        if not indices:
            raise InputError(
                "Every volunteer with a usable cube has declined sharing, so nothing is exported."
            )
        records = [*(rois.records[index] for index in indices), *(record for record, _ in failures)]
        names = _names({record.subject for record in records}, fresh_ids)
        if fresh_ids:  # The order of enrolment would give them away.
            indices.sort(
                key=lambda index: (
                    names[rois.records[index].subject],
                    *_labels(rois.records[index], names)[1:4],
                )
            )
            failures = sorted(
                ((r, "It gave no ROI.") for r, _ in failures), key=lambda f: names[f[0].subject]
            )
        what = f"{len(indices)} samples' ROIs{' under fresh IDs' * fresh_ids}"
        with exporting(study, folder, records, what, folder=True):
            path = _write_rois(selection, indices, folder, monitor)
            rows = [[row, *_labels(rois.records[index], names)] for row, index in enumerate(indices)]
            write_table(folder / "labels.csv", ["index", *_LABELS], rows)
            write_table(folder / "bands.csv", ["index", "wavelength_nm"], list(enumerate(selection.bands_nm)))
            rows = [[*_labels(record, names), reason] for record, reason in failures]
            write_table(folder / "failed_to_acquire.csv", [*_LABELS, "reason"], rows)
    return path, len(indices)


def declining(study: StudyFolder) -> list[Volunteer]:
    """Return the volunteers whose consent forbids sharing, or was lost."""
    return [v for v in study.registry.volunteers() if v.share is False or v.consent_version == LOST_CONSENT]


def _write_rois(selection: Selection, indices: list[int], folder: Path, monitor: Monitor) -> Path:
    shape = (len(indices), len(selection.bands_nm), *ROI_SHAPE)
    require_free_space(folder, 4 * int(np.prod(shape)))
    path = folder / ("rois-simulated.npy" if selection.simulated else "rois.npy")
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        step = max(1024 // shape[1], 1)
        for start in range(0, len(indices), step):
            monitor.report("Exporting ROIs", start, len(indices))
            file.write(selection.rois.cubes(indices[start : start + step], selection.bands_nm).data)
    return path


def _names(subjects: set[str], fresh: bool) -> dict[str, str]:
    if not fresh:
        return {subject: subject for subject in subjects}
    prefix, order = secrets.token_hex(3), secrets.SystemRandom().sample(sorted(subjects), len(subjects))
    return {subject: f"X{prefix}-{number:05d}" for number, subject in enumerate(order, 1)}


def _labels(record: CubeRecord, names: dict[str, str]) -> list[Any]:
    return [
        names[record.subject],
        record.hand or "",
        record.session,
        record.sample,
        "yes" if record.simulated else "no",
    ]
