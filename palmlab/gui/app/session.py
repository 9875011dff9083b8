"""What the pages share of an open study: its station, its settings and the one job that is running."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from PySide6.QtCore import QObject, QSettings, Signal

from palmlab.analysis.opening import needs_recovery, reminders, require_no_strays
from palmlab.core.errors import PalmlabError
from palmlab.core.monitor import Monitor, Progress
from palmlab.core.records import Settings
from palmlab.gui.app import background_tasks
from palmlab.gui.app.threads import Failed, Latest, Workers, shown_in
from palmlab.gui.widgets.basic import Notice
from palmlab.jobs.analyst import Analyst
from palmlab.jobs.pools import run_in_process
from palmlab.station.preview import Preview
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
    recovered = []
    if needs_recovery(study):  # Judging loads Numba, which would stall the window.
        recovered = run_in_process(partial(background_tasks.recover, study.folder), Monitor())
    require_no_strays(study)
    with ExitStack() as stack:
        station = stack.enter_context(Station(study))
        announcements = list(dict.fromkeys([*recovered, *station.recovery.announcements, *reminders(study)]))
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
    progress: Progress = field(default_factory=Progress)  # Read on a timer: signals would pile up.
    monitor: Monitor = field(init=False)

    def __post_init__(self) -> None:
        self.monitor = Monitor(on_event=partial(setattr, self, "progress"))

    @property
    def stage(self) -> str:
        return f"{self.progress.stage or self.title}…"


class Session(QObject):
    changed = Signal()  # The job, the settings or the readiness.
    page_wanted = Signal(str)
    visit_started = Signal(object)  # With the volunteer's `VisitProgress`.
    cubes_changed = Signal()
    withdrawn = Signal(str)
    sounded = Signal(str)  # With the name of a tone.

    def __init__(self, opened: Opened, notice: Notice, preferences: QSettings) -> None:
        super().__init__()
        self.station, self.settings, self.readiness = opened.station, opened.settings, opened.readiness
        self.preview = Preview(self.station)
        self.study, self._study_id = opened.station.study, opened.study_id
        self.notice, self.preferences = notice, preferences
        self.workers = Workers(shown_in(notice))
        self.job: Job | None = None
        self.seated: str | None = None
        self._reading = Latest(self.workers)
        self._analyst: Analyst | None = None

    @property
    def rig_busy(self) -> bool:
        return bool(self.job and self.job.uses_rig)

    @property
    def analyst_ready(self) -> bool:
        """Until it is, no hand is asked in: it would wait under the lamps, and use up its time."""
        return self._analyst is not None and self._analyst.ready.done()

    def start_analyst(self) -> None:
        if self.readiness.config and not self._analyst:
            self.workers.run(self.station.keeper.analyst, partial(setattr, self, "_analyst"))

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
                self.station.keeper.wait_until_stored()
            return work(job.monitor)

        def finish(tell: Callable[[Any], object], outcome: object) -> None:
            self.job = None
            tell(outcome)
            self.changed.emit()

        self.workers.run(run, partial(finish, done), partial(finish, failed or self.workers.failed))
        self.changed.emit()

    def start_without_rig(
        self,
        owner: object,
        title: str,
        work: Callable[[], Result],
        done: Callable[[Result], object],
        *,
        lend: bool = False,
    ) -> None:
        """For work that opens the devices itself, or changes the rig. The study stays held.

        With `lend`, the devices stay free afterwards, until this is called again.
        """

        def run(_: Monitor) -> Result:
            with holding(self.study):
                try:
                    self.station.close()
                    return work()
                finally:
                    self.station = Station(self.study, rig_lent=lend)
                    self.preview = Preview(self.station)
                    self.readiness = read_readiness(self.station)

        self._reading.forget()
        self._analyst = None
        self.start(owner, title, run, done, uses_rig=True)

    def cancel(self) -> None:
        if self.job:
            self.job.monitor.cancel.set()

    def switch_lamps_on(self, owner: object) -> None:
        self.start(
            owner, "Switching the lamps on", self.station.switch_lamps_on, lambda _: None, uses_rig=True
        )

    def switch_lamps_off(self) -> None:
        """This is no job, so that none can stand in its way."""
        self.workers.run(self.station.lamps.switch_off, lambda _: self.changed.emit())

    def remember(self, name: str, text: str) -> None:
        """On this computer, for this study."""
        self.preferences.setValue(f"{self._study_id}/{name}", text)

    def remembered(self, name: str) -> str:
        return str(self.preferences.value(f"{self._study_id}/{name}", ""))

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
        self.preview.show(None)

    def close(self) -> None:
        """Blocks until the lamps are off and every capture is stored."""
        try:
            with suppress(PalmlabError):  # Closing the station tries once more.
                self.station.lamps.switch_off()
            self.workers.wait()
        finally:
            self.station.close()
