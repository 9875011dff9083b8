"""The window: painting, stalls, verdicts, browsing, opening and memory.

`python -m benchmarks.window [painting] [sweeping] [analysing] [opening] [memory]`; by default, all.
With no display it draws off screen.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtWidgets import QApplication

from benchmarks.measure import compare, duration, median_s, peak_memory, private_bytes
from benchmarks.studies import pad_study
from palmlab.core.monitor import Monitor
from palmlab.core.plan import PAPER_FRAME_SHAPE, Frame
from palmlab.demo.simulated_operator import SimulatedOperator
from palmlab.demo.synthetic_study import simulate_study
from palmlab.gui.application import responsive
from palmlab.gui.pages import capture as capture_page
from palmlab.station.calibrate import calibrate
from palmlab.station.capture import capture
from palmlab.station.station import Station
from palmlab.study.rig_file import create_study
from palmlab.study.settings import change_settings
from palmlab.study.volunteers import enrol
from palmlab_simulators.hand.scene import HandScene
from tests.gui.operating import Operator, new_window, pause
from tests.gui.rigs import write_rig

_UNTIL_OPEN = """
from palmlab.cli.main import main
from PySide6.QtCore import QEventLoop
from PySide6.QtWidgets import QApplication

def exec_until_open(application):
    while not any(getattr(w, "workspace", None) for w in application.topLevelWidgets()):
        application.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    application.processEvents()
    print("open", flush=True)

