"""Taking in other people's images and cubes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from palmlab.core.cube import Cube
from palmlab.core.errors import InputError, PalmlabError
from palmlab.core.labels import Label, subject_key
from palmlab.core.monitor import Monitor
from palmlab.storage.manifest import Sample, open_sample, read_manifest
from palmlab.storage.name_pattern import match_folder
from palmlab.workflows.fingerprints import content_digest
from palmlab.workflows.holding import changing
from palmlab.workflows.intake import Store, Stored, take_in
from palmlab.workflows.study import Study

CONSENTED_ELSEWHERE = "consented elsewhere"


@dataclass(frozen=True)
class Failure:
    path: Path
    reason: str


@dataclass(frozen=True)
class Import:
    imported: int
    already_there: int
    failed: tuple[Failure, ...]
    without_roi: int


def find_samples(source: Path, pattern: str | None) -> tuple[list[Sample], list[Path]]:
    """The samples of a manifest or a folder, and the images that the folder's name pattern missed."""
    source = Path(source).expanduser().resolve()
    if source.is_dir() != (pattern is not None):
        raise InputError(
            f"{source} is {'a' if pattern is None else 'not a'} folder. Give a manifest alone, or "
            "a folder with "
            "a --pattern such as {subject}_{hand}_{wavelength_nm}_{sample}.jpg."
        )
    return (read_manifest(source), []) if pattern is None else match_folder(source, pattern)


def import_samples(
    study: Study, samples: Sequence[Sample], monitor: Monitor, *, cropped: bool = False
) -> Import:
    """A sample that is there already is passed over, and one that cannot be read stops no other."""
    with changing(study):
        # What each label holds: the digest of an import, or nothing that a file could equal.
        taken = {_label_key(record.label): "" for record in study.registry.cubes()}
        taken |= {key.partition(" ")[2]: key.partition(" ")[0] for key in study.registry.import_keys()}
        printed = {
            subject_key(volunteer.subject): volunteer.subject for volunteer in study.registry.volunteers()
        }
        jobs = []
        for sample in samples:
            subject = printed.setdefault(subject_key(sample.label.subject), sample.label.subject)
            sample = replace(sample, label=replace(sample.label, subject=subject))
            jobs.append((sample, taken.get(_label_key(sample.label))))
        work = partial(_import, cropped)
        intake = take_in(study, work, jobs, CONSENTED_ELSEWHERE, monitor, "Importing")
        failed = tuple(outcome for outcome in intake.others if outcome)
        if intake.stored:
            study.registry.note("import", f"{intake.stored} cubes")
    return Import(intake.stored, len(intake.others) - len(failed), failed, intake.without_roi)


def _import(cropped: bool, job: tuple[Sample, str | None], store: Store) -> Stored | Failure | None:
    sample, stored_digest = job
    path = sample.files[0][0]
    try:
        cube = open_sample(sample)
    except PalmlabError as error:
        return Failure(getattr(error, "path", path), str(error))
    with cube:
        try:
            digest = content_digest(cube)
            _check_wavelengths(cube, path)
        except PalmlabError as error:
            return Failure(path, str(error))
        if stored_digest == digest:
            return None
        if stored_digest is not None:
            return Failure(path, "The study has another cube with this label. Give it another sample number.")
        info = cube.info
        cube.info = replace(
            info, origin="imported", label=sample.label, cropped=cropped or info.cropped, source=path.name
        )
        return store(
            cube, f"{digest} {_label_key(sample.label)}"
        )  # The study's disk failing stops everything.


def _check_wavelengths(cube: Cube, path: Path) -> None:
    wavelengths_nm = cube.wavelengths_nm.round(2)
    if len(wavelengths_nm) > 1 and np.isnan(wavelengths_nm).any():
        raise InputError(f"{path} does not give the wavelengths of its bands. Add them to its header.")
    if len(np.unique(wavelengths_nm)) < len(wavelengths_nm):
        raise InputError(f"{path} has two bands at one wavelength. Correct its header.")


def _label_key(label: Label) -> str:
    return f"{subject_key(label.subject)} {label.hand} {label.session} {label.sample}"
