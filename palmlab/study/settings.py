"""Changing what a study asks of its volunteers, and which bands it identifies them by."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import date
from typing import Any

from palmlab.core.bands import require_bands
from palmlab.core.errors import InputError
from palmlab.core.labels import check_count, parse_note
from palmlab.core.plan import PAPER_BANDS_NM
from palmlab.core.records import Settings, bands_in
from palmlab.study.folder import StudyFolder
from palmlab.study.listings import LAMP_COLUMNS, ROSTER_COLUMNS
from palmlab.study.lock import holding


def change_settings(study: StudyFolder, **changes: Any) -> Settings:
    """Change fields of `Settings`, leaving those given as None, and return the new settings.

    Raise `InputError` for a value out of range, or a field named like a column of the roster.
    """
    if not (changes := {name: value for name, value in changes.items() if value is not None}):
        return study.registry.settings()  # To be shown, which a busy or read-only study allows too.
    if unknown := changes.keys() - (known := asdict(Settings())).keys():
        raise InputError(f"There is no setting {min(unknown)!r}.", f"Choose among {', '.join(known)}.")
    if isinstance(changes.get("fields"), str):
        changes["fields"] = [name for name in changes["fields"].split(",") if name.strip()]
    with holding(study):
        before = study.registry.settings()
        settings = replace(before, **changes)
        check_count(settings.samples_per_hand, "The number of samples of each hand", 100)
        check_count(settings.revisit_days, "The number of days between visits", 3650)
        check_count(settings.target_volunteers or 1, "The number of volunteers wanted")
        consent = settings.consent_version and parse_note(settings.consent_version, "The consent version")
        fields = tuple(dict.fromkeys(parse_note(name, "A field's name") for name in settings.fields))
        settings = replace(
            settings, consent_version=consent, fields=fields, retain_until=_day(str(settings.retain_until))
        )
        names = [name.casefold() for name in (*ROSTER_COLUMNS, *settings.fields)]
        names += [name for name in LAMP_COLUMNS if name not in map(str.casefold, before.fields)]
        if taken := next((name for name in names if names.count(name) > 1), None):
            raise InputError(
                f"The roster has a column called {taken!r} already. Give the field another name."
            )
        if changed := [f"{name} = {v}" for name, v in asdict(settings).items() if v != getattr(before, name)]:
            study.registry.save_settings(settings, "; ".join(changed))
    return settings


def adopt_bands(study: StudyFolder, bands_nm: Sequence[float], check_fakes: bool | None = None) -> Settings:
    """Identify by these bands from now on; with none, by the default spread. Return the new settings.

    A `check_fakes` of None leaves that setting alone. Raise `InputError` for a band that the study lacks.
    """
    stored_nm = bands_in(study.registry.cubes()) if len(bands_nm) else []
    adopted_nm = require_bands(bands_nm, stored_nm or PAPER_BANDS_NM, "The study") if len(bands_nm) else ()
    return change_settings(study, adopted_bands_nm=adopted_nm, check_fakes=check_fakes)


def _day(text: str) -> str:
    try:
        return text.strip() and date.fromisoformat(text.strip()).isoformat()
    except ValueError:
        raise InputError(f"{text[:80]!r} is not a date. Write it as in 2035-12-31.") from None
