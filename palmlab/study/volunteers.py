"""Enrolling volunteers."""

from collections.abc import Mapping
from itertools import count

from palmlab.core.errors import InputError, Remedy
from palmlab.core.labels import parse_note, parse_subject
from palmlab.core.records import Volunteer
from palmlab.study.folder import StudyFolder
from palmlab.study.lock import changing


def enrol(
    study: StudyFolder,
    subject: str | None,
    consent_version: str,
    fields: Mapping[str, str] | None = None,
    *,
    share: bool | None = None,
    only_new: bool = False,
) -> Volunteer:
    """Enrol a volunteer, or record a newer consent or other fields for one who is there, and return them.

    With no `subject`, an ID is generated. `share` says whether their data may be shared; None leaves that as
    it is. Raise `InputError` for a bad ID, an empty consent version, a field that the study does not define,
    or with `only_new` for an ID that is taken.
    """
    consent_version = parse_note(consent_version, "The version of the consent form")
    with changing(study):  # So that no other process or thread takes the same ID meanwhile.
        subject = new_subject(study) if subject is None else parse_subject(subject)
        for known in study.registry.volunteers(subject) if only_new else ():
            raise InputError(
                f"{known.subject} is enrolled already. Find them in the list, or use another ID."
            )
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
        study.registry.enrol(subject, consent_version, values, share)
        return study.registry.volunteer(subject)


def new_subject(study: StudyFolder) -> str:
    """Return an ID that nobody has, or had before they withdrew."""
    names = (f"V{number:04d}" for number in count(study.registry.volunteers_ever() + 1))
    return next(name for name in names if study.registry.erasures.name_for(name) is None)


def require_taking_part(study: StudyFolder, subject: str) -> Volunteer:
    """Return a volunteer who may be captured. Raise `InputError` if they have not consented, or stopped."""
    volunteer = study.registry.volunteer(subject)
    if volunteer.stopped_utc:
        raise InputError(
            f"{volunteer.subject} stopped taking part on {volunteer.stopped_utc[:10]}.",
            "Record a new consent if they wish to go on.",
        )
    return volunteer
