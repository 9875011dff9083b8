"""The roster, the capture log and the audit trail as rows, for the screen and for CSV."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from palmlab.core.errors import InputError
from palmlab.core.records import AuditEntry
from palmlab.storage.atomic import refuse_to_replace
from palmlab.storage.tables import write_table
from palmlab.study.exports import exporting
from palmlab.study.folder import StudyFolder
from palmlab.study.visits import VISITS, roster

Listing = Literal["roster", "log", "audit"]
ROSTER_COLUMNS = ("subject", "consent_version", "consent_utc", "visit_1", "visit_2", "due", "status")
LAMP_COLUMNS = ("lamps_1_s", "lamps_2_s")
SHARE_COLUMN = "may_share"
_TITLES = {"roster": "the roster", "log": "the capture log", "audit": "the audit trail"}
Table = tuple[list[str], Sequence[Sequence[Any]]]  # Header and rows.


def listing(study: StudyFolder, which: Listing) -> Table:
    """Return the header and rows of the roster, the capture log or the audit trail."""
    if which == "audit":
        return list(AuditEntry._fields), [list(entry) for entry in study.registry.audit()]
    return _roster(study) if which == "roster" else _log(study)


def export_listing(study: StudyFolder, which: Listing, path: Path, *, overwrite: bool = False) -> Path:
    """Write a listing as CSV, and return its path. Raise `PalmlabError` if that would replace a file."""
    path = Path(path).expanduser().resolve()
    if path.is_relative_to(study.folder) and path.suffix.lower() != ".csv":
        raise InputError(f"{path} lies in the study, and is no CSV file. End the name in .csv.")
    refuse_to_replace(path, overwrite)
    with exporting(study, path, None, _TITLES[which]):
        write_table(path, *listing(study, which))
    return path


def _roster(study: StudyFolder) -> Table:
    fields = study.registry.settings().fields
    # An older study may have a field called as a lamp column is. The field keeps its name.
    lamps = [f"{name} (measured)" if name in map(str.casefold, fields) else name for name in LAMP_COLUMNS]
    share = SHARE_COLUMN + " (consent)" * (SHARE_COLUMN in map(str.casefold, fields))
    header = [*ROSTER_COLUMNS, *lamps, share, *fields]
    rows = [
        [
            *(progress.volunteer.subject, progress.volunteer.consent_version, progress.volunteer.consent_utc),
            *(progress.done(session) for session in VISITS),
            *(progress.due and progress.due.isoformat(), progress.status),
            *(round(progress.lamps_s[n], 1) if n in progress.lamps_s else None for n in VISITS),
            progress.volunteer.share,
            *(progress.volunteer.fields.get(name) for name in fields),
        ]
        for progress in roster(study)
    ]
    return header, rows


def _log(study: StudyFolder) -> Table:
    header = ["subject", "hand", "session", "sample", "complete", "verdict", "reason", "status", "origin"]
    header += ["simulated", "bands", "created_utc", "sha256", "path"]
    before_id, _, after_id = str(study.cube_path("\0")).partition("\0")  # Making a Path a row is slow.
    rows = [
        (
            r.subject, r.hand, r.session, r.sample, r.complete, r.verdict, r.reason, r.status, r.origin,
            r.simulated, len(r.wavelengths_nm), r.created_utc, r.sha256, f"{before_id}{r.cube_id}{after_id}",
        )
        for r in study.registry.cubes()
    ]  # fmt: skip
    return header, rows
