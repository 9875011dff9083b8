"""An open study, and the forms in which the API takes its arguments."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from palmlab.analysis.opening import open_study
from palmlab.core.bands import band_keys
from palmlab.core.errors import InputError
from palmlab.core.labels import parse_subject
from palmlab.core.records import CubeRecord

AnyPath = str | PathLike[str]


class OpenStudy:
    """What each group of `Study`'s methods works on."""

    def __init__(self, folder: AnyPath, *, operator: str | None = None) -> None:
        """Open a study. `recovery` says what a crash had left, and which of it could not be stored.

        Its `problems` also tell of damage and of a retention date that has passed. `operator` is who the
        audit trail is to name.
        """
        self._study, self.recovery = open_study(Path(folder))
        if operator:
            self._study.registry.operator = parse_subject(operator)

    def __repr__(self) -> str:
        return f"Study({str(self.folder)!r})"

    @property
    def folder(self) -> Path:
        return self._study.folder


def path_or_none(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)


def band_list(bands_nm: Sequence[float] | None) -> tuple[float, ...] | None:
    """Return wavelengths from a list or an array, in any order."""
    if bands_nm is None:
        return None
    values = np.unique(np.asarray(bands_nm, float))
    if not (len(values) and np.isfinite(values).all()):
        raise InputError(f"{bands_nm!r} is not a list of wavelengths. Give at least one, in nm.")
    return band_keys(values)


def cube_name(cube: CubeRecord | AnyPath) -> str:
    return cube.cube_id if isinstance(cube, CubeRecord) else str(cube)
