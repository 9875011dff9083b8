"""A whole study's ROIs with their labels, for a colleague's own experiments."""

from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

import numpy as np

from palmlab.analysis.selection import Selection, selected
from palmlab.core.errors import InputError
from palmlab.core.monitor import Monitor
from palmlab.core.plan import ROI_SHAPE
from palmlab.core.records import CubeRecord
from palmlab.storage.atomic import disk_errors, replacing, require_free_space
from palmlab.storage.tables import write_table
from palmlab.study.folder import PRIVATE_FOLDER, StudyFolder

_LABELS = ("subject", "hand", "session", "sample", "simulated")


def export_rois(
    study: StudyFolder, folder: Path, monitor: Monitor, bands_nm: Sequence[float] | None = None
) -> tuple[Path, int]:
    """Write a float32 (sample, band, 128, 128) array with CSV labels, and return its path and length.

    Raise `InputError` if `folder` is not empty or lies in the study, or if there is nothing to export.
    """
    folder = Path(folder).expanduser().resolve()
    with disk_errors(folder):
        if folder.is_relative_to(study.folder) or (folder.exists() and any(folder.iterdir())):
            raise InputError(f"{folder} is not empty, or lies in the study. Name a new folder outside it.")
    with selected(study, bands_nm, monitor) as selection:
        return _write(study, selection, folder, monitor)


def _write(study: StudyFolder, selection: Selection, folder: Path, monitor: Monitor) -> tuple[Path, int]:
    records = selection.rois.records
    shape = (len(records), len(selection.bands_nm), *ROI_SHAPE)
    with disk_errors(folder):
        folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    require_free_space(folder, 4 * int(np.prod(shape)))
    study.record_export(records, folder)
    name = "rois-simulated.npy" if selection.simulated else "rois.npy"
    with replacing(folder / name) as temporary, temporary.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        step = max(1024 // shape[1], 1)
        for start in range(0, len(records), step):
            monitor.report("Exporting ROIs", start, len(records))
            indices = range(start, min(start + step, len(records)))
            file.write(selection.rois.cubes(indices, selection.bands_nm).data)
    write_table(folder / "labels.csv", ["index", *_LABELS], [[i, *_labels(r)] for i, r in enumerate(records)])
    write_table(folder / "bands.csv", ["index", "wavelength_nm"], list(enumerate(selection.bands_nm)))
    failures = [[*_labels(record), reason] for record, reason in selection.rois.failures]
    write_table(folder / "failed_to_acquire.csv", [*_LABELS, "reason"], failures)
    return folder / name, len(records)


def _labels(record: CubeRecord) -> list[object]:
    return [*astuple(record.label), "yes" if record.simulated else "no"]