QApplication.exec = exec_until_open
main()
"""
_BARE_WINDOW = """
from PySide6.QtWidgets import QApplication
import pyqtgraph
application, view = QApplication([]), pyqtgraph.ImageView()
view.show()
application.processEvents()
print("open", flush=True)
"""


class Paints(QObject):
    """Counts the distinct images that reach the screen."""

    def __init__(self, picture):
        super().__init__()
        self.count, self._picture, self._last = 0, picture, picture.item.image
        picture.view.viewport().installEventFilter(self)

    def eventFilter(self, _watched, event):
        if event.type() == QEvent.Type.Paint and self._picture.item.image is not self._last:
            self.count, self._last = self.count + 1, self._picture.item.image
        return False


@contextmanager
def stalls(what):
    """The gaps between the ticks of a 2 ms timer."""
    ticks_s, timer = [time.perf_counter()], QTimer()
    timer.setTimerType(Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks_s.append(time.perf_counter()))
    timer.start(2)
    yield
    timer.stop()
    gaps_s = np.diff([*ticks_s, time.perf_counter()])
    print(f"Longest stall, {what}: {duration(gaps_s.max())}; over 50 ms: {(gaps_s > 0.05).sum()}")


@contextmanager
def operating(folder):
    operator = Operator(new_window(folder.parent / "window.ini"))
    with responsive():
        try:
            yield operator, operator.open(folder)
        finally:
            operator.quit()
            operator.window.deleteLater()


def calibrated_study(folder, rig):
    study = create_study(folder, rig)
    with Station(study, real_time=False) as station:
        calibrate(station, SimulatedOperator(), Monitor())
    return study


def painting(folder):
    hand = HandScene("A", "left", 1, 0).reflectance(760, 0, PAPER_FRAME_SHAPE)
    rng = np.random.default_rng(0)
    frames = cycle([Frame(rng.poisson(3000 * hand + 40).astype(np.uint16), 760, 0.01, 0) for _ in range(4)])
    with operating(create_study(folder / "study", "sim").folder) as (operator, space):
        space.setup.tabs.open("Live picture")
        space.feed.timer.stop()
        space.session.preview.show(None)
        operator.until(space.session.station.keeper.analyst().ready.done)
        peer = pg.ImageView()
        peer.resize(space.live.size())
        peer.show()

        def paint_s(show):
            return median_s(lambda: (show(next(frames)), QApplication.processEvents()), 100)

        paints = Paints(space.live.picture)
        ours_s = paint_s(space.live.show_frame)
        assert paints.count == 100
        peer_s = paint_s(lambda frame: peer.setImage(frame.counts))
        peer.close()
    compare("Preview of a 1004x1002 frame, with histogram", ours_s, "pyqtgraph's ImageView", peer_s)


def sweeping(folder):
    with operating(calibrated_study(folder / "study", "sim").folder) as (operator, space):
        station = space.session.station
        operator.enrol()
        operator.until(station.keeper.analyst().ready.done)
        operator.reads("The hand is ready")
        last_frame_s, verdicts_s = [], []
        space.feed.frame_came.connect(lambda frame: frame.time_s and last_frame_s.append(time.perf_counter()))
        paints, put = Paints(space.live.picture), station.frames.frames_put
        taken = []
        capture_page.capture = lambda *arguments: taken.append(capture(*arguments)) or taken[-1]
        with peak_memory(0.5) as peak, stalls("4 full sweeps, their verdicts and commits"):
            for _ in range(4):
                assert operator.sweep()[0] == "✓ Pass"
                verdicts_s.append(time.perf_counter() - last_frame_s[-1])
            operator.idle()
        space.feed.wanted = False
        pause(0.5)
        capture_page.capture = capture
        ratios = ", ".join(f"{one.timing.sweep_s / one.timing.limit_s:.3f}" for one in taken)
        print(f"Sweeps with the preview on, as multiples of the rig's limit: {ratios}")
        print(f"Frames painted: {paints.count} of the {station.frames.frames_put - put} delivered")
        print(f"Verdict on screen after the last frame: {', '.join(map(duration, verdicts_s))}")
        print(f"Peak memory of the window and its analyst: {peak[0] / 1e6:.0f} MB")
        browsing(operator, space.review.browser)


def browsing(operator, browser):
    with stalls("opening a full cube in the browser"):
        operator.key("Ctrl+4")
        operator.until(browser.spectra.plot.view.isVisible)
    times_s = []
    browser.picture.drawn.connect(
        lambda: (browser.picture.view.viewport().repaint(), times_s.append(time.perf_counter()))
    )
    for values in ("Reflectance", "Raw"):
        operator.choose(browser.values, values)
        pause(0.5)
        changes_s = []
        for band in range(69):
            times_s[:] = [time.perf_counter()]
            browser.slider.setValue(band)
            operator.until(lambda: len(times_s) > 1)
            changes_s.append(times_s[1] - times_s[0])
        print(
            f"Band change, {values.lower()}, from the slider to the painted picture: "
            f"{duration(statistics.median(changes_s))} (slowest {duration(max(changes_s))})"
        )


def analysing(folder):
    study = simulate_study(folder / "study", 20, 4, 0, Monitor(), cropped=True)
    with operating(study.folder) as (operator, space):
        operator.key("Ctrl+6")
        pause(0.5)
        with stalls("the band study of 160 cubes"):
            operator.key("Return")
            operator.until(lambda: space.bands.findings)
            pause(0.2)


def seconds_to_open(script, *arguments):
    start_s = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-c", script, *arguments], stdout=subprocess.PIPE, text=True
    ) as child:
        assert child.stdout.readline() == "open\n"
        return time.perf_counter() - start_s


def opening(folder):
    study = calibrated_study(folder / "study", write_rig(folder / "rig.toml"))
    enrol(study, "A", "v1")
    with Station(study, real_time=False) as station:
        capture(station, SimulatedOperator(), "A", "left", 1, Monitor(), [760])
    for cubes in (1, 5_460, 54_600):
        pad_study(study, cubes)
        ours_s = statistics.median(seconds_to_open(_UNTIL_OPEN, "gui", study.folder) for _ in range(3))
        bare_s = statistics.median(seconds_to_open(_BARE_WINDOW) for _ in range(3))
        compare(f"`palmlab gui` with {cubes:,} cubes", ours_s, "an empty ImageView", bare_s)
        with operating(study.folder) as (operator, space):
            operator.until(space.session.station.keeper.analyst().ready.done)
            for key, table in (("Ctrl+2", space.check_in.table), ("Ctrl+4", space.review.table)):
                with stalls(f"listing and searching the {table.accessibleName()}"):
                    start_s = time.perf_counter()
                    operator.key(key)
                    operator.until(lambda table=table: table.items)
                    listed_s, rows = time.perf_counter() - start_s, len(table.items)
                    pause(0.3)
                    start_s = time.perf_counter()
                    table.search.setText("pad")
                    QApplication.processEvents()
                    searched_s = time.perf_counter() - start_s
                    print(f"  {rows:,} {table.accessibleName()} listed in {duration(listed_s)}", end="")
                    print(f", and searched in {duration(searched_s)}")
            other_pages(operator, space)


def other_pages(operator, space):
    loaded = {
        "Study": lambda: space.study.audit.items,
        "Bands": lambda: "Loading" not in space.bands.about.text(),
        "Capture": lambda: True,
        "Identify": lambda: True,
        "Bench": lambda: space.bench.picture.item.image is not None,
        "Set up": lambda: not space.session._reading.busy,
        "Rig editor": lambda: not space.session.job,
    }
    for title, done in loaded.items():
        start_s = time.perf_counter()
        with stalls(f"opening {title}"):
            space.go(title)
            operator.until(done)
            QApplication.processEvents()
        print(f"  {title} filled in {duration(time.perf_counter() - start_s)}")
        pause(0.3)


def memory(folder):
    study = calibrated_study(folder / "study", write_rig(folder / "rig.toml"))
    change_settings(study, samples_per_hand=10)
    with operating(study.folder) as (operator, _):
        for volunteer in range(1, 11):
            operator.enrol()
            for _ in range(20):
                operator.sweep()
            operator.idle()
            if volunteer % 2 == 0:
                print(
                    f"After {20 * volunteer} captures (320x320x9): the window holds "
                    f"{psutil.Process().memory_info().rss / 1e6:.0f} MB; private, with its analyst, "
                    f"{private_bytes() / 1e6:.0f} MB"
                )


def main():
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    application = QApplication([])
    application.setQuitOnLastWindowClosed(False)
    parts = {part.__name__: part for part in (painting, sweeping, analysing, opening, memory)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["PALMLAB_HOME"] = folder
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
