"""Importing images and cubes into a study."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from palmlab.analysis.pixel_references import with_pixel_references
from palmlab.core.bands import band_keys, require_distinct, require_stated
from palmlab.core.cube import Cube
from palmlab.core.errors import InputError, PalmlabError, Remedy
from palmlab.core.labels import subject_key
from palmlab.core.monitor import Monitor
from palmlab.core.words import counted
from palmlab.exchange.intake import Store, Stored, take_in
from palmlab.exchange.own_cubes import original_of
from palmlab.storage.content_digest import content_digest
from palmlab.storage.cube_file import CubeFile
from palmlab.storage.formats.options import NO_OPTIONS, ReadOptions
from palmlab.storage.manifest import Sample, open_sample, read_manifest
from palmlab.storage.name_pattern import match_folder
from palmlab.study.folder import StudyFolder
from palmlab.study.lock import changing

CONSENTED_ELSEWHERE = "consented elsewhere"
_WITHDREW = "{} withdrew from this study. Leave them out, or enrol them if they have consented again."
_TWICE = "The study has this cube already, as {subject}, session {session}, sample {sample}."
Found = tuple[list[Sample], list[Path]]  # Samples, and the images that fit no name pattern.


@dataclass(frozen=True)
class Failure:
    """A file that could not be imported, and why."""

    path: Path
    cause: str
    remedy: str = ""

    @classmethod
    def of(cls, path: Path, error: PalmlabError) -> Self:
        return cls(path, error.cause, error.remedy)

    @property
    def reason(self) -> str:
        return self.worded({})

    def worded(self, remedies: Mapping[str, str]) -> str:
        """Return the reason, with its remedy as a front end words it."""
        return f"{self.cause} {remedies.get(self.remedy, self.remedy)}".strip()

    def line(self, remedies: Mapping[str, str]) -> str:
        """As `worded`, and sure to name the file."""
        return f"{self.path}: " * (str(self.path) not in self.cause) + self.worded(remedies)


@dataclass(frozen=True)
class Import:
    """What an import did. `unmatched` are the images that its name pattern did not fit."""

    imported: int
    already_there: int
    failed: tuple[Failure, ...]
    without_roi: int
    unmatched: tuple[Path, ...]
    retakes: int = 0  # Of those imported, the ones that show no palm.
    doubtful: int = 0


@dataclass(frozen=True)
class _Holder:
    """The cube that has a sample's label already, or was imported under it."""

    path: Path
    digest: str | None
    wavelengths_nm: tuple[float, ...]


def find_samples(source: Path, pattern: str | None, options: ReadOptions = NO_OPTIONS) -> Found:
    """Return what a manifest, or a folder with a name pattern, holds. Raise `InputError` for a faulty one."""
    source = Path(source).expanduser().resolve()
    if source.is_dir() != (pattern is not None):
        raise InputError(f"{source} is {'a' if pattern is None else 'not a'} folder.", Remedy.GIVE_PATTERN)
    return (read_manifest(source, options), []) if pattern is None else match_folder(source, pattern, options)


def missing_files(samples: Sequence[Sample]) -> list[Failure]:
    """Return a failure for each file that the samples name and that does not exist."""
    paths = (path for sample in samples for path, _ in sample.files if not path.is_file())
    return [Failure(path, f"{path} does not exist. Check its name.") for path in paths]


