"""Correcting a cube's label or verdict, with an audit entry."""

from dataclasses import replace

from palmlab.core.errors import InputError
from palmlab.core.labels import Hand, Label, check_count, parse_note
from palmlab.core.records import CubeRecord, Verdict
from palmlab.storage.cube_file import CubeFile, write_cube
from palmlab.study.checksums import require_intact
from palmlab.study.folder import StudyFolder, new_cube_id
from palmlab.study.lock import changing, purge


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
        study.registry.expect([copy_id])
        try:
            with CubeFile(study.cube_path(record.cube_id)) as cube:
                # An import's file name may well hold the old label.
                source = cube.info.source if record.origin == "replayed" else ""
                cube.info = replace(cube.info, cube_id=copy_id, label=label, source=source)
                sha256 = write_cube(study.cube_path(copy_id), cube)
            study.registry.relabel(record, copy_id, sha256, label, reason)
        finally:
            purge(study)
        return study.record(copy_id)


def overrule(study: StudyFolder, cube_id: str, verdict: Verdict, reason: str) -> CubeRecord:
    """Change a cube's verdict, and return its new record. Raise `InputError` to pass an incomplete one."""
    reason = parse_note(reason, "The reason")
    with changing(study):
        record = study.record(cube_id)
        if verdict == "pass" and not record.complete:
            raise InputError(f"{record.title} is incomplete, so it cannot pass. Capture it again.")
        study.registry.overrule(record, verdict, reason)
        return study.record(cube_id)
