"""What the pages share of an open study: its station, its settings and the one job that is running."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from PySide6.QtCore import QObject, QSettings, Signal

from palmlab.core.errors import PalmlabError
from palmlab.core.monitor import Monitor
from palmlab.core.records import Settings
from palmlab.gui.app import background_tasks
from palmlab.gui.app.threads import Failed, Failure, Latest, Workers
from palmlab.gui.widgets.basic import Notice
from palmlab.jobs.pools import run_in_process
from palmlab.station.readiness import Readiness, read_readiness
from palmlab.station.station import Station
from palmlab.study.folder import StudyFolder
from palmlab.study.lock import holding

Result = TypeVar("Result")


@dataclass(frozen=True)
class Opened:
    station: Station
    study_id: str
    settings: Settings
    readiness: Readiness
    announcements: list[str]


def open_station(folder: Path) -> Opened:
    study = StudyFolder.open(folder)
    recovered = (
        run_in_process(partial(background_tasks.recover, study.folder), Monitor()) if study.spools() else []
    )
    with ExitStack() as stack:
        station = stack.enter_context(Station(study))
        announcements = list(dict.fromkeys([*recovered, *station.recovery.announcements]))
        opened = Opened(
            station,
            study.registry.study_id(),
            study.registry.settings(),
            read_readiness(station),
            announcements,
        )
        stack.pop_all()
    return opened


@dataclass
class Job:
    title: str
    owner: object
    uses_rig: bool
    progress: tuple[str, int, int] = ("", 0, 0)  # Read on a timer: signals would pile up.
    monitor: Monitor = field(init=False)

    def __post_init__(self) -> None:
        self.monitor = Monitor(lambda *progress: setattr(self, "progress", progress))


class Session(QObject):
    changed = Signal()  # The job, the settings or the readiness.
    page_wanted = Signal(str)
    visit_started = Signal(object)  # With the volunteer's `Progress`.
    cubes_changed = Signal()
    withdrawn = Signal(str)

    def __init__(self, opened: Opened, notice: Notice, preferences: QSettings) -> None:
        super().__init__()
        self.station, self.settings, self.readiness = opened.station, opened.settings, opened.readiness
        self.study, self._study_id = opened.station.study, opened.study_id
        self.notice, self.preferences = notice, preferences
        self.workers = Workers(self.report)
        self.job: Job | None = None
        self.seated: str | None = None
        self._reading = Latest(self.workers)

    @property
    def rig_busy(self) -> bool:
        return bool(self.job and self.job.uses_rig)

    @property
    def lamps_off(self) -> bool:
        """Of lamps that palmlab controls."""
        config = self.readiness.config
        return bool(config and config.lamp.controlled and not self.station.lamps_lit)

    def start(
        self,
        owner: object,
        title: str,
        work: Callable[[Monitor], Result],
        done: Callable[[Result], object],
        failed: Failed | None = None,
        *,
        uses_rig: bool = False,
    ) -> None:
        """One job at a time, so that no backup or analysis can hold up a capture that has begun."""
        if self.job:
            self.notice.tell("warn", f"{self.job.title} is not finished. Wait for it, or cancel it.")
            return
        job = self.job = Job(title, owner, uses_rig)

        def run() -> Result:
            if not uses_rig:
                self.station.wait_until_stored()
            return work(job.monitor)

        def finish(tell: Callable[[Any], object], outcome: object) -> None:
            self.job = None
            tell(outcome)
            self.changed.emit()

        self.workers.run(run, partial(finish, done), partial(finish, failed or self.report))
        self.changed.emit()

    def start_without_rig(
        self, owner: object, title: str, work: Callable[[], Result], done: Callable[[Result], object]
    ) -> None:
        """For work that opens the devices itself, or changes the rig. The study stays held."""

        def run(_: Monitor) -> Result:
            with holding(self.study):
                try:
                    self.station.close()
                    return work()
                finally:
                    self.station = Station(self.study)
                    self.readiness = read_readiness(self.station)

        self._reading.forget()
        self.start(owner, title, run, done, uses_rig=True)

    def cancel(self) -> None:
        if self.job:
            self.job.monitor.cancel.set()

    def switch_lamps(self, owner: object, on: bool) -> None:
        work = partial(self.station.switch_lamps, on)
        if on:
            self.start(owner, "Switching the lamps on", work, lambda _: None, uses_rig=True)
        else:  # Not a job, so that no backup or analysis stands in its way.
            self.workers.run(work, lambda _: self.changed.emit())

    def remember(self, name: str, text: str) -> None:
        """On this computer, for this study."""
        self.preferences.setValue(f"{self._study_id}/{name}", text)

    def remembered(self, name: str) -> str:
        return str(self.preferences.value(f"{self._study_id}/{name}", ""))

    def report(self, failure: Failure) -> None:
        self.notice.tell(failure.tone, failure.message)

    def set_settings(self, settings: Settings) -> None:
        self.settings = settings
        self.changed.emit()
        self.read_readiness()

    def read_readiness(self) -> None:
        if not self.rig_busy:
            self._reading.run(partial(read_readiness, self.station), self.set_readiness)

    def set_readiness(self, readiness: Readiness) -> None:
        self.readiness = readiness
        self.changed.emit()

    def stop(self) -> None:
        """After this no page hears of anything. `close` must follow."""
        self.cancel()
        self.workers.stop_listening()
        self.station.preview(None)

    def close(self) -> None:
        """Blocks until the lamps are off and every capture is stored."""
        try:
            if self.station.lamps_lit:
                with suppress(PalmlabError, RuntimeError):  # Closing the rig tries once more.
                    self.station.switch_lamps(False)
            self.workers.wait()
        finally:
            self.station.close()
