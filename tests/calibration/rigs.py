"""A calibrated, simulated rig whose faults can be changed between sweeps, for tests and benchmarks."""

from dataclasses import dataclass, replace

import numpy as np

from palmlab.acquisition.sweep import sweep
from palmlab.analysis.inspection import own_fault
from palmlab.core.plan import PAPER_BANDS_NM
from palmlab.recognition.living_skin import living_skin_of
from palmlab.recognition.quality import assess
from palmlab.station.cubes import cube_of, describe
from palmlab_calibration.panel import measure_panel
from palmlab_calibration.steps import measure_dark, measure_white
from palmlab_simulators.hand.panel import USUAL_PANEL
from palmlab_simulators.hand.scene import empty_panel
from palmlab_simulators.scene import Scene, Target
from tests.cameras.simulated import bench


class CalibratedRig:
    def __init__(self, shape=(256, 256), bands_nm=PAPER_BANDS_NM, panel=USUAL_PANEL, frames=8, **simulator):
        """A `panel` of None leaves that step out."""
        self.bench = bench(sensor_shape=shape, **simulator)
        self._white = measure_white(self.bench.devices, bands_nm, frames=frames)
        self._faults = self.bench.light.faults
        self.finish_with(panel)

    def finish_with(self, panel):
        """Takes the panel and dark steps, again if need be."""
        devices, light, white = self.bench.devices, self.bench.light, self._white
        if panel:
            light.show(empty_panel(panel))
            white = measure_panel(devices, white)
        light.show(Target(0))
        self.calibration = measure_dark(devices, white, fingerprint="", identities={}, simulated=True)

    def capture(self, scene, bands_nm=None, **faults):
        """Returns the cube of one sweep, with these `LightFaults` on top of those in calibration."""
        light, devices, calibration, frames = self.bench.light, self.bench.devices, self.calibration, []
        light.faults = self._faults
        light.move_filter(760)  # Where the preview leaves it.
        light.clock.wait_until(light.clock.now_s() + 5)
        light.faults = replace(self._faults, **faults)
        plan = calibration.plan(bands_nm)
        light.show(scene)
        sweep(plan, devices, frames.append, overlap=calibration.overlap, settling_s=calibration.settling_s)
        return cube_of(frames, *describe(self.bench.rig, plan, calibration, None))


def verdict_of(cube):
    """The reason for a retake, or "", and the check of the rig."""
    assessment = assess(cube, None)
    skin = assessment.extraction and living_skin_of(cube, assessment.extraction)
    return own_fault(assessment, skin).reason, assessment.rig


@dataclass(frozen=True)
class GreyCard:
    """A grey card in the middle of the panel, half of the frame across."""

    level: float = 0.4
    ground: Scene = empty_panel()  # noqa: RUF009

    def reflectance(self, wavelength_nm, time_s, shape):
        image = self.ground.reflectance(wavelength_nm, time_s, shape).copy()
        image[shape[0] // 4 : 3 * shape[0] // 4, shape[1] // 4 : 3 * shape[1] // 4] = self.level
        return image

    def worst_error(self, cube):
        """The largest error of a sixteenth of the card, in any band, as a share of its reflectance."""
        side = min(cube.shape[1:]) // 8 - 2
        rows, columns = (slice(size // 2 - 2 * side, size // 2 + 2 * side) for size in cube.shape[1:])
        card = np.array([cube.corrected(band, rows, columns) for band in range(cube.shape[0])])
        return np.abs(card.reshape(-1, 4, side, 4, side).mean(axis=(2, 4)) / self.level - 1).max()


@dataclass(frozen=True)
class Relit:
    """A scene under two lamps, each of which lights its own side more, and whose colour may have changed."""

    scene: Scene
    left: float = 1.0
    right: float = 1.0
    redder: float = 0.0  # The light's log at 1100 nm over that at 420 nm.

    def reflectance(self, wavelength_nm, time_s, shape):
        share = np.linspace(0.75, 0.25, shape[1])
        light = (self.left * share + self.right * (1 - share)) * np.exp(
            self.redder * (wavelength_nm - 760) / 680
        )
        return self.scene.reflectance(wavelength_nm, time_s, shape) * light.astype(np.float32)
