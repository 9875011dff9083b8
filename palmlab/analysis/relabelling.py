"""Correcting labels, with the check of identity that a capture would have had."""

from collections.abc import Callable, Sequence
from functools import partial

from palmlab.core.errors import InputError
from palmlab.core.labels import Hand, Label, check_count, parse_note
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord, Fault
from palmlab.study.corrections import overrule, relabel
from palmlab.study.folder import StudyFolder
from palmlab.study.lock import changing


def correct_labels(
    study: StudyFolder,
    cubes: Sequence[str],
    reason: str,
    monitor: Monitor,
    *,
    subject: str | None = None,
    hand: Hand | None = None,
    session: int | None = None,
    run: Callable[[Callable[[], Fault]], Fault] = lambda work: work(),
) -> list[CubeRecord]:
    """Give cubes another subject, hand or session, and return the new records of those that changed.

    A passed cube whose palm is not the one that its new label names becomes a retake, which says why.
    `run` decides where palms are compared. Raise `InputError` if none would change, and as `relabel` does.
    """
    reason = parse_note(reason, "The reason")
    with changing(study):
        subject = subject and study.registry.volunteer(subject).subject
        session = None if session is None else check_count(session, "The session")
        records = sorted(map(study.record, cubes), key=lambda record: (record.session, record.sample))
        labels = {
            r: Label(subject or r.subject, hand or r.hand, session or r.session, r.sample) for r in records
        }
        moving = {record: label for record, label in labels.items() if label != record.label}
        if not moving:
            raise InputError("That is the label already.", "Give another volunteer, hand or visit.")
        # All are checked first, and none against another, so that no wrong cube vouches for the next.
        slots, faults = frozenset(record.slot for record in moving), {}
        for done, (record, label) in enumerate(moving.items()):
            monitor.report("Comparing the palms", done, len(moving))
            if record.usable and (label.subject, label.hand) != (record.subject, record.hand):
                faults[record] = run(partial(_identity_fault, study, record, label, slots))
        corrected = []
        for done, record in enumerate(moving):
            monitor.report("Correcting the labels", done, len(moving))
            if (fault := faults.get(record)) and fault.reason:  # First, so that no crash leaves it passed.
                overrule(study, record.cube_id, "retake", fault.reason, fault.resembles)
            corrected.append(
                relabel(study, record.cube_id, reason, subject=subject, hand=hand, session=session)
            )
        return corrected


def _identity_fault(study: StudyFolder, record: CubeRecord, label: Label, without: frozenset[int]) -> Fault:
    from palmlab.analysis.verdicts import stored_identity_problem  # It loads Numba.

    return stored_identity_problem(study, record, label, without)
