"""Judging and storing captures in the background, in order, while the rig goes on."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from palmlab.analysis.judging import Judgement, judge, keep, unjudged
from palmlab.analysis.kept_galleries import warm_up
from palmlab.core.errors import Cancelled, PalmlabError, Remedy, StorageError
from palmlab.core.labels import Hand, Label, check_count
from palmlab.core.monitor import Monitor
from palmlab.core.records import CubeRecord
from palmlab.jobs.analyst import Analyst
from palmlab.storage.atomic import disk_errors
from palmlab.study.folder import StudyFolder
from palmlab.study.volunteers import require_taking_part

_QUICKLY_WRITTEN_BYTES = 20_000_000


class Keeper:
    """Owns the analyst and its queue, and numbers the samples that are still in that queue."""

    def __init__(self, study: StudyFolder) -> None:
        self._study = study
        self._queue = ThreadPoolExecutor(1, "palmlab-keeper")
        self._last_samples: dict[tuple[str, Hand | None, int], int] = {}
        self._analyst: Analyst | None = None
        self._writer: Analyst | None = None
        self._last_stored: Future[CubeRecord] | None = None
        self._lock, self._closing = threading.Lock(), Monitor()

    def analyst(self) -> Analyst:
        """Return the analyst, which the first call starts."""
        with self._lock:
            self._analyst = self._analyst or Analyst(warm_up)
            return self._analyst

    def next_label(self, subject: str, hand: Hand | None, session: int) -> Label:
        """Return the label for the next sample. Raise `InputError` if the volunteer has not consented."""
        subject = require_taking_part(self._study, subject).subject
        waiting = self._last_samples.get((subject, hand, check_count(session, "The session")), 0)
        return Label(
            subject, hand, session, max(self._study.next_sample(subject, hand, session), waiting + 1)
        )

    def reserve(self, label: Label) -> None:
        """Keep a label that a spool now carries from being given again."""
        self._last_samples[label.subject, label.hand, label.session] = label.sample

    def ahead(self, work: Callable[[], object]) -> None:
        """Queue work for the analyst that only saves it time later."""
        run = self.analyst().run

        def unless_closing() -> None:
            with suppress(Cancelled):
                run(work, self._closing)

        self.later(unless_closing)

    def hand_over(self, spool: Path) -> tuple[Future[Judgement], Future[CubeRecord]]:
        """Queue a finished spool. Return its verdict and its stored record, both to come."""
        run = self.analyst().run

        def judge_there() -> Judgement:
            try:
                return run(partial(judge, self._study, spool))
            except PalmlabError as error:  # The cube is stored all the same, and judged later.
                return unjudged(error)

        judged = self._queue.submit(judge_there)

        def store() -> CubeRecord:
            try:
                return keep(self._study, spool, judged.result(), self._writer_for(spool).run)
            except PalmlabError as error:
                raise StorageError(f"{error} The frames are kept in {spool}.", Remedy.CHECK_STUDY) from error

        self._last_stored = self._queue.submit(store)
        return judged, self._last_stored

    def later(self, work: Callable[[], object]) -> None:
        """Queue work that nobody waits for. A failure is logged."""

        def attempt() -> None:
            try:
                work()
            except Exception:
                logging.getLogger(__name__).exception("Background work failed")

        self._queue.submit(attempt)

    def wait_until_stored(self) -> None:
        self._queue.submit(lambda: None).result()

    def close(self) -> None:
        """Store every capture, drop the work that was only `ahead`, and end the analyst."""
        if self._last_stored:
            self._last_stored.exception()  # Stopping the analyst earlier would have it warm up again.
        self._closing.cancel.set()
        self._queue.shutdown()
        for process in filter(None, (self._analyst, self._writer)):
            process.close()

    def _writer_for(self, spool: Path) -> Analyst:
        """Compressing a full cube takes so long that the analyst would be late for the next hand."""
        with disk_errors(spool):
            if spool.stat().st_size <= _QUICKLY_WRITTEN_BYTES:
                return self.analyst()
        self._writer = self._writer or Analyst(lambda: None)
        return self._writer