def import_samples(
    study: StudyFolder, found: Found, monitor: Monitor, *, cropped: bool = False, relabel: bool = False
) -> Import:
    """Store what `find_samples` found; `cropped` says that the images are ROIs already.

    A cube that palmlab stored must come under its own label, unless `relabel`.
    A sample that is there already is passed over, and one that cannot be read stops no other.
    Raise `StorageError` if the study's disk fails. What was stored before that, or before a cancel, stays.
    """
    samples, unmatched = found
    with changing(study):
        imports = study.registry.imports()
        holders = {record.label.key: record for record in study.registry.cubes()}
        holders |= {imports[r.slot][0]: r for r in list(holders.values()) if r.slot in imports}
        printed = {subject_key(v.subject): v.subject for v in study.registry.volunteers()}
        strangers = {subject_key(sample.label.subject) for sample in samples} - printed.keys()
        withdrawn = set(filter(study.registry.erasures.name_for, strangers))
        jobs, barred, root = [], [], _common_folder(samples)
        for sample in samples:
            if subject_key(sample.label.subject) in withdrawn:
                barred.append(Failure(sample.files[0][0], _WITHDREW.format(sample.label.subject)))
                continue
            subject = printed.setdefault(subject_key(sample.label.subject), sample.label.subject)
            holder = None
            if record := holders.get(sample.label.key):
                _, digest = imports.get(record.slot, (None, None))
                holder = _Holder(study.cube_path(record.cube_id), digest, record.wavelengths_nm)
            jobs.append((replace(sample, label=replace(sample.label, subject=subject)), holder))
        intake = take_in(
            study,
            partial(_import, study, cropped, relabel, root),
            jobs,
            CONSENTED_ELSEWHERE,
            monitor,
            "Importing",
        )
        if intake.stored:
            study.registry.note("import", counted(intake.stored, "cube") + ", relabelling allowed" * relabel)
    failed = (*barred, *(failure for failures in intake.others for failure in failures))
    flawed = intake.verdicts["retake"], intake.verdicts["doubtful"]
    paths = {_source(sample.files[0][0], root): sample.files[0][0] for sample in samples}
    twice = [(cube.info, label) for cube, label in intake.repeats if cube.info.label != label]
    failed += tuple(Failure(paths[info.source], _TWICE.format(**vars(label))) for info, label in twice)
    already_there = intake.others.count([]) + len(intake.repeats) - len(twice)
    return Import(intake.stored, already_there, failed, intake.without_roi, tuple(unmatched), *flawed)


def _common_folder(samples: Sequence[Sample]) -> Path | None:
    try:
        return Path(os.path.commonpath([sample.files[0][0].parent for sample in samples]))
    except ValueError:  # There are none, or they lie on several drives.
        return None


def _source(path: Path, root: Path | None) -> str:
    """Many sets have the same names in each person's folder, so a name alone would not say which file."""
    return path.relative_to(root).as_posix() if root else path.name


def _import(
    study: StudyFolder,
    cropped: bool,
    relabel: bool,
    root: Path | None,
    job: tuple[Sample, _Holder | None],
    store: Store,
) -> Stored | list[Failure]:
    """No failures and no cube means that it was there already."""
    sample, holder = job
    path = sample.files[0][0]
    try:
        cube = with_pixel_references(open_sample(sample), path)
    except PalmlabError as error:
        return _unreadable_files(sample) or [Failure.of(getattr(error, "path", path), error)]
    with cube:
        if cube.info.origin == "bench":
            return [Failure(path, f"{path} was taken on the bench, so it cannot join a study.")]
        cropped = cropped or cube.info.cropped
        try:
            original = original_of(study, cube, path, sample.label, relabel)
            label = original.label if original else sample.label
            cube.info = replace(cube.info, origin="imported", label=label, cropped=cropped)
            cube.info = replace(cube.info, source=_source(path, root))
            digest = content_digest(cube)
            _require_values(cube, path)
            require_stated(cube.wavelengths_nm.tolist(), path)
            require_distinct(cube.wavelengths_nm.tolist(), path)
            if holder:
                _require_same(holder, cube, digest)
                return []
        except PalmlabError as error:
            return [Failure.of(path, error)]
        return store(cube, digest, original)  # Outside the `try`: if the study's disk fails, all stops.


def _unreadable_files(sample: Sample) -> list[Failure]:
    failures = []
    for file in sample.files:
        try:
            with open_sample(replace(sample, files=(file,))) as cube:
                content_digest(cube)
        except PalmlabError as error:
            failures.append(Failure.of(file[0], error))
    return failures


def _require_values(cube: Cube, path: Path) -> None:
    bands = (cube.band(index) for index in range(cube.shape[0]))
    if cube.dtype.kind == "f" and not any(np.isfinite(band).any() for band in bands):
        raise InputError(f"Every pixel of {path} is missing.", "Export it again.")


def _require_same(holder: _Holder, cube: Cube, digest: str) -> None:
    if (holder.digest, holder.wavelengths_nm) != (digest, band_keys(cube.wavelengths_nm)):
        raise InputError("The study has another cube with this label. Give this one another sample number.")
    with CubeFile(holder.path) as stored:
        was_cropped = stored.info.cropped
    if was_cropped != cube.info.cropped:
        raise InputError(
            f"It was imported before as {'an ROI' if was_cropped else 'a whole hand'}.",
            "If that was wrong, import into a new study, or discard the cube first.",
        )
