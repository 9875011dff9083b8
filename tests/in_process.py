"""Work that palmlab sends to other processes, done in this one: each of those takes seconds to start."""

import pickle
import threading
from concurrent.futures import Future

import cloudpickle

from palmlab.station import keeper


def _sent(value):
    """As it would arrive, so that what cannot be sent still fails."""
    return pickle.loads(cloudpickle.dumps(value))


def run_in_process(work, monitor):
    return _sent(_sent(work)(monitor=monitor))


class Analyst:
    def __init__(self, warm_up):
        self._turn, self.ready = threading.Lock(), Future()
        self.ready.set_result(None)

    def wait_until_ready(self, monitor):
        pass

    def run(self, work, monitor=None):
        with self._turn:
            return _sent(_sent(work)())

    def close(self):
        pass


def judge_here(monkeypatch):
    monkeypatch.setattr(keeper, "Analyst", Analyst)
