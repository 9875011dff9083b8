"""Correcting a cube's label, verdict or finger gaps, with an audit entry."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from palmlab.core.errors import InputError
from palmlab.core.labels import Hand, Label, check_count, parse_note
from palmlab.core.records import CubeRecord, Verdict
from palmlab.study.checksums import require_intact
from palmlab.study.erasing import purge
from palmlab.study.folder import StudyFolder, new_cube_id
from palmlab.study.lock import changing

_LEAST_SPAN_PX = 8


def relabel(
    study: StudyFolder,
    cube_id: str,
    reason: str,
    *,
    subject: str | None = None,
    hand: Hand | None = None,
    session: int | None = None,
) -> CubeRecord:
    """Make a cube the next sample under another label, in a new file, and return its new record.

    What is None stays. Raise `InputError` if nothing would change or the subject is not enrolled,
    and `StorageError` if the cube is damaged.
    """
    reason = parse_note(reason, "The reason")
    with changing(study):
        record = study.record(cube_id)
        subject = study.registry.volunteer(subject or record.subject).subject
        session = record.session if session is None else check_count(session, "The session")
        hand = hand or record.hand
        if (subject, hand, session) == (record.subject, record.hand, record.session):
            raise InputError(f"The cube is {record.title} already. Give another subject, hand or session.")
        label = Label(subject, hand, session, study.next_sample(subject, hand, session))
        require_intact(study, record)
        copy_id = new_cube_id()
        study.registry.erasures.expect([copy_id])
        try:
            sha256 = write_relabelled(study.cube_path(record.cube_id), study.cube_path(copy_id), label)
            study.registry.relabel(record, copy_id, sha256, label, reason)
        finally:
            purge(study)
        return study.record(copy_id)


def overrule(
    study: StudyFolder, cube_id: str, verdict: Verdict, reason: str, resembles: Sequence[str] = ()
) -> CubeRecord:
    """Change a cube's verdict, and return its new record. Raise `InputError` to pass an incomplete one."""
    reason = parse_note(reason, "The reason")
    if verdict not in ("pass", "retake"):
        raise InputError(f"{verdict!r} is no verdict that can be given.", "Give pass or retake.")
    with changing(study):
        record = study.record(cube_id)
        if verdict == "pass" and not record.complete:
            raise InputError(f"{record.title} is incomplete, so it cannot pass. Capture it again.")
        study.registry.overrule(record, verdict, reason, resembles)
        return study.record(cube_id)


def place_gaps(
    study: StudyFolder,
    cube_id: str,
    left_xy: Sequence[float] | None,
    right_xy: Sequence[float] | None,
    reason: str,
) -> CubeRecord:
    """Have a cube's ROI cut from these finger gaps from now on, and return its new record.

    They are (x, y) pixels in the band nearest 760 nm, named as they lie with the fingers up. With None for
    both, the gaps are found automatically again. The verdict stays. Raise `InputError` for a cropped or
    empty cube, or for gaps that are outside the frame or too close together.
    """
    from palmlab.storage.cube_file import CubeFile  # Slow to load, and an overruling does not need it.

    reason = parse_note(reason, "The reason")
    with changing(study):
        record, gaps_px = study.record(cube_id), None
        if left_xy is not None or right_xy is not None:
            with CubeFile(study.cube_path(record.cube_id)) as cube:
                if cube.info.cropped or not cube.shape[0]:
                    raise InputError(f"{record.title} shows no whole hand, so it has no finger gaps.")
                gaps_px = _point(left_xy, cube.shape), _point(right_xy, cube.shape)
            if math.dist(*gaps_px) < _LEAST_SPAN_PX:
                raise InputError(f"The gaps are under {_LEAST_SPAN_PX} pixels apart. Place them again.")
        study.registry.place_gaps(record, gaps_px, reason)
        return study.record(record.cube_id)


def write_relabelled(source: Path, dest: Path, label: Label) -> str:
    """Write a cube again under another label and the id that `dest` names, and return its SHA-256.

    The same cube, id and label give the same bytes, so a file from before a relabelling can stand in for it.
    """
    from palmlab.storage.cube_file import CubeFile, write_cube

    with CubeFile(source) as cube:
        # An import's file name may well hold the old label.
        origin = cube.info.source if cube.info.origin == "replayed" else ""
        cube.info = replace(cube.info, cube_id=dest.stem, label=label, source=origin)
        return write_cube(dest, cube)


def _point(xy: Sequence[float] | None, shape: tuple[int, int, int]) -> tuple[float, float]:
    if xy is None or len(xy) != 2 or not (0 <= xy[0] <= shape[2] and 0 <= xy[1] <= shape[1]):
        raise InputError(
            f"{xy} is no point in a frame of {shape[2]}x{shape[1]} pixels. Place both gaps in it."
        )
    return float(xy[0]), float(xy[1])
