import threading
from contextlib import closing

import pytest

from palmlab.acquisition.device_thread import DeviceThread
from palmlab.acquisition.preview import LatestFrame, preview_frame
from palmlab.acquisition.sweep import sweep
from palmlab.core.clock import RealClock
from palmlab.core.plan import Step
from tests.cameras.simulated import bench

PATIENCE_S = 30


@pytest.fixture
def thread():
    with closing(DeviceThread()) as opened:
        yield opened


def test_jobs_run_in_order_on_one_other_thread_and_close_waits_for_them(thread):
    ran = []
    for n in range(50):
        thread.submit(lambda n=n: ran.append((n, threading.get_ident())))
    thread.close()
    numbers, threads = zip(*ran, strict=True)
    assert numbers == tuple(range(50))
    assert len(set(threads)) == 1 and threads[0] != threading.get_ident()
    with pytest.raises(RuntimeError):
        thread.submit(print)


def test_a_failed_or_withdrawn_job_does_not_stop_the_next(thread):
    go, ran = threading.Event(), []
    thread.submit(go.wait)
    failed, withdrawn = thread.submit(lambda: 1 / 0), thread.submit(lambda: ran.append(1))
    assert withdrawn.cancel()
    go.set()
    assert thread.submit(lambda: 7).result(PATIENCE_S) == 7
    assert isinstance(failed.exception(), ZeroDivisionError) and not ran


def test_a_job_interrupts_a_long_preview_exposure_which_then_resumes(thread):
    rig = bench(RealClock(), tunable={"settling_s": 0.001})
    starts, frames = threading.Semaphore(0), []

    def preview(interrupt):
        starts.release()
        preview_frame(Step(700, 900), rig.devices, None, interrupt)

    thread.set_idle_job(preview)
    assert starts.acquire(timeout=PATIENCE_S)
    thread.submit(lambda: sweep((Step(960, 0.001),), rig.devices, frames.append)).result(PATIENCE_S)
    assert rig.light.truth_of(frames[0].counts).wavelength_nm == pytest.approx(960)
    assert starts.acquire(timeout=PATIENCE_S)


def test_a_broken_idle_job_is_logged_and_not_repeated(thread, caplog):
    tried, tries = threading.Event(), []

    def broken(_):
        tries.append(1)
        tried.set()
        raise ValueError("broken display")

    thread.set_idle_job(broken)
    assert tried.wait(PATIENCE_S)
    for _ in range(20):
        thread.submit(int).result(PATIENCE_S)
    assert len(tries) == 1 and "broken display" in caplog.text


def test_the_preview_retunes_only_when_the_filter_is_elsewhere():
    rig = bench()
    clock, step = rig.devices.clock, Step(700, 0.005)

    def duration_s():
        start_s = clock.now_s()
        truth = rig.light.truth_of(preview_frame(step, rig.devices, 0.1, None).counts)
        assert truth.wavelength_nm == pytest.approx(700) and not truth.mixed
        return clock.now_s() - start_s

    assert [duration_s(), duration_s()] == pytest.approx([0.18, 0.08])
    sweep((Step(960, 0.005),), rig.devices, lambda _: None)
    assert duration_s() == pytest.approx(0.18)


def test_the_slot_keeps_the_newest_frame_and_counts():
    latest = LatestFrame()
    latest.put("old")
    latest.put("new")
    assert [latest.take(), latest.take()] == ["new", None]
    assert latest.frames_put == 2
