LAB_RIG = """
[filter]
driver = "labfilter"
port = "simulated"
settling_s = 0.01
[camera]
driver = "labcam"
readout_s = 0.005
[sweep]
bands_nm = [580, 700, 760, 880, 960, 1040]
"""


def write_rig(folder, text=LAB_RIG):
    (folder / "lab.toml").write_text(text, "utf-8")
    return folder / "lab.toml"
