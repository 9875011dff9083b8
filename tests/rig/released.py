"""The shipped rig files with their blanks filled in, and variations that set every key."""

from pathlib import Path

import palmlab_calibration
from tests.rig.samples import SMALL, SUPPLY, VOLTAGES

PROFILE = """command_end = "\\r"
reply_end = "\\r"
tune = "W {nm}"
wavelength_query = "W?"
wavelength_replies = ["AT {nm}"]
identity_query = "WHO"
identity_reply = "I AM {any}"
"""
FILTERS = {
    "d30x0": ["interpolate = true", "interpolate = false", "reads_temperature = true\nbaud = 300"],
    "varispec": ["range_nm = [650, 900]", "profile.decimals = 1\nsettling_s = 1", "framing = '7E1'"],
    "kurios": ["profile.setup = ['OM=1', 'BW=4']", "profile.status_meanings = { 4 = 'cold' }"],
}
CAMERAS = {
    "sensicam": [
        "simulated = false\ndll = 'a.dll'\ntimeout_s = 2",
        "crop_origin = [0, 0]\ndiscard_frames = 0\nbinning = [1, 1]\nboard = 0\nfast = false",
        "crop = [90, 80]\ncrop_origin = [1, 2]\nreadout_s = 1\ndiscard_frames = 2\nbinning = [2, 4]",
        "board = 1\nroi_blocks = [1, 2, 3, 4]\nextended_gain = true\nem_gain = 3\nhigh_aligned = true",
    ],
    "pco": ["", "interface = 'GigE'\nserial = 7\nroi = [1, 1, 64, 64]\nbinning = [2, 2]"],
    "micromanager": [
        "config_file = 'mm.cfg'",
        "adapter = 'A'\ndevice = 'B'\nadapter_folder = 'mm'",
        "adapter = 'A'\ndevice = 'B'\nproperties = { Gain = 1.5, Bits = 12, Mode = 'é' }",
    ],
}


def rig_files(folder):
    """Their texts by name. What they refer to is written into `folder`."""
    (folder / "voltages.csv").write_text(VOLTAGES, "utf-8")
    (folder / "mm.cfg").write_text("Device,Cam,PVCAM,C\nProperty,Core,Camera,Cam\n", "utf-8")
    shipped = sorted(Path(palmlab_calibration.__file__).with_name("rigs").glob("*.toml"))
    texts = {path.stem: path.read_text("utf-8").replace('port = ""', 'port = "COM4"') for path in shipped}
    unfinished = texts["text-filter"].replace("# baud", "baud")
    texts["text-filter"] = (
        unfinished[: unfinished.index("command_end")] + PROFILE + "[camera]\ndriver = 'pco'"
    )
    for driver, variations in FILTERS.items():
        for index, keys in enumerate(variations):
            texts[f"{driver} {index}"] = SMALL.replace('"d30x0"', f'"{driver.upper()}"\n{keys}')
    for driver, variations in CAMERAS.items():
        for index, keys in enumerate(variations):
            texts[f"{driver} {index}"] = texts["kurios"].replace('"sensicam"', f'"{driver}"\n{keys}')
    texts["supply"] = (
        SMALL + SUPPLY + "warm_up_s = 5\ncommands.setup = ['VOLT 12']\n[calibration]\nframes = 4"
    )
    texts["interpolated"] = texts["d30x0-sensicam"].replace("[filter]", "[filter]\ninterpolate = true")
    return texts


FINGERPRINTS = {
    "d30x0-sensicam": "47161c023893721b",
    "kurios": "72a3be03dc2d8e94",
    "micromanager-demo": "4431d529d2483940",
    "pco": "970a83b648278cbd",
    "scpi-lamps": "566f04ad63ce6674",
    "simulated-faults": "3dfe943427f2b76f",
    "simulated-small": "1d26c1c2dfb6227b",
    "simulated-text": "d0a548061a6b0445",
    "simulated": "9edab233606482f1",
    "text-filter": "432f070d7bfa0afc",
    "varispec": "c6b6a5320e62fdd7",
    "d30x0 0": "a704675f63519269",
    "d30x0 1": "04a61c9c272b3e86",
    "d30x0 2": "04a61c9c272b3e86",
    "varispec 0": "a261efbf4997a56b",
    "varispec 1": "81377bf9f09d04aa",
    "varispec 2": "0fc44cb8cb832584",
    "kurios 0": "613409e7a4c5af11",
    "kurios 1": "fcc52fc90398e1c1",
    "sensicam 0": "72a3be03dc2d8e94",
    "sensicam 1": "37c9b3127edb0713",
    "sensicam 2": "6fd4f8a8f4a8a3fa",
    "sensicam 3": "079ff59a1ff9b186",
    "pco 0": "084da673538efc48",
    "pco 1": "dcee67fa3fbdd111",
    "micromanager 0": "abbafe8b2bdb85d4",
    "micromanager 1": "208d1a52f80e4944",
    "micromanager 2": "a72bfa9b5b54a9c8",
    "supply": "9c9a4a21161a2999",
    "interpolated": "297adf8b921e8153",
}
