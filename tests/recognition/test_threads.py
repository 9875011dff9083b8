"""Sharing work among the cores."""

import threading

import pytest

from palmlab.recognition import threads
from palmlab.recognition.threads import in_threads, parts


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(threads, "core_count", lambda: 4)


def test_results_come_in_order_and_tasks_share_out_only_the_idle_cores():
    def divide(count):
        return list(in_threads(lambda part: part.stop - part.start, parts(count, 1)))

    assert list(in_threads(divide, [8, 12])) == [[4, 4], [6, 6]]
    assert list(in_threads(divide, range(1, 40))) == [[count] for count in range(1, 40)]
    assert divide(8) == [2, 2, 2, 2]


def test_a_failure_is_raised_once_no_task_is_running():
    started, ended = [], []

    def work(number):
        started.append(number)
        try:
            return 1 / number
        finally:
            ended.append(number)

    with pytest.raises(ZeroDivisionError):
        list(in_threads(work, range(-20, 20)))
    assert sorted(started) == sorted(ended)


def test_tasks_that_fill_the_memory_run_one_at_a_time():
    assert set(in_threads(lambda _: threading.get_ident(), range(50), 10**12)) == {threading.get_ident()}
