import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import psutil
import pytest

from palmlab.core.errors import Cancelled, PalmlabError
from palmlab.core.monitor import BandTaken, Monitor, Progress
from palmlab.jobs.analyst import Analyst
from palmlab.jobs.pools import run_in_process
from palmlab.station import keeper


def hang_once(marker):
    """Return work that hangs the first time that it runs, leaving a folder that holds its process id."""

    def work():
        if not marker.exists():
            (marker / str(os.getpid())).mkdir(parents=True)
            time.sleep(600)

    return work


def hanging_pid(marker):
    while not list(marker.glob("*")):
        time.sleep(0.01)
    return int(next(marker.glob("*")).name)


def test_an_analyst_killed_while_warming_up_or_idle_comes_back(tmp_path):
    with closing(Analyst(hang_once(tmp_path / "warm"))) as analyst:
        cancelled = Monitor(lambda *_: cancelled.cancel.set())
        with pytest.raises(Cancelled):
            analyst.wait_until_ready(cancelled)
        psutil.Process(hanging_pid(tmp_path / "warm")).kill()
        analyst.wait_until_ready(Monitor())
        idle = analyst.run(os.getpid)
        psutil.Process(idle).kill()
        analyst.wait_until_ready(Monitor())
        assert analyst.ready.done()
        assert analyst.run(os.getpid) != idle
        with pytest.raises(PalmlabError, match="worker process stopped"):
            analyst.run(partial(os._exit, 1))
        assert analyst.run(int) == 0


def test_a_failed_warm_up_is_reported_and_stops_no_other_work():
    with closing(Analyst(lambda: 1 / 0)) as analyst:
        pid = analyst.run(os.getpid)
        with pytest.raises(ZeroDivisionError):
            analyst.wait_until_ready(Monitor())
        assert analyst.run(os.getpid) == pid


@pytest.mark.parametrize("hung", ["warm-up", "work"])
def test_a_hung_analyst_is_replaced_at_its_deadline(tmp_path, hung):
    hang = hang_once(tmp_path / "hung")
    with closing(Analyst(hang if hung == "warm-up" else int)) as analyst:
        pid = hanging_pid(tmp_path / "hung") if hung == "warm-up" else analyst.run(os.getpid)
        analyst._deadline_s = 0.1
        with pytest.raises(PalmlabError, match="no answer"):
            analyst.run(hang)
        analyst._deadline_s = 600
        assert not psutil.pid_exists(pid)
        assert analyst.run(int) == 0


def test_a_cancel_or_a_close_stops_the_analysts_work(tmp_path):
    with ThreadPoolExecutor(1) as thread, closing(Analyst(int)) as analyst:
        monitor = Monitor()
        running = thread.submit(analyst.run, hang_once(tmp_path / "first"), monitor)
        pid = hanging_pid(tmp_path / "first")
        analyst.wait_until_ready(Monitor())  # Does not queue behind the job.
        queued = Monitor()
        queued.cancel.set()
        with pytest.raises(Cancelled):
            analyst.run(int, queued)
        assert psutil.pid_exists(pid)
        monitor.cancel.set()
        assert isinstance(running.exception(), Cancelled)
        assert not psutil.pid_exists(pid)

        running = thread.submit(analyst.run, hang_once(tmp_path / "second"))
        hanging_pid(tmp_path / "second")
        analyst.close()
        assert "closed" in str(running.exception())
        with pytest.raises(PalmlabError, match="closed"):
            analyst.run(int)


def test_every_event_comes_back_from_another_process_with_its_type():
    sent = [*(BandTaken("700 nm", n, 2000) for n in range(2000)), Progress("Done", 1, 1)]
    events = []
    run_in_process(lambda monitor: [*map(monitor.show, sent)], Monitor(on_event=events.append))
    assert events == sent


def test_closing_does_not_wait_for_work_that_only_saves_time(processes, empty, monkeypatch):
    monkeypatch.setattr(keeper, "warm_up", int)
    queue, done = keeper.Keeper(empty), []
    queue.ahead(partial(time.sleep, 600))
    queue.ahead((empty.folder / "needless").touch)
    queue.later(partial(done.append, "a lamp's time"))
    queue.close()
    assert done and not (empty.folder / "needless").exists()
