from palmlab.acquisition.sweep import sweep
from palmlab_calibration.steps import measure_dark, measure_white
from palmlab_simulators.scene import Target

BANDS_NM = (420, 540, 700, 960, 1100)
IDENTITIES = {"filter": "F 1", "camera": "Ç 2"}


def finish(rig, white):
    rig.light.show(Target(0))
    return measure_dark(rig.devices, white, fingerprint="abc", identities=IDENTITIES, simulated=True)


def calibrate(rig, bands_nm=BANDS_NM, **options):
    return finish(rig, measure_white(rig.devices, bands_nm, **options))


def capture(rig, calibration, scene):
    frames = []
    rig.light.show(scene)
    options = {"overlap": calibration.overlap, "settling_s": calibration.settling_s}
    sweep(calibration.plan(), rig.devices, frames.append, **options)
    return [frame.counts for frame in frames]
