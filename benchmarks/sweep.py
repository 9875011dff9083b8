"""A real-time sweep of the simulated rig, spooled and previewed, against its limit and two other loops."""

import statistics
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import useq
from pymmcore_plus.experimental.unicore import SimpleCameraDevice, StateDevice, UniMMCore

from benchmarks.measure import compare, duration
from palmlab.acquisition.device_thread import DeviceThread
from palmlab.acquisition.preview import LatestFrame
from palmlab.acquisition.sweep import limit_s, sweep
from palmlab.core.clock import FastClock
from palmlab.core.cube import CubeInfo
from palmlab.core.plan import Frame
from palmlab.rig.config import load_rig_file
from palmlab.rig.install import example_rigs
from palmlab.rig.opening import open_rig
from palmlab.storage.spool import SpoolWriter
from palmlab_calibration.steps import measure_dark, measure_white
from palmlab_simulators.hand.scene import HandScene
from palmlab_simulators.scene import Target

TARGET = 1.03


def calibrate(config):
    with open_rig(config, clock=FastClock()) as rig:
        rig.light_path.show(Target(0.99))
        white = measure_white(rig.devices, config.bands_nm, frames=config.calibration.frames)
        rig.light_path.show(Target(0))
        return measure_dark(rig.devices, white, fingerprint="", identities={}, simulated=True)


def print_grey_target(config, calibration, level=0.4):
    frames, plan = [], calibration.plan()
    with open_rig(config, clock=FastClock()) as rig:
        rig.light_path.show(Target(level))
        sweep(plan, rig.devices, frames.append, overlap=calibration.overlap)
    spreads, errors = [], []
    for band, frame in enumerate(frames):
        rows, columns = (side // 32 for side in frame.counts.shape)
        grey = calibration.references.correct(frame.counts[: rows * 32, : columns * 32], band)
        blocks = grey.reshape(rows, 32, columns, 32).mean(axis=(1, 3))
        spreads.append(np.ptp(blocks) / blocks.mean())
        errors.append(np.abs(blocks / level - 1).max())
    print(
        f"Simulated grey target, worst of {len(plan)} bands: 32x32 blocks span {max(spreads):.2%} "
        f"(target: 1%) and are at most {max(errors):.2%} from the truth (target: 2%); "
        f"lowest signal-to-noise ratio {min(calibration.signal_to_noise):.0f}"
    )


@contextmanager
def previewing():
    """Takes the latest frame 60 times a second and scales it to 8 bits, as a window would."""
    latest, done = LatestFrame(), threading.Event()

    def show():
        while not done.wait(1 / 60):
            if frame := latest.take():
                cv2.convertScaleAbs(frame.counts, alpha=1 / 16)

    screen = threading.Thread(target=show)
    screen.start()
    try:
        yield latest
    finally:
        done.set()
        screen.join()


def palmlab_sweep(plan, devices, calibration, on_frame):
    thread = DeviceThread()
    try:
        timing = thread.submit(
            lambda: sweep(
                plan, devices, on_frame, overlap=calibration.overlap, settling_s=calibration.settling_s
            )
        )
        return timing.result().sweep_s
    finally:
        thread.close()


def tune_and_wait(devices, wavelength_nm, settling_s):
    devices.clock.wait_until(devices.filter.tune(wavelength_nm).moving_since_s + settling_s)


def plain_loop(plan, devices, calibration, on_frame):
    start_s = time.perf_counter()
    for step in plan:
        tune_and_wait(devices, step.wavelength_nm, calibration.settling_s)
        devices.camera.start_exposure(step.exposure_s)
        counts = devices.camera.read_frame()
        elapsed_s = time.perf_counter() - start_s
        on_frame(Frame(counts, step.wavelength_nm, step.exposure_s, elapsed_s))
    return elapsed_s


def mda_engine(plan, devices, calibration, on_frame):
    """The same drivers as Micro-Manager devices. The filter blocks, which spares the engine its polling."""
    times_s = []

    class Filter(StateDevice):
        position = 0

        def get_state(self):
            return self.position

        def set_state(self, position):
            times_s.append(time.perf_counter())
            self.position = position
            tune_and_wait(devices, plan[position].wavelength_nm, calibration.settling_s)

    class Camera(SimpleCameraDevice):
        exposure_ms = 10.0

        def get_exposure(self):
            return self.exposure_ms

        def set_exposure(self, exposure):
            self.exposure_ms = exposure

        def sensor_shape(self):
            return devices.camera.shape

        def dtype(self):
            return np.uint16

        def snap(self, buffer):
            devices.camera.start_exposure(self.exposure_ms / 1e3)
            buffer[:] = devices.camera.read_frame()
            times_s.append(time.perf_counter())
            return {}

    core = UniMMCore()
    for label, device in (("Filter", Filter.from_count(len(plan))), ("Camera", Camera())):
        core.loadPyDevice(label, device)
        core.initializeDevice(label)
    core.setCameraDevice("Camera")
    core.setAutoShutter(False)
    events = [
        useq.MDAEvent(
            index={"c": band}, exposure=step.exposure_s * 1e3, properties=[("Filter", "State", band)]
        )
        for band, step in enumerate(plan)
    ]

    class Writer:
        def frameReady(self, counts, event, _):
            step = plan[event.index["c"]]
            on_frame(Frame(counts, step.wavelength_nm, step.exposure_s, 0.0))

    times_s.clear()
    core.mda.run(events, output=Writer())
    return times_s[-1] - times_s[0]


def timed(loop, plan, rig, calibration, placement):
    """From the first tune to the last frame in hand. Every frame must be right, and on the disk."""
    light, frames = rig.light_path, []
    light.show(HandScene("benchmark", "left", 1, placement))
    info, references = CubeInfo(plan=plan, simulated=True), calibration.references_for(plan)
    with (
        tempfile.TemporaryDirectory() as folder,
        SpoolWriter(Path(folder) / "sweep.spool", info, rig.devices.camera.shape, references) as spool,
        previewing() as latest,
    ):

        def on_frame(frame):
            latest.put(frame)
            spool.append(frame)
            frames.append(light.truth_of(frame.counts))

        sweep_s = loop(plan, rig.devices, calibration, on_frame)
    assert [(truth.wavelength_nm, truth.mixed) for truth in frames] == [
        (s.wavelength_nm, False) for s in plan
    ]
    return sweep_s


def main():
    config = load_rig_file(example_rigs()["simulated"])
    start_s = time.process_time()
    calibration = calibrate(config)
    print(f"Calibrating the simulated rig, with no waits: {duration(time.process_time() - start_s)} of CPU")
    print_grey_target(config, calibration)
    with open_rig(config) as rig:
        for bands_nm, repeats in ((None, 1), ((700, 960), 7)):
            plan = calibration.plan(bands_nm)
            ours_s, plain_s, mda_s = (
                statistics.median(timed(loop, plan, rig, calibration, n) for n in range(repeats))
                for loop in (palmlab_sweep, plain_loop, mda_engine)
            )
            what, least_s = f"Sweep of {len(plan)} bands", limit_s(plan, rig.devices, calibration.settling_s)
            print(
                f"{what}: {duration(ours_s)}, {ours_s / least_s:.4f} x the rig's limit of "
                f"{duration(least_s)} (target: at most {TARGET})"
            )
            compare(what, ours_s, "tune, wait, expose, read, write", plain_s)
            compare(what, ours_s, "pymmcore-plus MDA engine", mda_s)


if __name__ == "__main__":
    main()
