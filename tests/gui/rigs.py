"""A simulated rig that is quick, yet slow enough to be interrupted."""

BANDS_NM = [460, 540, 620, 700, 760, 880, 920, 970, 1040]
RIG = f"""
[filter]
driver = "d30x0"
port = "simulated"
settling_s = 0.02

[camera]
driver = "sensicam"
simulated = true
readout_s = 0.07

[sweep]
bands_nm = {BANDS_NM}

[simulator]
sensor_shape = [320, 320]
"""


def write_rig(path, more=""):
    path.write_text(RIG + more, "utf-8")
    return path
