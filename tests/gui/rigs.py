"""A small simulated rig."""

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


def write_rig(path, lamp=""):
    """Its limit for a hand is one that no slow computer reaches."""
    path.write_text(f"{RIG}[lamp]\nlimit_s = 3600\n{lamp}", "utf-8")
    return path
