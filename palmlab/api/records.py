"""Showing and correcting what a study holds."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from palmlab.api.base import AnyPath, OpenStudy, cube_name
from palmlab.core.errors import InputError
from palmlab.core.labels import Hand, parse_hand
from palmlab.core.monitor import Monitor
from palmlab.core.records import AuditEntry, CubeRecord, Gaps, Settings, Volunteer
from palmlab.study import volunteers
from palmlab.study.listings import Listing, export_listing
from palmlab.study.settings import change_settings
from palmlab.study.visits import VisitProgress, roster


class Records(OpenStudy):
    def cubes(self, subject: str | None = None) -> list[CubeRecord]:
        """List the cubes in the order stored, rejected and incomplete ones too: see `CubeRecord.usable`."""
        return self._study.registry.cubes(subject)

    def path(self, cube: CubeRecord) -> Path:
        """Return where a cube's file is."""
        return self._study.cube_path(cube.cube_id)

    def roster(self) -> list[VisitProgress]:
        """List the volunteers, each with their `status` and the day on which they are `due`."""
        return roster(self._study)

    def audit(self) -> list[AuditEntry]:
        """List the audit trail, oldest first."""
        return self._study.registry.audit()

    def save_csv(self, which: Listing, path: AnyPath, *, overwrite: bool = False) -> Path:
        """Write the "log" of cubes, the "roster" or the "audit" trail as CSV, and return its path."""
        return export_listing(self._study, which, Path(path), overwrite=overwrite)

    def settings(self, **changes: Any) -> Settings:
        """Return the protocol, after any changes to its fields, as in `settings(revisit_days=14)`."""
        if "adopted_bands_nm" in changes:
            raise InputError("Bands are checked against the study's cubes.", "Adopt them instead.")
        return change_settings(self._study, **changes)

    def enrol(
        self,
        subject: str | None,
        consent: str,
        fields: Mapping[str, str] | None = None,
        *,
        share: bool | None = None,
    ) -> Volunteer:
        """With None for `subject`, an ID is generated. `share` says whether their data may be shared."""
        name = None if subject is None else str(subject)
        return volunteers.enrol(self._study, name, str(consent), fields, share=share)

    def relabel(
        self,
        cube: CubeRecord | AnyPath,
        reason: str,
        *,
        subject: str | None = None,
        hand: Hand | None = None,
        session: int | None = None,
        monitor: Monitor | None = None,
    ) -> CubeRecord:
        """Correct a cube's label, and return its new record: a retake if its palm does not fit the label."""
        from palmlab.analysis.relabelling import correct_labels

        return correct_labels(
            self._study,
            [cube_name(cube)],
            reason,
            monitor or Monitor(),
            subject=None if subject is None else str(subject),
            hand=hand and parse_hand(hand),
            session=session,
        )[0]

    def overrule(
        self, cube: CubeRecord | AnyPath, verdict: Literal["pass", "retake"], reason: str
    ) -> CubeRecord:
        """Change a cube's verdict, and return its new record."""
        from palmlab.study.corrections import overrule

        return overrule(self._study, cube_name(cube), verdict, reason)

    def place_gaps(self, cube: CubeRecord | AnyPath, gaps_px: Gaps | None, reason: str) -> CubeRecord:
        """Have a cube's ROI cut from these finger gaps, or with None from found ones. Return its record.

        They are the left and the right gap with the fingers up, as (x, y) in the band nearest 760 nm.
        """
        from palmlab.study.corrections import place_gaps

        left_xy, right_xy = (None, None) if gaps_px is None else gaps_px
        return place_gaps(self._study, cube_name(cube), left_xy, right_xy, reason)
