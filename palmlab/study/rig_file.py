"""A study's rig file, and its newest calibration."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from palmlab.core.errors import CalibrationError, InputError, Remedy
from palmlab.rig.config import RigConfig, load_rig_file
from palmlab.rig.install import example_files, example_rigs, install_rig
from palmlab.storage.atomic import disk_errors, remove, sha256_of
from palmlab.study.folder import StudyFolder
from palmlab.study.kept_files import damaged_file, keep_rig_files, kept_name, record_rig
from palmlab.study.lock import changing

if TYPE_CHECKING:
    from palmlab_calibration.calibration import Calibration

SIMULATED_RIG = "sim"


def create_study(folder: Path, rig: str | Path | None = None) -> StudyFolder:
    """Make a study; `rig` is "sim" or a rig file. A faulty one raises `InputError`, and leaves no study."""
    if rig is not None:
        load_rig_file(_rig_file(rig))
    study = StudyFolder.create(folder)
    if rig is not None:
        set_rig(study, rig)
    return study


def set_rig(study: StudyFolder, rig: str | Path) -> RigConfig:
    """Copy in a rig file, or "sim", and keep the one before in `rigs/`.

    Raise `InputError` if it is faulty, or would mix real and simulated.
    """
    config = load_rig_file(_rig_file(rig))
    with changing(study):
        captured = (r for r in study.registry.cubes() if r.usable and r.origin in ("captured", "generated"))
        if any(record.simulated != config.simulated for record in captured):
            has, gives = ("real", "simulated") if config.simulated else ("simulated", "real")
            raise InputError(
                f"This study holds {has} captures, and that rig gives {gives} ones, which must never be "
                "analysed together. Make a new study for it."
            )
        keep_rig_files(study)
        replaced = study.rig_file.exists() and study.rig_file.stat().st_size and sha256_of(study.rig_file)
        install_rig(_rig_file(rig), study.folder)
        kept = f"; the one before is kept as {kept_name(study.rig_file.name, replaced)}" if replaced else ""
        record_rig(study, ("a simulated rig" if config.simulated else "a real rig") + kept)
    return config


def save_rig(study: StudyFolder, text: str) -> RigConfig:
    """As `set_rig`, for the text of a rig file whose paths are relative to the study."""
    path = study.folder / "edited-rig.toml"
    try:
        with disk_errors(path):
            path.write_text(text, "utf-8")
        return set_rig(study, path)
    finally:
        with suppress(OSError):
            remove(path)


def rig_config(study: StudyFolder) -> RigConfig:
    """Return the study's rig. Raise `InputError` if it has none, or its file is faulty."""
    if not study.rig_file.exists():
        if study.rig_file.name in study.registry.files():
            raise damaged_file(study, study.rig_file.name)
        raise InputError(f"{study.folder} has no rig.", Remedy.SET_RIG)
    return load_rig_file(study.rig_file)


def write_example_rigs(folder: Path) -> list[Path]:
    """Copy the example rig files to a folder, and return them. Raise `InputError` if one is there."""
    folder = Path(folder).expanduser().resolve()
    with disk_errors(folder):
        if clashes := [source.name for source in example_files() if (folder / source.name).exists()]:
            raise InputError(
                f"{folder / clashes[0]} exists already, and may have been edited. Name a new folder."
            )
        folder.mkdir(parents=True, exist_ok=True)
        return [Path(shutil.copyfile(source, folder / source.name)) for source in example_files()]


def calibration_files(study: StudyFolder) -> list[Path]:
    """Return the calibrations, oldest first by their serial numbers: a clock can be wrong."""
    # Also any that is missing, so that an older one is never used in its place.
    recorded = (study.folder / name for name in study.registry.files())
    pattern = "calibrations/" + "[0-9]" * 5 + "-*.h5"
    return sorted({*study.folder.glob(pattern), *(path for path in recorded if path.match(pattern))})


def newest_calibration(study: StudyFolder) -> "Calibration | None":
    """Load the newest calibration, fresh or not. Return None if there is none."""
    from palmlab_calibration.files import load_calibration

    files = calibration_files(study)
    if files and not files[-1].exists():
        raise CalibrationError(f"The newest calibration, {files[-1]}, is missing.", Remedy.CALIBRATE)
    return load_calibration(files[-1]) if files else None


def _rig_file(rig: str | Path) -> Path:
    return example_rigs()["simulated"] if rig == SIMULATED_RIG else Path(rig).expanduser().resolve()
