"""Importing a cube that a palmlab study stored: it keeps its label and its verdict, and comes in once."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from palmlab.core.cube import Cube
from palmlab.core.errors import InputError, PalmlabError, Remedy
from palmlab.core.labels import Label
from palmlab.core.records import Fault
from palmlab.study.folder import StudyFolder


class Original(NamedTuple):
    """The cube that a file is, or is an export of, and why it must not pass, if it must not."""

    cube_id: str
    label: Label
    fault: Fault


def original_of(study: StudyFolder, cube: Cube, path: Path, label: Label, relabel: bool) -> Original | None:
    """Return what an opened file says of itself, or None if no palmlab study stored it.

    Raise `InputError` if it was erased from `study`, or, unless `relabel`, if it names another volunteer,
    hand or session than `label`.
    """
    info, own = cube.info, cube.info.label
    if not (info.cube_id and own):
        return None
    label = Label(label.subject, label.hand or own.hand, label.session, label.sample)
    stated = Label(own.subject, own.hand or label.hand, own.session, label.sample)
    if stated.key != label.key and not relabel:
        raise InputError(
            f"{path} says that it is {own.subject}, {own.hand or 'either'} hand, session {own.session}.",
            Remedy.ALLOW_RELABEL,
        )
    if study.registry.erasures.took(info.cube_id):
        raise InputError(f"{path} is a copy of a cube that was erased from this study.", "Delete it.")
    verdict = info.verdict
    with suppress(PalmlabError):  # Its own study knows of any overruling.
        if source := StudyFolder.holding_cube(path):
            verdict = source.record(path).verdict
    # Its reason stays behind: it may name somebody of the other study.
    fault = Fault("It was a retake in the study that it came from." * (verdict == "retake"))
    judgeable = info.origin == "captured" and info.complete and not (info.uncalibrated or info.cropped)
    if info.origin == "replayed":
        fault = Fault("It is a replay of another cube.")
    elif verdict in ("", "unjudged") and judgeable:
        from palmlab.analysis.verdicts import find_fault  # It loads Numba.

        fault, _ = find_fault(study, cube)
    return Original(info.cube_id, label, fault)
