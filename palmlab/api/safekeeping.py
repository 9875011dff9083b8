"""Protecting, mending and erasing what a study holds."""

from pathlib import Path
from typing import TYPE_CHECKING

from palmlab.api.base import AnyPath, OpenStudy, cube_name
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord

if TYPE_CHECKING:
    from palmlab.analysis.check import CheckResult, Mended
    from palmlab.study.backup import Backup
    from palmlab.study.withdrawal import Withdrawal


class Safekeeping(OpenStudy):
    def check(self, *, monitor: Monitor | None = None) -> "CheckResult":
        """Verify every file. The result lists the `problems`."""
        from palmlab.analysis.check import check_study

        return check_study(self._study, monitor or Monitor())

    def backup(
        self,
        dest: AnyPath,
        *,
        recipient: str | None = None,
        quick: bool = False,
        monitor: Monitor | None = None,
    ) -> "Backup":
        """Make or update a backup, encrypted if `recipient` is an age public key. See its `problems`."""
        from palmlab.study.backup import back_up

        return back_up(self._study, Path(dest), monitor or Monitor(), reread=not quick, recipient=recipient)

    def forget_backup(self, folder: AnyPath) -> None:
        """Record that the backup which was at `folder` is destroyed, as `backup --gone` does."""
        from palmlab.study.backup import forget_backup

        forget_backup(self._study, Path(folder))

    @staticmethod
    def make_key(path: AnyPath) -> str:
        """Write a new age secret key to a file, and return its public key."""
        from palmlab.study.backup import make_key

        return make_key(Path(path))

    @staticmethod
    def restore(
        backup: AnyPath, folder: AnyPath, identity: AnyPath | None = None, *, monitor: Monitor | None = None
    ) -> "Mended":
        """Make or mend a study from a backup. `identity` is the file with an encrypted one's secret key."""
        from palmlab.analysis.check import restore

        return restore(Path(backup), Path(folder), monitor or Monitor(), Path(identity) if identity else None)

    @staticmethod
    def rebuild(folder: AnyPath, *, monitor: Monitor | None = None) -> "Mended":
        """Make a study's registry again from what its folder holds. See the result's `problems`."""
        from palmlab.analysis.check import rebuild

        return rebuild(Path(folder), monitor or Monitor())

    def withdraw(self, subject: str) -> "Withdrawal":
        """Erase a volunteer for good. The result has their receipt, and the copies that are left."""
        from palmlab.study.withdrawal import withdraw

        return withdraw(self._study, str(subject))

    def stop(self, subject: str) -> str:
        """Record that a volunteer takes no further part and lets their data stay. Return their receipt."""
        from palmlab.study.withdrawal import stop

        return stop(self._study, str(subject))[1]

    def discard(self, cube: CubeRecord | AnyPath, reason: str) -> "Withdrawal":
        """Erase one cube for good, as a withdrawal would."""
        from palmlab.study.withdrawal import discard

        return discard(self._study, cube_name(cube), reason)
