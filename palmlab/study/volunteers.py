"""Enrolling volunteers."""

from collections.abc import Mapping
from itertools import count

from palmlab.core.errors import InputError, Remedy
from palmlab.core.labels import parse_note, parse_subject, subject_key
from palmlab.core.records import Volunteer
from palmlab.study.folder import StudyFolder
from palmlab.study.lock import holding


def enrol(
    study: StudyFolder, subject: str, consent_version: str, fields: Mapping[str, str] | None = None
) -> Volunteer:
    """Enrol a volunteer, or record a newer consent or other fields for one who is there, and return them.

    Raise `InputError` for a bad ID, an empty consent version, or a field that the study does not define.
    """
    subject = parse_subject(subject)
    consent_version = parse_note(consent_version, "The version of the consent form")
    with holding(study):
        defined = {name.casefold(): name for name in study.registry.settings().fields}
        values = {}
        for name, value in (fields or {}).items():
            if name.strip().casefold() not in defined:
                raise InputError(
                    f"This study records no field called {name!r} (it has: "
                    f"{', '.join(defined.values()) or 'none'}).",
                    Remedy.DEFINE_FIELD,
                )
            if value.strip():
                values[defined[name.strip().casefold()]] = parse_note(value, name)
        study.registry.enrol(subject, consent_version, values)
    return study.registry.volunteer(subject)


def new_subject(study: StudyFolder) -> str:
    """Return an ID that nobody has, or had before they withdrew."""
    taken = {subject_key(volunteer.subject) for volunteer in study.registry.volunteers()}
    names = (f"V{number:04d}" for number in count(study.registry.volunteers_ever() + 1))
    return next(name for name in names if subject_key(name) not in taken)
